/* From sums to levels, for any multipliers and shifts. */
#include "kernels/int8_arithmetic.h"
#include "kernels/int8_sums.h"

const int32_t kiln_int8_no_biases[KILN_INT8_BLOCK] = {0};

#if KILN_HELIUM

typedef struct {
    int8_t *out;
    const int32_t *sums, *multipliers, *shifts;
    int32_t count;
    kiln_int8_scale scale;
    kiln_int8_levels levels;
} requantizing_job;

/* clang-format off */
#define SPLIT_SHIFTS /* of q2, into those to the right in q2 and to the left in q3 */                                  \
    "vmax.s32 q3, q2, q7\n"                                                                                            \
    "vmin.s32 q2, q2, q7\n"
/* With the multipliers in q1. vrshl rounds ties up, so a negative number that it will shift first loses 1. */
#define REQUANTIZE                                                                                                     \
    "vldrw.32 q0, [r1], #16\n"                                                                                         \
    "vshl.s32 q0, q0, q3\n"                                                                                            \
    "vqrdmulh.s32 q0, q0, q1\n"                                                                                        \
    "vand q6, q0, q2\n"                                                                                                \
    "vshr.s32 q6, q6, #31\n"                                                                                           \
    "vadd.i32 q0, q0, q6\n"                                                                                            \
    "vrshl.s32 q0, q0, q2\n"                                                                                           \
    "vqadd.s32 q0, q0, r7\n"                                                                                           \
    "vmax.s32 q0, q0, q4\n"                                                                                            \
    "vmin.s32 q0, q0, q5\n"                                                                                            \
    "vstrb.32 q0, [r0], #4\n"

/* r0 to r9: the job's fields. q4, q5: the limits. q7: zeros. */
KILN_ASSEMBLY(requantize, requantizing_job) {
    __asm volatile(
        "push {r4-r9, lr}\n"
        "vpush {d8-d15}\n"
        "ldm r0, {r0-r9}\n"
        "vdup.32 q4, r8\n"
        "vdup.32 q5, r9\n"
        "vmov.i32 q7, #0\n"
        "cbz r2, 2f\n"
        "dlstp.32 lr, r4\n"
        "1: vldrw.32 q2, [r3], #16\n"
        SPLIT_SHIFTS
        "vldrw.32 q1, [r2], #16\n"
        REQUANTIZE
        "letp lr, 1b\n"
        "b 4f\n"
        "2: vdup.32 q1, r5\n"
        "vdup.32 q2, r6\n"
        SPLIT_SHIFTS
        "dlstp.32 lr, r4\n"
        "3:" REQUANTIZE
        "letp lr, 3b\n"
        "4: vpop {d8-d15}\n"
        "pop {r4-r9, pc}\n");
}
/* clang-format on */

void kiln_int8_requantize(const kiln_int8_requantization *requantization, int8_t *out, const int32_t *sums,
                          int32_t channel, int32_t count) {
    requantizing_job job = {out, sums, NULL, NULL, count, requantization->scale, requantization->levels};
    if (requantization->multipliers) {
        job.multipliers = requantization->multipliers + channel;
        job.shifts = requantization->shifts + channel;
    }
    requantize(&job);
}

#else

void kiln_int8_requantize(const kiln_int8_requantization *requantization, int8_t *out, const int32_t *sums,
                          int32_t channel, int32_t count) {
    const kiln_int8_levels levels = requantization->levels;
    const int32_t *const end = sums + count;
    if (requantization->multipliers) {
        const int32_t *multipliers = requantization->multipliers + channel, *shifts = requantization->shifts + channel;
        while (sums != end) {
            *out++ = kiln_int8_level(kiln_int8_scaled(*sums++, *multipliers++, *shifts++), levels);
        }
    } else {
        const kiln_int8_scale scale = requantization->scale;
        while (sums != end) {
            *out++ = kiln_int8_level(kiln_int8_scaled(*sums++, scale.multiplier, scale.shift), levels);
        }
    }
}

#endif
