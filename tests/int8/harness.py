"""Compile calls of the int8 kernels, and run them: on the host under sanitizers, or on QEMU."""

import math
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ptekiln.program.int8.kernel import Kernel, initializer
from ptekiln.program.int8.layers import ArgMax, Layer

HERE = Path(__file__).resolve().parent
SOURCES = HERE.parent.parent / "runner_src"
KERNELS = [path for path in sorted(SOURCES.glob("kernels/int8_*.c")) if not re.search("operators|arguments", path.name)]

_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-ffunction-sections", f"-I{SOURCES}", f"-I{HERE}"]
_COMPILERS = {
    "gcc": ["arm-none-eabi-gcc"],
    "clang": ["clang", "--target=arm-none-eabi", "-ffreestanding", "-fshort-enums"],
}
_QEMU = "qemu-system-arm -display none -monitor none -serial none -semihosting -icount shift=3"


class Core(NamedTuple):
    instructions: str
    float_abi: str
    machine: str
    vectors: int
    code: int
    ram: int


CORES = {
    "cortex-m0plus": Core("plain", "soft", "mps2-an385", 0, 0x100, 0x2000_0000),  # whose code a Cortex-M3 runs
    "cortex-m3": Core("plain", "soft", "mps2-an385", 0, 0x100, 0x2000_0000),
    "cortex-m4": Core("dsp", "soft", "mps2-an386", 0, 0x100, 0x2000_0000),
    "cortex-m7": Core("dsp", "hard", "mps2-an500", 0, 0x100, 0x2000_0000),
    "cortex-m33": Core("dsp", "hard", "mps2-an505", 0x1000_0000, 0x1000_0100, 0x3800_0000),
    "cortex-m55": Core("helium", "hard", "mps3-an547", 0x1000_0000, 0x7000_0000, 0x7100_0000),
}


@dataclass(frozen=True)
class Run:
    layer: Layer
    kernel: Kernel
    inputs: list
    in_place: int = -1

    @property
    def output_dtype(self):
        return np.dtype("int32" if isinstance(self.layer, ArgMax) else getattr(self.layer, "dtype", "int8"))

    @property
    def output_size(self):
        return math.prod(self.layer.output_shape) * self.output_dtype.itemsize


class Outcome(NamedTuple):
    output: np.ndarray
    instructions: int


class Host:
    def __init__(self, folder):
        self.folder = folder
        self.compile = ["cc", *_FLAGS, "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
        subprocess.run([*self.compile, "-c", *KERNELS, HERE / "host_runner.c"], cwd=folder, check=True)

    def run(self, runs):
        def define(name, c_type, data):  # an array of its own, which the sanitizer gives bounds
            values = np.frombuffer(data, c_type.removesuffix("_t")).tolist()
            return f"static const {c_type} {name}[] = {{{','.join(map(str, values))}}};"

        (self.folder / "runs.c").write_text(_source(runs, define))
        subprocess.run([*self.compile, "runs.c", *self.folder.glob("*.o"), "-o", "runs"], cwd=self.folder, check=True)
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        return _outcomes(runs, subprocess.check_output([self.folder / "runs"], env=environment, timeout=300))


class Device:
    def __init__(self, folder, cpu, compiler, level):
        self.folder, self.core = folder, CORES[cpu]
        self.target = [f"-mcpu={cpu}", "-mthumb", f"-mfloat-abi={self.core.float_abi}"]
        self.compile = [*_COMPILERS[compiler], *self.target, *_FLAGS, *level.split(), "-c"]
        subprocess.run([*self.compile, *KERNELS, HERE / "device_runner.c"], cwd=folder, check=True)

    def run(self, runs):
        blob = bytearray()

        def define(name, c_type, data):
            offset = len(blob)
            blob.extend(data + bytes(-len(data) % 16))
            return f"#define {name} ((const {c_type} *)(const void *)(blob + {offset}))"

        source = _source(runs, define)
        (self.folder / "blob.bin").write_bytes(blob)
        included = r'__asm(".pushsection .rodata.blob, \"a\"\n.balign 16\nblob: .incbin \"blob.bin\"\n.popsection");'
        (self.folder / "runs.c").write_text(f"{included}\nextern const char blob[];\n{source}")
        subprocess.run([*self.compile, "-O0", "runs.c"], cwd=self.folder, check=True)
        core = self.core
        layout = f"-Wl,--section-start=.vectors={core.vectors:#x},-Ttext={core.code:#x},-Tbss={core.ram:#x}"
        link = ["arm-none-eabi-gcc", *self.target, "--specs=nano.specs", "-nostartfiles", layout]
        link += ["-Wl,--entry=reset,--gc-sections,--undefined=vectors,-z,noexecstack,-Map=runs.map"]
        subprocess.run([*link, *sorted(self.folder.glob("*.o")), "-o", "runs.elf"], cwd=self.folder, check=True)
        command = [*_QEMU.split(), "-machine", core.machine, "-kernel", "runs.elf"]
        ending = subprocess.run(command, cwd=self.folder, timeout=300)
        outcomes = _outcomes(runs, (self.folder / "results.bin").read_bytes())
        assert ending.returncode == 0, f"a fault, or a write before a buffer, in {runs[len(outcomes)]}"
        return outcomes

    def code_size(self):
        """Of the kernels that the last run linked."""
        linked = (self.folder / "runs.map").read_text().partition("Linker script and memory map")[2]
        sizes = re.findall(r"^ \.(?:text|rodata)\S*\s+0x\w+\s+(0x\w+) \S*/int8_\w+\.o$", linked, re.MULTILINE)
        return sum(int(size, 16) for size in sizes)


def _source(runs, define):
    """`define(name, c_type, data)` gives the C that makes an array available under that name."""
    lines, rows, names = ['#include "kernels/int8_kernels.h"', '#include "runner.h"'], [], {}

    def array(c_type, data):
        if (c_type, data) not in names:
            names[c_type, data] = f"array{len(names)}"
            lines.append(define(names[c_type, data], c_type, data))
        return names[c_type, data]

    for number, run in enumerate(runs):
        kernel = run.kernel
        record = initializer(kernel, lambda constant: array(constant.c_type, constant.data))
        given = [array("int8_t", x.tobytes()) for x in run.inputs]  # the runner guards two, and a third is a constant
        inputs, sizes = ", ".join(given[:2]), ", ".join(str(x.nbytes) for x in run.inputs[:2])
        arguments = ["out", *("first", "second")[: len(given)], *given[2:], *(["work"] if kernel.takes_work else [])]
        lines.append(
            f"static const {kernel.record_type} record{number} = {record};\n"
            f"static void call{number}(void *out, const void *first, const void *second, void *work) {{\n"
            f"    (void)second, (void)work, {kernel.function}(&record{number}, {', '.join(arguments)});\n}}"
        )
        rows.append(
            f"{{call{number}, {{{inputs}}}, {{{sizes}}}, {run.output_size}, {kernel.work_size}, {run.in_place}}},"
        )
    return "\n".join([*lines, "const kernel_run runs[] = {", *rows, "};", f"const size_t run_count = {len(runs)};\n"])


def _outcomes(runs, data):
    outcomes = []
    for run in runs:
        if not data:
            break
        output = np.frombuffer(data[4 : 4 + run.output_size], run.output_dtype).reshape(run.layer.output_shape)
        outcomes.append(Outcome(output, int.from_bytes(data[:4], "little")))
        data = data[4 + run.output_size :]
    return outcomes
