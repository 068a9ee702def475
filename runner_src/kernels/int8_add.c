/* Both operands are scaled to a common unit, with 20 bits of fraction, and their sum is scaled to the output's. */
#include "kernels/int8_arithmetic.h"
#include "kernels/int8_broadcast.h"

enum {
    FRACTION_BITS = 20,
};

KILN_INLINE int32_t in_common_unit(int32_t level, kiln_int8_addend addend) {
    const int32_t value = (level - addend.zero_point) * (1 << FRACTION_BITS);
    return kiln_int8_scaled(value, addend.scale.multiplier, addend.scale.shift);
}

static void add_any(const kiln_int8_sum *layer, int8_t *out, const int8_t *first, const int8_t *second) {
    const kiln_int8_broadcast *shape = &layer->broadcast;
    for (int32_t i = 0; i < shape->sizes[KILN_INT8_LAST]; ++i) {
        const int32_t sum = in_common_unit(first[i * shape->first[KILN_INT8_LAST]], layer->first) +
                            in_common_unit(second[i * shape->second[KILN_INT8_LAST]], layer->second);
        out[i] = kiln_int8_level(kiln_int8_scaled(sum, layer->scale.multiplier, layer->scale.shift), layer->levels);
    }
}

/* The usual layer: the operand with the larger scale is just halved, and the two other shifts are to the right. */
typedef struct {
    int8_t *out;
    const int8_t *larger, *smaller;
    int32_t count;
    int32_t larger_offset, smaller_offset; /* the zero points' part of the shifted operands */
    int32_t smaller_multiplier, smaller_shift;
    int32_t multiplier, shift;
    kiln_int8_levels levels;
} usual_job;

static int is_half(kiln_int8_scale scale) {
    return scale.multiplier == 1 << 30 && scale.shift == 0;
}

static int is_right_shift(kiln_int8_scale scale) {
    return scale.shift < 0 && scale.shift >= -31;
}

#if KILN_HELIUM

/* clang-format off */
/* r0 to r12: the job's fields. vqdmlah with 1 takes 1 from a negative number, so that its ties round away from zero. */
KILN_ASSEMBLY(add_usual, usual_job) {
    __asm volatile(
        "push {r4-r11, lr}\n"
        "ldm r0, {r0-r12}\n"
        "vdup.32 q2, r11\n"
        "vdup.32 q3, r12\n"
        "mov r11, #1\n"
        "mov r12, #1 << (%c[fraction] - 1)\n"
        "dlstp.32 lr, r3\n"
        "1: vldrb.s32 q0, [r2], #4\n"
        "vshl.i32 q0, q0, %[fraction]\n"
        "vadd.i32 q0, q0, r5\n"
        "vqrdmulh.s32 q0, q0, r6\n"
        "vldrb.s32 q1, [r1], #4\n"
        "vqdmlah.s32 q0, q0, r11\n"
        "vrshl.s32 q0, r7\n"
        "vmla.s32 q0, q1, r12\n"
        "vadd.i32 q0, q0, r4\n"
        "vqrdmulh.s32 q0, q0, r8\n"
        "vqdmlah.s32 q0, q0, r11\n"
        "vrshl.s32 q0, r9\n"
        "vadd.i32 q0, q0, r10\n"
        "vmax.s32 q0, q0, q2\n"
        "vmin.s32 q0, q0, q3\n"
        "vstrb.32 q0, [r0], #4\n"
        "letp lr, 1b\n"
        "pop {r4-r11, pc}\n"
        :: [fraction] "i"(FRACTION_BITS));
}
/* clang-format on */

#elif KILN_DSP

/* clang-format off */
/* r0 to r10: the job's fields, with r3 as the output's end. What smmulr multiplies is doubled first. After `asrs` the
 * carry rounds ties up, so a negative number first loses 1. */
