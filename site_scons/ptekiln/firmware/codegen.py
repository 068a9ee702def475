"""EMBED and CODEGEN: the sources that vary with the model and the board."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from ptekiln.base import files, typed_json
from ptekiln.base.units import count, format_size
from ptekiln.firmware import executorch_kernels, memory_plan
from ptekiln.firmware.kernel_table import KernelTable, choose_executorch_kernels, choose_kernels
from ptekiln.firmware.layout import Layout
from ptekiln.firmware.model_code import RUNNERS_PREFIX, generate_for_runner
from ptekiln.firmware.templates import render
from ptekiln.firmware.trace_plan import TracePlan, plan_trace, value_sources
from ptekiln.hardware.board import Board
from ptekiln.hardware.bus_timing import BusTiming
from ptekiln.hardware.targets import ALIGNMENT
from ptekiln.options.build_flags import Tolerance
from ptekiln.options.runtimes import DIRECT, EXECUTORCH, Runtime, RuntimeRequest
from ptekiln.options.tracing import Tracing
from ptekiln.program import pte
from ptekiln.program.estimates import peak_layer, peak_module
from ptekiln.program.requirements import Requirements
from ptekiln.tensors.spec import ELEMENT_TYPES

log = logging.getLogger(__name__)

_NPU_DELEGATE = {"EthosUBackend": "kiln_ethosu_delegate"}
_HOST_DELEGATES = _NPU_DELEGATE | dict.fromkeys(["TOSABackend", "VgfBackend"], "kiln_remote_delegate")


class RunnerArguments(TypedDict):
    """For a board's runner and the host's alike."""

    name: str
    runtime: RuntimeRequest
    extra_operators: Sequence[str]
    requirements: Path
    kernel_sources: Sequence[Path]
    templates: Sequence[Path]
    tracing: Tracing | None
    traced: Path | None  # the program, if it is to be traced
    sources: Sequence[Path]  # one for each template
    runner_plan: Path


def embed(
    *, name: str, target: str, program: Path, requirements: Path, templates: list[Path], header: Path, assembly: Path
) -> str:
    _render(
        dict(zip([header, assembly], templates, strict=True)),
        name=name,
        target=target,
        requirements=Requirements.load(requirements),
        file=program.name,
        digest=files.digest(program),
        alignment=ALIGNMENT,
        prefix="model",
        element_types=ELEMENT_TYPES,
    )
    return f"{header.name}, {assembly.name}"


def generate_runner(
    *,
    target: str,
    board: Board,
    layout: Layout,
    timings: Sequence[BusTiming],
    pool_sizes: Mapping[str, int],
    tolerance: Tolerance,
    iterations: int,
    program_file: Path | None,
    status_header: Path,
    code_templates: Sequence[Path],
    tables: Path | None,
    sources_of_layers: Sequence[Path],
    plan: Path,
    constants: Path,
    **runner: Unpack[RunnerArguments],
) -> str:
    """For a program outside the ELF, the sources depend on nothing of the model but its kernels.

    Generated code, for which `program_file` is given, takes the place of lite's table of kernels.
    """
    (program, runtime), peak = _load_requirements(runner), peak_layer(tables) if tables else None
    trace = _plan_trace(runner, is_open=bool(layout.room or runner["kernel_sources"]))
    needed = memory_plan.needed_sizes(program, board.stack_size) | ({"trace": trace.total} if trace else {})
    sizes = memory_plan.reserved_sizes(needed, layout, pool_sizes)
    files.write(plan, memory_plan.describe(sizes, layout, peak))
    if tables and not memory_plan.fits(sizes, layout):
        peak = peak_module(tables, *sources_of_layers)
    memory_plan.require_fit(needed, sizes, layout, f"{runner['name']} does not fit {target} on {board.name}", peak)
    table = _choose(runner, program)
    uses_npu, data = bool(program.partitions or (layout.room and layout.ports)), b""
    templates = dict(zip(runner["sources"], runner["templates"], strict=True))
    if is_direct := runtime.name == DIRECT:
        assert program_file
        text, data = generate_for_runner(runner["name"], target, program, program_file, status_header, code_templates)
        model_code = next(source for source in templates if source.name == "kiln_model.c")
        files.write(model_code, text)
        del templates[model_code]
    files.write(constants, data)
    _render(
        templates,
        direct=RUNNERS_PREFIX if is_direct else None,
        **_table_values(table, _NPU_DELEGATE if uses_npu else {}),
        **executorch_kernels.generate_registration(table.left_to_executorch)._asdict(),
        board=board,
        layout=layout,
        sizes=sizes,
        pools={pool: memory_plan.buffer_size(pool, sizes[pool]) for pool in memory_plan.POOLS if sizes[pool]},
        alignment_of=memory_plan.alignment_of,
        uses_npu=uses_npu,
        timings=timings,
        tolerance=tolerance,
        iterations=iterations,
        trace=trace,
    )
    spare = memory_plan.spare_bytes(needed, sizes, layout)
    settled = memory_plan.RunnerPlan(table.exact, bool(trace), needed, spare, runtime, bool(table.left_to_executorch))
    typed_json.save(runner["runner_plan"], settled)
    pools = (f"{pool.replace('_', ' ')} {format_size(needed[pool])}" for pool in memory_plan.POOLS if needed[pool])
    kernels = count(len(table.kernels) + len(table.left_to_executorch), "kernel")
    return ", ".join([*pools, "generated code" if is_direct else kernels])


def generate_host_table(**runner: Unpack[RunnerArguments]) -> str:
    program, runtime = _load_requirements(runner)
    table = _choose(runner, program)
    trace = _plan_trace(runner, is_open=bool(runner["kernel_sources"]))
    templates = dict(zip(runner["sources"], runner["templates"], strict=True))
    _render(templates, **_table_values(table, _HOST_DELEGATES), trace=trace)
    needed = memory_plan.needed_sizes(program, stack_size=0)
    plan = memory_plan.RunnerPlan(table.exact, bool(trace), needed, {}, runtime, bool(table.left_to_executorch))
    typed_json.save(runner["runner_plan"], plan)
    return count(len(table.kernels) + len(table.left_to_executorch), "kernel")


def _plan_trace(runner: RunnerArguments, *, is_open: bool) -> TracePlan | None:
    """`is_open` if other programs, or the user's own kernels, may record what the build cannot foresee."""
    tracing, program = runner["tracing"], runner["traced"]
    if not (tracing and program):
        return None
    graph = pte.read(program.read_bytes())
    known = value_sources(graph)
    for start in () if is_open else tracing.names:
        if not any(name.startswith(start) for name in known):
            log.warning("etdump_values: no name starts with '%s'. The program has: %s", start, ", ".join(known))
    return plan_trace(tracing, graph, is_lite=runner["runtime"].asked != EXECUTORCH, with_margin=is_open)


def _load_requirements(runner: RunnerArguments) -> tuple[Requirements, Runtime]:
    requirements = Requirements.load(runner["requirements"])
    runtime = runner["runtime"].settle(requirements.obstacle_to_direct)
    if runtime.name == EXECUTORCH:
        return memory_plan.for_executorch(requirements), runtime
    return requirements.on(runtime.name), runtime


def _choose(runner: RunnerArguments, program: Requirements) -> KernelTable:
    if runner["runtime"].asked != EXECUTORCH:
        return choose_kernels(runner["name"], program, runner["extra_operators"], runner["kernel_sources"])
    return choose_executorch_kernels(runner["name"], program, runner["extra_operators"])


def _table_values(table: KernelTable, delegates: Mapping[str, str]) -> dict[str, object]:
    on_host = delegates is _HOST_DELEGATES
    return {"kernels": table.kernels, "own_kernels": table.own, "delegates": delegates, "on_host": on_host}


def _render(templates: dict[Path, Path], **values: object) -> None:
    for output, template in templates.items():
        files.write(output, render(template, **values))
