"""BUDGET: fail a build that takes more than its limits allow, or more than a saved summary did."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ptekiln import files
from ptekiln.errors import KilnError
from ptekiln.firmware.board import Board
from ptekiln.firmware.footprint import program_footprint, read_footprint
from ptekiln.firmware.layout import Layout
from ptekiln.program import estimates
from ptekiln.program.needs import Needs
from ptekiln.table import title_of
from ptekiln.units import MIB, format_size

_TITLES = {"flash": "flash", "ram": "RAM", "cycles": "NPU cycles (Vela's estimate)"}
_OF_THE_RUNNER = ("code", "data", "stack")
_LARGEST_BASELINE = 64 * MIB
_SUMMARY_FORMAT = 1


class Limits(NamedTuple):
    flash: int | None
    ram: int | None
    cycles: int | None
    growth: float  # over the baseline, as a share


def check_budget(
    *,
    identity: Mapping[str, str],
    limits: Limits,
    baseline: Path | None,
    needs: Path,
    tables: Path | None,
    board: Board | None,
    layout: Layout | None,
    memory: Path | None,
    facts: Path | None,
    result: Path,
) -> str:
    if board and layout and memory and facts:
        build = read_footprint(board, layout, memory, facts)
    else:
        build = {"footprint": program_footprint(Needs.load(needs))}
    build |= {"vela_estimate": estimates.totals(tables)} if tables else {}
    totals = _totals(build)
    if limits.cycles is not None and "cycles" not in totals:
        raise KilnError("max_cycles needs Vela's estimate, and Vela did not compile this program here", "leave it out")
    problems = list(_over_limits(build, limits))
    if baseline:
        problems += _growth(*_comparable(_find_build(baseline, identity), build, baseline), limits.growth, baseline)
    if problems:
        raise KilnError(f"{title_of(identity)} is over its budget", *problems)
    files.write_json(result, totals)
    return ", ".join(f"{_TITLES[name].partition(' (')[0]} {_shown(name, value)}" for name, value in totals.items())


def _totals(build: Mapping[str, Any]) -> dict[str, int]:
    sizes = {name: sum(parts.values()) for name, parts in build.get("footprint", {}).items()}
    return sizes | ({"cycles": build["vela_estimate"]["cycles"]} if "vela_estimate" in build else {})


def _shown(name: str, value: int) -> str:
    return f"{value:,}{'' if name == 'cycles' else ' B'}"


def _over_limits(build: Mapping[str, Any], limits: Limits) -> Iterator[str]:
    for name, value in _totals(build).items():
        if (limit := getattr(limits, name)) is not None and value > limit:
            excess = _shown(name, value - limit)
            yield f"{_TITLES[name]}: {_shown(name, value)}, which is {excess} over max_{name}={_shown(name, limit)}"
            parts = sorted(build["footprint"].get(name, {}).items(), key=lambda part: -part[1])
            yield from (f"  {part:<13} {format_size(size):>10}" for part, size in parts)
            yield from ["  try: tune=sram" if name == "ram" else "  try: tune=cycles"] * (name != "flash")


def _comparable(
    old: Mapping[str, Any], new: Mapping[str, Any], baseline: Path
) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """If only one of them was linked into our firmware, the model's own parts are compared."""
    if ("memory" in old) == ("memory" in new):
        return old, new
    if "footprint" not in old:
        name = files.short_path(baseline)
        raise KilnError(
            f"the baseline {name} has no footprint to compare this build with", f"write it anew: summary={name}"
        )

    def of_the_model(build: Mapping[str, Any]) -> Mapping[str, Any]:
        footprint = build["footprint"].items()
        own = {
            name: {part: size for part, size in parts.items() if part not in _OF_THE_RUNNER}
            for name, parts in footprint
        }
        return {**build, "footprint": own}

    return of_the_model(old), of_the_model(new)


def _growth(old: Mapping[str, Any], new: Mapping[str, Any], allowed: float, baseline: Path) -> list[str]:
    """A summary from before there was a footprint has only the regions."""

    def line(title: str, name: str, before: int, after: int) -> str:
        share = f", {after / before - 1:+.1%}" if before else ""
        was, now, more = (_shown(name, value) for value in (before, after, after - before))
        return f"{title} grew from {was} to {now} (+{more}{share})"

    lines, before = [], _totals(old)
    for name, value in _totals(new).items():
        if name in before and value > before[name] * (1 + allowed):
            lines.append(line(_TITLES[name], name, before[name], value))
            for part, size in new["footprint"].get(name, {}).items():
                was = old["footprint"][name].get(part, 0)
                lines += [line(f"  {part}", name, was, size)] * (size > was)
    for region, figures in new.get("memory", {}).items() if "footprint" not in old else ():
        if figures["used"] > (was := old.get("memory", {}).get(region, {}).get("used", 0)) * (1 + allowed):
            lines.append(line(region, "ram", was, figures["used"]))
    advice = (
        f"if that is intended, write a new baseline with summary={files.short_path(baseline)}, or allow max_growth="
    )
    return [*lines, advice] if lines else []


def _find_build(baseline: Path, identity: Mapping[str, str]) -> Mapping[str, Any]:
    name, advice = files.short_path(baseline), "write one with summary=FILE"
    try:
        saved = json.loads(files.read_text(baseline, _LARGEST_BASELINE))
        if saved["format"] != _SUMMARY_FORMAT:
            raise KilnError(f"{name} has format {saved['format']}, and this version reads format {_SUMMARY_FORMAT}")
        found = [build for build in saved["builds"] if all(build.get(key) == identity[key] for key in identity)]
        others = ", ".join(map(title_of, saved["builds"][:5]))
        has_figures = found and (_totals(found[0]) or found[0].get("memory"))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        detail = f": {error}" if isinstance(error, json.JSONDecodeError) else ""
        raise KilnError(f"the baseline {name} is no summary of a build{detail}", advice) from None
    if not has_figures:
        what = f"the baseline {name} has no figures for {title_of(identity)}"
        raise KilnError(what, f"it has: {others or 'nothing'}", advice)
    build: Mapping[str, Any] = found[0]
    return build
