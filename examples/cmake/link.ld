/* With the section names of ExecuTorch's runner. The loader puts initialized data in place. */
ENTRY(Reset_Handler)

SECTIONS
{
    .ddr 0x70000000 : { *(network_model_sec) }
    .sram 0x31000000 (NOLOAD) : { *(.bss.tensor_arena .bss.ethosu_scratch) }

    .text 0x10000000 : { KEEP(*(.vectors)) *(.text* .rodata* .ARM.extab*) }
    .ARM.exidx : { *(.ARM.exidx*) }

    .data 0x30000000 : { *(.data*) }
    .bss : { __bss_start__ = .; *(.bss* COMMON) __bss_end__ = .; }
    end = .;
    __StackTop = 0x30080000;
    __StackLimit = __StackTop - 16K;
}
