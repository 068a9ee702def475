"""Figures from Vela's tables. They are the compiler's estimates, not measurements."""

from pathlib import Path
from typing import Any

from ptekiln import files


def total_cycles(tables: Path) -> int:
    return sum(round(partition["summary"]["cycles_total"]) for partition in _partitions(tables))


def total_seconds(tables: Path) -> float:
    return sum((float(partition["summary"]["inference_time"]) for partition in _partitions(tables)), 0.0)


def npu_operations(tables: Path) -> int:
    return len(_layers(tables))


def peak_layer(tables: Path) -> str | None:
    """The layer during which the most scratch is in use."""
    layers = _layers(tables)
    return str(max(layers, key=lambda layer: layer["Staging Usage"])["Name"]) if layers else None


def _partitions(tables: Path) -> list[dict[str, Any]]:
    return list(files.read_json(tables)["partitions"])


def _layers(tables: Path) -> list[dict[str, Any]]:
    return [layer for partition in _partitions(tables) for layer in partition["layers"]]
