"""EMBED and CODEGEN: the sources that vary with the model and the board."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from ptekiln import files
from ptekiln.bus_timing import BusTiming
from ptekiln.firmware import executorch_kernels, memory_plan
from ptekiln.firmware.board import Board
from ptekiln.firmware.build_flags import Tolerance
from ptekiln.firmware.kernel_table import KernelTable, choose_executorch_kernels, choose_kernels
from ptekiln.firmware.layout import Layout
from ptekiln.firmware.templates import render
from ptekiln.profiling.trace_plan import TracePlan, Tracing, plan_trace, value_sources
from ptekiln.program import pte
from ptekiln.program.estimates import peak_layer, peak_module
from ptekiln.program.needs import ALIGNMENT, Needs
from ptekiln.tensor_spec import ELEMENT_TYPES
from ptekiln.units import count, format_size

log = logging.getLogger(__name__)

_NPU_DELEGATE = {"EthosUBackend": "kiln_ethosu_delegate"}
_HOST_DELEGATES = _NPU_DELEGATE | dict.fromkeys(["TOSABackend", "VgfBackend"], "kiln_remote_delegate")


def embed(
    *, name: str, target: str, program: Path, needs: Path, templates: list[Path], header: Path, assembly: Path
) -> str:
    _render(
        dict(zip([header, assembly], templates, strict=True)),
        name=name,
        target=target,
        needs=Needs.load(needs),
        file=program.name,
        digest=files.digest(program),
        alignment=ALIGNMENT,
        prefix="model",
        element_types=ELEMENT_TYPES,
    )
    return f"{header.name}, {assembly.name}"


def generate_runner(
    *,
    name: str,
    target: str,
    board: Board,
    layout: Layout,
    timings: Sequence[BusTiming],
    pool_sizes: Mapping[str, int],
    tolerance: Tolerance,
    iterations: int,
    runtime: str,
    extra_operators: Sequence[str],
    kernel_sources: Sequence[Path],
    needs: Path,
    tables: Path | None,
    templates: list[Path],
    sources: list[Path],
    plan: Path,
    facts: Path,
    sources_of_layers: Sequence[Path] = (),
    tracing: Tracing | None = None,
    traced: Path | None = None,
) -> str:
    """For a program outside the ELF, the sources depend on nothing of the model but its kernels."""
    program, peak = _load_needs(needs, runtime), peak_layer(tables) if tables else None
    trace = _plan_trace(tracing, traced, runtime, is_open=bool(layout.room or kernel_sources))
    needed = memory_plan.needed_sizes(program, board.stack_size) | ({"trace": trace.total} if trace else {})
    sizes = memory_plan.reserved_sizes(needed, layout, pool_sizes)
    files.write(plan, memory_plan.describe(sizes, layout, peak))
    if tables and sources_of_layers and not memory_plan.fits(sizes, layout):
        peak = peak_module(tables, *sources_of_layers)
    memory_plan.require_fit(needed, sizes, layout, f"{name} does not fit {target} on {board.name}", peak)
    table = _choose(name, program, runtime, extra_operators, kernel_sources, on_host=False)
    uses_npu = bool(program.partitions or layout.room)
    _render(
        dict(zip(sources, templates, strict=True)),
        **_table_values(table, _NPU_DELEGATE if uses_npu else {}),
        **executorch_kernels.generate_registration(table.left_to_executorch)._asdict(),
        board=board,
        layout=layout,
        sizes=sizes,
        pools=[pool for pool in memory_plan.POOLS if sizes[pool]],
        uses_npu=uses_npu,
        timings=timings,
        tolerance=tolerance,
        iterations=iterations,
        trace=trace,
    )
    spare = memory_plan.spare_bytes(needed, sizes, layout)
    files.write_json(facts, {"exact": table.exact, "needed": needed, "spare": spare, "traced": bool(trace)})
    pools = (f"{pool.replace('_', ' ')} {format_size(needed[pool])}" for pool in memory_plan.POOLS if needed[pool])
    return ", ".join([*pools, count(len(table.kernels or table.left_to_executorch), "kernel")])


def generate_host_table(
    *,
    name: str,
    runtime: str,
    extra_operators: Sequence[str],
    kernel_sources: Sequence[Path],
    needs: Path,
    templates: list[Path],
    sources: list[Path],
    facts: Path,
    tracing: Tracing | None = None,
    traced: Path | None = None,
) -> str:
    program = _load_needs(needs, runtime)
    table = _choose(name, program, runtime, extra_operators, kernel_sources, on_host=True)
    trace = _plan_trace(tracing, traced, runtime, is_open=bool(kernel_sources))
    _render(dict(zip(sources, templates, strict=True)), **_table_values(table, _HOST_DELEGATES), trace=trace)
    pools = {"arena_size": program.arena_size, "scratch_size": program.scratch_size}
    files.write_json(facts, {"exact": table.exact, "spare": {}, "host_pools": pools, "traced": bool(trace)})
    return count(len(table.kernels or table.left_to_executorch), "kernel")


def _plan_trace(tracing: Tracing | None, program: Path | None, runtime: str, *, is_open: bool) -> TracePlan | None:
    """`is_open` if other programs, or the user's own kernels, may record what the build cannot foresee."""
    if not (tracing and program):
        return None
    graph = pte.read(program.read_bytes())
    known = value_sources(graph)
    for start in () if is_open else tracing.names:
        if not any(name.startswith(start) for name in known):
            log.warning("etdump_values: no name starts with '%s'. The program has: %s", start, ", ".join(known))
    return plan_trace(tracing, graph, is_lite=runtime == "lite", with_margin=is_open)


def _load_needs(path: Path, runtime: str) -> Needs:
    return Needs.load(path) if runtime == "lite" else memory_plan.for_executorch(Needs.load(path))


def _choose(
    name: str, needs: Needs, runtime: str, extra_operators: Sequence[str], sources: Sequence[Path], *, on_host: bool
) -> KernelTable:
    if runtime == "lite":
        return choose_kernels(name, needs, extra_operators, sources)
    return choose_executorch_kernels(name, needs, extra_operators, on_host=on_host)


def _table_values(table: KernelTable, delegates: Mapping[str, str]) -> dict[str, object]:
    on_host = delegates is _HOST_DELEGATES
    return {"kernels": table.kernels, "own_kernels": table.own, "delegates": delegates, "on_host": on_host}


def _render(templates: dict[Path, Path], **values: object) -> None:
    for output, template in templates.items():
        files.write(output, render(template, **values))
