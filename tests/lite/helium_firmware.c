/* Runs the Helium and the scalar builds of the same functions side by side, on QEMU's mps3-an547.
 * benchmarks/helium.py builds it. It prints lines of a name and a number through semihosting. */
#include <math.h>
#include <string.h>

#include "kernels/levels.h"
#include "runtime/copy.h"

void scalar_to_levels(void *to, const float *from, size_t count, const kiln_levels *levels);
void scalar_from_levels(float *to, const void *from, size_t count, const kiln_levels *levels);
void scalar_copy(void *to, const void *from, size_t bytes);

#define CPACR (*(volatile uint32_t *)0xE000ED88u)
#define CPACR_FPU_AND_HELIUM (0xFu << 20)
#define SYSTICK_CONTROL (*(volatile uint32_t *)0xE000E010u)
#define SYSTICK_RELOAD (*(volatile uint32_t *)0xE000E014u)
#define SYSTICK_NOW (*(volatile uint32_t *)0xE000E018u)
#define SYSTICK_ON_CPU_CLOCK 5u
#define SYSTICK_MASK 0xFFFFFFu
#define DTCM_END 0x30080000u
#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum {
    SEMIHOSTING_WRITE = 0x04,
    SEMIHOSTING_EXIT = 0x18,
    EXIT_NORMALLY = 0x20026,
    IMAGE = 3 * 224 * 224,
    GUARD = 32, /* bytes after a result that must stay as they were */
};

static float reals[IMAGE], helium[IMAGE + GUARD], scalar[IMAGE + GUARD];
static int16_t integers[IMAGE];
static uint32_t comparisons, differences;

static void semihost(uint32_t operation, uintptr_t argument) {
    __asm volatile("mov r0, %0\nmov r1, %1\nbkpt 0xAB" ::"r"(operation), "r"(argument) : "r0", "r1", "memory");
}

static void report(const char *name, uint32_t value) {
    char text[] = " 0000000000\n";
    for (int digit = 10; digit; --digit, value /= 10) {
        text[digit] = (char)('0' + value % 10);
    }
    semihost(SEMIHOSTING_WRITE, (uintptr_t)name);
    semihost(SEMIHOSTING_WRITE, (uintptr_t)text);
}

static uint32_t random_bits(void) {
    static uint32_t state = 1;
    state ^= state << 13;
    state ^= state >> 17;
    return state ^= state << 5;
}

#define COMPARE(bytes, with_helium, without)                                                                           \
    do {                                                                                                               \
        memset(helium, 0x5A, (bytes) + GUARD);                                                                         \
        memset(scalar, 0x5A, (bytes) + GUARD);                                                                         \
        with_helium;                                                                                                   \
        without;                                                                                                       \
        ++comparisons;                                                                                                 \
        differences += memcmp(helium, scalar, (bytes) + GUARD) != 0;                                                   \
    } while (0)

static void compare_levels(const kiln_levels *levels, size_t start, size_t count) {
    COMPARE(2 * count, kiln_to_levels(helium, reals + start, count, levels),
            scalar_to_levels(scalar, reals + start, count, levels));
    COMPARE(4 * count, kiln_from_levels(helium, integers + start, count, levels),
            scalar_from_levels(scalar, integers + start, count, levels));
}

/* Zeros, infinities, quiet and signalling NaNs, denormals and extremes; then ties, their neighbours, and any bits. */
static void fill_reals(size_t count, float factor) {
    static const uint32_t special[] = {0, 0x7F800000, 0x7FC00000, 0x7F800001, 1, 0x007FFFFF, 0x00800000, 0x7F7FFFFF};
    for (size_t i = 0; i < count; ++i) {
        const float tie = ((float)(random_bits() % (i % 8 < 4 ? 300 : 70000)) + 0.5f) / factor;
        uint32_t bits;
        memcpy(&bits, &tie, sizeof bits);
        bits = i < 2 * LENGTH(special) ? special[i / 2] : i % 3 ? bits + random_bits() % 3 - 1 : random_bits();
        bits ^= (uint32_t)i << 31;
        memcpy(&reals[i], &bits, sizeof bits);
    }
}

static void compare_all(void) {
    static const float factors[] = {1, 4, 127.5f, 0.0187f, 0x1p-100f, 0x1p100f, 0x1p127f, 0x1p-127f, 0, -2, INFINITY};
    static const kiln_levels kinds[] = {
        {KILN_INT8, 0, -3, -128, 127},     {KILN_INT8, 0, 0, -127, 127},         {KILN_UINT8, 0, 128, 0, 255},
        {KILN_INT16, 0, 0, -32767, 32767}, {KILN_INT16, 0, 1001, -32768, 32767},
    };
    for (size_t i = 0; i < IMAGE; ++i) {
        integers[i] = (int16_t)random_bits();
    }
    for (size_t f = 0; f < LENGTH(factors); ++f) {
        fill_reals(4099, factors[f]);
        for (size_t k = 0; k < LENGTH(kinds); ++k) {
            kiln_levels levels = kinds[k];
            levels.factor = factors[f];
            compare_levels(&levels, 0, 4099);
            for (size_t count = 0; count < 10; ++count) {
                compare_levels(&levels, count, count);
            }
        }
    }
    for (size_t shift = 0; shift < 16; ++shift) {
        for (size_t bytes = 0; bytes < 50; ++bytes) {
            const char *from = (const char *)integers + shift / 4;
            COMPARE(bytes, kiln_copy((char *)helium + shift % 4, from, bytes),
                    memcpy((char *)scalar + shift % 4, from, bytes));
        }
    }
    report("comparisons", comparisons);
    report("differences", differences);
}

#define TIME(name, statement)                                                                                          \
    do {                                                                                                               \
        const uint32_t before = SYSTICK_NOW;                                                                           \
        statement;                                                                                                     \
        report(name, (before - SYSTICK_NOW) & SYSTICK_MASK);                                                           \
    } while (0)

static void time_all(void) {
    const kiln_levels levels = {KILN_INT8, 53.5f, -14, -128, 127};
    uint32_t rounds = 500000;
    SYSTICK_RELOAD = SYSTICK_MASK;
    SYSTICK_CONTROL = SYSTICK_ON_CPU_CLOCK;
    TIME("million", __asm volatile("1: subs %0, #1\nbne 1b" : "+r"(rounds)::"cc"));
    TIME("quantize_helium", kiln_to_levels(helium, reals, IMAGE, &levels));
    TIME("quantize_scalar", scalar_to_levels(scalar, reals, IMAGE, &levels));
    TIME("dequantize_helium", kiln_from_levels(helium, integers, IMAGE, &levels));
    TIME("dequantize_scalar", scalar_from_levels(scalar, integers, IMAGE, &levels));
    TIME("copy_helium", kiln_copy(helium, integers, IMAGE));
    TIME("copy_scalar", scalar_copy(scalar, integers, IMAGE));
    TIME("memcpy", memcpy(scalar, integers, IMAGE));
}

static __attribute__((noinline)) void run(void) {
    compare_all();
    time_all();
    semihost(SEMIHOSTING_EXIT, EXIT_NORMALLY);
}

void reset(void) {
    CPACR |= CPACR_FPU_AND_HELIUM;
    __asm volatile("dsb\nisb" ::: "memory");
    run();
}

static const struct {
    uintptr_t stack;
    void (*reset)(void);
} vectors __attribute__((section(".vectors"), used)) = {DTCM_END, reset};
