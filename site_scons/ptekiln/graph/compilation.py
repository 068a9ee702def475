"""The two FIRMWARE nodes: the runtime library that models share, and one link with it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import SCons.Script
from SCons.Node.FS import Dir, File

from ptekiln import stages
from ptekiln.base.errors import KilnError, concerning
from ptekiln.base.files import PACKAGE, package_folder, short_path
from ptekiln.engine.arguments import computed, reads, untracked, writes
from ptekiln.engine.declaration import declare, installed_file, scons
from ptekiln.engine.freshness.cache import Cache
from ptekiln.engine.freshness.versions import package_version
from ptekiln.engine.workspace import SHARED_IMAGES, Workspace
from ptekiln.firmware.probe import probe, probe_cxx
from ptekiln.graph.paths import existing_folder, file_at, path_of, shipped, variant
from ptekiln.hardware.board import HOST, Board
from ptekiln.hardware.tools import CXX_COMPILERS, DEFAULT_TOOLCHAIN, HOST_COMPILER, Compiler
from ptekiln.options.runtimes import EXECUTORCH
from ptekiln.options.table import BUILD_TYPES, FirmwareOptions

if TYPE_CHECKING:
    from ptekiln.firmware.runner_build import Tools


@dataclass(frozen=True)
class Compilation:
    workspace: Workspace
    options: FirmwareOptions
    board: Board | None  # none for the host
    shadow_offset: int | None
    executorch: Path | None  # where it is installed, unless the runtime is lite

    @property
    def compiler(self) -> Compiler:
        return self.options.toolchain if self.board else HOST_COMPILER

    @property
    def scratch_dir(self) -> Path | None:
        return self.options.scratch_dir if self.board else None

    @functools.cached_property
    def compiler_path(self) -> Path:
        return self.compiler.find(self.scratch_dir)

    @functools.cached_property
    def cxx_path(self) -> Path | None:
        return CXX_COMPILERS[self.compiler.name].find(self.scratch_dir) if self.executorch else None

    def folder_in(self, parent: Dir) -> Dir:
        """For all that makes its products differ from the default's, besides the board."""
        compiler = self.compiler.name not in (DEFAULT_TOOLCHAIN, HOST_COMPILER.name) and self.compiler.name
        differences = [compiler, self.scratch_dir, self.executorch, *self.options.extra_build_flags.definitions.items()]
        if self.options.build_type == BUILD_TYPES[0] and not any(differences):
            return parent
        return variant(parent, self.options.build_type, differences)


class Linked(NamedTuple):
    elf: File
    map: File
    sizes: File
    hex: File | None = None  # none for the host, nor the rest
    listing: File | None = None
    bin: Dir | None = None


@concerning("executorch_prefix")
def find_executorch(options: FirmwareOptions, board: Board | None) -> Path | None:
    prefix = options.executorch_prefix
    if options.runtime != EXECUTORCH:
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
    if not any(existing_folder("executorch_prefix", prefix).glob("lib*/cmake/ExecuTorch/*onfig.cmake")):
        raise KilnError(f"executorch_prefix: {short_path(prefix)} has no package in lib/cmake/ExecuTorch", advice)
    return prefix


def declare_link(compilation: Compilation, subject: str, parts: Sequence[File], folder: Dir, *, shared: bool) -> Linked:
    """Models can share an image that holds none of them."""
    workspace, folder = compilation.workspace, compilation.folder_in(folder)
    cache = Cache(path_of(workspace.root) / SHARED_IMAGES)
    if shared and not workspace.cache:
        workspace = replace(workspace, cache=cache)
    linked = Linked(*map(folder.File, ("firmware.elf", "firmware.map", "memory.json")))
    if compilation.board:
        linked = linked._replace(
            hex=folder.File("firmware.hex"), listing=folder.File("firmware.lst"), bin=folder.Dir("bin")
        )
    targets = declare(
        workspace,
        subject,
        stages.LINK(
            # With one job, SCons builds these in order. So a model that does not fit compiles nothing.
            parts=reads([*parts, _runtime_library(compilation)]),
            board=compilation.board,
            elf=writes(linked.elf),
            link_map=writes(linked.map),
            sizes=writes(linked.sizes),
            conversions=writes([file for file in (linked.hex, linked.listing) if file]),
            binaries=writes(linked.bin),
            **_tools(compilation, "runner", {}),
        ),
        versions=_versions(compilation),
    )
    if SCons.Script.GetOption("clean"):
        scons().Clean(targets, [*map(file_at, cache.entries()), folder.Dir("cmake")])
    return linked


