// Where an operator comes from: the user's line, the module and the phase. An operator of the
// backward pass gets those of the forward call that made its autograd node.
#ifndef WARPLOG_SHIM_PLACES_H
#define WARPLOG_SHIM_PLACES_H

#include "state.h"

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/function.h>

namespace {

struct place {
    const site *user = nullptr;  // the innermost in the user's own files
    const site *inner = nullptr; // the innermost outside PyTorch
    const char *module = nullptr;

    void complete_from(const place &other) {
        if (!user) user = other.user;
        if (!inner) inner = other.inner;
        if (!module) module = other.module;
    }
};

struct stack_view {
    place at;
    place outside_function;      // of a custom Function's forward, its caller
    const void *frame = nullptr; // with `offset`, the call into PyTorch
    int offset = 0;
    bool has_python = false, in_function = false, in_engine = false;
    bool in_optimizer = false, is_unrecorded = false;
};

const site *site_of(code_entry &code, python_frame frame) {
    const site *&found = code.sites[frame.offset];
    if (found) return found;
    int line = PyCode_Addr2Line(frame.code, frame.offset);
    std::string text = code.file + ":" + std::to_string(line);
    return found = &known->sites.emplace(text, site{code.file, text, line}).first->second;
}

void take_line(stack_view &view, code_entry &code, python_frame frame) {
    const site *here = site_of(code, frame);
    place own = {code.kind == code_kind::user ? here : nullptr, here, nullptr};
    view.at.complete_from(own);
    if (view.in_function) view.outside_function.complete_from(own);
    if (view.frame) return;
    view.frame = frame.handle;
    view.offset = frame.offset;
}

// It stops at a code object or a module that the tables lack, and gives that.
PyObject *walk_frames(stack_view &view) {
    bool knows_phase = false;
    for (python_frame frame = innermost_frame(); frame.handle; frame = outer_frame(frame)) {
        auto code = known->codes.find(frame.code);
        if (code == known->codes.end()) return reinterpret_cast<PyObject *>(frame.code);
        code_kind kind = code->second.kind;
        view.in_engine = kind == code_kind::engine;
        if (view.in_engine) break;
        view.has_python = true;
        if (kind == code_kind::user || kind == code_kind::installed)
            take_line(view, code->second, frame);
        if (kind == code_kind::module_call && !view.at.module) {
            auto module = known->modules.find(first_argument(frame));
            if (module == known->modules.end()) return first_argument(frame);
            view.at.module = module->second;
        }
        if (kind == code_kind::scaling) has_scaler = true;
        view.in_function |= code->second.is_forward && !view.at.module;
        view.is_unrecorded |= kind == code_kind::unrecorded && !view.at.module;
        view.in_optimizer |= kind == code_kind::optimizer && !knows_phase;
        knows_phase |= view.at.module || kind == code_kind::closure;
        if (view.at.user && view.at.module && (!view.in_function || view.outside_function.user))
            break;
    }
    return nullptr;
}

stack_view view_stack() {
    for (PyObject *asked = nullptr;;) {
        stack_view view;
        std::unique_lock<std::mutex> held(known->lock);
        PyObject *unknown = walk_frames(view);
        held.unlock();
        if (!unknown || unknown == asked ||
            !with_python([&](py::handle to) { to.attr("learn")(py::handle(unknown)); }))
            return view;
        asked = unknown;
    }
}

// The places of the latest autograd nodes, by their thread and number.
class node_places {
  public:
    void note(uint64_t thread, uint64_t number, const place &at) {
        slot_of(thread, number) = {tag_of(thread, number), at};
    }

    const place *find(uint64_t thread, uint64_t number) {
        const slot &found = slot_of(thread, number);
        return found.tag == tag_of(thread, number) ? &found.at : nullptr;
    }

    place backward_call;

  private:
    static constexpr uint64_t KEPT = 1 << 18;
    struct slot {
        uint64_t tag = 0;
        place at;
    };
    std::vector<slot> slots = std::vector<slot>(KEPT);

    static uint64_t tag_of(uint64_t thread, uint64_t number) {
        return (thread << 48) + number + 1;
    }

    slot &slot_of(uint64_t thread, uint64_t number) {
        return slots[(number + thread * 0x9e3779b1) % KEPT];
    }
};

node_places *nodes = new node_places; // under the tables' lock

struct thread_memory {
    uint64_t next_node = at::sequence_number::peek();
    place previous;
    std::tuple<const void *, int, const char *, uint64_t> call_key;
    warplog_u64 call = 0;
    std::pair<const void *, uint64_t> named_node;
    std::string node_name;
};
thread_local thread_memory own_thread;

// Autograd makes an operator's node just before the operator comes here. Any others since the last
// one are those that it adds after a change in place.
void note_new_nodes(const place &at, bool may_have_node) {
    constexpr uint64_t MOST_ADDED = 8;
    uint64_t next = at::sequence_number::peek(), thread = at::RecordFunction::currentThreadId();
    uint64_t first = next - own_thread.next_node <= MOST_ADDED ? own_thread.next_node : next - 1;
    for (uint64_t number = first; number < next; ++number)
        nodes->note(thread, number, number + 1 == next && may_have_node ? at : own_thread.previous);
    own_thread.next_node = next;
    own_thread.previous = at;
}

// Sets all of a call that tells of its place, and gives false where PyTorch works for itself.
bool locate(warplog_operator_call &call, place *found = nullptr) {
    stack_view view = view_stack();
    auto node = torch::autograd::get_current_node();
    bool records_graph = c10::GradMode::is_enabled();
    bool is_backward = node
                           ? !(view.has_python && records_graph) // or a checkpoint's second forward
                           : view.in_engine || !view.at.inner;
    is_backward &= !view.in_optimizer;
    place at = view.at;
    std::unique_lock<std::mutex> held(known->lock);
    const place *forward = node ? nodes->find(node->thread_id(), node->sequence_nr()) : nullptr;
    if (forward && is_backward) {
        at = {forward->user, view.at.inner ? view.at.inner : forward->inner, forward->module};
        call.flags |= WARPLOG_OPERATION_FORWARD_LINE;
    }
    if (node || is_backward) at.complete_from(forward ? *forward : nodes->backward_call);
    place of_node = view.in_function && !is_backward ? view.outside_function : at;
    of_node.complete_from(at);
    note_new_nodes(of_node, records_graph || view.in_function);
    held.unlock();

    uint64_t node_number = node && is_backward ? node->sequence_nr() + 1 : 0;
    auto key = std::make_tuple(view.frame, view.offset, at.module, node_number);
    if (key != own_thread.call_key) own_thread.call = operators_so_far + 1;
    own_thread.call_key = key;
    if (node && is_backward &&
        own_thread.named_node != std::make_pair<const void *>(node.get(), +node_number)) {
        own_thread.named_node = {node.get(), node_number};
        own_thread.node_name = node->name();
    }
    const site *shown = at.user ? at.user : at.inner;
    call.file = shown ? shown->file.c_str() : "";
    call.line = shown ? shown->line : 0;
    call.within = at.inner && at.inner != shown ? at.inner->text.c_str() : "";
    call.module = at.module;
    call.node = node && is_backward ? own_thread.node_name.c_str() : "";
    call.call = own_thread.call;
    call.flags |= (view.in_optimizer ? WARPLOG_OPERATION_OPTIMIZER : 0) |
                  (is_backward ? WARPLOG_OPERATION_BACKWARD : 0) |
                  (has_scaler ? WARPLOG_OPERATION_SCALED : 0);
    if (found) *found = at;
    return !view.is_unrecorded;
}

} // namespace

#endif
