"""What our own SConstruct needs besides the DSL: its variables, and a build folder to itself."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import SCons.Errors
import SCons.Script

from ptekiln.console import console
from ptekiln.errors import KilnError
from ptekiln.firmware.protocol import MAX_ITERATIONS
from ptekiln.rules import arguments, explorer
from ptekiln.rules.action import is_building
from ptekiln.rules.requests import ImageRequest, Keywords, Request, Values, image_request, model_requests, split, typed
from ptekiln.rules.scheduler import keep_cluster_busy
from ptekiln.rules.signatures import keep_signatures_in
from ptekiln.rules.summary import wants_report
from ptekiln.rules.tune_requests import configs_request, with_searches
from ptekiln.rules.variables import VARIABLES, WATCHERS_LISTING, help_text, read_variables
from ptekiln.rules.workspace import claim

_FOLDERS = ("calibration", "configs", "depends", "input", "model_input")  # the variables that may name one


@dataclass(frozen=True)
class CommandLine:
    requests: list[Request]
    image: ImageRequest | None
    output: Path | None
    summary: Path | None
    report: Path | None
    explorer: dict[str, str]
    configs: Keywords | None = None


@contextlib.contextmanager
def command_line() -> Iterator[CommandLine]:
    """A mistake, here or in the block, ends the build with a plain message."""
    SCons.Script.SetOption("no_progress", True)
    if SCons.Script.GetOption("help"):
        print(f"{help_text()}\n\nSCons's own options, such as -j, -k, -n and -c, are listed by -H.")
        sys.exit(0)
    try:
        values = read_variables(SCons.Script.ARGLIST)
        if values.get("worker", "").lower() == "stop":
            _stop_worker()
        if "scheduler" in values:
            keep_cluster_busy()
        watching = arguments.boolean("watch", values.get("watch", "0")) and is_building()
        is_timed = arguments.whole_number("benchmark", values.get("benchmark", "0"), MAX_ITERATIONS)
        values.setdefault("run", "1" if watching or is_timed else "0")
        build_dir = typed(values.get("build_dir", VARIABLES["build_dir"].default))
        options = _options(values, build_dir, watching=watching)
        yield options
        if watching:
            _watch(values, options.summary)
        if listing := os.environ.pop(WATCHERS_LISTING, None):
            _tell_watcher(Path(listing))
        if "depfile" in values and is_building():
            _write_depfile(values)
        if is_building() or (SCons.Script.GetOption("clean") and build_dir.is_dir()):
            claim(build_dir)  # before SCons reads its signatures, or the build that ends last would erase the other's
        keep_signatures_in(build_dir)
    except (KilnError, SCons.Errors.StopError, OSError) as error:
        # The DSL names the SConstruct's line, which tells nothing to someone who typed a variable.
        console.error(error.__cause__ if isinstance(error, SCons.Errors.StopError) else error)
        os._exit(2)  # skips the summary of a build that never began


def _options(values: Values, build_dir: Path, *, watching: bool) -> CommandLine:
    views = explorer.from_command_line(values, watching=watching)
    output, summary = (typed(values[name]) if name in values else None for name in ("output", "summary"))
    if "elf" in values:
        return CommandLine([], image_request(values, build_dir), None, summary, None, views)
    report = None
    if wants_report(given := values.get("report")):
        report = typed(str(given)) if "." in str(given) else (output or build_dir) / "report.html"
    if "configs" in values:
        return CommandLine([], None, output, summary, report, views, configs_request(values, build_dir, output))
    requests = with_searches(values, model_requests(values, build_dir), output)
    return CommandLine(requests, None, output, summary, report, views)


def _stop_worker() -> None:
    from ptekiln.jobs import worker_client  # a no-op should not pay for importing these

    print("stopped the worker" if worker_client.stop() else "no worker is running")
    sys.exit(0)


def _watch(values: Values, summary: Path | None) -> None:
    from ptekiln.rules.watch import watch

    watch(_folders(values), [f"run={values['run']}"], summary)


def _tell_watcher(listing: Path) -> None:
    from ptekiln.rules.watch import list_inputs

    list_inputs(listing)


def _write_depfile(values: Values) -> None:
    from ptekiln.rules.depfile import write_at_exit

    write_at_exit(typed(values["depfile"]), values["depfile"], _folders(values))


def _folders(values: Values) -> list[Path]:
    given = (typed(name.removeprefix("@")) for variable in _FOLDERS for name in split(values.get(variable, "")))
    return [path for path in given if os.path.isdir(path)]  # noqa: PTH112  (which takes a literal too long for a name)
