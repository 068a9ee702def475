"""`env.ModelExplorer`: graphs for Model Explorer, and its web app once the build has succeeded."""

import atexit
import json
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import SCons.Script
from SCons.Node.FS import File

from ptekiln.errors import KilnError
from ptekiln.files import PACKAGE
from ptekiln.rules import arguments
from ptekiln.rules.action import is_building, is_finished
from ptekiln.rules.builds import Build, Parts, parts_of
from ptekiln.rules.interrupts import Interrupted, raise_if_interrupted
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.profile import declare_layers, profile_of
from ptekiln.rules.program import Program
from ptekiln.rules.stage import stage


@dataclass(frozen=True)
class View(Nodes):
    graph: File
    overlay: File | None

    def main_files(self) -> list[File]:
        return [self.graph]


_views: dict[File, View] = {}  # by their program's file
_to_serve: dict[File, View] = {}


def declare_explorer(
    env: Any,
    builds: Sequence[Build],
    *,
    model_explorer: bool | int | str = True,
    visualize_tosa: bool | int | str = False,
    visualize_pte: bool | int | str = False,
    perf_overlay: bool | int | str = False,
) -> list[View]:
    serves, coloured = (
        arguments.boolean("model_explorer", model_explorer),
        arguments.boolean("perf_overlay", perf_overlay),
    )
    as_tosa, as_pte = (
        arguments.boolean("visualize_tosa", visualize_tosa),
        arguments.boolean("visualize_pte", visualize_pte),
    )
    if as_tosa and as_pte:
        raise KilnError("visualize_tosa and visualize_pte exclude each other", "visualize_pte leads to the TOSA, too")
    if coloured and not serves:
        raise KilnError("perf_overlay needs model_explorer", "add model_explorer=1")
    if not (serves or as_tosa or as_pte):
        return []

    parts = (parts_of("ModelExplorer", build) for build in ([builds] if isinstance(builds, Nodes) else builds))
    views, namesakes = [], Counter[str]()
    for build in {build.program.pte: build for build in parts}.values():
        program = build.program
        if as_tosa and not program._lowered.tosa:
            raise KilnError(f"{program.model.name} is already compiled, and has no TOSA", "use visualize_pte=1")
        namesakes[program._subject] += 1
        title = program._subject + (f" ({number})" if (number := namesakes[program._subject]) > 1 else "")
        has_tosa = program._lowered.tosa and program._lowered.delegate
        layers = _layers(build) if coloured else None
        views.append(_declare_view(program, title, layers, as_pte=as_pte or not (as_tosa or has_tosa)))
        _views[program.pte] = views[-1]
    if serves and is_building():
        _to_serve.update((view.graph, view) for view in views)
    return views


def from_command_line(values: Mapping[str, str], *, watching: bool) -> dict[str, str]:
    """As in run.sh, only model_explorer starts the server."""
    keywords = {name: values.get(name, "0") for name in declare_explorer.__kwdefaults__ or ()}
    if watching and arguments.boolean("model_explorer", keywords["model_explorer"]):
        raise KilnError(
            "watch and model_explorer both go on until Ctrl-C",
            "leave one out; or watch from a second terminal, and reload the page to see each new graph",
        )
    return keywords


def artifacts_of(program: Program) -> dict[str, File | None]:
    """For the summary."""
    view = _views.get(program.pte)
    return {"explorer_graph": view.graph, "explorer_overlay": view.overlay} if view else {}


def _layers(build: Parts) -> File:
    """A profile that was declared for the build may have a PMU trace of the user's."""
    return (profile_of(build) or declare_layers(build.program, build.run.pmu_trace if build.run else None)).layers


def _declare_view(program: Program, title: str, layers: File | None, *, as_pte: bool) -> View:
    from ptekiln.explorer import installation

    installation.web_app()  # refuses now, and not after the lowering
    folder = (layers or program.pte).dir.Dir("explorer-pte" if as_pte else "explorer-tosa")
    graph, *overlay = stage(
        program.model._workspace,
        "GRAPH",
        program._subject,
        "explorer.graphs:write_graphs",
        inputs={
            "program": program.pte if as_pte else None,
            "lowered": program._lowered.program if program._lowered.tosa else None,
            "layers": layers,
        },
        settings={"title": title},
        outputs={"graph": folder.File("graph.json")} | ({"overlay": folder.File("overlay.json")} if layers else {}),
        packages=installation.PACKAGES,
    )
    return View(graph, next(iter(overlay), None))


@atexit.register
def _serve() -> None:
    """Registered on import, so that it comes after the summary. The server takes this process over, which frees the
    build folder for the next build."""
    views = [view for view in _to_serve.values() if is_finished(view.graph)]
    if not views or SCons.Script.GetBuildFailures():
        return
    try:
        raise_if_interrupted()
    except Interrupted:
        return
    from ptekiln.explorer.installation import web_app

    paths = [[view.graph.abspath, view.overlay.abspath if view.overlay else None] for view in views]
    sys.stdout.flush()
    script = str(PACKAGE / "explorer" / "server.py")
    os.execv(sys.executable, [sys.executable, "-I", script, str(web_app()), json.dumps(paths)])
