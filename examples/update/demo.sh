#!/bin/sh
# Ships firmware with one model, retrains the model, and sends it to that firmware: first damaged, and then whole.
set -e
cd "$(dirname "$0")"
model="model=bearing.py io=int8"
platform=../scons/src

# The first version knows one kind of wear. Its firmware keeps room for a model half as large again.
python train.py out/v1 8
ptekiln $model weights=out/v1/weights.pt calibration=out/v1/calibration.npy output=out/v1 \
    library=bearing driver=1 pte_placement=0x70100000 reserve=50%,image=64KiB
arm-none-eabi-gcc -mcpu=cortex-m55 -mthumb -mfloat-abi=hard -O2 -Iout/v1 main.c $platform/startup.c out/v1/libbearing.a \
    --specs=nano.specs --specs=nosys.specs -nostartfiles -T $platform/link.ld -Wl,--gc-sections,-Map=out/app.map -lm \
    -o out/app.elf

# The second knows two. The build says whether it fits the firmware that has shipped, and writes its image.
python train.py out/v2 8 20
ptekiln $model weights=out/v2/weights.pt calibration=out/v2/calibration.npy output=out/v2 fits=out/app.elf
update=out/v2/bearing_arm_delegate_ethos-u55-128.update

cp $update out/damaged.update
printf 'oops' | dd of=out/damaged.update bs=1 seek=1000 conv=notrunc 2>/dev/null

ptekiln elf=out/app.elf map=out/app.map run=1 \
    load=out/v1/bearing.update@0x70100000,out/damaged.update@0x70200000,$update@0x70300000
