"""The figures of the last two builds of each model and target in a build folder."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ptekiln import files
from ptekiln.freshness.fingerprints import of_text

FOLDER = "history"

_FORMAT = 1
_BUILDING = {"CAPTURE", "LOWER", "VELA", "PTE", "FIRMWARE"}


class Past(NamedTuple):
    figures: dict[str, float]
    previous: dict[str, float] | None  # of the build before
    seconds: dict[str, float]  # that each stage took when it last ran


def figures_of(build: Mapping[str, Any]) -> dict[str, float]:
    """By a unit and a title, as in `bytes:flash`."""
    figures: dict[str, float] = {}
    for name, parts in build.get("footprint", {}).items():
        figures[f"bytes:{'Flash' if name == 'flash' else 'RAM'}"] = sum(parts.values())
        figures |= {f"bytes: {part}": size for part, size in parts.items()}
    if estimate := build.get("vela_estimate"):
        figures |= {"count:NPU cycles (Vela's estimate)": estimate["cycles"]}
    figures |= {"count:NPU partitions": build["npu_partitions"], "count:CPU operators": len(build["cpu_operators"])}
    if accuracy := build.get("check", {}).get("accuracy"):
        figures["share:Largest error against float"] = accuracy["error"]
    return figures


def update(build_dir: Path, build: Mapping[str, Any]) -> Past:
    """A call that built nothing is no build, so the last real change stays on record."""
    identity = of_text(repr([build.get(key) for key in ("name", "model", "target", "board")]))[:16]
    path, figures, known = build_dir / FOLDER / f"{identity}.json", figures_of(build), None
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        if (saved := files.read_json(path))["format"] == _FORMAT:
            known = Past(dict(saved["figures"]), saved["previous"], dict(saved["seconds"]))
    is_new = not known or known.figures != figures or bool(_BUILDING & {*build["stages_run"], *build["stages_cached"]})
    previous = known and (known.figures if is_new else known.previous)
    past = Past(figures, previous or None, (known.seconds if known else {}) | build["stage_seconds"])
    if past != known:
        with contextlib.suppress(OSError):
            files.write_json(path, {"format": _FORMAT, **past._asdict()})
    return past
