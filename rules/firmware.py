"""`env.Firmware`: a runner for a program, linked for a board or for the host."""

import functools
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from SCons.Node.FS import Dir, File

from ptekiln import stages
from ptekiln.base.console import console
from ptekiln.base.errors import KilnError, concerning
from ptekiln.engine.arguments import awaits, reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.firmware.layout import Layout, lay_out
from ptekiln.graph.boards import BoardFile, board_for_program, find_board
from ptekiln.graph.c_sources import TRACE_SETTINGS, kernel_files, model_templates, status_header, templates
from ptekiln.graph.compilation import Compilation, declare_link, find_executorch
from ptekiln.graph.paths import existing_folder, variant
from ptekiln.graph.records import Firmware, Program, require_record
from ptekiln.hardware.board import HOST
from ptekiln.hardware.stand_in import standing_in
from ptekiln.options import runtimes
from ptekiln.options.build_flags import Tolerance
from ptekiln.options.conditions import Condition
from ptekiln.options.runtimes import RuntimeRequest
from ptekiln.options.table import FirmwareOptions
from ptekiln.options.tracing import Tracing

if TYPE_CHECKING:
    from ptekiln.firmware.codegen import RunnerArguments

_MODEL_CODE = "kiln_model.c"  # lite's table of kernels, or generated code
_FOR_A_BOARD = ("main.c", _MODEL_CODE, "link.ld")
_CONSTANTS = "kiln_net.bin"  # of generated code
_RUNNER_PLAN = "runner.json"
_UNFIT_FOR_CMAKE = ';"\\|#$'


def declare_firmware(env: Any, program: object, options: FirmwareOptions) -> Firmware:
    program = require_record("Firmware", program, Program, "Pte")
    found = board_for_program(options.board, program.options)
    options.use(
        {Condition.CORTEX_M: program.compiled_for.runs_on_board, Condition.BOARD: found, Condition.TIMED: found}
    )
    return _declare(program, found, options, program.subject)


def declare_stand_in(firmware: Firmware, name: str) -> Firmware:
    """The same program on that Corstone, without what only the board has: its start-up file and its addresses."""
    assert firmware.board
    corstone, program = find_board(name), firmware.program
    found = corstone._replace(board=standing_in(corstone.board, firmware.board, is_alone=program.compiled_for.is_core))
    options = firmware.options.without(FirmwareOptions.pte_placement)
    return _declare(program, found, options, f"{program.subject} on {name}", firmware.runner_plan.dir.Dir(name))


def _declare(
    program: Program, found: BoardFile | None, options: FirmwareOptions, subject: str, folder: Dir | None = None
) -> Firmware:
    board = found.board if found else None
    if options.scratch_dir:
        existing_folder("scratch_dir", options.scratch_dir)
    kernels, executorch = kernel_files(options.kernels, _FOR_A_BOARD), find_executorch(options, board)
    if executorch and kernels:
        problem = "kernels= takes kernels for lite, which runtime=executorch cannot call"
        raise KilnError(problem, "leave one of them out", option="kernels")
    layout = _layout(program, found, options)
    for name in options.extra_build_flags.idle(layout.homes if layout else (), has_bundle=bool(program.bpte)):
        _warn_once(f"nothing in this build reads {name}, from extra_build_flags")

    folder = folder or _folder(program, found, layout, kernels, options)
    is_embedded = bool(layout and not layout.room)
    embedded = _embed(program) if is_embedded else []
    if found and layout:
        sources = _generate_for_board(program, found, layout, kernels, options, subject, folder)
        sources += _startup(found, [*embedded, *sources, *kernels])
    else:
        sources = _generate_for_host(program, kernels, options, folder)
    parts = [*embedded, program.runnable, *sources, *kernels] if is_embedded else [*sources, *kernels]
    compilation = Compilation(program.workspace, options, board, layout.shadow_offset if layout else None, executorch)
    linked = declare_link(compilation, subject, parts, folder, shared=not is_embedded)
    return Firmware(
        program,
        header=embedded[0] if is_embedded else None,
        loaded=None if is_embedded else program.runnable,
        elf=linked.elf,
        map=linked.map,
        hex=linked.hex,
        listing=linked.listing,
        bin=linked.bin,
        options=options,
        board=board,
        layout=layout,
        runner_plan=folder.File(_RUNNER_PLAN),
        linked_sizes=linked.sizes,
    )


@functools.cache
def _warn_once(message: str) -> None:
    console.warning(message)


def _tracing(options: FirmwareOptions) -> Tracing | None:
    if options.etdump:
        return Tracing(options.etdump_values, options.etdump_buffer)
    if options.etdump_values or options.etdump_buffer:
        problem = "etdump_values and etdump_buffer are settings of an ETDump"
        raise KilnError(problem, "add etdump=1, or leave them out", option="etdump")
    return None


def _runtime(program: Program, options: FirmwareOptions, *, on_host: bool) -> RuntimeRequest:
    obstacles = {
        "the host's runner reads its program from a file": on_host,
        **runtimes.obstacles_among(options),
        "fits= makes it an update": program.fit_check,
        "the firmware reads a bundle's test cases": program.bpte,
    }
    return runtimes.request(options.runtime, obstacles)


