"""`env.Firmware`: a runner for a program, linked for a board or for the host."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln.console import console
from ptekiln.errors import KilnError, choose
from ptekiln.firmware.board import DEFAULT_BOARD, HOST, Board
from ptekiln.firmware.build_flags import BuildFlags, Tolerance, parse_build_flags
from ptekiln.firmware.layout import EMBEDDED, Layout, lay_out, parse_placement
from ptekiln.firmware.protocol import MAX_ITERATIONS
from ptekiln.profiling.trace_plan import Tracing
from ptekiln.programs import DEFAULT_TOOLCHAIN, HOST_COMPILER, TOOLCHAINS
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.boards import find_board, with_npu
from ptekiln.rules.compilation import BUILD_TYPES, RUNTIMES, Compilation, declare_link, find_executorch, find_launcher
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import Program
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.tracing import Names, read_tracing

_GENERATED = ("main.c", "kernel_table.c", "link.ld")
_TRACE_SETTINGS = "trace_settings.c"


@dataclass(frozen=True)
class Firmware(Nodes):
    program: Program
    header: File | None  # if the program is in the ELF
    loaded: File | None  # otherwise, the file to load beside it
    elf: File
    map: File
    hex: File | None  # none for the host, nor the next two
    listing: File | None
    bin: Dir | None
    _board: Board | None  # none for the host, and no layout either
    _layout: Layout | None
    _tolerance: Tolerance
    _scratch_dir: Path | None
    _facts: File
    _memory: File
    _iterations: int
    _is_traced: bool

    def main_files(self) -> list[File]:
        return [self.elf]


def declare_firmware(
    env: Any,
    program: Program,
    *,
    board: PathLike | None = None,
    pte_placement: str | int = EMBEDDED,
    select_ops_list: str | Sequence[str] = (),
    kernels: PathLike | Sequence[PathLike] | None = None,
    runtime: str = RUNTIMES[0],
    executorch_prefix: PathLike | None = None,
    toolchain: str = DEFAULT_TOOLCHAIN,
    scratch_dir: PathLike | None = None,
    build_type: str = BUILD_TYPES[0],
    extra_build_flags: str | Sequence[str] = (),
    launcher: str | None = None,
    benchmark: int | str = 0,
    etdump: bool | int | str = False,
    etdump_values: Names = (),
    etdump_buffer: int | str | None = None,
) -> Firmware:
    program = arguments.record("Firmware", program, Program, "Pte")
    build_type, address = choose("build_type", build_type, BUILD_TYPES), parse_placement(pte_placement)
    compiler, flags = TOOLCHAINS[choose("toolchain", toolchain, TOOLCHAINS)], parse_build_flags(extra_build_flags)
    tools_folder = arguments.folder("scratch_dir", scratch_dir) if scratch_dir else None
    operators = tuple(sorted({str(name).strip() for name in arguments.listed(select_ops_list)}))
    own_kernels, iterations = kernel_files(kernels), arguments.whole_number("benchmark", benchmark, MAX_ITERATIONS)
    tracing = read_tracing(etdump, etdump_values, etdump_buffer)
    hardware, board_file, board_choices = board_for(board, program)
    executorch = find_executorch(runtime, executorch_prefix, hardware)
    if executorch and own_kernels:
        raise KilnError(
            "kernels= takes kernels for lite, which runtime=executorch cannot call", "leave one of them out"
        )
    layout = None
    if hardware and program._vela:
        layout = lay_out(hardware, program._vela, address, shadow=build_type == "AddressSanitizer")
        layout = replace(layout, homes={**layout.homes, "trace": layout.homes["inputs"]}) if tracing else layout
    elif address is not None:
        raise KilnError("pte_placement is for a board, and the host's runner reads its program from a file")
    for name in flags.idle(layout.homes if layout else (), has_bundle=bool(program.bpte)):
        _warn_once(f"nothing in this build reads {name}, from extra_build_flags")
    compilation = Compilation(
        program.model._workspace,
        hardware,
        compiler if hardware else HOST_COMPILER,
        tools_folder if hardware else None,
        build_type,
        launcher and find_launcher(launcher),
        flags.definitions,
        layout.shadow_offset if layout else None,
        executorch,
        bool(tracing),
    )

    choices = [*board_choices, *operators, *own_kernels, *flags.pool_sizes.items(), *[RUNTIMES[1]] * bool(executorch)]
    choices += filter(None, [address, compilation.shadow_offset, flags.tolerance != Tolerance() and flags.tolerance])
    choices += [f"benchmark={iterations}"] * bool(iterations and layout) + [tracing] * bool(tracing)
    folder = program._runnable.dir.Dir(arguments.variant(hardware.name if hardware else HOST, choices))
    embedded = _embed(program) if layout and not layout.room else []
    names = (*_GENERATED, *["kernels.cpp"] * bool(executorch)) if layout else ("kernel_table.c",)
    names += (_TRACE_SETTINGS,) * bool(tracing)
    sources, facts = [folder.File(name) for name in names], folder.File("facts.json")
    _generate(
        program,
        board_file,
        tracing,
        inputs={"kernel_sources": own_kernels, "templates": templates(*names)},
        settings={"runtime": RUNTIMES[bool(executorch)], "extra_operators": operators}
        | _board_settings(program, hardware, layout, flags, iterations),
        outputs={"sources": sources, "facts": facts},
    )
    parts = [*embedded, *[program._runnable] * bool(embedded), *sources, *own_kernels]
    linked = declare_link(compilation, program._subject, parts, folder, shared=not embedded)
    header, loaded = (embedded[0], None) if embedded else (None, program._runnable)
    images = (linked.elf, linked.map, linked.hex, linked.listing, linked.bin)
    return Firmware(
        program,
        header,
        loaded,
        *images,
        hardware,
        layout,
        flags.tolerance,
        tools_folder,
        facts,
        linked.memory,
        iterations,
        bool(tracing),
    )


@functools.cache
def _warn_once(message: str) -> None:
    console.print(f"warning: {message}", error=True)


def board_for(given: PathLike | None, program: Program) -> tuple[Board | None, File | None, list[object]]:
    board = given or (DEFAULT_BOARD if program._vela else HOST)
    if str(board).lower() == HOST:
        return None, None, []
    if not program._vela:
        raise KilnError(f"a program for {program.target} runs on the host, and not on a board", "leave board out")
    found = find_board(board)
    with_npu(found.board, program.target)
    return found


def kernel_files(given: PathLike | Sequence[PathLike] | None, generated: Sequence[str] = _GENERATED) -> list[File]:
    """They are compiled beside the generated sources, in one folder."""
    found = [arguments.source_file("kernels", name, [".c", ".h"]) for name in arguments.listed(given)]
    taken = {*generated, "model.h", _TRACE_SETTINGS}
    for file in found:
        if file.name in taken or set(file.name) & set(';"\\|#$'):
            raise KilnError(f"kernels: the name {file.name} is taken, or CMake cannot take it", "rename the file")
        taken.add(file.name)
    return found


def _embed(program: Program) -> list[File]:
    folder = program._runnable.dir
    embedded = stage(
        program.model._workspace,
        "EMBED",
        program._subject,
        "firmware.codegen:embed",
        inputs={"program": program._runnable, "needs": program._needs, "templates": templates("model.h", "model.S")},
        also_reads=templates("tensors.h"),
        settings={"name": program.model.name, "target": program.target},
        outputs={"header": folder.File("model.h"), "assembly": folder.File("model.S")},
    )
    graph().Requires(embedded, program._gates)
    return embedded


def _board_settings(
    program: Program, board: Board | None, layout: Layout | None, flags: BuildFlags, iterations: int
) -> dict[str, Any]:
    if not (layout and program._vela):
        return {}
    return {
        "target": program.target,
        "board": board,
        "layout": layout,
        "timings": program._vela.timings,
        "pool_sizes": flags.pool_sizes,
        "tolerance": flags.tolerance,
        "iterations": iterations,
    }


def _generate(
    program: Program,
    board_file: File | None,
    tracing: Tracing | None,
    inputs: dict[str, Any],
    settings: dict[str, Any],
    outputs: dict[str, Any],
) -> None:
    untracked: dict[str, object] = {}
    if tracing:
        inputs, settings = inputs | {"traced": program.pte}, settings | {"tracing": tracing}
    if board_file:
        inputs = inputs | {"tables": program.vela_tables}
        untracked = {"sources_of_layers": [program._lowered.findings, program.model._exported]}  # for an error alone
        outputs = outputs | {"plan": outputs["facts"].dir.File("memory.txt")}
    generated = stage(
        program.model._workspace,
        "CODEGEN",
        program._subject,
        f"firmware.codegen:{'generate_runner' if board_file else 'generate_host_table'}",
        inputs={"needs": program._needs, **inputs},
        also_reads=filter(None, [board_file]),
        settings={"name": program.model.name, **settings},
        untracked=untracked,
        outputs=outputs,
    )
    graph().Requires(generated, program._gates)


def templates(*names: str) -> list[File]:
    return [arguments.shipped("runner_src", "templates", f"{name}.j2") for name in names]
