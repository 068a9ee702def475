#include "kernels/levels.h"

#include <math.h>

#include "runtime/helium.h"

#if KILN_HELIUM_FLOAT
/* Helium flushes denormals to zero. With such a factor, that changes no result. */
static bool suits_helium(const kiln_levels *levels) {
    return levels->dtype != KILN_INT32 && 0x1p-100f <= levels->factor && levels->factor <= 0x1p100f;
}

/* The limits are whole numbers, so clamping before the rounding gives the same level as clamping after it. */
#define HELIUM_TO_LEVELS(store, step)                                                                                  \
    __asm volatile("vdup.32 q1, %[low]\n"                                                                              \
                   "vdup.32 q2, %[high]\n" KILN_HELIUM_LOOP(32, "vldrw.32 q0, [%[from]], #16\n"                        \
                                                                "vmul.f32 q0, q0, %[factor]\n"                         \
                                                                "vmaxnm.f32 q0, q0, q1\n"                              \
                                                                "vminnm.f32 q0, q0, q2\n"                              \
                                                                "vcvtn.s32.f32 q0, q0\n"                               \
                                                                "vadd.i32 q0, q0, %[zero]\n" store                     \
                                                                " q0, [%[to]], #" #step "\n")                          \
                   : [to] "+l"(to), [from] "+r"(from)                                                                  \
                   : [count] "r"(count), [factor] "r"(factor), [zero] "r"(levels->zero_point),                         \
                     [low] "r"(lowest - zero_point), [high] "r"(highest - zero_point)                                  \
                   : "q0", "q1", "q2", "lr", "memory")

#define HELIUM_FROM_LEVELS(load, step)                                                                                 \
    __asm volatile(KILN_HELIUM_LOOP(32, load " q0, [%[from]], #" #step "\n"                                            \
                                             "vsub.i32 q0, q0, %[zero]\n"                                              \
                                             "vcvt.f32.s32 q0, q0\n"                                                   \
                                             "vmul.f32 q0, q0, %[factor]\n"                                            \
                                             "vstrw.32 q0, [%[to]], #16\n")                                            \
                   : [to] "+r"(to), [from] "+l"(from)                                                                  \
                   : [count] "r"(count), [factor] "r"(factor), [zero] "r"(levels->zero_point)                          \
                   : "q0", "lr", "memory")
#endif

#define SCALAR_TO_LEVELS(element)                                                                                      \
    for (size_t i = 0; i < count; ++i) {                                                                               \
        const float level = nearbyintf(from[i] * factor) + zero_point;                                                 \
        ((element *)to)[i] = (element)(int32_t)fminf(fmaxf(level, lowest), highest);                                   \
    }

#define SCALAR_FROM_LEVELS(element)                                                                                    \
    for (size_t i = 0; i < count; ++i) {                                                                               \
        to[i] = ((float)((const element *)from)[i] - zero_point) * factor;                                             \
    }

void kiln_to_levels(void *to, const float *from, size_t count, const kiln_levels *levels) {
    const float factor = levels->factor, zero_point = (float)levels->zero_point;
    const float lowest = (float)levels->lowest, highest = (float)levels->highest;
#if KILN_HELIUM_FLOAT
    if (suits_helium(levels)) {
        if (levels->dtype == KILN_INT16) {
            HELIUM_TO_LEVELS("vstrh.32", 8);
        } else {
            HELIUM_TO_LEVELS("vstrb.32", 4);
        }
        return;
    }
#endif
    if (levels->dtype == KILN_INT16) {
        SCALAR_TO_LEVELS(uint16_t)
    } else {
        SCALAR_TO_LEVELS(uint8_t)
    }
}

void kiln_from_levels(float *to, const void *from, size_t count, const kiln_levels *levels) {
    const float factor = levels->factor, zero_point = (float)levels->zero_point;
#if KILN_HELIUM_FLOAT
    if (suits_helium(levels)) {
        if (levels->dtype == KILN_INT8) {
            HELIUM_FROM_LEVELS("vldrb.s32", 4);
        } else if (levels->dtype == KILN_UINT8) {
            HELIUM_FROM_LEVELS("vldrb.u32", 4);
        } else {
            HELIUM_FROM_LEVELS("vldrh.s32", 8);
        }
        return;
    }
#endif
    if (levels->dtype == KILN_INT8) {
        SCALAR_FROM_LEVELS(int8_t)
    } else if (levels->dtype == KILN_UINT8) {
        SCALAR_FROM_LEVELS(uint8_t)
    } else if (levels->dtype == KILN_INT16) {
        SCALAR_FROM_LEVELS(int16_t)
    } else {
        SCALAR_FROM_LEVELS(int32_t)
    }
}
