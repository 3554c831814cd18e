// Describes an operator's tensors to the library.
#ifndef WARPLOG_SHIM_TENSORS_H
#define WARPLOG_SHIM_TENSORS_H

#include "state.h"

#include <deque>

namespace {

struct argument {
    at::Tensor tensor;
    const char *name;
    int index; // in its list, or -1
    warplog_role role;
    unsigned char traits;
};

using argument_list = c10::SmallVector<argument, 8>;

// One element, or half of a complex one. It is 0 for what must be read from a copy.
warplog_element element_of(at::ScalarType type) {
    switch (c10::toRealValueType(type)) {
    case at::kHalf:
        return WARPLOG_F16;
    case at::kBFloat16:
        return WARPLOG_BF16;
    case at::kFloat:
        return WARPLOG_F32;
    case at::kDouble:
        return WARPLOG_F64;
    case at::kInt:
        return WARPLOG_I32;
    case at::kLong:
        return WARPLOG_I64;
    case at::kFloat8_e4m3fn:
    case at::kFloat8_e5m2:
        return 0;
    default:
        return c10::isIntegralType(type, true) ? WARPLOG_INTEGER(c10::elementSize(type))
                                               : WARPLOG_BYTES(c10::elementSize(type));
    }
}

int device_number(c10::Device device) {
    return device.is_cuda() ? device.index() : -1;
}

void *stream_of(int device) {
    void *stream = nullptr;
    if (device >= 0 && current_cuda_stream) current_cuda_stream(device, &stream);
    return stream;
}

// The plain tensors that hold a tensor's values. It gives false where those cannot be had.
template <class Take>
bool each_plain(const at::Tensor &tensor, Take take) {
    if (tensor.key_set().has(c10::DispatchKey::Python)) {
        std::vector<at::Tensor> parts;
        with_python([&](py::handle to) {
            py::object wrapped = py::reinterpret_steal<py::object>(THPVariable_Wrap(tensor));
            for (py::handle part : to.attr("parts")(wrapped))
                parts.push_back(THPVariable_Unpack(part.ptr()));
        });
        for (const at::Tensor &part : parts) take(part);
        return !parts.empty();
    }
    if (tensor.layout() == at::kStrided && !tensor.is_nested()) {
        take(tensor);
        return true;
    }
    if (tensor.is_mkldnn()) return false;
    at::AutoDispatchBelowADInplaceOrView no_autograd;
    take(tensor.is_sparse() ? tensor._values() : tensor.values());
    return true;
}

// A view of freed storage has an address all the same.
bool has_own_memory(const at::Tensor &tensor) {
    const c10::TensorImpl *impl = tensor.unsafeGetTensorImpl();
    if (!impl->has_storage() || !(tensor.is_cuda() || tensor.is_cpu()) ||
        impl->has_symbolic_sizes_strides() ||
        impl->key_set().has(c10::DispatchKey::Functionalize) ||
        impl->unsafe_storage().device_type() != tensor.device().type())
        return false;
    int64_t last = impl->storage_offset();
    for (int64_t i = 0; i < impl->dim(); ++i) last += (impl->sizes()[i] - 1) * impl->strides()[i];
    return impl->unsafe_storage().data() &&
           (last + 1) * tensor.itemsize() <= impl->unsafe_storage().nbytes();
}

// The shapes that tensors had before the current call flattened them, as matmul does.
struct earlier_shape {
    const c10::TensorImpl *view;
    int64_t elements;
    c10::DimVector sizes;
};
thread_local c10::SmallVector<earlier_shape, 4> earlier_shapes;

void set_dimensions(warplog_tensor &to, const at::Tensor &tensor) {
    int64_t bytes = tensor.itemsize(), room = WARPLOG_MAX_DIMENSIONS - tensor.is_complex();
    c10::IntArrayRef sizes = tensor.sizes();
    int64_t elements = tensor.numel();
    for (const earlier_shape &each : earlier_shapes)
        if (each.view == tensor.unsafeGetTensorImpl() && each.elements == elements)
            sizes = each.sizes;
    if (static_cast<int64_t>(sizes.size()) > room) sizes = c10::IntArrayRef(&elements, 1);
    to.rank = static_cast<int>(sizes.size());
    bool has_own_sizes = sizes.data() == tensor.sizes().data();
    for (int64_t i = to.rank - 1, step = bytes; i >= 0; step *= sizes[i--])
        to.dimensions[i] = {sizes[i], has_own_sizes ? tensor.strides()[i] * bytes : step};
    if (tensor.is_complex()) to.dimensions[to.rank++] = {2, bytes / 2};
}

// The tensors of one call into the library, and all that they point to.
class description {
  public:
    description(const argument_list &arguments, warplog_operator_call &call) {
        for (const argument &each : arguments) {
            bool is_seen = true;
            auto take = [&](const at::Tensor &plain) { is_seen &= add(each, plain); };
            if (!each_plain(each.tensor, take) || !is_seen) call.flags |= WARPLOG_OPERATION_OPAQUE;
        }
        call.tensors = tensors.data();
        call.count = tensors.size();
    }

