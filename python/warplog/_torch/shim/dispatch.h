// The dispatcher's fallback, which runs each operator and hands its tensors to the library.
#ifndef WARPLOG_SHIM_DISPATCH_H
#define WARPLOG_SHIM_DISPATCH_H

#include "places.h"
#include "tensors.h"

#include <cmath>

namespace {

// What an operator's schema and name say of it.
struct operator_entry {
    std::string name;
    warplog_operator_kind kind;
    std::vector<warplog_role> roles; // of its arguments
    std::vector<std::string> results;
    int beta = -1, non_blocking = -1, device = -1; // the arguments of those names

    explicit operator_entry(const c10::OperatorHandle &op)
        : name(op.schema().name()), kind(warplog_detail_operator_kind(name.c_str())) {
        for (const c10::Argument &each : op.schema().arguments()) {
            int at = static_cast<int>(roles.size());
            bool is_changed = (each.alias_info() && each.alias_info()->isWrite()) ||
                              warplog_detail_operator_updates(&kind, each.name().c_str());
            bool is_set = (each.is_out() && name.rfind("aten::", 0) == 0) ||
                          kind.flags & WARPLOG_OPERATION_OVERWRITES;
            roles.push_back(!is_changed ? WARPLOG_READ
                            : is_set    ? WARPLOG_WRITTEN
                                        : WARPLOG_UPDATED);
            if (each.name() == "beta" && at > 2) beta = at;
            if (each.name() == "non_blocking") non_blocking = at;
            if (each.name() == "device") device = at;
        }
        const auto &returns = op.schema().returns();
        for (const c10::Argument &each : returns)
            results.push_back(!each.name().empty() ? each.name()
                              : returns.size() > 1 ? "result" + std::to_string(results.size())
                                                   : "result");
        kind.is_unrecorded |= op.hasTag(at::Tag::inplace_view);
        if (op.hasTag(at::Tag::pointwise)) kind.flags |= WARPLOG_OPERATION_ELEMENTWISE;
    }
};

// An operator that is defined anew can get an old one's address.
const operator_entry &entry_of(const c10::OperatorHandle &op) {
    thread_local std::unordered_map<const c10::FunctionSchema *, operator_entry> entries;
    const c10::FunctionSchema &schema = op.schema();
    operator_entry &found = entries.try_emplace(&schema, op).first->second;
    if (found.name != schema.name() || found.roles.size() != schema.arguments().size() ||
        found.results.size() != schema.returns().size())
        found = operator_entry(op);
    return found;
}

warplog_u32 flags_of_number(double number) {
    return std::isnan(number)   ? WARPLOG_OPERATION_GIVEN_NAN
           : std::isinf(number) ? WARPLOG_OPERATION_GIVEN_INF
                                : 0;
}

// Adds a value's tensors to `to`, and gives the flags of its numbers.
warplog_u32 gather(const c10::IValue &value, argument like, argument_list &to) {
    if (value.isDouble()) return flags_of_number(value.toDouble());
    warplog_u32 flags = 0;
    if (value.isList()) {
        int index = 0;
        for (const c10::IValue &each : value.toListRef()) {
            like.index = index++;
            flags |= gather(each, like, to);
        }
    } else if (value.isTensor() && value.toTensor().defined()) {
        like.tensor = value.toTensor();
        if (!like.tensor.unsafeGetTensorImpl()->is_wrapped_number())
            to.push_back(std::move(like));
        else if (like.tensor.scalar_type() == at::kDouble && has_own_memory(like.tensor))
            flags = flags_of_number(*like.tensor.const_data_ptr<double>());
    }
    return flags;
}

// That of a tensor that it changes; or else the one that it is asked for, or of any input on a GPU.
int device_of(const argument_list &arguments, const c10::IValue *asked) {
    int device = -1;
    for (const argument &each : arguments) {
        int own = device_number(each.tensor.device());
        if (each.role != WARPLOG_READ) return own;
        if (device < 0) device = own;
    }
    if (!asked || !asked->isDevice()) return device;
    if (!asked->toDevice().is_cuda() || asked->toDevice().has_index())
        return device_number(asked->toDevice());
    return c10::impl::getDeviceGuardImpl(c10::kCUDA)->getDevice().index();
}

bool is_view_of_any(const at::Tensor &result, const argument_list &arguments, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        const at::Tensor &each = arguments[i].tensor;
        if (result.is_same(each) ||
            (result.has_storage() && each.has_storage() && result.is_alias_of(each)))
            return true;
    }
    return false;
}

// The last result of this thread, whose shape its call may still change.
thread_local struct {
    const c10::TensorImpl *tensor;
    warplog_u64 number, call;
} last_result;

void note_view(const at::Tensor &of, const at::Tensor &view) {
    auto is_plain = [](const at::Tensor &each) {
        const c10::TensorImpl *impl = each.unsafeGetTensorImpl();
        return each.layout() == at::kStrided && !each.is_nested() &&
               !impl->has_symbolic_sizes_strides() && !impl->is_python_dispatch() &&
               each.dim() <= WARPLOG_MAX_DIMENSIONS && each.is_contiguous();
    };
    if (!is_plain(of) || !is_plain(view) || of.numel() != view.numel()) return;
    if (view.dim() > of.dim() && of.unsafeGetTensorImpl() == last_result.tensor)
        warplog_detail_operator_reshape(
            last_result.number, reinterpret_cast<const warplog_index *>(view.sizes().data()),
            static_cast<int>(view.dim()));
    if (view.dim() < of.dim() && earlier_shapes.size() < earlier_shapes.capacity())
        earlier_shapes.push_back(
            {view.unsafeGetTensorImpl(), view.numel(), c10::DimVector(of.sizes())});
}

