/* The lesser or the greater of two tensors' elements. */
#include "kernels/int8_arithmetic.h"
#include "kernels/int8_broadcast.h"
#include "kernels/int8_words.h"

KILN_INLINE int32_t choose(int32_t is_maximum, int32_t a, int32_t b) {
    return is_maximum ? kiln_max32(a, b) : kiln_min32(a, b);
}

/* `dense` has a step of 1, and `other` one of 1 or 0. Gives how many elements it has done. */
static int32_t choose_in_parallel(int32_t is_maximum, int8_t *out, const int8_t *dense, const int8_t *other,
                                  int32_t other_step, int32_t count) {
#if KILN_HELIUM
#define CHOOSE(load_other, instruction)                                                                                \
    __asm volatile("vdup.8 q1, %[value]\n" KILN_HELIUM_LOOP(8, "vldrb.8 q0, [%[dense]], #16\n" load_other instruction  \
                                                               " q0, q0, q1\nvstrb.8 q0, [%[out]], #16\n")             \
                   : [out] "+&r"(out), [dense] "+&r"(dense), [other] "+&r"(other)                                      \
                   : [value] "r"(*other), [count] "r"(count)                                                           \
                   : "q0", "q1", "lr", "memory")
#define LOAD_OTHER "vldrb.8 q1, [%[other]], #16\n"
    if (is_maximum && other_step) {
        CHOOSE(LOAD_OTHER, "vmax.s8");
    } else if (is_maximum) {
        CHOOSE("", "vmax.s8");
    } else if (other_step) {
        CHOOSE(LOAD_OTHER, "vmin.s8");
    } else {
        CHOOSE("", "vmin.s8");
    }
    return count;
#elif KILN_DSP
    const uint32_t repeated = kiln_in_each_byte(*other);
    for (int32_t i = 0; i + 4 <= count; i += 4) {
        const uint32_t a = kiln_load_word(dense + i), b = other_step ? kiln_load_word(other + i) : repeated;
        kiln_store_word(out + i, is_maximum ? kiln_greater_bytes(a, b) : kiln_lesser_bytes(a, b));
    }
    return count & ~3;
#else
    (void)is_maximum, (void)out, (void)dense, (void)other, (void)other_step, (void)count;
    return 0;
#endif
}

void kiln_int8_extremum(const kiln_int8_choice *layer, int8_t *out, const int8_t *first, const int8_t *second) {
    const kiln_int8_broadcast *shape = &layer->broadcast;
    const int32_t length = shape->sizes[KILN_INT8_LAST], is_maximum = layer->is_maximum;
    const int32_t a_step = shape->first[KILN_INT8_LAST], b_step = shape->second[KILN_INT8_LAST];
    for (int32_t run = 0; run < kiln_int8_run_count(shape->sizes); ++run, out += length) {
        const int8_t *a = first + kiln_int8_run_start(shape->sizes, shape->first, run);
        const int8_t *b = second + kiln_int8_run_start(shape->sizes, shape->second, run);
        int32_t i = 0;
        if ((a_step | b_step) == 1) {
            i = choose_in_parallel(is_maximum, out, a_step ? a : b, a_step ? b : a, a_step & b_step, length);
        }
        for (; i < length; ++i) {
            out[i] = (int8_t)choose(is_maximum, a[i * a_step], b[i * b_step]);
        }
    }
}

void kiln_int32_extremum(const kiln_int8_choice *layer, int32_t *out, const int32_t *first, const int32_t *second) {
    const kiln_int8_broadcast *shape = &layer->broadcast;
    for (int32_t run = 0; run < kiln_int8_run_count(shape->sizes); ++run) {
        const int32_t *a = first + kiln_int8_run_start(shape->sizes, shape->first, run);
        const int32_t *b = second + kiln_int8_run_start(shape->sizes, shape->second, run);
        for (int32_t i = 0; i < shape->sizes[KILN_INT8_LAST]; ++i) {
            *out++ =
                choose(layer->is_maximum, a[i * shape->first[KILN_INT8_LAST]], b[i * shape->second[KILN_INT8_LAST]]);
        }
    }
}
