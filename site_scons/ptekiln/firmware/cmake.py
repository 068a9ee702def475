"""FIRMWARE: compile and link with CMake and Ninja."""

import logging
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

import cmake
import ninja

from ptekiln import files
from ptekiln.errors import KilnError
from ptekiln.firmware.board import Board
from ptekiln.firmware.image import Image
from ptekiln.programs import COMPILER
from ptekiln.units import format_size

log = logging.getLogger(__name__)

# These are meant for the host's compiler, and would make the firmware depend on the caller's shell.
_HOST_VARIABLES = ("CFLAGS", "ASMFLAGS", "LDFLAGS", "ASM", "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "MAKEFLAGS")


def build_runtime(*, project: Path, toolchain: Path, compiler: Path, board: Board, library: Path) -> str:
    peripherals = {
        "KILN_UART_BASE": hex(board.uart_base),
        "KILN_NPU_BASE": hex(board.npu_base),
        "KILN_NPU_IRQ": str(board.npu_irq),
    }
    _build(project, toolchain, compiler, board, peripherals, [library])
    return "lite runtime, NPU driver and start-up code"


def link_firmware(
    *,
    project: Path,
    toolchain: Path,
    compiler: Path,
    board: Board,
    library: Path,
    header: Path,
    sources: list[Path],
    elf: Path,
    link_map: Path,
    memory: Path,
) -> str:
    inputs = {"KILN_LIBRARY": library, "KILN_MODEL_DIR": header.parent, "KILN_GENERATED_DIR": sources[0].parent}
    _build(project, toolchain, compiler, board, inputs, [elf, link_map])
    image = Image.read(elf)
    files.write_json(memory, {r.name: {"used": image.bytes_used(r), "size": r.size} for r in board.regions})
    return f"{format_size(image.bytes_used(board.region_of('code')))} of code"


def _build(
    project: Path,
    toolchain: Path,
    compiler: Path,
    board: Board,
    definitions: Mapping[str, str | Path],
    products: list[Path],
) -> None:
    """Always from an empty folder: SCons has decided by content that there is work, and Ninja goes by dates."""
    folder = products[0].parent / "cmake"
    shutil.rmtree(folder, ignore_errors=True)
    ninja_program = Path(ninja.BIN_DIR, "ninja")
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_C_COMPILER": compiler,
        "CMAKE_MAKE_PROGRAM": ninja_program,
        "CMAKE_TOOLCHAIN_FILE": toolchain,
        "KILN_CPU": board.cpu,
        **definitions,
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    log.info("configuring")
    _call([Path(cmake.CMAKE_BIN_DIR, "cmake"), "-G", "Ninja", "-S", project.parent, "-B", folder, *options])
    log.info("compiling")
    _call([ninja_program, "-C", folder, "--verbose"])
    for product in products:
        (folder / product.name).replace(product)


def _call(command: list[str | Path]) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in _HOST_VARIABLES}
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment, text=True, errors="replace"
    )
    print(f"$ {shlex.join(map(str, command))}\n{result.stdout}")
    if result.returncode:
        errors = [line for line in result.stdout.splitlines() if "error:" in line or "CMake Error" in line]
        no_library = any(name in result.stdout for name in ("nano.specs': No such", "string.h: No such"))
        advice = [f"the compiler has no C library: {COMPILER.install_advice}"] if no_library else []
        raise KilnError(f"{Path(command[0]).name} failed", *errors[:5], *advice)
