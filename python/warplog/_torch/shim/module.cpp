// The shim between PyTorch's dispatcher and libwarplog-health, as a Python module. It is one unit,
// since PyTorch's headers take most of the time that a user waits for it to compile.
#include "dispatch.h"

#include <pthread.h>

namespace {

void gather_objects(py::handle objects, const char *name, warplog_role role, unsigned char traits,
                    argument_list &to) {
    int index = 0;
    bool is_alone = py::len(objects) == 1;
    for (py::handle each : objects) {
        if (THPVariable_Check(each.ptr()))
            to.push_back(
                {THPVariable_Unpack(each.ptr()), name, is_alone ? -1 : index, role, traits});
        index += 1;
    }
}

warplog_operator_call call_from_here(const char *name, warplog_u32 flags, place *found = nullptr) {
    warplog_operator_call call = {};
    call.flags = flags;
    locate(call, found);
    call.name = name;
    call.number = ++operators_so_far;
    return call;
}

// `groups` has a name, the traits and a list of tensors for each. With `waits` it says whether all
// are finite.
bool look(const std::string &name, py::handle groups, bool waits) {
    untraced_scope untraced;
    place at;
    warplog_operator_call call = call_from_here(name.c_str(), 0, &at);
    if (name == "backward") {
        std::lock_guard<std::mutex> held(known->lock);
        nodes->backward_call = at;
    }
    argument_list arguments;
    for (py::handle group : groups) {
        py::tuple parts = py::reinterpret_borrow<py::tuple>(group);
        gather_objects(parts[2], PyUnicode_AsUTF8(parts[0].ptr()), WARPLOG_SEEN,
                       parts[1].cast<unsigned char>(), arguments);
    }
    description seen(arguments, call);
    bool is_clean = true;
    py::gil_scoped_release others_may_run;
    warplog_detail_operator_look(&call, waits ? &is_clean : nullptr);
    return is_clean;
}

// A compiled region empties the list of its inputs, so that it can use their memory again. Nothing
// here may keep them alive, but for those that it changes.
py::object run_region(py::handle run, py::handle graph, py::handle inputs, py::handle changed,
                      bool saves_results) {
    untraced_scope untraced;
    if (!is_on) return run(graph, inputs);
    warplog_operator_call call = call_from_here("compiled region", WARPLOG_OPERATION_COMPILED);
    argument_list arguments;
    gather_objects(inputs, "input", WARPLOG_READ, 0, arguments);
    call.device = device_of(arguments, nullptr);
    {
        description before(arguments, call);
        py::gil_scoped_release others_may_run;
        warplog_detail_operator_begin(&call);
    }
    argument_list updated;
    for (argument &each : arguments)
        if (changed.contains(py::int_(std::max(each.index, 0))))
            updated.push_back({each.tensor, each.name, each.index, WARPLOG_UPDATED, 0});
    arguments.clear();
    std::string node = call.node;

    py::object results = run(graph, inputs);

    if (py::isinstance<py::sequence>(results))
        gather_objects(results, "result", WARPLOG_WRITTEN, 0, arguments);
    for (size_t i = 1; saves_results && i < arguments.size(); ++i)
        arguments[i].traits = WARPLOG_TRAIT_UNSET;
    arguments.append(updated.begin(), updated.end());
    call.node = node.c_str();
    call.device = device_of(arguments, nullptr);
    description after(arguments, call);
    {
        py::gil_scoped_release others_may_run;
        warplog_detail_operator_end(&call);
    }
    return results;
}

void name_weight(py::handle object, const std::string &name) {
    untraced_scope untraced;
    each_plain(THPVariable_Unpack(object.ptr()), [&](const at::Tensor &plain) {
        if (!plain.numel() || !has_own_memory(plain)) return;
        std::lock_guard<std::mutex> held(known->lock);
        storage_entry &entry = known->entry_of(plain.storage());
        entry.weights[plain.storage_offset() * static_cast<int64_t>(plain.itemsize())] = {
            known->intern(name), known->intern(name + ".T")};
    });
}

// The first argument of each function that this thread is in, innermost first.
py::list receivers() {
    py::list found;
    for (python_frame frame = innermost_frame(); frame.handle; frame = outer_frame(frame)) {
        PyObject *first = frame.code->co_argcount ? first_argument(frame) : nullptr;
        if (first && PyCell_Check(first)) first = PyCell_GET(first);
        if (first) found.append(py::handle(first));
    }
    return found;
}

void start(py::handle places, uintptr_t stream_function) {
    static std::once_flag registered;
    std::call_once(registered, [] {
        register_on_key<&trace_operator>();
        // A thread that is gone in the child may hold the lock.
        pthread_atfork(nullptr, nullptr, [] { known = new tables; });
    });
    Py_XSETREF(helper, places.inc_ref().ptr());
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    current_cuda_stream = reinterpret_cast<decltype(current_cuda_stream)>(stream_function);
    has_scaler = false;
    std::lock_guard<std::mutex> held(known->lock);
    known->codes.clear();
    known->modules.clear();
    for (auto &each : known->storages) {
        each.second.state =
            each.second.state == WARPLOG_MEMORY_SEEN ? WARPLOG_MEMORY_UNKNOWN : each.second.state;
        each.second.weights.clear();
    }
}

} // namespace

PYBIND11_MODULE(warplog_shim, module) {
    using held = std::lock_guard<std::mutex>;
    using without_gil = py::call_guard<py::gil_scoped_release>;
    module.def("is_key_taken", is_key_taken);
    module.def("is_in_operator", is_in_operator);
    module.def("start", start);
    module.def("look", look);
    module.def("run_region", run_region);
    module.def("name_weight", name_weight);
    module.def("receivers", receivers);
    module.def("turn", [](bool on) { is_on = on; });
    module.def("trace_thread", [](bool on) { c10::impl::tls_set_dispatch_key_included(KEY, on); });
    module.def("trace_main_thread", [] {
        Py_AddPendingCall(
            [](void *) {
                c10::impl::tls_set_dispatch_key_included(KEY, true);
                return 0;
            },
            nullptr);
    });
    module.def("set_step", warplog_detail_set_step, without_gil());
    module.def(
        "mark_step", [](int device) { warplog_detail_mark_step(device, stream_of(device)); },
        without_gil());
    module.def("name_code",
               [](py::handle code, int kind, bool is_forward, const std::string &file) {
                   held lock(known->lock);
                   known->codes[code.ptr()] = {static_cast<code_kind>(kind), is_forward, file, {}};
               });
    module.def("name_module", [](py::handle object, const std::string &name) {
        held lock(known->lock);
        known->modules[object.ptr()] = known->intern(name);
    });
    module.def("forget", [](uintptr_t address) {
        held lock(known->lock);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const void *object = reinterpret_cast<const void *>(address);
        known->codes.erase(object);
        known->modules.erase(object);
    });
    module.attr("KEY") = c10::toString(KEY);
    module.attr("WEIGHT") = static_cast<int>(WARPLOG_TRAIT_WEIGHT);
    module.attr("GRADIENT") = static_cast<int>(WARPLOG_TRAIT_GRADIENT);
    module.attr("LOSS") = static_cast<int>(WARPLOG_TRAIT_LOSS);
}
