MEMORY
{
    ITCM : ORIGIN = 0x10000000, LENGTH = 512K
    DTCM : ORIGIN = 0x30000000, LENGTH = 512K
    SRAM : ORIGIN = 0x31000000, LENGTH = 2M
    DDR : ORIGIN = 0x70000000, LENGTH = 256M
}

ENTRY(Reset_Handler)

SECTIONS
{
    /* For the models. The NPU cannot reach the TCMs, so these come before the patterns that would put them there. */
    .models : { *(.rodata.kiln_model) } > DDR
    .npu (NOLOAD) : { *(.bss.kiln_scratch .bss.kiln_fast_scratch) } > SRAM

    .text : { KEEP(*(.vectors)) *(.text* .rodata*) } > ITCM
    .ARM.exidx : { *(.ARM.exidx*) } > ITCM
    .stack (NOLOAD) : { __StackLimit = .; . += 8K; __StackTop = .; } > DTCM
    .data : { __data_start = .; *(.data*) __data_end = .; } > DTCM AT > ITCM
    .bss (NOLOAD) : { __bss_start = .; *(.bss* COMMON) __bss_end = .; } > DTCM AT > DTCM
    __data_load = LOADADDR(.data);
    end = __bss_end;
}
