"""Figures from Vela's tables. They are the compiler's estimates, not measurements."""

from pathlib import Path
from typing import Any

from ptekiln import files


def totals(tables: Path) -> dict[str, float]:
    partitions = _partitions(tables)
    return {
        "npu_operations": sum(len(partition["layers"]) for partition in partitions),
        "cycles": sum(round(partition["summary"]["cycles_total"]) for partition in partitions),
        "seconds": sum((float(partition["summary"]["inference_time"]) for partition in partitions), 0.0),
    }


def peak_layer(tables: Path) -> str | None:
    """The layer during which the most scratch is in use."""
    layers = [layer for partition in _partitions(tables) for layer in partition["layers"]]
    return str(max(layers, key=lambda layer: layer["Staging Usage"])["Name"]) if layers else None


def repairs(tables: Path) -> list[str]:
    return list(files.read_json(tables)["repairs"])


def _partitions(tables: Path) -> list[dict[str, Any]]:
    return list(files.read_json(tables)["partitions"])
