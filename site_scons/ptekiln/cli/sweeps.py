"""`tune=` and `configs=` on the command line."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ptekiln.base.errors import KilnError
from ptekiln.cli.requests import Request, run_options
from ptekiln.cli.variables import Settings
from ptekiln.graph.boards import is_host
from ptekiln.options import table
from ptekiln.options.conditions import Condition
from ptekiln.options.option import Setting, insisting_on
from ptekiln.options.runtimes import LITE, obstacles_among


def with_searches(settings: Settings, requests: Sequence[Request]) -> list[Request]:
    """Each target gets a search of its own, except that one with a limit on time chooses among them."""
    options = table.SearchOptions(settings)
    if not options.has(table.SearchOptions.tune):
        if refused := insisting_on(Condition.SEARCH, settings.values()):
            raise KilnError(f"{refused[0]}= is for a search", "add tune=cycles or tune=sram", option=refused[0])
        return list(requests)
    is_for_accuracy = options.tune == table.ACCURACY
    if is_for_accuracy or (options.max_latency is None and options.max_cycles is None):
        groups = [[request] for request in requests]
    else:
        groups = [list(group) for _, group in itertools.groupby(requests, lambda request: request.model.model)]
    kind = "for accuracy" if is_for_accuracy else "with vary=" if options.vary else "among targets"
    is_open = is_for_accuracy or len(groups[0]) > 1 or options.vary
    if is_open and (refused := insisting_on(Condition.KNOWN_PROGRAM, _beyond_the_search(settings, is_for_accuracy))):
        raise KilnError(
            f"a search {kind} ends at a configuration, so it cannot take {refused[0]}=",
            f"{'give run=0' if refused[0] == 'run' else 'leave that out'} here; configs= takes the result further",
            option=refused[0],
        )
    options.use()
    needs_lite = any(obstacles_among(table.FirmwareOptions(settings)).values()) or table.ProgramOptions(settings).fits
    if needs_lite and not options.runtime:
        options = options.having(runtime=LITE)
    return [
        replace(
            first,
            tune=options.having(
                board=first.firmware.board if first.firmware else None, with_runner=not (first.library or first.sources)
            ),
            rivals=[rival.pte for rival in rivals],
            firmware=None if is_open else first.firmware,
            run=None if is_open else first.run,
        )
        for first, *rivals in groups
    ]


def _beyond_the_search(settings: Settings, is_for_accuracy: bool) -> list[Setting[Any]]:
    """A search for accuracy heeds `fallback` itself."""
    return [one for one in settings.values() if not (is_for_accuracy and one.option is table.ProgramOptions.fallback)]


def configs_request(settings: Settings) -> table.ConfigsOptions:
    """The other variables are defaults for what a file leaves out."""
    if refused := insisting_on(Condition.NO_CONFIGS, settings.values()):
        problem = f"configs= builds what its files describe, so it cannot take {refused[0]}="
        raise KilnError(problem, "leave one out", option=refused[0])
    if (target := settings.get("target")) and target.written and len(target.written.items()) > 1:
        problem = "with configs=, target is the default for files that name none"
        raise KilnError(problem, "give one target", option="target")
    executor = table.RunOptions(settings).executor
    if is_host(table.FirmwareOptions(settings).board) or (executor and not executor.runs_boards):
        raise KilnError("configs= builds libraries and benchmarks for a board", "for the host, build with model=")
    run_options(settings, builds=2)  # for its refusals
    defaults = {name: setting for name, setting in settings.items() if name in table.DEFAULTS}
    return table.ConfigsOptions(settings).having(defaults=defaults)
