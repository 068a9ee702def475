"""What searches and folders of configurations add to the summary."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ptekiln import files
from ptekiln.rules.action import action_of, is_finished
from ptekiln.rules.builds import Parts
from ptekiln.rules.configs import RESULTS, Configurations
from ptekiln.rules.configs_build import Configured
from ptekiln.rules.description import shown
from ptekiln.rules.stage import actions_behind
from ptekiln.rules.tune import Search

Sweep: TypeAlias = Search | Configurations


def builds_in(sweeps: Sequence[Sweep]) -> list[Parts]:
    folders = (sweep for sweep in sweeps if isinstance(sweep, Configurations))
    return [build._parts for folder in folders for build in folder.builds.values()]


def starts_of(sweeps: Sequence[Sweep]) -> list[Parts]:
    """The programs that searches began with, for a report that has no other build."""
    return [Parts(sweep._start) for sweep in sweeps if isinstance(sweep, Search)]


def conclude(sweeps: Sequence[Sweep], builds: Sequence[dict[str, Any]]) -> tuple[dict[str, Any], list[str]]:
    """Takes the descriptions of `builds_in`, and writes the CSV. Returns keys for the summary, and tables to print."""
    if not sweeps:
        return {}, []
    from ptekiln.tuning import results, trade_off  # a plain build should not pay for importing these

    keys: dict[str, list[Any]] = {}
    tables, remaining = [], iter(builds)
    for sweep in sweeps:
        if isinstance(sweep, Configurations):
            rows, path = _rows(sweep, remaining), sweep.folder / RESULTS
            files.write(path, results.as_csv(rows))
            keys.setdefault("configurations", []).extend(rows)
            tables.append(f"{results.describe(rows)}\nthe products are in {shown(sweep.folder)}, with {path.name}")
        elif search := _describe_search(sweep):
            keys.setdefault("tuning", []).append(search)
            tables.append(trade_off.describe(search))
    return keys, tables


def _describe_search(search: Search) -> dict[str, Any] | None:
    """If it came to an end in this call, with a winner or without."""
    action, result = action_of(search.result), Path(search.result.abspath)
    if not ((is_finished(search.result) or (action and action.outcome)) and result.exists()):
        return None
    made = {"pte": Path(search.pte.abspath), "configuration": search.configuration}
    return dict(files.read_json(result)) | {
        key: shown(path) for key, path in made.items() if is_finished(search._saved)
    }


def _rows(folder: Configurations, builds: Iterator[dict[str, Any]]) -> list[dict[str, Any]]:
    from ptekiln.tuning import results

    def state_of(build: Configured) -> str:
        if all(map(is_finished, build._last)):
            return results.BUILT
        failed = (f"{action.label} failed" for action in actions_behind(build._last) if action.has_failed)
        return next(failed, results.UNREACHED)

    rows = [
        results.row_of(next(builds), build._parts.program._keywords["quantize"], state_of(build))
        for build in folder.builds.values()
    ]
    return [*rows, *(results.refused_row(path.name, str(error)) for path, error in folder._refused.items())]
