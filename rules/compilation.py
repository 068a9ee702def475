"""The two FIRMWARE nodes: the runtime library that models share, and one link with it."""

import functools
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from SCons.Node.FS import Dir, File

from ptekiln.errors import KilnError, choose
from ptekiln.files import PACKAGE, package_folder, short_path
from ptekiln.firmware.board import HOST, Board
from ptekiln.firmware.probe import probe, probe_cxx
from ptekiln.freshness.cache import Cache
from ptekiln.programs import CXX_COMPILERS, DEFAULT_TOOLCHAIN, HOST_COMPILER, Compiler
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.cmake_project import cmake_node
from ptekiln.rules.stage import graph
from ptekiln.rules.workspace import Workspace

BUILD_TYPES = ("Release", "Debug", "RelWithDebInfo", "UndefinedSanitizer", "AddressSanitizer")
RUNTIMES = ("lite", "executorch")


@dataclass(frozen=True)
class Compilation:
    workspace: Workspace
    board: Board | None  # none for the host
    compiler: Compiler
    scratch_dir: Path | None
    build_type: str
    launcher: str | None
    user_definitions: Mapping[str, str]
    shadow_offset: int | None
    executorch: Path | None  # where it is installed, unless the runtime is lite
    is_traced: bool = False

    @property
    def choices(self) -> list[object]:
        """What makes its products differ from the default's, besides the board and the build type."""
        is_default = self.compiler.name in (DEFAULT_TOOLCHAIN, HOST_COMPILER.name)
        compiler = [] if is_default else [self.compiler.name]
        return [*compiler, *filter(None, [self.scratch_dir, self.executorch]), *self.user_definitions.items()]

    def folder_in(self, parent: Dir) -> Dir:
        is_default = self.build_type == BUILD_TYPES[0] and not self.choices
        return parent if is_default else parent.Dir(arguments.variant(self.build_type, self.choices))


def find_launcher(name: str) -> str:
    if found := shutil.which(name):
        return str(Path(found).absolute())
    raise KilnError(f"launcher: there is no program '{name}'", "install it, or give its path")


def find_executorch(runtime: str, prefix: PathLike | None, board: Board | None) -> Path | None:
    if choose("runtime", runtime, RUNTIMES) == "lite":
        if prefix:
            raise KilnError("executorch_prefix is only for runtime=executorch", "add that, or leave the prefix out")
        return None
    if not board:
        if prefix:
            raise KilnError(
                "on the host, runtime=executorch links the wheel's libraries", "leave executorch_prefix out"
            )
        return package_folder("executorch")
    advice = f"give the folder that ExecuTorch was installed to when it was built for a {board.cpu}, or use board=host"
    if not prefix:
        raise KilnError(f"runtime=executorch needs executorch_prefix on {board.name}", advice)
    folder = arguments.folder("executorch_prefix", prefix)
    if not any(folder.glob("lib*/cmake/ExecuTorch/*onfig.cmake")):
        raise KilnError(f"executorch_prefix: {short_path(folder)} has no package in lib/cmake/ExecuTorch", advice)
    return folder


class Linked(NamedTuple):
    elf: File
    map: File
    memory: File  # the bytes that it takes
    hex: File | None  # none for the host, nor the rest
    listing: File | None
    bin: Dir | None


def declare_link(compilation: Compilation, subject: str, parts: Sequence[File], folder: Dir, *, shared: bool) -> Linked:
    """Models can share an image that holds none of them."""
    # SCons builds inputs in order. The library comes last, so that a model that does not fit compiles nothing.
    inputs = {"parts": [*parts, _runtime_library(compilation)]}
    workspace, folder, board = compilation.workspace, compilation.folder_in(folder), compilation.board
    cache = workspace.root.Dir("linked")
    if shared and not workspace.cache:
        compilation = replace(compilation, workspace=replace(workspace, cache=Cache(Path(cache.abspath))))
    elf, link_map, hex_file, listing = (folder.File(f"firmware.{suffix}") for suffix in ("elf", "map", "hex", "lst"))
    memory, binaries = folder.File("memory.json"), folder.Dir("bin")
    outputs: dict[str, object] = {"elf": elf, "link_map": link_map, "memory": memory}
    outputs |= {"conversions": [hex_file, listing], "binaries": binaries} if board else {}
    targets = _compile(compilation, subject, "link_firmware", "runner", inputs, {"board": board}, {}, outputs)
    graph().Clean(targets, cache)
    return Linked(elf, link_map, memory, *([hex_file, listing, binaries] if board else [None, None, None]))


