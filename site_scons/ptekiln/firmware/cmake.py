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
from ptekiln.firmware.probe import Probe
from ptekiln.units import format_size

log = logging.getLogger(__name__)

# These are meant for other builds, and would make ours depend on the caller's shell.
_HOST_VARIABLES = re.compile(r"(C|CXX|ASM|LD|MAKE)FLAGS|ASM|CPATH|C(PLUS)?_INCLUDE_PATH|LIBRARY_PATH|CMAKE_\w+")
_ERROR_LINE = re.compile(
    r"error:|CMake Error|overflowed by|undefined reference|cannot find -l|multiple definition|No space left"
)
_UNUSED_VARIABLES = re.compile(r"were not used by the project:\n\n((?: +\S+\n)+)")


class Tools(TypedDict):
    project: Path  # its CMakeLists.txt
    toolchain: Path | None  # none for the host
    compiler: Path
    cxx_compiler: Path | None  # for ExecuTorch's runtime
    probe: Probe
    build_type: str
    launcher: str | None
    definitions: Mapping[str, str]
    user_definitions: Mapping[str, str]


def build_runtime(*, library: Path, **tools: Unpack[Tools]) -> str:
    _build(tools, [], [library])
    runtime = "the adapter to ExecuTorch" if tools["cxx_compiler"] else "lite, its kernels"
    return f"{runtime}, the runner" + (", the NPU driver and start-up code" if tools["toolchain"] else "")


def link_firmware(
    *, parts: Sequence[Path], regions: Sequence[Region], elf: Path, link_map: Path, memory: Path, **tools: Unpack[Tools]
) -> str:
    unused = _build(tools, parts, [elf, link_map])
    if ignored := [name for name in tools["user_definitions"] if name in unused]:
        log.warning("nothing in this build reads %s, from extra_build_flags", ", ".join(ignored))
    image = Image.read(elf)
    files.write_json(memory, {region.name: image.bytes_used(region) for region in regions})
    return f"{format_size(image.sections['.text'].size)} of code"


def _build(tools: Tools, parts: Sequence[Path], products: Sequence[Path]) -> list[str]:
    """Always in an empty folder: SCons has decided by content that there is work, and Ninja would go by dates.

    The parts are copied in, so that no path outside that folder reaches the ELF or the map.
    Returns the definitions that CMake had no use for.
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
        "KILN_SOURCES": ";".join(part.name for part in parts if part.suffix in (".c", ".cpp", ".S")),
        **_cxx_settings(tools),
        **_cross_settings(tools),
        **tools["definitions"],
        **tools["user_definitions"],
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    log.info("configuring")
    program = Path(cmake.CMAKE_BIN_DIR, "cmake")
    output = _call([program, "-G", "Ninja", "-S", tools["project"].parent, "-B", ".", *options], folder)
    log.info("compiling")
    _call([ninja_program, "--verbose"], folder)
    for product in products:
        (folder / product.name).replace(product)
    return [name for names in _UNUSED_VARIABLES.findall(output) for name in names.split()]


def _cxx_settings(tools: Tools) -> dict[str, object]:
    if not tools["cxx_compiler"]:
        return {}
    return {"CMAKE_CXX_COMPILER": tools["cxx_compiler"], "CMAKE_CXX_COMPILER_LAUNCHER": tools["launcher"] or ""}


def _cross_settings(tools: Tools) -> dict[str, object]:
    if not tools["toolchain"]:
        return {}
    known = {"ID": "GNU", "VERSION": tools["probe"].version, "ID_RUN": "ON", "FORCED": "ON"}
    answers = {f"CMAKE_{language}_COMPILER_{key}": value for language in ("C", "ASM") for key, value in known.items()}
    return {"CMAKE_TOOLCHAIN_FILE": tools["toolchain"], **answers}


def _call(command: list[str | Path], folder: Path) -> str:
    environment = {name: value for name, value in os.environ.items() if not _HOST_VARIABLES.fullmatch(name)}
    environment["PWD"] = str(folder)  # which the compiler writes into debug information
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=folder, env=environment, errors="replace"
    )
    print(f"$ {shlex.join(map(str, command))}\n{result.stdout}")
    if result.returncode:
        errors = [line for line in result.stdout.splitlines() if _ERROR_LINE.search(line)]
        advice = (
            "give that region more room in the board file, raise pte_placement if it is there, or build for Release"
        )
        raise KilnError(f"{Path(command[0]).name} failed", *errors[:5], *[advice] * ("overflowed by" in result.stdout))
    return result.stdout
