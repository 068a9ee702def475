"""CHECK for a search: the best candidate that is within the limits and passes becomes the program."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from ptekiln.base import files, typed_json
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count, format_seconds, format_size
from ptekiln.execution.check import check
from ptekiln.program.reference import load_references
from ptekiln.tflite.stages.checks import check_outputs
from ptekiln.tuning import ranking
from ptekiln.tuning.limits import Limits
from ptekiln.tuning.ranking import Entry
from ptekiln.tuning.search_result import FORMAT, SearchResult
from ptekiln.tuning.space import Variant
from ptekiln.tuning.trial import PRODUCTS, Trial, requirements_in

log = logging.getLogger(__name__)


def choose_winner(
    *,
    model: str,
    goal: str,
    limits: Limits,
    variants: Sequence[Variant],
    references: Sequence[Path],
    trials: Sequence[Sequence[Sequence[Path]]],
    program: Path,
    requirements: Path,
    tables: Path,
    checked: Path,
    result: Path,
) -> str:
    """`trials` has each candidate's three files, by variant. `result` is written even if there is no winner."""
    entries, refused = [], []
    for variant, reference, outputs in zip(variants, references, trials, strict=True):
        for trial, products, requirements_file in _distinct(outputs):
            if found := requirements_in(requirements_file):
                entries.append(Entry(variant, trial, found, products, requirements_file, reference))
            else:
                refused.append(ranking.refused(variant, trial))
    if not entries:
        raise KilnError(str(refused[0].reason))
    if not any(entry.trial.cycles for entry in entries):  # which would meet any latency
        raise KilnError(
            f"nothing of {model} runs on the NPU, so there is nothing to tune", "a build without tune= says why"
        )
    for entry in entries:
        entry.problem = entry.exceeds(limits)

    winner, faults = None, []
    for entry in (entry for entry in ranking.ranked(entries, goal) if not entry.problem):
        try:
            _adopt(entry, program, requirements, tables)
            has_own_oracle = bool(load_references(entry.reference)[0].oracle)
            note = (check_outputs if has_own_oracle else check)(
                program=program,
                requirements=requirements,
                reference=entry.reference,
                accelerator=entry.variant.target,
                result=checked,
            )
        except KilnError as error:
            entry.problem, entry.failed_check = "fails CHECK", True
            faults.append((entry, error))
        else:
            winner = entry
            break

    front = ranking.front(entries)
    candidates = [entry.rated(on_front=entry in front, chosen=entry is winner) for entry in entries]
    typed_json.save(result, SearchResult(FORMAT, model, goal, limits, candidates, refused))
    if not winner:
        program.unlink(missing_ok=True)
        raise faults[0][1] if faults else _out_of_reach(model, entries)
    for entry, fault in faults:
        log.warning("passed over %s: %s", entry.label, str(fault).splitlines()[0])
    return f"{winner.label} is the best of {len(entries)}; {note}"


def _distinct(outputs: Sequence[Sequence[Path]]) -> Iterator[tuple[Trial, Path, Path]]:
    """On a small model, several steps of the ladder come to the same size."""
    seen = []
    for products, requirements, figures in outputs:
        if (trial := Trial.load(figures)).flags not in seen:
            seen.append(trial.flags)
            yield trial, products, requirements


def _adopt(entry: Entry, program: Path, requirements: Path, tables: Path) -> None:
    members = files.read_archive(entry.products)
    for name, path in zip(PRODUCTS, (program, tables), strict=True):
        files.write(path, members[name])
    files.write(requirements, entry.requirements_file.read_bytes())


def _out_of_reach(model: str, entries: Sequence[Entry]) -> KilnError:
    def describe(entry: Entry) -> str:
        costs = f"{format_size(entry.sram)}, {entry.trial.cycles:,} cycles, {format_seconds(entry.trial.seconds)}"
        return f"{costs} on {entry.variant.target.name}: {entry.problem}"

    return KilnError(
        f"none of the {count(len(entries), 'candidate')} for {model} is within the limits",
        f"the smallest takes {describe(min(entries, key=lambda entry: (entry.sram, entry.trial.seconds)))}",
        f"the fastest takes {describe(min(entries, key=lambda entry: (entry.trial.seconds, entry.sram)))}",
        "try: a wider limit, more targets, vary=memory_mode,layout,io, or a smaller input",
    )
