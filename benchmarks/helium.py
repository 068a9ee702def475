"""Count the instructions of quantize, dequantize and copy under QEMU, with and without Helium.

With `-icount shift=0` each instruction advances the clock by the same step, so SysTick counts instructions. A loop of a
million instructions gives the ratio. These are not cycles.
"""

import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FUNCTIONS = ("quantize", "dequantize", "copy")

_COMPILE = "arm-none-eabi-gcc -mcpu=cortex-m55 -mthumb -mfloat-abi=hard -std=c99 -O2 -Wall -Wextra -Werror"
_AS_THE_FIRMWARE = "-ffp-contract=off -fno-math-errno --specs=nano.specs -nostartfiles"
_LAYOUT = "-Wl,--entry=reset,--section-start=.vectors=0x10000000,-Ttext=0x10000100,-Tbss=0x70000000"
_QEMU = "qemu-system-arm -machine mps3-an547 -display none -monitor none -serial none -semihosting -icount shift=0"


def run_firmware(folder: Path) -> dict[str, int]:
    """What tests/lite/helium_firmware.c reports, by name."""
    compile_ = [*_COMPILE.split(), *_AS_THE_FIRMWARE.split(), f"-I{ROOT / 'runner_src'}"]
    sources = [ROOT / "runner_src/kernels/levels.c", ROOT / "runner_src/runtime/copy.c"]
    renames = [f"-Dkiln_{name}=scalar_{name}" for name in ("to_levels", "from_levels", "copy")]
    subprocess.run([*compile_, "-DKILN_NO_HELIUM", *renames, "-c", *sources], cwd=folder, check=True)
    parts = [ROOT / "tests/lite/helium_firmware.c", *sources, "levels.o", "copy.o"]
    subprocess.run([*compile_, _LAYOUT, *parts, "-lm", "-o", "helium.elf"], cwd=folder, check=True)
    command = [*_QEMU.split(), "-kernel", "helium.elf"]
    console = subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, text=True, timeout=120)
    return {name: int(number) for name, number in map(str.split, console.splitlines())}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        figures = run_firmware(Path(folder))
    per_tick = 1e6 / figures["million"]
    print(f"{figures['differences']} of {figures['comparisons']:,} comparisons differ")
    print(f"{'150,528 int8 values':20}{'scalar':>12}{'Helium':>12}{'ratio':>8}")
    for name in FUNCTIONS:
        scalar, helium = (per_tick * figures[f"{name}_{build}"] for build in ("scalar", "helium"))
        print(f"{name:20}{scalar:12,.0f}{helium:12,.0f}{scalar / helium:8.1f}")
    print(f"{'newlib-nano memcpy':20}{per_tick * figures['memcpy']:12,.0f}")


if __name__ == "__main__":
    main()
