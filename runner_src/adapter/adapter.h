/* runtime=executorch: lite's interface on top of ExecuTorch's own runtime, so that the runner, the delegates and the
 * int8 kernels are the same code under both. */
#ifndef KILN_ADAPTER_H
#define KILN_ADAPTER_H

#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/core/event_tracer.h>
#include <executorch/runtime/core/span.h>

extern "C" {
#include "runtime/call.h"
}

namespace kiln {

/* Empty, with an error in the method, unless the value is a tensor that has memory. */
kiln_tensor view_of(kiln_method *method, const executorch::runtime::EValue &value);

/* Makes each delegate in the method's kernel table a backend of that name. */
bool register_backends(kiln_method *method);

/* Likewise each of its operators a kernel. */
bool register_operators(kiln_method *method);

struct Call : kiln_call {
    executorch::runtime::Span<executorch::runtime::EValue *> values;

    Call(kiln_method *owner, decltype(values) given) : kiln_call{}, values(given) {
        method = owner;
        arguments.count = static_cast<uint32_t>(given.size());
    }
};

void start_platform();

#ifdef KILN_TRACE
executorch::runtime::EventTracer *tracer();
uint32_t traced_instruction();
void trace_arena(size_t size);
#endif

} // namespace kiln

#endif
