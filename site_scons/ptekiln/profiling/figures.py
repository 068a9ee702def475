"""Where a figure comes from, and the largest ones as lines for the screen."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ptekiln.units import count

FORMAT = 1

ESTIMATE = "Vela estimate"
COUNTER = "counter"

Layer = dict[str, Any]

_SHOWN = 5


def label(layer: Mapping[str, Any]) -> str:
    """An operation outside any module goes by its line."""
    return f"{layer['operator']} {layer['module'] or layer['source']}".strip()


def largest(entries: Sequence[Mapping[str, Any]], figure: str) -> list[dict[str, Any]]:
    """For the summary: a few layers or operators, each with its share of the whole."""
    total = sum(entry[figure] for entry in entries) or 1
    return [
        {key: entry[key] for key in ("operator", "module", "source", figure)} | {"share": entry[figure] / total}
        for entry in sorted(entries, key=lambda entry: -entry[figure])[:_SHOWN]
    ]


def describe_profile(build: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Rows of the table on screen."""
    profile, artifacts = build.get("profile", {}), build["artifacts"]
    if layers := profile.get("layers"):
        yield "layers", f"the longest on the NPU, in cycles ({profile['layers_origin']})"
        yield from (("", _row(layer, "cycles")) for layer in layers)
    if operators := profile.get("operators"):
        yield "operators", f"the longest of a run, in {profile['unit']} ({profile['origin']})"
        yield from (("", _row(operator, "time")) for operator in operators)
    if lost := profile.get("lost_events"):
        yield "overflow", f"the ETDump lacks {count(lost, 'event')}"
    shown = ("etdump", "etrecord", *["layers_csv"] * bool(layers), *["trace"] * bool(layers or operators))
    yield from ((name.removeprefix("layers_"), artifacts[name]) for name in shown if name in artifacts)


def _row(entry: Mapping[str, Any], figure: str) -> str:
    return f"{entry[figure]:>11,} {entry['share']:4.0%}  {label(entry)}"
