"""What our own SConstruct needs besides the DSL: its variables, and a build folder to itself."""

import contextlib
import difflib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import SCons.Errors
import SCons.Script

from ptekiln.base.console import console
from ptekiln.base.errors import KilnError
from ptekiln.base.names import is_bare_name
from ptekiln.cli.requests import ImageRequest, Request, image_request, implied_benchmark, model_requests
from ptekiln.cli.signatures import keep_signatures_in
from ptekiln.cli.sweeps import configs_request, with_searches
from ptekiln.cli.variables import Settings, read_variables
from ptekiln.engine import ending
from ptekiln.engine.action import is_building
from ptekiln.engine.capacity import CLUSTER_JOBS, local_jobs
from ptekiln.engine.workspace import claim
from ptekiln.graph.destinations import Document
from ptekiln.graph.keywords import warn_of_idle
from ptekiln.options import model_forms, table
from ptekiln.options.conditions import Condition

WATCHERS_LISTING = "_PTEKILN_WATCHED"  # in the environment of the builds that watch=1 starts

_OF_TIDYING = ("variants", "prune", "build_dir", "cache", "worker")


@dataclass
class CommandLine:
    output: table.OutputOptions | None
    explorer: table.ExplorerOptions
    summary: table.SummaryOptions
    requests: list[Request] = field(default_factory=list)
    configs: table.ConfigsOptions | None = None
    image: ImageRequest | None = None


@contextlib.contextmanager
def command_line() -> Iterator[CommandLine]:
    """A mistake, here or in the block, ends the build with a plain message."""
    SCons.Script.SetOption("no_progress", True)
    if SCons.Script.GetOption("help"):
        from ptekiln.cli.help import show_help

        sys.exit(show_help(SCons.Script.COMMAND_LINE_TARGETS))
    try:
        _warn_of_bare_words(SCons.Script.COMMAND_LINE_TARGETS)
        folder = Path(SCons.Script.GetLaunchDir())
        settings = read_variables(SCons.Script.ARGLIST, folder)
        if (worker := settings.get("worker")) and worker.written and worker.written.text.lower() == "stop":
            _stop_worker()
        is_watching = table.CommandOptions(settings).watch and is_building()
        settings = implied_benchmark(settings) | settings
        if "run" not in settings:
            settings |= table.ProductOptions.of(run=bool(table.RunOptions(settings).benchmark or is_watching)).settings
        build_dir = table.WorkspaceOptions(settings).build_dir or folder / table.BUILD_DIR
        settings = table.WorkspaceOptions.of(build_dir=build_dir).settings | settings
        if table.CommandOptions(settings).variants or table.CommandOptions(settings).prune:
            _tidy(settings, build_dir)
        yield (requested := _requested(settings, build_dir, is_watching=is_watching))
        _begin(settings, requested, build_dir, is_watching=is_watching)
    except (KilnError, SCons.Errors.StopError, OSError) as error:
        # The DSL names the SConstruct's line, which tells nothing to someone who typed a variable.
        console.error(error.__cause__ if isinstance(error, SCons.Errors.StopError) else error)
        ending.cancel(*ending.Step)  # a build that never began has no summary
        sys.exit(2)


def _warn_of_bare_words(targets: Sequence[str]) -> None:
    """SCons takes a word with no = for a file to build."""
    for word in targets:
        if Path(word).suffix.lower() in (*model_forms.PYTORCH, *model_forms.TFLITE):
            console.warning(f"{word} is taken as a file to build; to build that model, write model={word}")
        elif is_bare_name(word) and not Path(SCons.Script.GetLaunchDir(), word).exists():
            meanings = {"init": "ptekiln init", "help": "ptekiln help"}
            meanings |= {name: f"{name}=1" for name, row in table.VARIABLES.items() if row.default is False}
            for nearest in difflib.get_close_matches(word, meanings, n=1):
                console.warning(f"{word} is taken as a file to build; did you mean '{meanings[nearest]}'?")


