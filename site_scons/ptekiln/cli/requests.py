"""Which calls of the DSL the command line asks for, and the options of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ptekiln.base.errors import KilnError
from ptekiln.cli.variables import Settings, each_of
from ptekiln.graph.boards import default_target, is_host
from ptekiln.hardware.targets import FLOAT, Target
from ptekiln.options import table
from ptekiln.options.conditions import Condition
from ptekiln.options.option import Setting, insisting_on
from ptekiln.options.runtimes import EXECUTORCH

# Softmax stays in float on the CPU, so that the suite covers that path too.
_SUITE = {
    "softmax": table.ProgramOptions.of(delegate=False, quantize=FLOAT),
    **dict.fromkeys(("add", "qadd", "qadd2", "qops", "mv2"), table.ProgramOptions.of()),
}


@dataclass(frozen=True)
class Request:
    """One model on one target. None stands for a call that is not made."""

    model: table.ModelOptions
    pte: table.ProgramOptions
    library: table.LibraryOptions | None
    sources: table.InterfaceOptions | None
    firmware: table.FirmwareOptions | None
    run: table.RunOptions | None
    budget: table.BudgetOptions | None
    profile: table.ProfileOptions | None
    tune: table.SearchOptions | None = None
    rivals: Sequence[table.ProgramOptions] = ()  # for the other targets that a search chooses among

    @property
    def is_timed_on_host(self) -> bool:
        if not (self.firmware and self.run and self.run.benchmark):
            return False
        return is_host(self.firmware.board) or not self.pte.target.runs_on_board


@dataclass(frozen=True)
class ImageRequest:
    """An ELF of the user's own."""

    elf: Path
    check: table.ElfOptions | None
    run: table.AnyRunOptions | None


def model_requests(given: Settings) -> list[Request]:
    settings = _implied(given) | given
    models, targets = _models(settings), _targets(settings)
    if not models or not targets:
        raise KilnError("model and target must each name at least one")
    table.ElfOptions(settings).without(*table.ImageOptions.rows.values()).skip()
    if name := next(table.MemoryOptions(settings).keys(), None):  # to exit with 0 would look like a match
        raise KilnError(f"{name} is for an image of your own", "add elf=, or use input, outputs and expected_output")
    builds = len(models) * len(targets)
    run, (library, sources) = run_options(settings, builds), _interfaces(settings, len(models))
    # A board is given to learn whether the model fits it, which takes our firmware.
    links = bool(run or "board" in settings or not (library or sources or "fits" in settings))
    budget, profile = _budget(settings), _profile(settings, builds)
    return [
        Request(
            model,
            table.ProgramOptions(usual.settings | settings).having(target=target),
            library,
            sources,
            _firmware(settings, target, links=links, runs=bool(run)),
            run,
            budget,
            profile,
        )
        for model, usual in models
        for target in targets
    ]


def image_request(settings: Settings) -> ImageRequest:
    options, runs = table.ImageCommandOptions(settings), table.ProductOptions(settings).run
    taken = {*options.rows, table.ProductOptions.run.name, table.SummaryOptions.summary.name}
    if others := [name for name in settings if name not in taken]:
        raise KilnError(f"elf= is linked already, so it cannot take {', '.join(others)}", "leave that out")
    if not (options.check or runs):
        raise KilnError("with check=0, there is nothing to do with elf=", "add run=1")
    run = table.AnyRunOptions(settings)
    if not runs:
        if name := next(table.MemoryOptions(settings).keys(), None):
            raise KilnError(f"{name} needs a run", "add run=1")
        table.RunOptions(settings).skip()
    later = (table.RunOptions.executor, table.RunOptions.timeout, table.ImageOptions.target)  # which may be a list
    options.without(*later).use({Condition.CHECKED: options.check})
    if options.check:  # which settles where the image belongs
        return ImageRequest(
            options.elf, table.ElfOptions(settings), run.without(*table.ImageOptions.rows.values()) if runs else None
        )
    return ImageRequest(options.elf, None, run)


def run_options(settings: Settings, builds: int) -> table.RunOptions | None:
    options = table.RunOptions(settings)
    if not table.ProductOptions(settings).run:
        if refused := insisting_on(Condition.RUN, settings.values()):
            raise KilnError(f"{refused[0]} is compared with a run's outputs", "add run=1", option=refused[0])
        options.skip()
        return None
    if builds > 1 and any(route.action == "write" for route in options.outputs or ()):
        problem = f"each of the {builds} runs would overwrite the same file"
        raise KilnError(problem, "append with +, or run one", option="outputs")
    return options


