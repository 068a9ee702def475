/* lite: runs an ExecuTorch program in place, with no heap.
 *
 * It checks every offset, index and size that it reads from the program. A function that fails returns false and
 * leaves the reason in the method's `error`, after which the method must be loaded again. */
#ifndef KILN_LITE_H
#define KILN_LITE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/flatbuffer.h"
#include "runtime/npu_job.h"

#define KILN_MAX_RANK 8
#define KILN_ALIGNMENT 16 /* of the program, the arena and scratch */

/* Numbered as ExecuTorch's ScalarType. */
typedef enum {
    KILN_UINT8 = 0,
    KILN_INT8 = 1,
    KILN_INT16 = 2,
    KILN_INT32 = 3,
    KILN_INT64 = 4,
    KILN_FLOAT16 = 5,
    KILN_FLOAT32 = 6,
    KILN_FLOAT64 = 7,
    KILN_BOOL = 11,
    KILN_BFLOAT16 = 15,
} kiln_dtype;

/* Dense, with its axes stored in any order. */
typedef struct {
    void *data;
    size_t count; /* of elements */
    size_t bytes;
    kiln_dtype dtype;
    uint32_t rank;
    size_t sizes[KILN_MAX_RANK];
    size_t strides[KILN_MAX_RANK]; /* in elements */
} kiln_tensor;

typedef struct kiln_call kiln_call;

/* An operator, or with a null `overload` a delegate. */
typedef struct {
    const char *name;
    const char *overload;
    bool (*run)(kiln_call *call);
} kiln_kernel;

typedef struct {
    const uint8_t *program;
    size_t program_size;
    uint8_t *arena; /* for the tensors that the program plans */
    size_t arena_size;
    uint8_t *scratch; /* for the NPU; needed only during kiln_execute */
    size_t scratch_size;
    uint8_t *fast_scratch; /* likewise, in a memory mode that has a cache; null with a size if the driver has it */
    size_t fast_scratch_size;
    const kiln_kernel *kernels; /* ends with a null name */
    bool leaves_cache_alone;
} kiln_config;

/* What is used most comes first, where Thumb's short instructions reach it. */
typedef struct {
    kiln_fb fb;
    kiln_fb_table root;
    kiln_fb_table plan;
    const char *error;
    int8_t status;        /* the kind of error, if it is not the program's */
    bool is_paused;       /* where it would wait for the NPU, if its job never blocks */
    uint32_t instruction; /* the one that runs, or that failed */
    kiln_config config;
    kiln_npu_job job;
    uint64_t bytes_needed; /* if the error is that a buffer is too small */
    char missing[64];      /* if it is that a kernel or delegate is not linked: its name */
} kiln_method;

bool kiln_load(kiln_method *method, const kiln_config *config);
/* The same, without looking whether each kernel is linked and without kiln_reset_state. */
bool kiln_open(kiln_method *method, const kiln_config *config);
bool kiln_require_linked(kiln_method *method);

bool kiln_execute(kiln_method *method);
bool kiln_resume(kiln_method *method); /* an execution that is paused */

/* Gives mutable buffers their initial values, as kiln_load does. They keep what an execution leaves in them. */
bool kiln_reset_state(kiln_method *method);
bool kiln_can_reset_state(kiln_method *method); /* without a write */

/* The arena is reused, so inputs must be written before each execution. */
uint32_t kiln_input_count(kiln_method *method);
uint32_t kiln_output_count(kiln_method *method);
bool kiln_input(kiln_method *method, uint32_t index, kiln_tensor *tensor);
bool kiln_output(kiln_method *method, uint32_t index, kiln_tensor *tensor);

#endif
