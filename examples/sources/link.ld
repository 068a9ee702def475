/* With the section names of CMSIS's Ethos-U layers. */
ENTRY(start)

SECTIONS
{
    . = 0x10000000;
    .code : { KEEP(*(.boot)) *(.text* .rodata*) }
    .unwind : { *(.ARM.exidx*) }

    . = 0x30000000;
    .variables : { *(.data*) }
    .zeroed : { zeroed_start = .; *(.bss* COMMON) zeroed_end = .; }
    end = .;
    stack_top = 0x30080000;

    . = 0x31000000;
    .cache (NOLOAD) : { *(ethos_cache) }

    . = 0x70000000;
    .model : { *(ethos_model) }
    .arena (NOLOAD) : { *(ethos_arena) }
}