def _implied(settings: Settings) -> Settings:
    implied: Settings = {}
    firmware, profile = table.FirmwareOptions(settings), table.ProfileOptions(settings)
    if (
        firmware.asks_for(table.FirmwareOptions.etdump_values)
        or firmware.asks_for(table.FirmwareOptions.etdump_buffer)
        or profile.asks_for(table.ProfileOptions.etdump_log)
    ):
        implied |= table.FirmwareOptions.of(etdump=True).settings
    if table.ExplorerOptions(settings).perf_overlay:
        implied |= table.RunOptions.of(profile=True).settings  # so that an FVP keeps its counters
    return implied


def implied_benchmark(settings: Settings) -> Settings:
    """Nothing estimates the CPU's work, so its profile or its budget takes a timed run."""
    wanted = table.ProductOptions(settings)
    if "elf" in settings or ("run" in settings and not wanted.run):
        return {}
    is_profiled = wanted.profile or ("run" in settings and table.SummaryOptions(settings).report)
    is_counted = "max_instructions" in settings or (is_profiled and any(one.is_core for one in _targets(settings)))
    return table.RunOptions.of(benchmark=1).settings if is_counted else {}


def _models(settings: Settings) -> list[tuple[table.ModelOptions, table.ProgramOptions]]:
    """Each once, with what its program has by default."""
    options = table.ModelOptions(settings)
    if "model" not in settings:
        return [(options.having(model=name), usual) for name, usual in _SUITE.items()]
    values = (one.value for one in each_of(settings["model"]))
    names = dict.fromkeys(value.lower() if isinstance(value, str) else value for value in values)
    return [(options.having(model=name), table.ProgramOptions.of()) for name in names]


def _targets(settings: Settings) -> list[Target]:
    if "target" in settings:
        return list(dict.fromkeys(one.value for one in each_of(settings["target"])))
    return [default_target(table.ProgramOptions(settings).board)]


def _firmware(settings: Settings, target: Target, *, links: bool, runs: bool) -> table.FirmwareOptions | None:
    options = table.FirmwareOptions(settings)
    if not target.runs_on_board:
        of_a_board: dict[str, Setting[Any]] = {
            name: one for name, one in options.settings.items() if Condition.CORTEX_M in one.option.applies
        }
        table.FirmwareOptions(of_a_board).skip(Condition.CORTEX_M)
        options = options.without(*(one.option for one in of_a_board.values()))
        if not runs:
            options.skip(Condition.RUN)
            return None
    elif not links:
        options.skip()
        return None
    elif (executor := table.RunOptions(settings).executor) and executor.board_for and not options.board:
        settings["executor"].is_used = True  # even with no run, so that `run` itself never relinks
        options = options.having(board=executor.board_for(target))
    # A run asks for its iterations. Without one, the image itself must.
    return options.without(table.FirmwareOptions.benchmark) if runs else options


def _interfaces(settings: Settings, models: int) -> tuple[table.LibraryOptions | None, table.InterfaceOptions | None]:
    wanted = table.ProductOptions(settings)
    library, sources = table.LibraryOptions(settings), table.InterfaceOptions(settings)
    if name := wanted.library or wanted.sources:
        form = "library" if wanted.library else "sources"
        if models > 1:
            raise KilnError(f"{form}={name} names one model's functions", "give one model", option=form)
        if table.FirmwareOptions(settings).runtime == EXECUTORCH:
            raise KilnError(f"{form}= is built on direct or lite", "leave runtime out", option="runtime")
    else:
        sources.without(*table.FirmwareOptions.rows.values()).skip()
    if not wanted.library:
        library.without(*table.InterfaceOptions.rows.values()).skip()
    return (
        library.having(name=wanted.library) if wanted.library else None,
        sources.having(name=wanted.sources) if wanted.sources else None,
    )


def _budget(settings: Settings) -> table.BudgetOptions | None:
    options = table.BudgetOptions(settings)
    if options.without(table.BudgetOptions.max_growth).settings:
        return options
    options.skip(Condition.BASELINE)
    return None


def _profile(settings: Settings, builds: int) -> table.ProfileOptions | None:
    options = table.ProfileOptions(settings)
    captured = [
        row.name for row in (table.ProfileOptions.etdump_log, table.ProfileOptions.pmu_trace) if options.has(row)
    ]
    if captured and builds > 1:
        problem = f"{' and '.join(captured)} can describe one build, and there are {builds}"
        raise KilnError(problem, "name one model", option=captured[0])
    is_wanted = table.ProductOptions(settings).profile or options.etdump or table.SummaryOptions(settings).report
    return options if is_wanted or captured else None
