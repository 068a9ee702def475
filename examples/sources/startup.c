/* A start-up that knows nothing of the NPU. It keeps the vector table in RAM, for main to fill in. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define SCS_WORD(offset) ((volatile uint32_t *)(0xE000E000u + (offset)))

typedef void (*handler)(void);

extern char stack_top[], zeroed_start[], zeroed_end[];
void initialise_monitor_handles(void);
int main(void);

static handler vectors[128] __attribute__((aligned(512)));

void enable_interrupt(int irq, handler function) {
    vectors[16 + irq] = function;
    SCS_WORD(0x100)[irq / 32] = 1u << irq % 32;
}

void start(void) {
    *SCS_WORD(0xD88) |= 0xFu << 20; /* the FPU */
    __asm volatile("isb" ::: "memory");
    memset(zeroed_start, 0, (uintptr_t)zeroed_end - (uintptr_t)zeroed_start);
    *SCS_WORD(0xD08) = (uintptr_t)vectors;
    initialise_monitor_handles();
    _exit(main());
}

static const struct {
    char *stack;
    handler reset;
} boot __attribute__((section(".boot"), used)) = {stack_top, start};
