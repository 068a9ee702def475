"""`env.Firmware`: a program embedded in a runner, and linked for a board."""

import functools
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln.errors import KilnError, choose
from ptekiln.files import PACKAGE
from ptekiln.firmware.board import DEFAULT_BOARD, Board, builtin_board, read_board
from ptekiln.freshness.versions import compiler_version
from ptekiln.programs import COMPILER
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import Program
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.workspace import Workspace

BUILD_TYPES = ("Release", "Debug", "RelWithDebInfo")


@dataclass(frozen=True)
class Firmware(Nodes):
    program: Program
    header: File
    elf: File
    map: File
    _board: Board
    _memory: File

    def main_files(self) -> list[File]:
        return [self.elf]


@dataclass(frozen=True)
class _Compilation:
    workspace: Workspace
    cpu: str
    build_type: str
    launcher: str | None


def declare_firmware(
    env: Any,
    program: Program,
    *,
    board: PathLike = DEFAULT_BOARD,
    build_type: str = BUILD_TYPES[0],
    launcher: str | None = None,
    pte_placement: str = "elf",
) -> Firmware:
    program = arguments.record("Firmware", program, Program, "Pte")
    choose("pte_placement", pte_placement, ["elf"])
    is_builtin = isinstance(board, str) and arguments.is_bare_name(board)
    board_file = arguments.settings_file("board", builtin_board(str(board)) if is_builtin else board, [".toml"])
    hardware = read_board(Path(board_file.abspath), arguments.plain_name(Path(board_file.name).stem))
    workspace, names = program.model._workspace, {"name": program.model.name, "target": program.target}
    build_type = choose("build_type", build_type, BUILD_TYPES)
    compilation = _Compilation(workspace, hardware.cpu, build_type, launcher and _find_launcher(launcher))

    header, assembly = stage(
        workspace,
        "EMBED",
        program._subject,
        "firmware.codegen:embed",
        inputs={"program": program.pte, "needs": program._needs, "templates": _templates("model.h", "model.S")},
        settings=names,
        outputs={"header": program.pte.dir.File("model.h"), "assembly": program.pte.dir.File("model.S")},
    )
    if program.check:
        graph().Requires([header, assembly], program.check)

    board_folder = arguments.variant(hardware.name, [] if is_builtin else [board_file])
    folder, generated = program.pte.dir.Dir(board_folder), ["main.c", "kernel_table.c", "link.ld"]
    *sources, _ = stage(
        workspace,
        "CODEGEN",
        program._subject,
        "firmware.codegen:generate_runner",
        inputs={"needs": program._needs, "tables": program.vela_tables, "templates": _templates(*generated)},
        also_reads=[board_file],
        settings={**names, "board": hardware},
        outputs={"sources": [folder.File(name) for name in generated], "plan": folder.File("memory.txt")},
    )

    # SCons builds inputs in order. The library comes last, so that a model that does not fit compiles nothing.
    parts = [header, assembly, program.pte, *sources, _runtime_library(compilation, hardware)]
    folder = _for_build_type(folder, build_type)
    elf, link_map, memory = _compile(
        compilation,
        program._subject,
        "link_firmware",
        "runner",
        inputs={"parts": parts},
        settings={"regions": hardware.regions},
        outputs={
            "elf": folder.File("firmware.elf"),
            "link_map": folder.File("firmware.map"),
            "memory": folder.File("memory.json"),
        },
    )
    return Firmware(program, header, elf, link_map, hardware, memory)


def _runtime_library(compilation: _Compilation, board: Board) -> File:
    """Boards that differ only in their memory share one, too."""
    peripherals = {"KILN_UART_BASE": board.uart_base, "KILN_NPU_BASE": board.npu_base, "KILN_NPU_IRQ": board.npu_irq}
    folder = compilation.workspace.root.Dir("runtime").Dir(arguments.variant(board.cpu, [peripherals]))
    library = _for_build_type(folder, compilation.build_type).File("libkiln.a")
    subject, settings = f"runtime {board.cpu}", {"peripherals": peripherals}
    _compile(compilation, subject, "build_runtime", ".", inputs={}, settings=settings, outputs={"library": library})
    return library


def _compile(
    compilation: _Compilation,
    subject: str,
    function: str,
    project: str,
    *,
    inputs: dict[str, Any],
    settings: dict[str, Any],
    outputs: dict[str, File],
) -> list[File]:
    compiler = COMPILER.find()
    tools = {
        "project": arguments.shipped("runner_src", project, "CMakeLists.txt"),
        "toolchain": arguments.shipped("toolchains", f"{COMPILER.name}.cmake"),
        "compiler": graph().fs.File(str(compiler)),
    }
    targets = stage(
        compilation.workspace,
        "FIRMWARE",
        subject,
        f"firmware.cmake:{function}",
        inputs=inputs | tools,
        also_reads=_c_sources(),
        settings=settings | {"cpu": compilation.cpu, "build_type": compilation.build_type},
        untracked={"launcher": compilation.launcher},
        outputs=outputs,
        packages=["cmake", "ninja"],
        versions={"the compiler": functools.partial(compiler_version, compiler)},
    )
    graph().Clean(targets, targets[0].dir.Dir("cmake"))
    return targets


def _for_build_type(folder: Dir, build_type: str) -> Dir:
    return folder if build_type == BUILD_TYPES[0] else folder.Dir(build_type)


def _find_launcher(name: str) -> str:
    if found := shutil.which(name):
        return str(Path(found).absolute())
    raise KilnError(f"launcher: there is no program '{name}'", "install it, or give its path")


def _templates(*names: str) -> list[File]:
    return [arguments.shipped("runner_src", "templates", f"{name}.j2") for name in names]


@functools.cache
def _c_sources() -> list[File]:
    root = (PACKAGE / "runner_src").resolve()
    paths = (path for path in sorted(root.rglob("[!.]*")) if path.suffix in (".c", ".h", ".cmake"))
    return [graph().fs.File(str(path)) for path in paths]
