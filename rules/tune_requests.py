"""`tune=` and `configs=` on the command line, as the keywords of their builders."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ptekiln.errors import KilnError
from ptekiln.firmware.board import HOST
from ptekiln.rules.configs_build import BUILDERS
from ptekiln.rules.requests import Keywords, Request, Values, asked_for, keywords, run_keywords, split, typed
from ptekiln.rules.run import declare_run
from ptekiln.rules.tune import declare_search

_ONLY_FOR_TUNE = ("vary", "max_sram", "max_latency")
_OF_ONE_PROGRAM = (
    "library",
    "sources",
    "profile",
    "etdump",
    "pmu_trace",
    "model_explorer",
    "visualize",
    "perf_overlay",
)
_AFTER_A_SEARCH = ("run", "bundleio", "fallback", "pte_placement", "max_flash", "baseline", *_OF_ONE_PROGRAM)
_NOT_FOR_CONFIGS = ("tune", "compile", *_ONLY_FOR_TUNE, *_OF_ONE_PROGRAM)


def with_searches(values: Values, requests: Sequence[Request], output: Path | None) -> list[Request]:
    """Each target gets a search of its own, except that one with a limit on time chooses among them."""
    if "tune" not in values:
        if idle := [name for name in _ONLY_FOR_TUNE if name in values]:
            raise KilnError(f"{idle[0]}= is for a search", "add tune=cycles or tune=sram")
        return list(requests)
    has_deadline = "max_latency" in values or "max_cycles" in values
    by_model = [list(group) for _, group in itertools.groupby(requests, lambda request: request.model["model"])]
    groups = by_model if has_deadline else [[request] for request in requests]
    if (wanted := asked_for(values, _AFTER_A_SEARCH)) and (len(groups[0]) > 1 or "vary" in values):
        kind = "with vary=" if "vary" in values else "among targets"
        raise KilnError(
            f"a search {kind} ends at a configuration, so it cannot take {wanted[0]}=",
            f"{'give run=0' if wanted[0] == 'run' else 'leave that out'} here; configs= takes the result further",
        )
    tune = keywords(values, declare_search) | {"vary": split(values.get("vary", "")), "output": output}
    tune["with_runner"] = not values.keys() & {"library", "sources"}
    return [
        replace(
            first,
            tune=tune | {"board": (first.firmware or {}).get("board")},
            rivals=[rival.pte for rival in rivals],
        )
        for first, *rivals in groups
    ]


def configs_request(values: Values, build_dir: Path, output: Path | None) -> Keywords:
    """The other variables are defaults for what a file leaves out."""
    if others := [*["model"] * ("model" in values), *asked_for(values, _NOT_FOR_CONFIGS)]:
        raise KilnError(f"configs= builds what its files describe, so it cannot take {others[0]}=", "leave one out")
    if len(split(values.get("target", ""))) > 1:
        raise KilnError("with configs=, target is the default for files that name none", "give one target")
    if HOST in (values.get("executor", "").lower(), values.get("board", "").lower()):
        raise KilnError("configs= builds libraries and benchmarks for a board", "for the host, build with model=")
    run = run_keywords(values, builds=2)
    defaults = {"executor": values["executor"]} if "executor" in values else {}
    given = (keywords(values, declare) for declare in BUILDERS if declare is not declare_run)
    return {
        "configs": typed(values["configs"]),
        "run": run is not None,
        "output": output,
        "defaults": {**defaults, **{name: value for one in given for name, value in one.items()}, **(run or {})}
        | {"build_dir": build_dir},
    }
