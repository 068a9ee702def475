"""FIRMWARE: compile and link with CMake and Ninja."""

import logging
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

import cmake
import ninja

from ptekiln import files
from ptekiln.errors import KilnError
from ptekiln.firmware.board import Region
from ptekiln.firmware.image import Image
from ptekiln.programs import COMPILER
from ptekiln.units import format_size

log = logging.getLogger(__name__)

# These are meant for the host's compiler, and would make the firmware depend on the caller's shell.
_HOST_VARIABLES = re.compile(r"(C|ASM|LD|MAKE)FLAGS|ASM|CPATH|C_INCLUDE_PATH|LIBRARY_PATH|CMAKE_\w+")
_ERROR_LINE = re.compile(r"error:|CMake Error|overflowed by|undefined reference|No space left")


class Tools(TypedDict):
    project: Path  # its CMakeLists.txt
    toolchain: Path
    compiler: Path
    cpu: str
    build_type: str
    launcher: str | None


def build_runtime(*, peripherals: Mapping[str, int], library: Path, **tools: Unpack[Tools]) -> str:
    _build(tools, {name: hex(value) for name, value in peripherals.items()}, [], [library])
    return "lite, its kernels, the NPU driver and start-up code"


def link_firmware(
    *, parts: Sequence[Path], regions: Sequence[Region], elf: Path, link_map: Path, memory: Path, **tools: Unpack[Tools]
) -> str:
    _build(tools, {}, parts, [elf, link_map])
    image = Image.read(elf)
    files.write_json(memory, {r.name: {"used": image.bytes_used(r), "size": r.size} for r in regions})
    return f"{format_size(image.sections['.text'].size)} of code"


def _build(tools: Tools, definitions: Mapping[str, str], parts: Sequence[Path], products: Sequence[Path]) -> None:
    """Always in an empty folder: SCons has decided by content that there is work, and Ninja would go by dates.

    The parts are copied in, so that no path outside that folder reaches the ELF or the map.
    """
    folder = products[0].parent / "cmake"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    for part in parts:
        shutil.copyfile(part, folder / part.name)
    ninja_program = Path(ninja.BIN_DIR, "ninja")
    settings = {
        "CMAKE_BUILD_TYPE": tools["build_type"],
        "CMAKE_C_COMPILER": tools["compiler"],
        "CMAKE_C_COMPILER_LAUNCHER": tools["launcher"] or "",
        "CMAKE_MAKE_PROGRAM": ninja_program,
        "CMAKE_TOOLCHAIN_FILE": tools["toolchain"],
        "KILN_CPU": tools["cpu"],
        **definitions,
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    log.info("configuring")
    _call(
        [Path(cmake.CMAKE_BIN_DIR, "cmake"), "-G", "Ninja", "-S", tools["project"].parent, "-B", ".", *options], folder
    )
    log.info("compiling")
    _call([ninja_program, "--verbose"], folder)
    for product in products:
        (folder / product.name).replace(product)


def _call(command: list[str | Path], folder: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if not _HOST_VARIABLES.fullmatch(name)}
    environment["PWD"] = str(folder)  # which the compiler writes into debug information
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=folder, env=environment, errors="replace"
    )
    print(f"$ {shlex.join(map(str, command))}\n{result.stdout}")
    if result.returncode:
        errors = [line for line in result.stdout.splitlines() if _ERROR_LINE.search(line)]
        no_library = any(name in result.stdout for name in ("nano.specs': No such", "string.h: No such"))
        advice = [f"the compiler has no C library: {COMPILER.install_advice}"] if no_library else []
        if "overflowed by" in result.stdout:
            advice.append("give that region more room in the board file, or use build_type=Release")
        raise KilnError(f"{Path(command[0]).name} failed", *errors[:5], *advice)
