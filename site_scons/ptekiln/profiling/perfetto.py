"""A timeline in the Trace Event Format, which Perfetto opens."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ptekiln import files
from ptekiln.profiling.figures import ESTIMATE, label

_Event = dict[str, Any]

_NPU = 1  # each clock has a process of its own, because their times cannot be compared


def write_trace(path: Path, subject: str, profile: Mapping[str, Any]) -> None:
    events = list(_npu_events(subject, profile)) if profile["layers"] else []
    files.write(path, json.dumps({"displayTimeUnit": "ns", "traceEvents": events}) + "\n")


def _npu_events(subject: str, profile: Mapping[str, Any]) -> Iterator[_Event]:
    """The partitions follow each other without a gap: what the CPU does between them is not on this clock."""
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
            yield _slice(_NPU, label(layer), start, nanoseconds(cycle), details)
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
