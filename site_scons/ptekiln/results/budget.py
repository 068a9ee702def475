"""BUDGET: fail a build that takes more than its limits allow, or does worse than a saved summary did."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ptekiln.accuracy.evaluation import Evaluation
from ptekiln.accuracy.gates import decline
from ptekiln.base import files, typed_json
from ptekiln.base.errors import KilnError
from ptekiln.base.units import MIB, count, format_size
from ptekiln.execution.verdicts import RunResult
from ptekiln.firmware.footprint import Footprint, LibraryPlan, program_footprint, read_footprint
from ptekiln.firmware.layout import TITLES, Layout
from ptekiln.hardware.board import Board
from ptekiln.program import estimates
from ptekiln.program.requirements import Requirements
from ptekiln.results.result import FORMAT, Figures

log = logging.getLogger(__name__)

_TITLES = {
    "flash": "flash",
    "ram": "RAM",
    "cycles": "NPU cycles (Vela's estimate)",
    "instructions": "instructions (QEMU's count)",
}
_OF_THE_RUNNER = ("code", "data", "stack")
_LARGEST_BASELINE = 64 * MIB


class Limits(NamedTuple):
    flash: int | None
    ram: int | None
    cycles: int | None
    instructions: int | None
    growth: float  # over the baseline, as a share
    accuracy_drop: float  # below the baseline, likewise


def check_budget(
    *,
    subject: Figures,
    limits: Limits,
    baseline: Path | None,
    requirements: Path,
    tables: Path | None,
    evaluation: Path | None,
    board: Board | None,
    layout: Layout | None,
    linked_sizes: Path | None,
    runner_plan: Path | None,
    library_plan: Path | None,
    run: Path | None,
    result: Path,
) -> str:
    """`subject` has only the build's names."""
    build = replace(subject, vela_estimate=estimates.totals(tables) if tables else None)
    build.evaluation = typed_json.load(evaluation, Evaluation) if evaluation else None
    if board and layout and linked_sizes and runner_plan:
        build.footprint, build.memory = read_footprint(board, layout, linked_sizes, runner_plan)
    elif library_plan:
        build.footprint = typed_json.load(library_plan, LibraryPlan).footprint
    else:
        build.footprint = program_footprint(Requirements.load(requirements))
    build.instructions = typed_json.load(run, RunResult).instructions if run else None
    if limits.cycles is not None and not build.vela_estimate:
        problem = "max_cycles needs Vela's estimate, and Vela did not compile this program here"
        raise KilnError(problem, "leave it out; max_instructions limits the CPU's work")
    if limits.instructions is not None and build.instructions is None:
        raise KilnError("max_instructions needs QEMU's count", "run it there, with benchmark=1")
    problems = list(_over_limits(build, limits))
    if baseline:
        old = find_in_baseline(baseline, subject)
        problems += _growth(*_comparable(old, build, baseline), limits.growth, baseline)
        problems += _loss_of_accuracy(old, build, limits.accuracy_drop, baseline)
    if problems:
        raise KilnError(f"{build.title} is over its budget", *problems)
    files.write_json(result, totals := _totals(build))
    return ", ".join(f"{_TITLES[name].partition(' (')[0]} {_shown(name, value)}" for name, value in totals.items())


def find_in_baseline(baseline: Path, subject: Figures) -> Figures:
    name, advice = files.short_path(baseline), "write one with summary=FILE"
    try:
        saved = files.read_json(files.require_small(baseline, _LARGEST_BASELINE))
        if (number := msgspec.convert(saved["format"], int, strict=False)) != FORMAT:
            raise KilnError(f"{name} has format {number}, and this version reads format {FORMAT}")
        builds = msgspec.convert(saved["builds"], list[Figures], strict=False)
    except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError) as error:
        is_telling = isinstance(error, UnicodeError | json.JSONDecodeError | msgspec.ValidationError)
        detail = f": {error}" if is_telling else ""
        raise KilnError(f"the baseline {name} is no summary of a build{detail}", advice) from None
    namesakes = (build for build in builds if subject.name in (None, build.name))
    found = next((build for build in namesakes if (build.model, build.target) == (subject.model, subject.target)), None)
    if not (found and (_totals(found) or found.memory)):
        others = ", ".join(build.title for build in builds[:5])
        raise KilnError(
            f"the baseline {name} has no figures for {subject.title}", f"it has: {others or 'nothing'}", advice
        )
    return found


def _parts(build: Figures) -> dict[str, dict[str, int]]:
    return {name: parts for name, parts in build.footprint.by_memory().items() if parts} if build.footprint else {}


