# A firmware tree on Make, with the soft-float ABI. `make` builds it, and `make run` checks and runs it.
CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m55 -mthumb -mfloat-abi=softfp -O2 -Wall
LDFLAGS = --specs=nano.specs --specs=rdimon.specs -nostartfiles -T link.ld -Wl,--gc-sections,-Map=build/app.map

PTEKILN_MODELS = kws
kws_FLAGS = model=kws.py target=ethos-u55-64 sections=mlek driver=1
include $(shell ptekiln --make-fragment)

build/app.elf: build/main.o build/startup.o $(kws_LIBRARY) link.ld
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter-out %.ld,$^) -lm -o $@

build/main.o: main.c $(kws_HEADER)
	$(CC) $(CFLAGS) -I$(PTEKILN_DIR) -c $< -o $@

build/startup.o: startup.S
	@mkdir -p build
	$(CC) $(CFLAGS) -c $< -o $@

.PHONY: run
run: build/app.elf
	ptekiln elf=$< map=build/app.map target=ethos-u55-64 run=1
