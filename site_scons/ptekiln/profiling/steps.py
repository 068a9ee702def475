"""PROFILE, for generated code: the time of each of the CPU's steps, from the log of a benchmark."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ptekiln.base import files
from ptekiln.base.spreadsheet import as_csv
from ptekiln.base.units import count
from ptekiln.firmware.protocol import Transcript
from ptekiln.firmware.trace_plan import event_name
from ptekiln.profiling import perfetto
from ptekiln.profiling.figures import FORMAT
from ptekiln.program import pte
from ptekiln.program.direct.steps import Computation, Steps
from ptekiln.program.direct.translation import steps_of
from ptekiln.program.findings import CpuOperator, Findings
from ptekiln.program.graph import Graph, KernelCall
from ptekiln.program.requirements import Requirements
from ptekiln.program.source_lines import NO_LINE, read_source_lines

_NAMES = ("step", "operator", "kernel", "module", "source")


def write_steps(
    *,
    subject: str,
    console: Path,
    program: Path,
    requirements: Path,
    findings: Path,
    exported: Path,
    operators: Path,
    table: Path,
    trace: Path,
) -> str:
    transcript, graph = Transcript(files.read_text(console)), pte.read(program.read_bytes())
    clock, times, rows = transcript.clock, transcript.steps, []
    if times:
        steps = steps_of(graph, Requirements.load(requirements).instructions)
        rows = list(_rows(graph, steps, times, Findings.load(findings).cpu_operators, exported))
    files.write_json(operators, {"format": FORMAT, **clock._asdict(), "runs": 1, "lost_events": 0, "operators": rows})
    heading = [*_NAMES, f"{clock.unit} ({clock.origin})"]
    files.write(table, as_csv([heading, *([*(row[name] for name in _NAMES), row["time"]] for row in rows)]))
    perfetto.write_trace(trace, perfetto.step_events(subject, clock, rows))
    if not rows:
        return "no steps: only generated code times them, and etdump=1 times lite's"
    return f"{count(len(rows), 'step')}, {sum(times.values()):,} {clock.unit} ({clock.origin})"


def _rows(
    graph: Graph, steps: Steps, times: dict[int, int], known: Sequence[CpuOperator], exported: Path
) -> Iterator[dict[str, Any]]:
    nodes = _captured_nodes(graph, known)
    lines = read_source_lines(exported) if any(nodes.values()) else {}
    for number, time in times.items():
        step, instruction = steps.steps[number], steps.origins[number]
        line, call = lines.get(nodes.get(instruction) or "", NO_LINE), graph.calls[instruction]
        is_move = isinstance(step, Computation) and step.kernel.function == "kiln_move"
        yield {
            "step": number,
            "instruction": instruction,
            "operator": "move" if is_move else event_name(call).removeprefix("quantized_").removesuffix(".out"),
            "kernel": step.kernel.function if isinstance(step, Computation) else "",
            "module": line.module,
            "source": line.place,
            "time": time,
        }


def _captured_nodes(graph: Graph, known: Sequence[CpuOperator]) -> dict[int, str | None]:
    """By instruction. `known` is in the program's order, and lacks the conversions."""
    calls = ((number, call.operator) for number, call in enumerate(graph.calls) if isinstance(call, KernelCall))
    found: dict[int, str | None] = {}
    for listed in known:
        matches = (number for number, operator in calls if operator == listed.operator)
        found |= dict.fromkeys(itertools.islice(matches, 1), listed.node)
    return found
