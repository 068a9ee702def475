/* With the section names of Arm's ML evaluation kit. */
MEMORY
{
    code (rx) : ORIGIN = 0x10000000, LENGTH = 512K
    data (rw) : ORIGIN = 0x30000000, LENGTH = 512K
    isram (rw) : ORIGIN = 0x31000000, LENGTH = 2M
    ddr (r) : ORIGIN = 0x70000000, LENGTH = 32M
}

ENTRY(reset)

SECTIONS
{
    .text : { KEEP(*(.isr_vector)) *(.text .text.* .rodata .rodata.*) } > code
    .ARM.exidx : { *(.ARM.exidx*) } > code
    .weights : { *(nn_model) } > ddr
    .activations (NOLOAD) : { *(.bss.NoInit.activation_buf_sram) } > isram
    .data : { *(.data .data.*) } > data
    .bss : { *(.bss .bss.* COMMON) } > data
}

__bss_start = ADDR(.bss);
__bss_size = SIZEOF(.bss);
end = ADDR(.bss) + SIZEOF(.bss);
__stack_top = ORIGIN(data) + LENGTH(data);
