"""REPORT: the summary as one HTML page, with no script and nothing to fetch."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from ptekiln import files, table
from ptekiln.report import charts, sections
from ptekiln.report.history import Past
from ptekiln.tuning.results import REFUSED
from ptekiln.units import count, format_size

_DETAILED_BUILDS = 40  # a sweep's others stand only in the comparison


def write_page(page: Path, summary: Mapping[str, Any], pasts: Sequence[Past | None], start: Path) -> None:
    """The summary's paths are relative to `start`. A build with no past did not finish."""
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"size": format_size, "number": "{:,.0f}".format, "counted": count}
    jinja.globals |= {"charts": charts}
    builds = [_view(build, past, start) for build, past in itertools.zip_longest(summary["builds"], pasts)]
    searches = summary.get("tuning", [])
    html = jinja.get_template("page.html.j2").render(
        title=_title(builds, searches),
        builds=builds,
        detailed=_DETAILED_BUILDS,
        comparison=sections.comparison([view["build"] for view in builds]) if len(builds) > 1 else None,
        bad_files=[row for row in summary.get("configurations", []) if row["verdict"] == REFUSED],
        searches=searches,
    )
    files.write(page, html.encode(errors="replace"))


def _title(builds: Sequence[Mapping[str, Any]], searches: Sequence[Mapping[str, Any]]) -> str:
    if searches and not builds:
        return f"Settings for {', '.join(dict.fromkeys(search['model'] for search in searches))}"
    return str(builds[0]["title"]) if len(builds) == 1 else count(len(builds), "build")


def _view(build: Mapping[str, Any], past: Past | None, start: Path) -> dict[str, Any]:
    verdict = table.verdict(build) if past else "FAIL: the build did not finish"
    view = {
        "build": build,
        "title": table.title_of(build),
        "verdict": verdict,
        "state": "fail" if verdict.startswith("FAIL") else "pass" if verdict.startswith("PASS") else "built",
        "is_whole": bool(past),
    }
    if not past:
        return view
    layers = build["artifacts"].get("layers")
    return view | {
        "headlines": sections.headlines(build),
        "profile": files.read_json(start / layers) if layers else None,
        "accuracy": list(sections.accuracy(build)),
        "changes": sections.changes(past),
        "seconds": past.seconds,
    }
