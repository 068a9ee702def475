"""Where a figure comes from, and the largest ones as lines for the screen."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

FORMAT = 1

ESTIMATE = "Vela estimate"
COUNTER = "counter"

Layer = dict[str, Any]

_SHOWN = 5


def label(layer: Mapping[str, Any]) -> str:
    """An operation outside any module goes by its line."""
    return f"{layer['operator']} {layer['module'] or layer['source']}".strip()


def describe_layers(layers: Sequence[Layer]) -> Iterator[str]:
    total = sum(layer["cycles"] for layer in layers) or 1
    for layer in sorted(layers, key=lambda layer: -layer["cycles"])[:_SHOWN]:
        yield f"{layer['cycles']:>11,} cycles {layer['cycles'] / total:4.0%}  {label(layer)} ({layer['origin']})"
