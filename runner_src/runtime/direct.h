/* direct: what a model's generated code stands on. The build has settled every call, size and address. */
#ifndef KILN_DIRECT_H
#define KILN_DIRECT_H

#include "runtime/npu_job.h"

typedef struct kiln_model kiln_model;

/* One way to lay a model's tensors out, with the code for it. */
typedef struct {
    int (*infer)(kiln_model *model);    /* goes on from where it last waited; returns a status */
    void (*release)(kiln_npu_job *job); /* null if it uses no NPU, so that it links no driver */
    uint8_t *state;
    void *const *ends; /* the inputs, then the outputs */
} kiln_plan;

struct kiln_model {
    int8_t status;
    uint16_t waits_at;     /* 0 between inferences */
    const kiln_plan *plan; /* null until it is initialized */
    uint8_t *scratch;
    uint8_t *fast_scratch;
    kiln_npu_job job;
};

typedef struct {
    void *scratch;
    size_t scratch_size;
    void *fast_scratch;
    size_t fast_scratch_size;
} kiln_buffers;

/* An inference reads as calls in a row, and yet returns wherever it would have to wait. Called again, it jumps back to
 * that place, which `point` numbers from 1. So it has no variables that change. */
#define KILN_BEGIN(model)                                                                                              \
    int status;                                                                                                        \
    switch ((model)->waits_at) {                                                                                       \
    default:
#define KILN_TRY(call)                                                                                                 \
    if ((status = (call)) != KILN_OK) {                                                                                \
        return status;                                                                                                 \
    }
#define KILN_AWAIT(model, point, call)                                                                                 \
    (model)->waits_at = point;                                                                                         \
    if (0) { /* so that no compiler warns of a fall-through */                                                         \
    case point:;                                                                                                       \
    }                                                                                                                  \
    KILN_TRY(call)
#define KILN_END()                                                                                                     \
    }                                                                                                                  \
    return KILN_OK

/* Abandons an inference that was started. */
void kiln_model_init(kiln_model *model, const kiln_plan *plan, void *scratch, void *fast_scratch);

/* The same, after a look at buffers of the user's. */
void kiln_model_init_shared(kiln_model *model, const kiln_plan *plan, const kiln_buffers *given,
                            const kiln_buffers *needed);

/* False after a failure. It is one to ask before the model is initialized, or during an inference. */
bool kiln_model_is_ready(kiln_model *model);

bool kiln_model_run(kiln_model *model, bool never_blocks);
int kiln_model_poll(kiln_model *model);

/* Null if the NPU has failed, which its job explains. */
const char *kiln_model_error(const kiln_model *model);

static inline void *kiln_model_end(const kiln_model *model, int index) {
    return model->plan ? model->plan->ends[index] : NULL;
}

#endif
