/* Our kernels for the cortex_m:: operators, as ExecuTorch's. Its own need CMSIS-NN, which the wheel lacks. */
#include <array>
#include <cstdio>
#include <utility>

#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include "adapter/adapter.h"

using namespace executorch::runtime;

namespace {

constexpr size_t MAX_OPERATORS = 32;

struct Operator {
    kiln_method *method;
    const kiln_kernel *kernel;
    char name[64];
};

Operator operators[MAX_OPERATORS];

/* ExecuTorch gives a kernel no data of its own, so each needs a function. */
template <size_t index> void run(KernelRuntimeContext &context, Span<EValue *> values) {
    kiln::Call call(operators[index].method, values);
    if (!operators[index].kernel->run(&call)) {
        context.fail(Error::InvalidArgument);
    }
}

template <size_t... indices> constexpr auto all_functions(std::index_sequence<indices...>) {
    return std::array<OpFunction, sizeof...(indices)>{run<indices>...};
}

} // namespace

bool kiln::register_operators(kiln_method *method) {
    static constexpr auto functions = all_functions(std::make_index_sequence<MAX_OPERATORS>());
    size_t count = 0;
    for (const kiln_kernel *kernel = method->config.kernels; kernel->name && count < MAX_OPERATORS; ++kernel) {
        if (!kernel->overload) {
            continue;
        }
        Operator &entry = operators[count];
        const bool is_new = !entry.kernel;
        entry.method = method;
        entry.kernel = kernel;
        snprintf(entry.name, sizeof entry.name, "%s.%s", kernel->name, kernel->overload);
        if (is_new && register_kernel(Kernel(entry.name, functions[count])) != Error::Ok) {
            return kiln_require(method, false, "ExecuTorch already has a kernel of the same name as ours");
        }
        ++count;
    }
    return true;
}
