/* Runs each kernel on QEMU, and writes its count of instructions and its output to results.bin.
 *
 * A sanitizer cannot see into assembly. So each buffer ends where the MPU forbids any access, and has a guard before
 * it. A fault, or a guard that has changed, ends the run with an error. */
#include "runner.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88u)
#define CPACR_FPU_AND_HELIUM (0xFu << 20)
#define SYSTICK_CONTROL REGISTER(0xE000E010u)
#define SYSTICK_RELOAD REGISTER(0xE000E014u)
#define SYSTICK_NOW REGISTER(0xE000E018u)
#define SYSTICK_ON_CPU_CLOCK 5u
#define SYSTICK_MASK 0xFFFFFFu
#define MPU_CONTROL REGISTER(0xE000ED94u)
#define MPU_ON_WITH_DEFAULT_MAP 5u
#define MPU_NUMBER REGISTER(0xE000ED98u)
#define MPU_BASE REGISTER(0xE000ED9Cu)
#define MPU_EXTENT REGISTER(0xE000EDA0u)
#define MPU_ENABLED 1u
#define MPU_V7_32_BYTES (4u << 1)

enum {
    SEMIHOSTING_OPEN = 0x01,
    SEMIHOSTING_WRITE = 0x05,
    SEMIHOSTING_EXIT = 0x18,
    WRITE_BINARY = 5,
    EXIT_NORMALLY = 0x20026,
    EXIT_WITH_ERROR = 0x20023,
    BUFFERS = 4,
    BUFFER_SIZE = 1 << 18,
    GUARD = 32,
    NOISE = 0xA5,
    CALIBRATION = 1000000,
};

static struct {
    uint8_t room[BUFFER_SIZE], forbidden[GUARD];
} buffers[BUFFERS] __attribute__((aligned(GUARD)));
static uint64_t stack[512];

static uintptr_t semihost(uint32_t operation, uintptr_t argument) {
    register uintptr_t r0 __asm("r0") = operation, r1 __asm("r1") = argument;
    __asm volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void fail(void) {
    semihost(SEMIHOSTING_EXIT, EXIT_WITH_ERROR);
}

static void write(uintptr_t file, const void *data, size_t size) {
    const uintptr_t arguments[] = {file, (uintptr_t)data, size};
    semihost(SEMIHOSTING_WRITE, (uintptr_t)arguments);
}

static void forbid(uint32_t index) {
    const uintptr_t address = (uintptr_t)buffers[index].forbidden;
    for (uint32_t region = 2 * index; region < 2 * index + 2; ++region) { /* Armv8-M forbids what two regions cover */
        MPU_NUMBER = region;
        MPU_BASE = address;
        MPU_EXTENT = (__ARM_ARCH >= 8 ? address : MPU_V7_32_BYTES) | MPU_ENABLED;
    }
}

static uint8_t *place(uint32_t index, size_t size, const uint8_t *contents) {
    uint8_t *start = buffers[index].room + BUFFER_SIZE - size;
    for (ptrdiff_t i = -GUARD; i < (ptrdiff_t)size; ++i) {
        start[i] = contents && i >= 0 ? contents[i] : NOISE;
    }
    return start;
}

static uint32_t ticks_since(uint32_t before) {
    return (before - SYSTICK_NOW) & SYSTICK_MASK;
}

static __attribute__((noinline)) void run_all(void) {
    static const char name[] = "results.bin";
    const uintptr_t opening[] = {(uintptr_t)name, WRITE_BINARY, sizeof name - 1};
    const uintptr_t file = semihost(SEMIHOSTING_OPEN, (uintptr_t)opening);
    uint32_t rounds = CALIBRATION / 2, before = SYSTICK_NOW;
    __asm volatile(".syntax unified\n1: subs %0, #1\nbne 1b" : "+l"(rounds)::"cc");
    const uint32_t calibration = ticks_since(before);

    for (const kernel_run *run = runs; run < runs + run_count; ++run) {
        uint8_t *at[BUFFERS] = {
            place(0, run->input_sizes[0], run->inputs[0]),
            place(1, run->input_sizes[1], run->inputs[1]),
            place(2, run->output_size, NULL),
            place(3, (run->work_size + 3) & ~3u, NULL),
        };
        uint8_t *out = at[run->in_place < 0 ? 2 : run->in_place];
        before = SYSTICK_NOW;
        run->call(out, at[0], at[1], at[3]);
        const uint32_t ticks = ticks_since(before),
                       instructions = (uint32_t)((uint64_t)ticks * CALIBRATION / calibration);
        for (int i = 0; i < BUFFERS * GUARD; ++i) {
            if (at[i / GUARD][i % GUARD - GUARD] != NOISE) {
                fail();
            }
        }
        write(file, &instructions, sizeof instructions);
        write(file, out, run->output_size);
    }
}

void reset(void) {
    CPACR |= CPACR_FPU_AND_HELIUM;
    SYSTICK_RELOAD = SYSTICK_MASK;
    SYSTICK_CONTROL = SYSTICK_ON_CPU_CLOCK;
    for (uint32_t index = 0; index < BUFFERS; ++index) {
        forbid(index);
    }
    MPU_CONTROL = MPU_ON_WITH_DEFAULT_MAP;
    __asm volatile("dsb\nisb" ::: "memory");
    run_all();
    semihost(SEMIHOSTING_EXIT, EXIT_NORMALLY);
}

const struct {
    void *stack_end;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors __attribute__((section(".vectors"), used)) = {stack + sizeof stack / sizeof *stack, reset, fail, fail};
