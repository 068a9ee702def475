"""A timeline in the Trace Event Format, which Perfetto opens."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ptekiln.base import files
from ptekiln.firmware.protocol import Clock
from ptekiln.profiling import etdump
from ptekiln.profiling.figures import ESTIMATE, label
from ptekiln.profiling.records import Json

_Event = dict[str, Any]

_CPU, _NPU = 1, 2  # each clock has a process of its own, because their times cannot be compared


def write_trace(path: Path, events: Iterable[_Event]) -> None:
    files.write(path, json.dumps({"displayTimeUnit": "ns", "traceEvents": list(events)}) + "\n")


def cpu_events(subject: str, clock: Clock, runs: Sequence[Json], operators: Mapping[int, Json]) -> Iterator[_Event]:
    """The CPU's frequency is not known, so one tick is drawn as one nanosecond."""
    scale = "" if clock.unit in ("ns", "nanoseconds") else ", drawn as nanoseconds"
    yield _name("process", _CPU, f"{subject}: CPU in {clock.unit}{scale} ({clock.origin})")
    yield _name("thread", _CPU, "instructions")
    spans = [(run, span) for run in runs for span in etdump.spans(run) if span.get("name") != "OPERATOR_CALL"]
    first = min((span["start_time"] for _, span in spans), default=0)
    for run, span in sorted(spans, key=lambda pair: (pair[1]["start_time"], -pair[1]["end_time"])):
        name = span.get("name") or span.get("delegate_debug_id_str") or str(span["delegate_debug_id_int"])
        details = {"block": run["name"], f"{clock.unit} ({clock.origin})": etdump.duration(span)}
        if span["chain_index"] >= 0 and "name" in span and (operator := operators.get(span["instruction_id"])):
            name = label(operator["operator"], operator["module"], operator["source"])
            details |= {key: operator[key] for key in ("instruction", "module", "source")}
        start = span["start_time"] - first
        yield _slice(_CPU, name, start, start + etdump.duration(span), details)


def step_events(subject: str, clock: Clock, steps: Sequence[Json]) -> Iterator[_Event]:
    yield _name("process", _CPU, f"{subject}: CPU in {clock.unit}, drawn as nanoseconds ({clock.origin})")
    yield _name("thread", _CPU, "steps")
    start = 0
    for step in steps:
        details = {key: step[key] for key in ("kernel", "module", "source")}
        details[f"{clock.unit} ({clock.origin})"] = step["time"]
        yield _slice(
            _CPU, label(step["operator"], step["module"], step["source"]), start, start + step["time"], details
        )
        start += step["time"]


def npu_events(subject: str, profile: Mapping[str, Any]) -> Iterator[_Event]:
    """The partitions follow each other without a gap: what the CPU does between them is not on this clock."""
    if not profile["layers"]:
        return
    clock, origins = profile["clock_hz"], profile["origins"]
    yield _name("process", _NPU, f"{subject}: NPU at {clock / 1e6:g} MHz ({origins['cycles']})")
    yield _name("thread", _NPU, "layers")

    def nanoseconds(cycles: int) -> int:
        return int(cycles * 10**9 // clock)

    cycle = 0
    for partition in profile["calls"]:
        layers = [layer for layer in profile["layers"] if layer["partition"] == partition]
        total = sum(layer["cycles"] for layer in layers)
        figures = {f"cycles ({origins['cycles']})": total}
        yield _slice(_NPU, f"partition {partition}", nanoseconds(cycle), nanoseconds(cycle + total), figures)
        for layer in layers:
            start, cycle = nanoseconds(cycle), cycle + layer["cycles"]
            details = {key: layer[key] for key in ("name", "module", "source", "code")}
            details |= {f"{key} ({origin})": layer[key] for key, origin in origins.items()}
            yield _slice(
                _NPU, label(layer["operator"], layer["module"], layer["source"]), start, nanoseconds(cycle), details
            )
            yield _counter(f"SRAM in use ({ESTIMATE})", start, "bytes", layer["sram"])
            for memory, rate in layer["bandwidth"].items():
                yield _counter(f"{memory} bandwidth ({ESTIMATE})", start, "MB/s", round(rate / 1e6, 1))


def _name(kind: str, process: int, name: str) -> _Event:
    return {"ph": "M", "name": f"{kind}_name", "pid": process, "tid": process, "args": {"name": name}}


def _slice(process: int, name: str, start: int, end: int, details: Mapping[str, object]) -> _Event:
    """From nanoseconds. They are whole, so that neighbours cannot overlap by rounding."""
    times = {"ts": start / 1000, "dur": (end - start) / 1000}
    return {"ph": "X", "name": name, "pid": process, "tid": process, **times, "args": details}


def _counter(name: str, time: int, unit: str, value: float) -> _Event:
    return {"ph": "C", "name": name, "pid": _NPU, "ts": time / 1000, "args": {unit: value}}
