/* The system registers of Armv8-M that the platform uses. */
#ifndef KILN_CORTEX_M_H
#define KILN_CORTEX_M_H

#include <stdint.h>

#define NVIC_ISER ((volatile uint32_t *)0xE000E100u)
#define SCB_VTOR (*(volatile uint32_t *)0xE000ED08u)
#define SCB_CFSR (*(volatile uint32_t *)0xE000ED28u)
#define SCB_HFSR (*(volatile uint32_t *)0xE000ED2Cu)
#define SCB_BFAR (*(volatile uint32_t *)0xE000ED38u)
#define SCB_CPACR (*(volatile uint32_t *)0xE000ED88u)

#define CFSR_STACK_OVERFLOW (1u << 20)
#define CPACR_FPU_AND_HELIUM (0xFu << 20)

#define SYSTEM_VECTORS 16

#endif
