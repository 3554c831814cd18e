// The dispatch key on which operators come to the tracer.
#ifndef WARPLOG_SHIM_KEY_H
#define WARPLOG_SHIM_KEY_H

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>
#include <torch/version.h>

#include <algorithm>
#include <unordered_set>

// The tests define it for an earlier PyTorch too.
#ifndef WARPLOG_SHARES_KEY
#define WARPLOG_SHARES_KEY (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 16)
#endif

namespace {

// A traced thread includes KEY. It lies below autocast and autograd, so that both passes come by
// with the tensors that the kernels get. Before 2.16, PyTorch leaves Fake to others. From then on
// no such key is free. Negative can be shared, since its kernels change nothing but negated views.
constexpr bool SHARES_KEY = WARPLOG_SHARES_KEY;
constexpr c10::DispatchKey KEY = SHARES_KEY ? c10::DispatchKey::Negative : c10::DispatchKey::Fake;

// A thread excludes this key inside an operator. To exclude Negative would drop those views' signs.
constexpr c10::DispatchKey INSIDE_KEY = SHARES_KEY ? c10::DispatchKey::DeferredInit : KEY;

bool is_in_operator() {
    return c10::impl::tls_is_dispatch_key_excluded(INSIDE_KEY);
}

// While one lives, this thread's operators are not traced.
class untraced_scope {
  public:
    untraced_scope() {
        if (was_included) c10::impl::tls_set_dispatch_key_included(KEY, false);
    }

    ~untraced_scope() {
        if (was_included) c10::impl::tls_set_dispatch_key_included(KEY, true);
    }

    // A negated view brings a shared key along, in any thread and inside any operator.
    bool was_traced() const {
        return !SHARES_KEY || (was_included && !was_inside);
    }

  private:
    bool was_included = SHARES_KEY && c10::impl::tls_is_dispatch_key_included(KEY);
    bool was_inside = SHARES_KEY && is_in_operator();
    c10::impl::ExcludeDispatchKeyGuard inside{INSIDE_KEY};
};

// What PyTorch had registered for a shared key.
struct replaced_kernels {
    c10::KernelFunction fallback;
    std::unordered_set<c10::OperatorHandle> fallthroughs;
};
replaced_kernels *replaced = new replaced_kernels;

bool has_negated_view(c10::ArrayRef<c10::IValue> values) {
    return std::any_of(values.begin(), values.end(), [](const c10::IValue &each) {
        if (each.isTensor()) return each.toTensor().is_neg();
        return each.isList() && has_negated_view(each.toListRef());
    });
}

// Runs an operator as if the tracer were not there.
void run_operator(const c10::OperatorHandle &op, c10::DispatchKeySet keys,
                  torch::jit::Stack *stack) {
    if (SHARES_KEY && has_negated_view(torch::jit::last(*stack, op.schema().arguments().size())) &&
        !replaced->fallthroughs.count(op))
        return replaced->fallback.callBoxed(op, keys, stack);
    op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, KEY), stack);
}

// The dispatcher has no call that replaces a fallback. An explicit instantiation may name a private
// member, and so gives the way to its table.
using fallback_member =
    std::array<c10::impl::AnnotatedKernel, c10::num_runtime_entries> c10::Dispatcher::*;
fallback_member fallbacks();

template <fallback_member member>
struct fallback_access {
    friend fallback_member fallbacks() {
        return member;
    }
};
template struct fallback_access<&c10::Dispatcher::backendFallbackKernels_>;

c10::KernelFunction &fallback_of_key() {
    auto &table = c10::Dispatcher::singleton().*fallbacks();
    return table[c10::getDispatchTableIndexForDispatchKey(KEY)].kernel;
}

// Those with a kernel of their own for KEY.
std::vector<c10::OperatorHandle> operators_of_key() {
    std::vector<c10::OperatorHandle> found;
    c10::Dispatcher &dispatcher = c10::Dispatcher::singleton();
    for (const c10::OperatorName &name : dispatcher.getRegistrationsForDispatchKey(KEY))
        if (std::optional<c10::OperatorHandle> op = dispatcher.findOp(name)) found.push_back(*op);
    return found;
}

// Whether another library, or a later PyTorch, needs KEY for what the tracer would not do.
bool is_key_taken() {
    if (!SHARES_KEY) return c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(KEY);
    for (const c10::OperatorHandle &op : operators_of_key())
        if (!op.isKernelFallthroughKernel(KEY)) return true;
    return false;
}

struct ignored_warnings : c10::WarningHandler {
    void process(const c10::Warning &) override {}
};

// Makes `kernel` that of every operator on KEY, for good.
template <c10::KernelFunction::BoxedKernelFunction_withDispatchKeys *kernel>
void register_on_key() {
    static auto *library = new torch::Library(torch::Library::IMPL, "_", KEY, __FILE__, __LINE__);
    static auto *handles = new std::vector<c10::RegistrationHandleRAII>;
    if (SHARES_KEY) {
        std::vector<c10::OperatorHandle> passed = operators_of_key();
        replaced->fallthroughs.insert(passed.begin(), passed.end());
        replaced->fallback = std::exchange(fallback_of_key(), {});
        ignored_warnings of_overriding;
        c10::WarningUtils::WarningHandlerGuard quiet(&of_overriding);
        for (const c10::OperatorHandle &op : passed)
            handles->push_back(c10::Dispatcher::singleton().registerImpl(
                op.operator_name(), KEY, c10::KernelFunction::makeFromBoxedFunction<kernel>(),
                std::nullopt, nullptr, __FILE__));
    }
    library->fallback(torch::CppFunction::makeFromBoxedFunction<kernel>());
}

} // namespace

#endif
