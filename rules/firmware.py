"""`env.Firmware`: a program embedded in a runner, and linked for a board."""

import functools
from dataclasses import dataclass
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln.errors import choose
from ptekiln.files import PACKAGE
from ptekiln.firmware.board import DEFAULT_BOARD, Board, find_board
from ptekiln.programs import COMPILER
from ptekiln.rules import arguments
from ptekiln.rules.program import Program
from ptekiln.rules.stage import graph, stage

_BUILD_TOOLS = ["cmake", "ninja"]


@dataclass(frozen=True)
class Firmware:
    program: Program
    header: File
    elf: File
    map: File
    _board: Board
    _memory: File


def declare_firmware(env: Any, program: Program, *, board: str = DEFAULT_BOARD, pte_placement: str = "elf") -> Firmware:
    program = arguments.record("Firmware", program, Program, "Pte")
    choose("pte_placement", pte_placement, ["elf"])
    hardware = find_board(board)
    names = {"name": program.model.name, "target": program.target}

    model_folder = program.pte.dir
    header, assembly = stage(
        "EMBED",
        program._subject,
        "firmware.codegen:embed",
        inputs={"program": program.pte, "needs": program._needs, "templates": _templates("model.h", "model.S")},
        settings=names,
        outputs={"header": model_folder.File("model.h"), "assembly": model_folder.File("model.S")},
    )
    if program.check:
        graph().Requires([header, assembly], program.check)

    folder, generated = model_folder.Dir(hardware.name), ["main.c", "kernel_table.c", "link.ld"]
    *sources, _ = stage(
        "CODEGEN",
        program._subject,
        "firmware.codegen:generate_runner",
        inputs={"needs": program._needs, "tables": program.vela_tables, "templates": _templates(*generated)},
        settings={**names, "board": hardware},
        outputs={"sources": [folder.File(name) for name in generated], "plan": folder.File("memory.txt")},
    )

    # SCons builds inputs in order. The library comes last, so that a model that does not fit compiles nothing.
    library = _runtime_library(program.model._build_dir, hardware)
    elf, link_map, memory = stage(
        "FIRMWARE",
        program._subject,
        "firmware.cmake:link_firmware",
        inputs={"header": header, "sources": [*sources, assembly], "library": library, **_toolchain("runner")},
        also_reads=[program.pte, *_c_sources()],
        settings={"board": hardware},
        outputs={
            "elf": folder.File("firmware.elf"),
            "link_map": folder.File("firmware.map"),
            "memory": folder.File("memory.json"),
        },
        packages=_BUILD_TOOLS,
    )
    graph().Clean(elf, folder.Dir("cmake"))
    return Firmware(program, header, elf, link_map, hardware, memory)


def _runtime_library(build_dir: Dir, board: Board) -> File:
    folder = build_dir.Dir("runtime").Dir(board.name)
    (library,) = stage(
        "FIRMWARE",
        board.name,
        "firmware.cmake:build_runtime",
        inputs=_toolchain("."),
        also_reads=_c_sources(),
        settings={"board": board},
        outputs={"library": folder.File("libkiln.a")},
        packages=_BUILD_TOOLS,
    )
    graph().Clean(library, folder.Dir("cmake"))
    return library


def _toolchain(project: str) -> dict[str, File]:
    """The compiler is an input like any other, so a new version rebuilds."""
    return {
        "project": arguments.shipped("runner_src", project, "CMakeLists.txt"),
        "toolchain": arguments.shipped("toolchains", f"{COMPILER.name}.cmake"),
        "compiler": graph().fs.File(str(COMPILER.find())),
    }


def _templates(*names: str) -> list[File]:
    return [arguments.shipped("runner_src", "templates", f"{name}.j2") for name in names]


@functools.cache
def _c_sources() -> list[File]:
    paths = sorted((PACKAGE / "runner_src").rglob("*"))
    return [arguments.shipped(str(path)) for path in paths if path.suffix in (".c", ".h", ".cmake")]