void note_unset(const at::Tensor &result) {
    if (!result.has_storage()) return;
    std::lock_guard<std::mutex> held(known->lock);
    known->entry_of(result.unsafeGetTensorImpl()->unsafe_storage()).state = WARPLOG_MEMORY_UNSET;
}

// Adds the results that are new tensors, and says whether the operator wrote anything.
bool gather_results(const operator_entry &entry, c10::ArrayRef<c10::IValue> results,
                    argument_list &arguments) {
    size_t given = arguments.size();
    argument_list made;
    for (size_t i = 0; i < results.size(); ++i) {
        unsigned char traits = i && entry.kind.may_pad_results ? WARPLOG_TRAIT_UNSET : 0;
        gather(results[i], {{}, entry.results[i].c_str(), -1, WARPLOG_WRITTEN, traits}, made);
    }
    size_t added = 0;
    for (argument &each : made) {
        if (is_view_of_any(each.tensor, arguments, given)) {
            if (made.size() == 1) note_view(arguments[0].tensor, each.tensor);
        } else if (entry.kind.allocates) {
            note_unset(each.tensor);
        } else {
            made[added++] = std::move(each);
        }
    }
    if (entry.kind.takes_only_shapes) arguments.clear();
    arguments.insert(arguments.begin(), std::make_move_iterator(made.begin()),
                     std::make_move_iterator(made.begin() + added));
    return std::any_of(arguments.begin(), arguments.end(),
                       [](const argument &each) { return each.role != WARPLOG_READ; });
}

bool is_zero(const c10::IValue &value) {
    return (value.isInt() && value.toInt() == 0) || (value.isDouble() && value.toDouble() == 0);
}

void record(const argument_list &arguments, warplog_operator_call &call) {
    description seen(arguments, call);
    warplog_detail_operator_end(&call);
}

void trace_operator(const c10::OperatorHandle &op, c10::DispatchKeySet keys,
                    torch::jit::Stack *stack) {
    untraced_scope inner_operators;
    if (!is_on || !inner_operators.was_traced()) return run_operator(op, keys, stack);
    const operator_entry &entry = entry_of(op);
    warplog_operator_call call = {};
    // Locating it may have turned the tracer off.
    if (!locate(call) || !is_on || entry.kind.is_unrecorded) return run_operator(op, keys, stack);
    if (call.call != last_result.call) {
        last_result = {nullptr, 0, call.call};
        earlier_shapes.clear();
    }
    call.name = entry.name.c_str();
    call.flags |= entry.kind.flags;
    call.number = ++operators_so_far;

    size_t first = stack->size() - entry.roles.size();
    const c10::IValue *given = stack->data() + first;
    argument_list arguments;
    // With a beta of 0, a product ignores the tensor that it would be added to.
    bool ignores_self =
        entry.beta >= 0 && is_zero(given[entry.beta]) && entry.roles[0] == WARPLOG_READ;
    for (size_t i = ignores_self; i < entry.roles.size(); ++i)
        call.flags |=
            gather(given[i], {{}, op.schema().arguments()[i].name().c_str(), -1, entry.roles[i], 0},
                   arguments);
    call.device = device_of(arguments, entry.device < 0 ? nullptr : &given[entry.device]);
    bool needs_begin = false, reads_gpu = false;
    for (const argument &each : arguments) {
        needs_begin |=
            each.role == WARPLOG_UPDATED || device_number(each.tensor.device()) != call.device;
        reads_gpu |= each.tensor.is_cuda();
    }
    if (entry.non_blocking >= 0 && given[entry.non_blocking].isBool() &&
        given[entry.non_blocking].toBool() && reads_gpu && call.device < 0)
        call.flags |= WARPLOG_OPERATION_SENDS;
    if (needs_begin && !entry.kind.takes_only_shapes && !entry.kind.allocates) {
        description before(arguments, call);
        warplog_detail_operator_begin(&call);
    }
    // Another rank may log what a collective gave it before this call returns. So only new tensors
    // are left for afterwards.
    size_t sent = entry.kind.flags & WARPLOG_OPERATION_SENDS ? arguments.size() : 0;
    if (sent) record(arguments, call);

    run_operator(op, keys, stack);

    c10::ArrayRef<c10::IValue> results(stack->data() + first, entry.results.size());
    bool is_recorded = call.flags & WARPLOG_OPERATION_RETURNS
                           ? results[0].isDouble() && !std::isfinite(results[0].toDouble())
                           : gather_results(entry, results, arguments);
    if (!is_recorded && !(call.flags & WARPLOG_OPERATION_SENDS)) return;
    arguments.pop_back_n(sent);
    record(arguments, call);
    if (!arguments.empty())
        last_result = {arguments[0].tensor.unsafeGetTensorImpl(), call.number, call.call};
}

} // namespace

#endif
