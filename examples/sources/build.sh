#!/bin/sh
# What an IDE does: compile every C file of the project. It needs no Python, no include path and no assembler.
# The folder kws comes from a machine that has ptekiln:
#   ptekiln model=kws.py target=ethos-u85-256 sources=kws sections=cmsis driver=1 output=kws
# And to try the result:
#   ptekiln elf=app.elf map=app.map run=1
set -e
arm-none-eabi-gcc -mcpu=cortex-m55 -mthumb -mfloat-abi=hard -std=c99 -O1 -ffunction-sections -fdata-sections \
    main.c startup.c kws/*.c \
    --specs=nano.specs --specs=rdimon.specs -nostartfiles -T link.ld -Wl,--gc-sections,-Map=app.map -lm -o app.elf
