/* One command stream on the NPU, through Arm's core driver or ours: reserve, start, see it end, release.
 * Functions that return int give a code of status.h. */
#ifndef KILN_NPU_JOB_H
#define KILN_NPU_JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/status.h"

/* The memories that a command stream addresses. */
enum {
    KILN_WEIGHTS_REGION,
    KILN_SCRATCH_REGION,
    KILN_FAST_SCRATCH_REGION,
    KILN_REGIONS,
};

/* Vela's commands begin with "COP1", a tag, and the CONFIG register of the NPU that they are for. */
#define KILN_NPU_CONFIG_AT 8

typedef struct {
    const uint8_t *commands;
    size_t commands_size;
    const uint8_t *weights;
    size_t weights_size;
    size_t scratch_size;
    size_t fast_scratch_size;
} kiln_partition;

/* Arm's driver keeps pointers to the arrays until the job ends. */
typedef struct {
    bool never_blocks; /* for the caller to set */
    bool is_running;
    struct ethosu_driver *driver; /* while it is reserved */
    volatile bool *is_held;
    const char *reason; /* for the last failure, if the driver gives one */
    size_t sizes[KILN_REGIONS];
    uint64_t bases[KILN_REGIONS];
} kiln_npu_job;

/* KILN_RUNNING if the job must not block, and another such job has the NPU. */
int kiln_job_reserve(kiln_npu_job *job, uint32_t npu_config);

/* Returns when the NPU has finished, unless the job must not block and the driver can do without.
 * A null fast scratch stands for the driver's fast memory. */
int kiln_job_start(kiln_npu_job *job, const kiln_partition *partition, void *scratch, void *fast_scratch);

int kiln_job_poll(kiln_npu_job *job);

/* The driver abandons a job that still runs. Without a reservation this does nothing. */
void kiln_job_release(kiln_npu_job *job);

/* For a failure that one of the others has returned. */
const char *kiln_job_error(const kiln_npu_job *job, int status);

#endif
