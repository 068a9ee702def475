/* From reset to main. The symbols come from the linker script. */
#include <string.h>

#include "platform/cortex_m.h"
#include "platform/platform.h"

extern char kiln_data_load[], kiln_data_start[], kiln_data_end[];
extern char kiln_bss_start[], kiln_bss_end[];
extern char kiln_stack_limit[], kiln_stack_top[];
extern void (*const kiln_constructors[])(void), (*const kiln_constructors_end[])(void);

int main(void);

#define NPU_VECTOR (SYSTEM_VECTORS + KILN_NPU_IRQ)

static const struct {
    const void *initial_stack;
    void (*reset)(void);
    void (*unexpected[NPU_VECTOR - 2])(void);
    void (*npu)(void);
} vectors __attribute__((section(".vectors"), used)) = {
    kiln_stack_top,
    kiln_reset_handler,
    {[0 ... NPU_VECTOR - 3] = kiln_fault_handler},
    kiln_npu_handler,
};

/* Kept out of the reset handler, because the compiler may use Helium for any of it. */
static __attribute__((noinline)) void start(void) {
    memmove(kiln_data_start, kiln_data_load, (uintptr_t)kiln_data_end - (uintptr_t)kiln_data_start);
    memset(kiln_bss_start, 0, (uintptr_t)kiln_bss_end - (uintptr_t)kiln_bss_start);
    kiln_console_init();
    for (void (*const *next)(void) = kiln_constructors; next != kiln_constructors_end; ++next) {
        (*next)(); /* lite has none; ExecuTorch and AddressSanitizer have */
    }
    kiln_exit(main());
}

__attribute__((no_sanitize("address", "undefined"))) void kiln_reset_handler(void) {
    __asm volatile("msr msplim, %0" ::"r"(kiln_stack_limit));
    SCB_VTOR = (uintptr_t)&vectors;
    SCB_CPACR |= CPACR_FPU_AND_HELIUM;
    __asm volatile("dsb\nisb" ::: "memory");
    start();
}
