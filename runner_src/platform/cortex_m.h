/* The system registers of a Cortex-M that the platform uses. */
#ifndef KILN_CORTEX_M_H
#define KILN_CORTEX_M_H

#include <stdint.h>

#define SYST_CSR (*(volatile uint32_t *)0xE000E010u)
#define SYST_RVR (*(volatile uint32_t *)0xE000E014u)
#define SYST_CVR (*(volatile uint32_t *)0xE000E018u)
#define NVIC_ISER ((volatile uint32_t *)0xE000E100u)
#define SCB_VTOR (*(volatile uint32_t *)0xE000ED08u)
#define SCB_CCR (*(volatile uint32_t *)0xE000ED14u)
#define SCB_CFSR (*(volatile uint32_t *)0xE000ED28u)
#define SCB_HFSR (*(volatile uint32_t *)0xE000ED2Cu)
#define SCB_BFAR (*(volatile uint32_t *)0xE000ED38u)
#define SCB_CLIDR (*(volatile uint32_t *)0xE000ED78u)
#define SCB_CCSIDR (*(volatile uint32_t *)0xE000ED80u)
#define SCB_CSSELR (*(volatile uint32_t *)0xE000ED84u)
#define SCB_CPACR (*(volatile uint32_t *)0xE000ED88u)
#define SCB_ICIALLU (*(volatile uint32_t *)0xE000EF50u)
#define SCB_DCISW (*(volatile uint32_t *)0xE000EF60u)
#define SCB_DCCSW (*(volatile uint32_t *)0xE000EF6Cu)
#define SCB_DCCISW (*(volatile uint32_t *)0xE000EF74u)

#define SYST_ENABLE (1u << 0)
#define SYST_INTERRUPT (1u << 1)
#define SYST_CPU_CLOCK (1u << 2)
#define SYST_PERIOD (1u << 24)
#define CCR_TRAP_UNALIGNED (1u << 3)
#define CCR_DATA_CACHE (1u << 16)
#define CCR_INSTRUCTION_CACHE (1u << 17)
#define CCR_LOOP_CACHE (1u << 19)
#define CLIDR_INSTRUCTION_CACHE (1u << 0)
#define CLIDR_DATA_CACHE (1u << 1)
#define CSSELR_DATA_CACHE 0u
#define CCSIDR_LINE_SHIFT(ccsidr) (((ccsidr) & 0x7u) + 4)
#define CCSIDR_LAST_WAY(ccsidr) ((ccsidr) >> 3 & 0x3FFu)
#define CCSIDR_LAST_SET(ccsidr) ((ccsidr) >> 13 & 0x7FFFu)
#define CFSR_STACK_OVERFLOW (1u << 20)
#define CPACR_FPU_AND_HELIUM (0xFu << 20)

#define SYSTEM_VECTORS 16

/* What was written to a system register has taken effect after this. */
static inline __attribute__((always_inline)) void kiln_barrier(void) {
    __asm volatile("dsb\nisb" ::: "memory");
}

#endif
