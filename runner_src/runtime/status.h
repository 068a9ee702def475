#ifndef KILN_STATUS_H
#define KILN_STATUS_H

/* How a call ended. Failures are negative. All models share these. */
enum {
    KILN_RUNNING = 1, /* only from polling */
    KILN_OK = 0,
    KILN_NOT_INITIALIZED = -1,
    KILN_BAD_BUFFER = -2,     /* scratch is too small, or not aligned */
    KILN_BUSY = -3,           /* the inference that was started has not been polled to its end */
    KILN_PROGRAM_FAILED = -4, /* it is damaged, or a kernel on the CPU refused its inputs */
    KILN_NO_NPU = -5,
    KILN_NPU_FAILED = -6,
    KILN_NPU_TIMEOUT = -7,   /* only from our driver: Arm's does not tell it from a fault */
    KILN_DAMAGED_IMAGE = -8, /* an update image is missing, damaged or cut short */
    KILN_UNFIT_IMAGE = -9    /* it is whole, and not for this firmware */
};

#endif