def _operators(options: FirmwareOptions) -> tuple[str, ...]:
    return tuple(sorted(set(options.select_ops_list) - {""}))


@concerning("pte_placement")
def _layout(program: Program, found: BoardFile | None, options: FirmwareOptions) -> Layout | None:
    if not found:
        if options.pte_placement is not None:
            raise KilnError("pte_placement is for a board, and the host's runner reads its program from a file")
        return None
    vela = program.vela.settings if program.vela else None  # whose memory mode decides where the model lies
    layout = lay_out(found.board, vela, options.pte_placement, shadow=options.build_type == "AddressSanitizer")
    layout = replace(layout, notes=(*found.notes, *layout.notes))
    return replace(layout, homes={**layout.homes, "trace": layout.homes["inputs"]}) if options.etdump else layout


def _folder(
    program: Program, found: BoardFile | None, layout: Layout | None, kernels: list[File], options: FirmwareOptions
) -> Dir:
    flags = options.extra_build_flags
    differences = [
        found and found.users_file,
        *_operators(options),
        *kernels,
        *flags.pool_sizes.items(),
        options.runtime,
        options.pte_placement is not None and hex(options.pte_placement),
        layout and layout.shadow_offset,
        flags.tolerance != Tolerance() and flags.tolerance,
        layout and options.benchmark and f"benchmark={options.benchmark}",
        _tracing(options),
    ]
    return variant(program.runnable.dir, found.board.name if found else HOST, differences)


def _startup(found: BoardFile, others: list[File]) -> list[File]:
    """It is compiled beside the others, in one folder."""
    if not (file := found.startup):
        return []
    if file.name in (other.name for other in others) or set(file.name) & set(_UNFIT_FOR_CMAKE):
        problem = f"the startup of {found.board.name}: the name {file.name} is taken, or CMake cannot take it"
        raise KilnError(problem, "rename the file", option="board")
    return [file]


def _embed(program: Program) -> list[File]:
    folder = program.runnable.dir
    return declare(
        program.workspace,
        program.subject,
        stages.EMBED(
            name=program.model.name,
            target=program.target,
            program=reads(program.runnable),
            requirements=reads(program.requirements),
            templates=reads(templates("model.h", "model.S")),
            header=writes(folder.File("model.h")),
            assembly=writes(folder.File("model.S")),
        ),
        also_reads=templates("tensors.h"),
        after=program.gates,
    )


def _generate_for_board(
    program: Program,
    found: BoardFile,
    layout: Layout,
    kernels: list[File],
    options: FirmwareOptions,
    subject: str,
    folder: Dir,
) -> list[File]:
    names = (*_FOR_A_BOARD, "kernels.cpp") if options.runtime == runtimes.EXECUTORCH else _FOR_A_BOARD
    sources, common = _runner_arguments(program, kernels, options, folder, names, on_host=False)
    declare(
        program.workspace,
        subject,
        stages.GENERATE_RUNNER(
            **common,
            target=program.target,
            board=found.board,
            layout=layout,
            timings=program.vela.settings.timings if program.vela else (),
            pool_sizes=options.extra_build_flags.pool_sizes,
            tolerance=options.extra_build_flags.tolerance,
            iterations=options.benchmark,
            program_file=reads(program.pte) if common["runtime"].may_be_direct else None,
            status_header=reads(status_header()),
            code_templates=reads(model_templates()),
            tables=reads(program.vela_tables),
            sources_of_layers=[awaits(program.lowered.findings), awaits(program.model.captured)],  # for an error alone
            plan=writes(folder.File("memory.txt")),
            constants=writes(constants := folder.File(_CONSTANTS)),
        ),
        also_reads=[found.file],
        after=program.gates,
    )
    return [*sources, constants]


def _generate_for_host(program: Program, kernels: list[File], options: FirmwareOptions, folder: Dir) -> list[File]:
    sources, common = _runner_arguments(program, kernels, options, folder, (_MODEL_CODE,), on_host=True)
    declare(program.workspace, program.subject, stages.GENERATE_HOST_TABLE(**common), after=program.gates)
    return sources


def _runner_arguments(
    program: Program,
    kernels: list[File],
    options: FirmwareOptions,
    folder: Dir,
    names: tuple[str, ...],
    *,
    on_host: bool,
) -> tuple[list[File], "RunnerArguments"]:
    if tracing := _tracing(options):
        names = (*names, TRACE_SETTINGS)
    sources: list[File] = list(map(folder.File, names))
    return sources, {
        "name": program.model.name,
        "runtime": _runtime(program, options, on_host=on_host),
        "extra_operators": _operators(options),
        "requirements": reads(program.requirements),
        "kernel_sources": reads(kernels),
        "templates": reads(templates(*names)),
        "tracing": tracing,
        "traced": reads(program.pte) if tracing else None,
        "sources": writes(sources),
        "runner_plan": writes(folder.File(_RUNNER_PLAN)),
    }
