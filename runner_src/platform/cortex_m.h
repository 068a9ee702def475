/* The system registers of a Cortex-M that the platform uses. */
#ifndef KILN_CORTEX_M_H
#define KILN_CORTEX_M_H

#include <stdint.h>

#define SYST_CSR (*(volatile uint32_t *)0xE000E010u)
#define SYST_RVR (*(volatile uint32_t *)0xE000E014u)
#define SYST_CVR (*(volatile uint32_t *)0xE000E018u)
#define NVIC_ISER ((volatile uint32_t *)0xE000E100u)
#define SCB_VTOR (*(volatile uint32_t *)0xE000ED08u)
#define SCB_CFSR (*(volatile uint32_t *)0xE000ED28u)
#define SCB_HFSR (*(volatile uint32_t *)0xE000ED2Cu)
#define SCB_BFAR (*(volatile uint32_t *)0xE000ED38u)
#define SCB_CPACR (*(volatile uint32_t *)0xE000ED88u)

#define SYST_ENABLE (1u << 0)
#define SYST_INTERRUPT (1u << 1)
#define SYST_CPU_CLOCK (1u << 2)
#define SYST_PERIOD (1u << 24)
#define CFSR_STACK_OVERFLOW (1u << 20)
#define CPACR_FPU_AND_HELIUM (0xFu << 20)

#define SYSTEM_VECTORS 16

#endif
