/* The vector table, and the way from reset to main and back out through semihosting. */
    .syntax unified
    .equ NPU_IRQ, 56

    .section .isr_vector, "a"
    .word __stack_top, reset
    .fill 14 + NPU_IRQ, 4, 0
    .word npu_irq_handler

    .text
    .global reset
    .type reset, %function
reset:
    ldr r0, =0xE000ED88 /* CPACR: allow the FPU and Helium */
    mov r1, #0xF << 20
    str r1, [r0]
    isb
    ldr r0, =0xE000E104 /* NVIC_ISER1 */
    mov r1, #1 << (NPU_IRQ - 32)
    str r1, [r0]
    ldr r0, =__bss_start
    movs r1, #0
    ldr r2, =__bss_size
    bl memset
    bl initialise_monitor_handles
    bl main
    b _exit
