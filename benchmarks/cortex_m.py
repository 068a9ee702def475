"""A whole inference of the four MLPerf Tiny models on a Cortex-M, against CMSIS-NN and TFLite Micro's arena.

    .venv/bin/python benchmarks/cortex_m.py

Each is a library with `io=int8 layout=nhwc`, from GCC and from Clang, in an application that only counts one `net_run`.
The counts are QEMU's instructions, and not cycles. int8_layers.py says how CMSIS-NN was measured. The arenas are what
TFLite Micro with CMSIS-NN needs on a Cortex-M55, for MLPerf's `.tflite` of the same network.
"""

import contextlib
import io
import statistics
import subprocess
import tempfile
from pathlib import Path

from library_size import LEAN, build, sizes_in

from ptekiln.execution.executors.qemu_machine import boot
from ptekiln.firmware.image import Image
from ptekiln.hardware.board import Board, builtin_board, read_board
from ptekiln.hardware.targets import CORES
from ptekiln.hardware.tools import QEMU_SYSTEM

ARENAS = {"ds_cnn": 27_348, "resnet8": 55_028, "mobilenet_v1_025": 100_772, "deep_autoencoder": 9_268}
CMSIS_NN = {
    "cortex-m55": (1_777_750, 4_802_157, 6_422_002, 146_815),
    "cortex-m4": (7_689_120, 29_838_400, 24_091_680, 579_440),
    "cortex-m3": (10_520_400, 41_839_000, 31_950_440, 952_280),
}
COMPILERS = {"GCC": "arm-none-eabi-gcc", "Clang": "clang"}

_APPLICATION = r"""
#include <stdint.h>
#include "net.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

volatile uint32_t counted;
static uint64_t stack[1024];

/* The host answers it, with QEMU's count. */
__attribute__((noipa)) uint64_t instructions(void) { return 0; }

void reset(void) {
    REGISTER(0xE000ED88) |= 0xFu << 20; /* the FPU and Helium */
    __asm volatile("dsb\nisb" ::: "memory");
    net_init();
    const uint64_t start = instructions();
    counted = net_run() ? (uint32_t)(instructions() - start) : 0;
    REGISTER(UART + 8) = 1;
    REGISTER(UART) = 4; /* which ends the run */
    for (;;) {}
}

__attribute__((section(".vectors"), used)) void *const vectors[] = {&stack[1024], reset};
"""


def count_instructions(board: Board, folder: Path) -> int:
    code, data = (board.holders(content)[0].origin for content in ("code", "arena"))
    (folder / "app.c").write_text(_APPLICATION)
    layout = f"-Wl,--section-start=.vectors={code:#x},-Ttext={code + 0x100:#x},-Tbss={data:#x}"
    linking = ["-nostartfiles", "--specs=nano.specs", layout, "-Wl,-ereset,--gc-sections,-uvectors,-Map=app.map"]
    sources = [f"-DUART={board.uart_base}", "-Iout", "app.c", "out/libnet.a", "-Wl,-z,noexecstack", "-oapp.elf"]
    subprocess.run([COMPILERS["GCC"], *board.cpu_flags, "-O2", *linking, *sources], cwd=folder, check=True)
    symbols = Image.read(elf := folder / "app.elf").addresses
    with (
        contextlib.redirect_stdout(io.StringIO()),
        boot(QEMU_SYSTEM.find(), board, elf, {}, clock=symbols["instructions"]) as machine,
    ):
        machine.run(None, [], timeout=60)
        return int.from_bytes(machine.memory.read(symbols["counted"], 4), "little")


def main() -> None:
    counts = [f"| Core | Compiler | {' | '.join(ARENAS)} | Geometric mean |", "|---|---|" + "--:|" * 5]
    sizes = ["| Core | Model | Code | Constants | The `.pte` | RAM | TFLite Micro's arena |", "|---|---|" + "--:|" * 5]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for core, baseline in CMSIS_NN.items():
            board = read_board(builtin_board(CORES[core]), core)
            for title, compiler in COMPILERS.items():
                cells, ratios = [], []
                for (model, arena), theirs in zip(ARENAS.items(), baseline, strict=True):
                    tools = [f"cc={compiler}", f"cflags={' '.join(board.cpu_flags)} -fshort-enums"]
                    built = build(
                        folder, f"model={model}", f"target={core}", *LEAN, "library=net", "output=out", *tools
                    )
                    ratios.append(theirs / (ours := count_instructions(board, folder)))
                    cells.append(f"{ours:,} ({ratios[-1]:.2f})")
                    if title == "GCC" and core != "cortex-m3":
                        linked, pte = sizes_in(folder / "app.map"), (folder / built["artifacts"]["pte"]).stat().st_size
                        figures = (linked.code, linked.model, pte, linked.other_ram, arena)
                        sizes.append(f"| {core} | {model} | {' | '.join(f'{size:,}' for size in figures)} |")
                counts.append(f"| {core} | {title} | {' | '.join(cells)} | {statistics.geometric_mean(ratios):.2f} |")
    print(*counts, "", *sizes, sep="\n")


if __name__ == "__main__":
    main()
