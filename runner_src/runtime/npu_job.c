#include "runtime/npu_job.h"

#include "driver/ethosu_driver.h"

/* These are null with a driver that lacks them. */
#define OPTIONAL __attribute__((weak))
OPTIONAL __typeof__(ethosu_invoke_async) ethosu_invoke_async; /* Arm's has these two since 2022 */
OPTIONAL __typeof__(ethosu_wait) ethosu_wait;
OPTIONAL __typeof__(kiln_driver_error) kiln_driver_error;
OPTIONAL struct ethosu_driver *ethosu_reserve_driver_ex(uint32_t product, uint32_t log2_macs); /* since 2026 */

#define CONFIG_PRODUCT(config) ((config) >> 28)
#define CONFIG_LOG2_MACS(config) ((config) & 0xFu)

/* A driver with fast memory puts that in its place. Any other refuses it as unaligned, where it would take null. */
#define DRIVERS_FAST_MEMORY 1u

/* By product: whether a job that must not block has such an NPU. A second one in the same thread would wait in the
 * driver for ever, since only polling the first gives the NPU back. */
static volatile bool is_held[4];

int kiln_job_reserve(kiln_npu_job *job, uint32_t npu_config) {
    const uint32_t product = CONFIG_PRODUCT(npu_config);
    job->is_held = &is_held[product % sizeof is_held];
    if (job->never_blocks && *job->is_held) {
        return KILN_RUNNING;
    }
    job->driver = ethosu_reserve_driver_ex ? ethosu_reserve_driver_ex(product, CONFIG_LOG2_MACS(npu_config))
                                           : ethosu_reserve_driver();
    if (!job->driver) {
        return KILN_NO_NPU;
    }
    *job->is_held = job->never_blocks;
    return KILN_OK;
}

static int status_of(kiln_npu_job *job, int result) {
    if (result == 0) {
        return KILN_OK;
    }
    bool timed_out = false;
    job->reason = kiln_driver_error ? kiln_driver_error(job->driver, &timed_out) : NULL;
    kiln_job_release(job);
    return timed_out ? KILN_NPU_TIMEOUT : KILN_NPU_FAILED;
}

int kiln_job_start(kiln_npu_job *job, const kiln_partition *partition, void *scratch, void *fast_scratch) {
    const bool borrows = partition->fast_scratch_size && !fast_scratch;
    job->bases[KILN_WEIGHTS_REGION] = (uintptr_t)partition->weights;
    job->sizes[KILN_WEIGHTS_REGION] = partition->weights_size;
    job->bases[KILN_SCRATCH_REGION] = (uintptr_t)scratch;
    job->sizes[KILN_SCRATCH_REGION] = partition->scratch_size;
    job->bases[KILN_FAST_SCRATCH_REGION] = borrows ? DRIVERS_FAST_MEMORY : (uintptr_t)fast_scratch;
    job->sizes[KILN_FAST_SCRATCH_REGION] = partition->fast_scratch_size;
    job->is_running = job->never_blocks && ethosu_invoke_async;
    __typeof__(ethosu_invoke_v3) *const invoke = job->is_running ? ethosu_invoke_async : ethosu_invoke_v3;
    const int size = (int)partition->commands_size;
    return status_of(job, invoke(job->driver, partition->commands, size, job->bases, job->sizes, KILN_REGIONS, NULL));
}

int kiln_job_poll(kiln_npu_job *job) {
    if (!job->is_running) {
        return KILN_OK;
    }
    const int result = ethosu_wait(job->driver, false);
    job->is_running = result == ETHOSU_STILL_RUNNING;
    return job->is_running ? KILN_RUNNING : status_of(job, result);
}

void kiln_job_release(kiln_npu_job *job) {
    if (job->driver) {
        *job->is_held = false;
        ethosu_release_driver(job->driver);
    }
    job->driver = NULL;
    job->is_running = false;
}

const char *kiln_job_error(const kiln_npu_job *job, int status) {
    if (status == KILN_NO_NPU) {
        return "no NPU is available";
    }
    if (job->reason) {
        return job->reason;
    }
    return job->bases[KILN_FAST_SCRATCH_REGION] == DRIVERS_FAST_MEMORY
               ? "the driver's fast memory is missing or too small"
               : "the NPU did not complete its command stream";
}