def _runtime_library(compilation: Compilation) -> File:
    """Boards that differ only in their memory share one, too."""
    board, is_traced, peripherals = compilation.board, compilation.options.etdump, {}
    if board:
        numbers = {"KILN_UART_BASE": board.uart_base, "KILN_NPU_BASE": board.npu_base}
        numbers["KILN_NPU_IRQ"] = None if board.npu_base is None else board.npu_irq
        peripherals = {name: hex(number) for name, number in numbers.items() if number is not None}
    name = board.cpu if board else HOST
    differences = [peripherals or None, compilation.shadow_offset, is_traced and "etdump", board and board.float_abi]
    folder = compilation.folder_in(variant(compilation.workspace.root.Dir("runtime"), name, differences))
    (library,) = declare(
        compilation.workspace,
        f"runtime {name} traced" if is_traced else f"runtime {name}",
        stages.BUILD_RUNTIME(library=writes(folder.File("libkiln.a")), **_tools(compilation, ".", peripherals)),
        versions=_versions(compilation),
    )
    scons().Clean(library, folder.Dir("cmake"))
    return library


def _tools(compilation: Compilation, project: str, definitions: Mapping[str, str]) -> "Tools":
    """`depends` lists all that CMake reads, so Ninja need not be asked whether it has work."""
    compiler, board, options = compilation.compiler, compilation.board, compilation.options
    installed = _installed_files(compilation.executorch) if board and compilation.executorch else []
    return {
        "compiler": reads(file_at(compilation.compiler_path)),
        "cxx_compiler": reads(file_at(compilation.cxx_path)) if compilation.cxx_path else None,
        "project": reads(shipped("runner_src", project, "CMakeLists.txt")),
        "toolchain": reads(shipped("toolchains", f"{compiler.name}.cmake")) if board else None,
        "depends": reads([*_shipped_sources(), *installed]),
        "build_type": options.build_type,
        "definitions": {**_machine_definitions(compilation), **definitions},
        "user_definitions": options.extra_build_flags.definitions,
        "launcher": untracked(options.launcher),
        "probe": computed(functools.partial(probe, compiler, compilation.compiler_path)),
    }


def _machine_definitions(compilation: Compilation) -> dict[str, str]:
    board, definitions = compilation.board, {}
    if board:
        definitions["KILN_CPU"] = board.cpu
        definitions["KILN_FLOAT_ABI"] = board.float_abi or board.best_float_abi
    if compilation.shadow_offset is not None:
        definitions["KILN_SHADOW_OFFSET"] = hex(compilation.shadow_offset)
    if compilation.options.etdump:
        definitions["KILN_TRACE"] = "ON"
    if compilation.executorch:
        definitions["KILN_EXECUTORCH"] = str(compilation.executorch)
    return definitions


def _versions(compilation: Compilation) -> dict[str, Callable[[], str]]:
    compiler = compilation.compiler
    versions = {"the compiler": lambda: probe(compiler, compilation.compiler_path).fingerprint}
    if compilation.cxx_path:
        versions["the C++ compiler"] = functools.partial(probe_cxx, CXX_COMPILERS[compiler.name], compilation.cxx_path)
        versions["executorch"] = functools.partial(package_version, "executorch")
    return versions


@functools.cache
def _installed_files(prefix: Path) -> list[File]:
    paths = (path for pattern in ("lib*/**/*.a", "lib*/**/*.cmake", "include/**/*.h") for path in prefix.glob(pattern))
    return list(map(file_at, sorted(paths)))


@functools.cache
def _shipped_sources() -> list[File]:
    paths = (
        path for folder in ("runner_src", "toolchains") for path in sorted((PACKAGE / folder).resolve().rglob("[!.]*"))
    )
    return [installed_file(path) for path in paths if path.suffix in (".c", ".cpp", ".h", ".cmake")]
