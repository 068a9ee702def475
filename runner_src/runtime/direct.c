#include "runtime/direct.h"

#define ALIGNMENT 16

static void release_npu(kiln_model *model) {
    if (model->job.driver) {
        model->plan->release(&model->job);
    }
}

void kiln_model_init(kiln_model *model, const kiln_plan *plan, void *scratch, void *fast_scratch) {
    release_npu(model);
    model->status = KILN_OK;
    model->waits_at = 0;
    model->plan = plan;
    model->scratch = scratch;
    model->fast_scratch = fast_scratch;
}

void kiln_model_init_shared(kiln_model *model, const kiln_plan *plan, const kiln_buffers *given,
                            const kiln_buffers *needed) {
    const char *problem = NULL;
    if ((uintptr_t)given->scratch % ALIGNMENT) {
        problem = "the program, arena and scratch must be aligned to 16 bytes";
    } else if (!given->scratch || given->scratch_size < needed->scratch_size) {
        problem = "the scratch is too small";
    } else if (given->fast_scratch && given->fast_scratch_size < needed->fast_scratch_size) {
        problem = "the fast scratch is too small";
    }
    kiln_model_init(model, problem ? model->plan : plan, given->scratch, given->fast_scratch);
    model->status = problem ? KILN_BAD_BUFFER : KILN_OK;
    model->job.reason = problem;
}

/* No inference outlives a failure, or the NPU would stay reserved. */
static bool end_with(kiln_model *model, int status) {
    release_npu(model);
    model->waits_at = 0;
    model->status = (int8_t)status;
    return status == KILN_OK;
}

bool kiln_model_is_ready(kiln_model *model) {
    if (model->status != KILN_OK) {
        return false;
    }
    return end_with(model, !model->plan ? KILN_NOT_INITIALIZED : model->waits_at ? KILN_BUSY : KILN_OK);
}

static bool go_on(kiln_model *model) {
    const int status = model->plan->infer(model);
    return status == KILN_RUNNING || end_with(model, status);
}

bool kiln_model_run(kiln_model *model, bool never_blocks) {
    if (!kiln_model_is_ready(model)) {
        return false;
    }
    model->job.never_blocks = never_blocks;
    return go_on(model);
}

int kiln_model_poll(kiln_model *model) {
    if (model->waits_at) {
        go_on(model);
    } else {
        kiln_model_is_ready(model);
    }
    return model->waits_at ? KILN_RUNNING : model->status;
}

const char *kiln_model_error(const kiln_model *model) {
    switch (model->status) {
    case KILN_OK:
        return "";
    case KILN_NOT_INITIALIZED:
        return "the model is not initialized";
    case KILN_BUSY:
        return "an inference is running";
    case KILN_BAD_BUFFER:
        return model->job.reason;
    default:
        return NULL;
    }
}