def _requested(settings: Settings, build_dir: Path, *, is_watching: bool) -> CommandLine:
    table.CommandOptions(settings).use({Condition.SCRATCH_UNSIZED: False})
    table.ProductOptions(settings).use()
    output, summary = table.OutputOptions(settings), table.SummaryOptions(settings)
    summary.use()
    if summary.report is True:
        summary = summary.having(report=(output.output or build_dir) / "report.html")
    # As in run.sh, only model_explorer starts the server.
    explorer = table.ExplorerOptions(table.ExplorerOptions.of(model_explorer=False).settings | settings)
    if is_watching and explorer.model_explorer:
        raise KilnError(
            "watch and model_explorer both go on until Ctrl-C",
            "leave one out; or watch from a second terminal, and reload the page to see each new graph",
        )
    requested = CommandLine(output if output.output else None, explorer, summary)
    if "elf" in settings:
        requested.image = image_request(settings)
    elif "configs" in settings:
        requested.configs = configs_request(settings)
    else:
        requested.requests = with_searches(settings, model_requests(settings))
    return requested


def _begin(settings: Settings, requested: CommandLine, build_dir: Path, *, is_watching: bool) -> None:
    """The graph is declared. The imports here are those that a plain build should not pay for."""
    if is_watching:
        from ptekiln.cli.watch import watch

        run, summary = table.ProductOptions(settings).run, table.SummaryOptions(settings).summary
        watch(_folders(settings), [f"run={run:d}"], summary, WATCHERS_LISTING)
    warn_of_idle(settings.values())
    if listing := os.environ.pop(WATCHERS_LISTING, None):
        from ptekiln.cli.watch import list_inputs

        list_inputs(Path(listing))
    if is_building():
        SCons.Script.SetOption("num_jobs", _jobs(settings, requested))  # a -j still wins
        if (depfile := settings.get("depfile")) and depfile.written:
            from ptekiln.cli.depfile import write_at_the_end

            _protect_from(depfile.value)
            write_at_the_end(depfile.value, depfile.written.text, _folders(settings))
    if is_building() or (SCons.Script.GetOption("clean") and build_dir.is_dir()):
        claim(build_dir)  # before SCons reads its signatures, or the build that ends last would erase the other's
    keep_signatures_in(build_dir)


def _protect_from(depfile: Path) -> None:
    if depfile.suffix == ".stamp":
        raise KilnError("depfile cannot end in .stamp, as the file beside it does", "name a .d file", option="depfile")
    for document in (
        Document.beginning(rb"[^\n]*\.stamp:", "depfile", depfile, ".d"),
        Document.beginning(rb"\Z", "depfile", depfile.with_suffix(".stamp")),
    ):
        ending.add(ending.Step.DEPFILE, document.require_unread)


def _jobs(settings: Settings, requested: CommandLine) -> int:
    """The DSL leaves this alone, since a user's own rules may not be safe to run at once."""
    if table.WorkspaceOptions(settings).scheduler:
        return CLUSTER_JOBS
    if table.ProductOptions(settings).run and table.RunOptions(settings).appends:
        return 1  # so that the outputs come in the order of the builds
    if any(request.is_timed_on_host for request in requested.requests):
        return 1  # so that no other stage slows it down
    return local_jobs()


def _stop_worker() -> None:
    from ptekiln.engine.jobs import worker_client

    print("stopped the worker" if worker_client.stop() else "no worker is running")
    sys.exit(0)


def _tidy(settings: Settings, build_dir: Path) -> None:
    from ptekiln.cli.pruning import list_and_prune

    options = table.CommandOptions(settings)
    # Refused, since `model=kws.py prune=all` looks as if it were about that model alone.
    if others := [name for name, one in settings.items() if one.written and name not in _OF_TIDYING]:
        problem = f"variants= and prune= are about a whole folder, so they cannot take {', '.join(others)}"
        raise KilnError(problem, "leave that out")
    list_and_prune(build_dir, table.WorkspaceOptions(settings).cache, options.prune, lists=options.variants)
    sys.exit(0)


def _folders(settings: Settings) -> list[Path]:
    """Those in which a new file would change the build."""
    model = table.ModelOptions(settings)
    given = [*model.calibration, *model.model_input, *model.depends, *table.EvaluationOptions(settings).dataset]
    if table.ProductOptions(settings).run:
        given += table.RunOptions(settings).input
    if "configs" in settings:
        given.append(table.ConfigsOptions(settings).configs)
    return [path for path in given if isinstance(path, Path) and path.is_dir()]
