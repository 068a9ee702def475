/* From reset to main. The symbols come from the linker script. */
#include <string.h>

#include "platform/cortex_m.h"
#include "platform/platform.h"

extern char kiln_data_load[], kiln_data_start[], kiln_data_end[];
extern char kiln_bss_start[], kiln_bss_end[];
extern char kiln_stack_limit[] __attribute__((aligned(8))), kiln_stack_top[];
extern void (*const kiln_constructors[])(void), (*const kiln_constructors_end[])(void);

int main(void);

#define UNUSED_STACK 0xA5C3E1B7u
#define OWN_FRAME 64u /* more than paint_stack takes in any build type */

static const struct {
    const void *initial_stack;
    void (*reset)(void);
    void (*exceptions[SYSTEM_VECTORS - 3])(void);
    void (*tick)(void);
#ifdef KILN_NPU_IRQ
    void (*unexpected[KILN_NPU_IRQ])(void);
    void (*npu)(void);
#endif
} vectors __attribute__((section(".vectors"), used)) = {
    kiln_stack_top,
    kiln_reset_handler,
    {[0 ... SYSTEM_VECTORS - 4] = kiln_fault_handler},
    kiln_tick_handler,
#ifdef KILN_NPU_IRQ
#if KILN_NPU_IRQ
    {[0 ... KILN_NPU_IRQ - 1] = kiln_fault_handler},
#else
    {},
#endif
    kiln_npu_handler,
#endif
};

static __attribute__((noinline, no_sanitize("address"))) void paint_stack(void) {
    const uintptr_t in_use = (uintptr_t)__builtin_frame_address(0) - OWN_FRAME;
    for (volatile uint32_t *word = (uint32_t *)kiln_stack_limit; (uintptr_t)word < in_use; ++word) {
        *word = UNUSED_STACK;
    }
}

static __attribute__((no_sanitize("address", "undefined"))) uint32_t peak_stack(void) {
    const volatile uint32_t *word = (uint32_t *)kiln_stack_limit;
    while (*word == UNUSED_STACK) {
        ++word;
    }
    return (uint32_t)((uintptr_t)kiln_stack_top - (uintptr_t)word);
}

__attribute__((weak)) void kiln_board_init(void) {
}

/* Kept out of the reset handler, because the compiler may use Helium for any of it. */
static __attribute__((noinline)) void start(void) {
    memmove(kiln_data_start, kiln_data_load, (uintptr_t)kiln_data_end - (uintptr_t)kiln_data_start);
    memset(kiln_bss_start, 0, (uintptr_t)kiln_bss_end - (uintptr_t)kiln_bss_start);
    kiln_console_init();
    for (void (*const *next)(void) = kiln_constructors; next != kiln_constructors_end; ++next) {
        (*next)(); /* lite has none; ExecuTorch and AddressSanitizer have */
    }
    paint_stack();
    const int status = main();
    kiln_print("I peak stack: %u bytes\n", peak_stack());
    kiln_exit(status);
}

__attribute__((no_sanitize("address", "undefined"))) void kiln_reset_handler(void) {
#if __ARM_ARCH >= 8
    __asm volatile("msr msplim, %0" ::"r"(kiln_stack_limit));
#endif
    SCB_VTOR = (uintptr_t)&vectors;
#ifdef __ARM_FEATURE_UNALIGNED
    SCB_CPACR |= CPACR_FPU_AND_HELIUM;
#else
    SCB_CCR |= CCR_TRAP_UNALIGNED; /* as Armv6-M always does, so that a larger core is a fair test of its code */
#endif
    kiln_barrier();
    kiln_board_init();
    kiln_caches_enable();
    start();
}
