"""`env.Summary`: a table on screen, a JSON file and a report, when the build ends, however it ends."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import SCons.Script

from ptekiln import files, table
from ptekiln.console import StageLine, console
from ptekiln.errors import KilnError
from ptekiln.report import history
from ptekiln.rules import arguments, tune_summary
from ptekiln.rules.action import action_of, is_building
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.builds import Build, Parts, parts_of
from ptekiln.rules.description import current, describe_build, describe_image, shown
from ptekiln.rules.elf import Elf, ImageRun
from ptekiln.rules.endings import at_exit
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.profile import declare_profile, profile_of
from ptekiln.rules.stage import graph
from ptekiln.rules.tune_summary import Sweep

FORMAT = 1


def declare_summary(
    env: Any,
    builds: Sequence[Build | Elf | ImageRun | Sweep],
    *,
    summary: PathLike | None = None,
    report: PathLike | bool | int | None = None,
) -> None:
    given = [builds] if isinstance(builds, Nodes) else list(builds)
    images = [build for build in given if isinstance(build, Elf | ImageRun)]
    parts = [parts_of("Summary", build) for build in given if not isinstance(build, Elf | ImageRun | Sweep)]
    sweeps = [build for build in given if isinstance(build, Sweep)]
    parts += tune_summary.builds_in(sweeps)
    path = _destination("summary", summary, ".json")
    page = _report_path(report, parts or tune_summary.starts_of(sweeps))
    for build in parts:
        graph().Clean(build.program.pte, build.program.model._workspace.root.Dir(history.FOLDER))
        if page and not profile_of(build):
            _add_layers(env, build)
    if is_building():
        at_exit("the summary", functools.partial(_conclude, parts, images, sweeps, path, page))


def _add_layers(env: Any, build: Parts) -> None:
    """Whatever builds the program's last product builds them first."""
    last = build.nodes[-1]
    if action_of(last) is not action_of(build.program.pte):
        graph().Requires(last, declare_profile(env, build.program).layers)


def wants_report(given: object) -> bool:
    return str(given).lower().endswith((".html", ".htm")) or (given is not None and _is_on(given))


def _is_on(given: object) -> bool:
    try:
        return arguments.boolean("report", given)
    except KilnError:
        raise KilnError(f"report cannot be '{given}'", "use 1 or 0, or name a .html file") from None


def _report_path(given: Any, parts: Sequence[Parts]) -> Path | None:
    if not wants_report(given):
        return None
    if not parts:
        raise KilnError("a report is about models, and this build has none", "leave report out")
    is_named = str(given).lower().endswith((".html", ".htm"))
    return _destination("report", given if is_named else _build_dir(parts[0]) / "report.html", ".html")


def _destination(variable: str, given: PathLike | None, suffix: str) -> Path | None:
    path = arguments.location(given) if given else None
    if path and path.is_dir():
        raise KilnError(f"{variable} cannot be {files.short_path(path)}, which is a folder", f"name a {suffix} file")
    return path


def _build_dir(parts: Parts) -> Path:
    return Path(parts.program.model._workspace.root.abspath)


def _conclude(
    parts: Sequence[Parts],
    images: Sequence[Elf | ImageRun],
    sweeps: Sequence[Sweep],
    path: Path | None,
    page: Path | None,
) -> None:
    builds = [describe_build(build) for build in parts]
    is_whole = [
        all(map(current, [*p.program, *(p.library or ()), *([p.firmware.map] if p.firmware else [])])) for p in parts
    ]
    pasts = [
        history.update(_build_dir(build), description) if whole else None
        for build, description, whole in zip(parts, builds, is_whole, strict=True)
    ]
    alone = len(builds) - len(tune_summary.builds_in(sweeps))  # the others are rows of one table
    keys, tables = tune_summary.conclude(sweeps, builds[alone:])
    document = {"format": FORMAT, "builds": [*builds, *map(describe_image, images)], **keys}
    if page:
        _write_report(page, document, pasts)
    if path:
        files.write_json(path, document)
    for text in [*tables, *map(table.describe, itertools.compress(builds[:alone], is_whole))]:
        console.print(f"\n{text}")


def _write_report(page: Path, document: dict[str, Any], pasts: Sequence[history.Past | None]) -> None:
    """It tells of this very call, failures and stage times too, so it is no node that could be up to date."""
    from ptekiln.report.page import write_page  # which imports Jinja

    line = StageLine("REPORT", "", lambda: None)
    write_page(page, document, pasts, Path(SCons.Script.GetLaunchDir()))
    line.finish(shown(page))
    for build in document["builds"]:
        build["artifacts"]["report"] = shown(page)
        build["stages_run"].append("REPORT")