def _totals(build: Figures) -> dict[str, int]:
    sizes = {name: sum(parts.values()) for name, parts in _parts(build).items()}
    sizes |= {"cycles": build.vela_estimate.cycles} if build.vela_estimate else {}
    return sizes | ({} if build.instructions is None else {"instructions": build.instructions})


def _shown(name: str, value: int) -> str:
    return f"{value:,}{'' if name in ('cycles', 'instructions') else ' B'}"


def _over_limits(build: Figures, limits: Limits) -> Iterator[str]:
    for name, value in _totals(build).items():
        if (limit := getattr(limits, name)) is not None and value > limit:
            excess = _shown(name, value - limit)
            yield f"{_TITLES[name]}: {_shown(name, value)}, which is {excess} over max_{name}={_shown(name, limit)}"
            parts = sorted(_parts(build).get(name, {}).items(), key=lambda part: -part[1])
            yield from (f"  {part:<13} {format_size(size):>10}" for part, size in parts)
            yield from (f"  {advice}" for advice in _advice(build, name, value - limit))


def _advice(build: Figures, name: str, excess: int) -> Iterator[str]:
    """Only what could make up for the excess."""
    parts = _parts(build).get(name, {})
    scratch = sum(parts.get(TITLES[content], 0) for content in ("scratch", "fast_scratch"))
    if build.vela_estimate and name == "cycles":
        yield "try: tune=cycles"
    if build.vela_estimate and scratch > excess:
        yield "try: tune=sram"
    runners = [part for part in _OF_THE_RUNNER if part in parts]
    if build.memory and sum(parts[part] for part in runners) >= excess:
        yield f"this counts the test firmware's {' and '.join(runners)}; with library=NAME, only the model counts"


def _comparable(old: Figures, new: Figures, baseline: Path) -> tuple[Figures, Figures]:
    """If only one of them was linked into our firmware, the model's own parts are compared."""
    if (old.memory is None) == (new.memory is None):
        return old, new
    if not old.footprint:
        name = files.short_path(baseline)
        raise KilnError(
            f"the baseline {name} has no footprint to compare this build with", f"write it anew: summary={name}"
        )
    return _without_runner(old), _without_runner(new)


def _without_runner(build: Figures) -> Figures:
    own = {
        name: {part: size for part, size in parts.items() if part not in _OF_THE_RUNNER}
        for name, parts in _parts(build).items()
    }
    return replace(build, footprint=Footprint(**own))


def _loss_of_accuracy(old: Figures, new: Figures, allowed: float, baseline: Path) -> list[str]:
    name = files.short_path(baseline)
    if not (old.evaluation and new.evaluation):
        if old.evaluation or new.evaluation:
            lacking = "this build has no dataset=" if old.evaluation else "the baseline was written without dataset="
            log.warning("accuracy is not compared with %s: %s", name, lacking)
        return []
    if (before := old.evaluation.samples) != (after := new.evaluation.samples):
        log.warning("the baseline %s was measured on %s, and this build on %s", name, count(before, "sample"), after)
    advice = f"if that is intended, give summary={name} in place of baseline=, or allow max_accuracy_drop="
    return [problem, advice] if (problem := decline(old.evaluation, new.evaluation, allowed)) else []


def _growth(old: Figures, new: Figures, allowed: float, baseline: Path) -> list[str]:
    def line(title: str, name: str, before: int, after: int) -> str:
        share = f", {after / before - 1:+.1%}" if before else ""
        was, now, more = (_shown(name, value) for value in (before, after, after - before))
        return f"{title} grew from {was} to {now} (+{more}{share})"

    lines, before = [], _totals(old)
    for name, value in _totals(new).items():
        if name in before and value > before[name] * (1 + allowed):
            lines.append(line(_TITLES[name], name, before[name], value))
            for part, size in _parts(new).get(name, {}).items():
                if size > (was := _parts(old)[name].get(part, 0)):
                    lines.append(line(f"  {part}", name, was, size))
    if not old.footprint:  # a summary from before there was one has only the regions
        earlier = {name: region.used for name, region in (old.memory or {}).items()}
        for name, region in (new.memory or {}).items():
            if region.used > earlier.get(name, 0) * (1 + allowed):
                lines.append(line(name, "ram", earlier.get(name, 0), region.used))
    name = files.short_path(baseline)
    advice = f"if that is intended, give summary={name} in place of baseline=, or allow max_growth="
    return [*lines, advice] if lines else []