def _runtime_library(compilation: Compilation) -> File:
    """Boards that differ only in their memory share one, too."""
    board, peripherals = compilation.board, {}
    if board:
        numbers = {"KILN_UART_BASE": board.uart_base, "KILN_NPU_BASE": board.npu_base, "KILN_NPU_IRQ": board.npu_irq}
        peripherals = {name: hex(number) for name, number in numbers.items() if number is not None}
    name = board.cpu if board else HOST
    choices: list[object] = list(filter(None, [peripherals, compilation.shadow_offset]))
    choices += ["etdump"] * compilation.is_traced
    choices += [board.float_abi] if board and board.float_abi else []
    folder = compilation.folder_in(compilation.workspace.root.Dir("runtime").Dir(arguments.variant(name, choices)))
    outputs = {"library": folder.File("libkiln.a")}
    (library,) = _compile(
        compilation,
        f"runtime {name}{' traced' * compilation.is_traced}",
        "build_runtime",
        ".",
        {},
        {},
        peripherals,
        outputs,
    )
    return library


def _compile(
    compilation: Compilation,
    subject: str,
    function: str,
    project: str,
    inputs: Mapping[str, Any],
    settings: Mapping[str, Any],
    definitions: Mapping[str, str],
    outputs: Mapping[str, object],
) -> list[File]:
    compiler, board = compilation.compiler, compilation.board
    path = compiler.find(compilation.scratch_dir)
    probed = functools.partial(probe, compiler, path)
    cxx = CXX_COMPILERS[compiler.name]
    cxx_path = cxx.find(compilation.scratch_dir) if compilation.executorch else None
    compilers = {
        "compiler": graph().fs.File(str(path)),
        "cxx_compiler": graph().fs.File(str(cxx_path)) if cxx_path else None,
    }
    machine = {"KILN_CPU": board.cpu} if board else {}
    if board and board.float_abi:
        machine["KILN_FLOAT_ABI"] = board.float_abi
    if compilation.shadow_offset is not None:
        machine["KILN_SHADOW_OFFSET"] = hex(compilation.shadow_offset)
    if compilation.is_traced:
        machine["KILN_TRACE"] = "ON"
    if compilation.executorch:
        machine["KILN_EXECUTORCH"] = str(compilation.executorch)
    installed = _installed_files(compilation.executorch) if board and compilation.executorch else []
    return cmake_node(
        compilation.workspace,
        "FIRMWARE",
        subject,
        f"runner_build:{function}",
        arguments.shipped("runner_src", project, "CMakeLists.txt"),
        arguments.shipped("toolchains", f"{compiler.name}.cmake") if board else None,
        [*_shipped_sources(), *installed],
        inputs={**inputs, **compilers},
        settings={
            **settings,
            "build_type": compilation.build_type,
            "definitions": {**machine, **definitions},
            "user_definitions": compilation.user_definitions,
        },
        untracked={"launcher": compilation.launcher, "probe": probed},
        outputs=outputs,
        packages=["executorch"] * bool(cxx_path),
        versions={"the compiler": lambda: probed().fingerprint + (probe_cxx(cxx, cxx_path) if cxx_path else "")},
    )


@functools.cache
def _installed_files(prefix: Path) -> list[File]:
    paths = (path for pattern in ("lib*/**/*.a", "lib*/**/*.cmake", "include/**/*.h") for path in prefix.glob(pattern))
    return [graph().fs.File(str(path)) for path in sorted(paths)]


@functools.cache
def _shipped_sources() -> list[File]:
    paths = (
        path for folder in ("runner_src", "toolchains") for path in sorted((PACKAGE / folder).resolve().rglob("[!.]*"))
    )
    return [graph().fs.File(str(path)) for path in paths if path.suffix in (".c", ".cpp", ".h", ".cmake")]