  private:
    c10::SmallVector<warplog_operator_tensor, 8> tensors;
    c10::SmallVector<at::Tensor, 8> kept;
    std::unique_ptr<std::deque<std::string>> names;

    const char *name_of(const argument &of) {
        if (of.index < 0) return of.name;
        if (!names) names = std::make_unique<std::deque<std::string>>();
        return names->emplace_back(std::string(of.name) + "[" + std::to_string(of.index) + "]")
            .c_str();
    }

    bool add(const argument &of, const at::Tensor &tensor) {
        if (tensor._is_zerotensor() || !tensor.numel()) return true;
        if (!has_own_memory(tensor)) return false;
        warplog_operator_tensor &to = tensors.emplace_back();
        to.tensor.data = tensor.const_data_ptr();
        to.tensor.role = of.role;
        to.tensor.type = element_of(tensor.scalar_type());
        set_dimensions(to.tensor, tensor);
        bool is_flattened = tensor.dim() + tensor.is_complex() > WARPLOG_MAX_DIMENSIONS;
        if (!to.tensor.type || (is_flattened && !tensor.is_contiguous()))
            read_from_copy(to.tensor, tensor);
        to.device = device_number(tensor.device());
        to.stream = stream_of(to.device);
        to.traits = of.traits;
        if (tensor.requires_grad() && tensor.is_leaf() && of.role != WARPLOG_SEEN)
            to.traits |= WARPLOG_TRAIT_WEIGHT;
        look_up_storage(to, tensor);
        if (!to.tensor.name) to.tensor.name = name_of(of);
        if (!tensor.is_same(of.tensor)) kept.push_back(tensor);
        return true;
    }

    // bfloat16 holds every float8 exactly.
    void read_from_copy(warplog_tensor &to, const at::Tensor &tensor) {
        at::AutoDispatchBelowADInplaceOrView no_autograd;
        at::Tensor copy = (to.type ? tensor : tensor.to(at::kBFloat16)).contiguous();
        if (to.type) to.data = nullptr;
        to.copy_type = element_of(copy.scalar_type());
        to.type = to.type ? to.type : WARPLOG_BYTES(1);
        to.copy = copy.const_data_ptr();
        kept.push_back(copy);
    }

    static void look_up_storage(warplog_operator_tensor &to, const at::Tensor &tensor) {
        const c10::Storage &storage = tensor.unsafeGetTensorImpl()->unsafe_storage();
        std::lock_guard<std::mutex> held(known->lock);
        storage_entry &entry = known->entry_of(storage);
        // Storage that NumPy shares cannot be resized.
        to.memory = storage.resizable() ? &entry.state : nullptr;
        to.fills_memory =
            tensor.nbytes() >= storage.nbytes() && tensor.is_non_overlapping_and_dense();
        auto after = entry.weights.upper_bound(tensor.storage_offset() *
                                               static_cast<int64_t>(tensor.itemsize()));
        if (after == entry.weights.begin()) return;
        const weight_names &names = std::prev(after)->second;
        bool is_transposed =
            tensor.dim() == 2 && tensor.stride(0) < tensor.stride(1) && tensor.is_view();
        to.tensor.name = is_transposed ? names.transposed : names.own;
        to.traits |= WARPLOG_TRAIT_WEIGHT | WARPLOG_TRAIT_NAMED;
    }
};

} // namespace

#endif
