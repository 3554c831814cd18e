// What the shim knows of the process's code, modules and memory, and its way back into Python.
#ifndef WARPLOG_SHIM_STATE_H
#define WARPLOG_SHIM_STATE_H

#include "frames.h"
#include "key.h"

#include <torch/csrc/autograd/python_variable.h>
#include <warplog/detail/operators.h>

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>

namespace {

namespace py = pybind11;

// places.py has the same numbers.
enum class code_kind {
    user,
    installed,
    internal,
    module_call,
    engine,
    optimizer,
    closure,
    scaling,
    unrecorded
};

struct site {
    std::string file, text; // the second is "file:line"
    int line;
};

struct code_entry {
    code_kind kind;
    bool is_forward; // of a custom autograd Function
    std::string file;
    std::unordered_map<int, const site *> sites; // by offset
};

struct weight_names {
    const char *own, *transposed;
};

// Its weak reference keeps another storage from getting the same address.
struct storage_entry {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    warplog_memory_state state = WARPLOG_MEMORY_UNKNOWN;
    std::map<int64_t, weight_names> weights; // by their offset in bytes
};

// Whoever holds `lock` never waits for the GIL.
struct tables {
    std::mutex lock;
    std::unordered_map<const void *, code_entry> codes;
    std::unordered_map<const void *, const char *> modules;
    std::unordered_map<const c10::StorageImpl *, storage_entry> storages;
    size_t next_sweep = 0;
    // These two last for good, so that their addresses can be kept.
    std::unordered_map<std::string, site> sites;
    std::unordered_set<std::string> names;

    const char *intern(const std::string &name) {
        return names.insert(name).first->c_str();
    }

    storage_entry &entry_of(const c10::Storage &storage) {
        auto found = storages.find(storage.unsafeGetStorageImpl());
        if (found != storages.end()) return found->second;
        if (storages.size() >= next_sweep) {
            for (auto each = storages.begin(); each != storages.end();)
                each = each->second.storage.expired() ? storages.erase(each) : std::next(each);
            next_sweep = 2 * storages.size() + 256;
        }
        return storages
            .emplace(storage.unsafeGetStorageImpl(),
                     storage_entry{storage.getWeakStorageImpl(), WARPLOG_MEMORY_UNKNOWN, {}})
            .first->second;
    }
};

// Never destroyed, since other threads may run operators while the process exits.
tables *known = new tables;

std::atomic<bool> is_on, has_scaler;
std::atomic<warplog_u64> operators_so_far;
PyObject *helper; // places.Places
int (*current_cuda_stream)(int32_t device, void **stream);

// Calls `ask` with the helper, holding the GIL. A failure there must not fail the
// user's operator, so it is printed as Python prints those of destructors.
template <class Ask>
bool with_python(Ask ask) {
    if (!Py_IsInitialized()) return false;
    untraced_scope untraced;
    py::gil_scoped_acquire gil;
    py::error_scope pending;
    try {
        ask(py::handle(helper));
        return true;
    } catch (py::error_already_set &error) {
        if (!error.matches(PyExc_Exception)) throw; // Ctrl-C
        error.discard_as_unraisable("warplog's tracer");
        return false;
    }
}

} // namespace

#endif
