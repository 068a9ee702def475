/* What ExecuTorch's ETDumpGen records, for etdump=1. Without KILN_TRACE none of this is compiled.
 *
 * A block holds the load or one run. It is recorded into a static buffer, and printed once it has ended. */
#ifndef KILN_TRACE_H
#define KILN_TRACE_H

#include "runtime/lite.h"

/* For the runner. */

#define KILN_NOT_BUNDLED (-1)

/* Each block gets the program's checksum, if its size is known and not just bounded. */
void kiln_trace_identify(const uint8_t *program, size_t size, bool loader_gave_size);
void kiln_trace_begin_load(void);
/* Copying values takes time, so a benchmark goes without them. */
void kiln_trace_begin_run(int32_t bundled_index, bool with_values);
/* Only if it succeeded. */
void kiln_trace_end(kiln_method *method);
void kiln_trace_finish(void);

/* For delegates and kernels. An event goes by its `name`, or if that is null by its `id`. */

#define KILN_NO_ID (-1)

uint64_t kiln_trace_now(void);
/* From `start` until now. */
void kiln_trace_span(const char *name, int32_t id, uint64_t start, const void *metadata, size_t size);

/* These are recorded if etdump_values selects them. Several of the call's arguments make a tensor list. */
void kiln_trace_tensors(const char *name, int32_t id, kiln_call *call, uint32_t first, uint32_t count);
void kiln_trace_int(const char *name, int32_t id, int32_t value);
void kiln_trace_bool(const char *name, int32_t id, bool value);
void kiln_trace_double(const char *name, int32_t id, double value);

/* For the runtime. */

#define KILN_NPU_EVENT "NPU"

/* The metadata is these three sizes, as 32-bit words. */
void kiln_trace_npu(const kiln_config *config, uint64_t start, uint32_t commands, uint32_t weights, uint32_t scratch);
bool kiln_trace_kernel(const kiln_kernel *kernel, kiln_call *call);

#endif