KILN_ASSEMBLY(add_saturating, usual_job) {
    __asm volatile(
        "push {r4-r11, lr}\n"
        "ldm r0, {r0-r10}\n"
        "add r3, r0\n"
        "lsl r5, r5, #1\n"
        "rsb r7, r7, #0\n"
        "rsb r9, r9, #0\n"
        "1: ldrsb r11, [r2], #1\n"
        "ldrsb r12, [r1], #1\n"
        "add r11, r5, r11, lsl %[fraction] + 1\n"
        "add r12, r4, r12, lsl %[fraction] - 1\n"
        "smmulr r11, r11, r6\n"
        "add r11, r11, r11, asr #31\n"
        "asrs r11, r11, r7\n"
        "adc r11, r11, r12\n"
        "lsl r11, r11, #1\n"
        "smmulr r11, r11, r8\n"
        "add r11, r11, r11, asr #31\n"
        "asrs r11, r11, r9\n"
        "adc r11, r11, r10\n"
        "ssat r11, #8, r11\n"
        "strb r11, [r0], #1\n"
        "cmp r0, r3\n"
        "bne 1b\n"
        "pop {r4-r11, pc}\n"
        :: [fraction] "i"(FRACTION_BITS));
}
/* clang-format on */

static void add_usual(const usual_job *job) {
    add_saturating(job);
    kiln_int8_clamp(job->out, job->count, &job->levels);
}

#else

static void add_usual(const usual_job *job) {
    const usual_job at = *job; /* which a store of bytes cannot change */
    for (int32_t i = 0; i < at.count; ++i) {
        const int32_t smaller = at.smaller[i] * (1 << FRACTION_BITS) + at.smaller_offset;
        const int32_t sum = at.larger[i] * (1 << (FRACTION_BITS - 1)) + at.larger_offset +
                            kiln_rounding_shift(kiln_q31_product(smaller, at.smaller_multiplier), -at.smaller_shift);
        at.out[i] = kiln_int8_level(kiln_rounding_shift(kiln_q31_product(sum, at.multiplier), -at.shift), at.levels);
    }
}

#endif

void kiln_int8_add(const kiln_int8_sum *layer, int8_t *out, const int8_t *first, const int8_t *second) {
    const kiln_int8_broadcast *shape = &layer->broadcast;
    const int first_is_larger = is_half(layer->first.scale);
    const kiln_int8_addend larger = first_is_larger ? layer->first : layer->second;
    kiln_int8_addend smaller = first_is_larger ? layer->second : layer->first;
    if (smaller.scale.shift == 0 && (smaller.scale.multiplier == 1 << 30 || smaller.scale.multiplier == -(1 << 30))) {
        /* Equal scales. This rounds to the same: the product is off by less than a half, and the shift is exact. */
        smaller.scale.multiplier = smaller.scale.multiplier > 0 ? INT32_MAX : -INT32_MAX;
        smaller.scale.shift = -1;
    }
    const int is_usual = is_half(larger.scale) && is_right_shift(smaller.scale) && is_right_shift(layer->scale) &&
                         shape->first[KILN_INT8_LAST] == 1 && shape->second[KILN_INT8_LAST] == 1;
    usual_job job = {
        .out = out,
        .larger = NULL,
        .smaller = NULL,
        .count = shape->sizes[KILN_INT8_LAST],
        .larger_offset = -larger.zero_point * (1 << (FRACTION_BITS - 1)),
        .smaller_offset = -smaller.zero_point * (1 << FRACTION_BITS),
        .smaller_multiplier = smaller.scale.multiplier,
        .smaller_shift = smaller.scale.shift,
        .multiplier = layer->scale.multiplier,
        .shift = layer->scale.shift,
        .levels = layer->levels,
    };
    for (int32_t run = 0; run < kiln_int8_run_count(shape->sizes); ++run, job.out += job.count) {
        const int8_t *a = first + kiln_int8_run_start(shape->sizes, shape->first, run);
        const int8_t *b = second + kiln_int8_run_start(shape->sizes, shape->second, run);
        if (is_usual) {
            job.larger = first_is_larger ? a : b;
            job.smaller = first_is_larger ? b : a;
            add_usual(&job);
        } else {
            add_any(layer, job.out, a, b);
        }
    }
}
