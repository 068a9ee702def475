"""PROFILE: cycles, MACs, memory and traffic for each NPU operation, with the module and the line that it comes from."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ptekiln.base import files
from ptekiln.base.errors import KilnError
from ptekiln.base.spreadsheet import as_csv
from ptekiln.base.units import count
from ptekiln.profiling import perfetto
from ptekiln.profiling.figures import COUNTER, ESTIMATE, FORMAT, Layer
from ptekiln.profiling.pmu_trace import measured_cycles
from ptekiln.program import estimates, pte
from ptekiln.program.findings import Findings
from ptekiln.program.graph import DelegateCall
from ptekiln.program.source_lines import SourceLine, read_source_lines

log = logging.getLogger(__name__)

_NAMES = ("partition", "name", "operator", "module", "source")


def write_layers(
    *,
    subject: str,
    program: Path,
    tables: Path | None,
    findings: Path,
    exported: Path,
    pmu_trace: Path | None,
    is_from_run: bool,
    layers: Path,
    table: Path,
    trace: Path,
) -> str:
    """Without `tables`, Vela did not compile the program here, and there are no layers."""
    partitions = estimates.partitions(tables) if tables else []
    calls = [call.partition for call in pte.read(program.read_bytes()).calls if isinstance(call, DelegateCall)]
    measured = _measured(pmu_trace, partitions, calls, is_from_run) if pmu_trace else {}
    lines = read_source_lines(exported) if partitions else {}
    origins = Findings.load(findings).tosa_origins
    clock = int(partitions[0]["summary"]["core_clock"]) if partitions else 0

    rows = []
    for index, partition in enumerate(partitions):
        for position, operation in enumerate(partition["schedule"]):
            places = [lines[node] for name in operation["tosa"] if (node := origins[index].get(name)) in lines]
            cycles = measured[index][position] if index in measured else None
            rows.append(_layer(index, operation, places, cycles, clock))
    origin = COUNTER if measured else ESTIMATE
    figures = {
        "cycles": origin,
        **dict.fromkeys(["estimated_cycles", "macs", "sram", "traffic", "bandwidth"], ESTIMATE),
    }
    profile = {"format": FORMAT, "clock_hz": clock, "origins": figures, "calls": calls, "layers": rows}
    files.write_json(layers, profile)
    files.write(table, _as_csv(rows))
    perfetto.write_trace(trace, perfetto.npu_events(subject, profile))
    if not rows:
        return "no NPU layers" if tables else "no NPU layers that Vela compiled in this build"
    return f"{count(len(rows), 'NPU layer')}, {sum(row['cycles'] for row in rows):,} cycles ({origin})"


def _measured(trace: Path, partitions: Sequence[Any], calls: Sequence[int], is_from_run: bool) -> dict[int, list[int]]:
    """A run that was right does not fail for want of a trace. One that the user names must be usable."""
    try:
        if not partitions:
            raise KilnError("a PMU trace needs the tables of Vela's layers, and this program has none")
        return measured_cycles(trace, partitions, calls)
    except KilnError as error:
        if not is_from_run:
            raise
        if partitions:
            log.warning("the layers' cycles are Vela's estimates: %s", str(error).splitlines()[0])
        return {}


def _layer(
    partition: int, operation: Mapping[str, Any], places: Sequence[SourceLine], measured: int | None, clock: int
) -> Layer:
    place = places[0] if places else SourceLine("", "", "")
    return {
        "partition": partition,
        **{key: operation[key] for key in ("name", "tosa", "operator", "fused", "shape")},
        "module": place.module,
        "modules": list(dict.fromkeys(other.module for other in places if other.module)),
        "source": place.place,
        "code": place.text,
        "cycles": operation["cycles"] if measured is None else measured,
        "origin": ESTIMATE if measured is None else COUNTER,
        "estimated_cycles": operation["cycles"],
        **{key: operation[key] for key in ("macs", "sram", "traffic")},
        "bandwidth": {
            memory: size * clock // (operation["cycles"] or 1) for memory, size in operation["traffic"].items()
        },
    }


def _as_csv(layers: Sequence[Layer]) -> str:
    memories = sorted({memory for layer in layers for memory in layer["traffic"]})
    estimated = ["cycles", "MACs", "SRAM bytes"]
    estimated += [f"{memory} {what}" for memory in memories for what in ("traffic bytes", "bytes/s")]
    rows = [[*_NAMES, "cycles", "origin", *(f"{column} ({ESTIMATE})" for column in estimated)]]
    for layer in layers:
        row = [*(layer[key] for key in _NAMES), layer["cycles"], layer["origin"]]
        row += [layer["estimated_cycles"], layer["macs"], layer["sram"]]
        row += [layer[key].get(memory, 0) for memory in memories for key in ("traffic", "bandwidth")]
        rows.append(row)
    return as_csv(rows)
