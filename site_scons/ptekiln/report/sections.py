"""The rows of the report's tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ptekiln.report.history import Past
from ptekiln.units import count, format_seconds, format_size

_Build = Mapping[str, Any]
_FORMATS: dict[str, Callable[[Any], str]] = {"bytes": format_size, "count": "{:,.0f}".format, "share": "{:.2%}".format}


class Figure(NamedTuple):
    title: str
    value: float
    text: str
    origin: str


class Change(NamedTuple):
    title: str
    is_part: bool
    before: str
    after: str
    difference: str
    is_worse: bool


class Column(NamedTuple):
    title: str
    origin: str
    cells: list[Figure | None]
    largest: float
    smallest: float


def headlines(build: _Build) -> list[Figure]:
    found = []
    if (estimate := build.get("vela_estimate")) and build["npu_partitions"]:
        found.append(Figure("NPU cycles", estimate["cycles"], f"{estimate['cycles']:,}", "Vela estimate"))
        found.append(Figure("NPU time", estimate["seconds"], format_seconds(estimate["seconds"]), "Vela estimate"))
    run = build.get("run", {})
    if timed := run.get("benchmark"):
        origin = f"median; {timed['origin'].partition(',')[0]}"
        found.append(Figure(timed["unit"].capitalize(), timed["median"], f"{timed['median']:,.0f}", origin))
    if cycles := run.get("counters", {}).get("cycles"):
        found.append(Figure("NPU cycles of the run", cycles, f"{cycles:,}", "counter"))
    for name, title in {"flash": "Flash", "ram": "RAM"}.items():
        if parts := build.get("footprint", {}).get(name):
            origin = "as linked" if "memory" in build else "the model alone"
            found.append(Figure(title, sum(parts.values()), format_size(sum(parts.values())), origin))
    if figures := run.get("accuracy") or build.get("check", {}).get("accuracy"):
        found.append(Figure("Largest error", figures["error"], f"{figures['error']:.2%}", "against float PyTorch"))
    return found


def comparison(builds: Sequence[_Build]) -> list[Column]:
    rows = [
        {figure.title: figure for figure in headlines(build)} if "npu_partitions" in build else {} for build in builds
    ]
    columns = []
    for title in dict.fromkeys(title for row in rows for title in row):
        present = [row[title] for row in rows if title in row]
        origin, values = " / ".join(dict.fromkeys(f.origin for f in present)), [f.value for f in present]
        columns.append(Column(title, origin, [row.get(title) for row in rows], max(values), min(values)))
    return columns


def accuracy(build: _Build) -> Iterator[tuple[str, str, str]]:
    """Each level, what it was compared with, and the result."""
    check = build.get("check", {})
    levels, before = check.get("levels", {}), "float PyTorch"
    if "quantized" in levels:
        yield "Quantized graph", before, f"largest error {levels['quantized']:.2%}"
        before = "the quantized graph"
    if "lowered" in levels:
        yield "Lowered program", before, f"largest error {levels['lowered']:.2%}"
    for reason in check.get("unchecked", []):
        yield "Command stream", "the TOSA reference", reason
    if values := check.get("values_compared"):
        yield "Command streams, simulated", "the TOSA reference", f"all {count(values, 'value')} equal"
    if run := build.get("run"):
        yield f"Firmware, on {run['executor']}", "the lowered program", run["verdict"]


def changes(past: Past) -> list[Change] | None:
    """None for a first build."""
    if past.previous is None:
        return None
    rows = []
    for key in {**past.figures, **past.previous}:
        (unit, _, title), before, after = key.partition(":"), past.previous.get(key, 0), past.figures.get(key, 0)
        if before != after:
            show = _FORMATS[unit]
            difference = ("+" if after > before else "\N{MINUS SIGN}") + show(abs(after - before))
            difference += f" ({abs(after / before - 1):.1%})" if before and unit != "share" else ""
            rows.append(Change(title, title.startswith(" "), show(before), show(after), difference, after > before))
    return rows
