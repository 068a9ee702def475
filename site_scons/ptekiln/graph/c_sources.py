"""The templates and the user's kernels, for our runner and for libraries alike."""

from collections.abc import Iterable
from pathlib import Path

from SCons.Node.FS import File

from ptekiln.base.errors import KilnError
from ptekiln.graph.paths import shipped, source_file

TRACE_SETTINGS = "trace_settings.c"


def templates(*names: str) -> list[File]:
    return [shipped("runner_src", "templates", f"{name}.j2") for name in names]


def model_templates() -> list[File]:
    """Those of a model's own C, with all that they include."""
    names = ("api.h", "direct.c", "direct_includes.c", "direct_scratch.c", "lite.c", "plan.c", "pte.c", "runner.c")
    return templates("tensors.h", *(f"library/{name}" for name in (*names, "scratch.c", "slot.c")))


def status_header() -> File:
    return shipped("runner_src", "runtime", "status.h")


def kernel_files(given: Iterable[Path], generated: Iterable[str]) -> list[File]:
    """They are compiled beside the generated sources, in one folder."""
    found = [source_file("kernels", path, [".c", ".h"]) for path in given]
    taken = {*generated, "model.h", TRACE_SETTINGS}
    for file in found:
        if file.name in taken or set(file.name) & set(';"\\|#$'):
            problem = f"kernels: the name {file.name} is taken, or CMake cannot take it"
            raise KilnError(problem, "rename the file", option="kernels")
        taken.add(file.name)
    return found
