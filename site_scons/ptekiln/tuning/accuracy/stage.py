"""EVALUATE for a search: choose a remedy on one part of the data, and report it on the rest."""

import logging
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from ptekiln.accuracy.evaluation import Evaluation
from ptekiln.accuracy.gates import Gates
from ptekiln.accuracy.judgement import is_guessing
from ptekiln.accuracy.wording import headline
from ptekiln.base import files, typed_json
from ptekiln.base.errors import KilnError
from ptekiln.base.quiet import without_warnings
from ptekiln.base.units import count, format_share
from ptekiln.frontend.datasets import open_dataset
from ptekiln.hardware.targets import Target
from ptekiln.options.table import ACCURACY, LoweringOptions
from ptekiln.program.findings import Findings
from ptekiln.tensors.dataset_files import DatasetArguments
from ptekiln.tuning.accuracy.strategy import Attempt, cheapest, explore
from ptekiln.tuning.accuracy.workshop import Recipe, ToolWorkshop, as_json, label_of
from ptekiln.tuning.limits import Limits
from ptekiln.tuning.search_result import FORMAT, Rated, Refused, SearchResult
from ptekiln.tuning.sram import SramUse

log = logging.getLogger(__name__)

_FEWEST_SAMPLES = 10
_MOST_FOR_CHOOSING = 1000
_USUAL_DROP = Gates(max_accuracy_drop=0.01)
_USUAL_SNR = Gates(min_snr=20)


def choose_remedy(
    *,
    model: str,
    exported: Path,
    findings: Path,
    calibration: Sequence[Sequence[Path]],
    options: LoweringOptions,
    target: Target,
    config: Path | None,
    vela_flags: Sequence[str],
    skip_repairs: Sequence[str],
    sram: SramUse,
    limits: Limits,
    gates: Gates,
    may_use_cpu: bool,
    program: Path,
    result: Path,
    **data: Unpack[DatasetArguments],
) -> str:
    """`result` is written even if there is no winner."""
    if not (known := Findings.load(findings)).has_float_model:
        raise KilnError(f"{model} came quantized, so tune=accuracy has nothing to change", "give the float model")
    recipe = Recipe(exported, calibration, options, target, config, vela_flags, skip_repairs)
    with open_dataset(known.inputs, **data) as dataset, tempfile.TemporaryDirectory(prefix="ptekiln-") as scratch:
        choosing, rest = _split(len(dataset), in_order=known.has_state)
        workshop = ToolWorkshop(recipe, sram, limits, dataset, choosing, Path(scratch))
        with without_warnings():  # most would be about candidates that lose
            default = workshop.build({})
            held_out = {default: workshop.measure(default, rest)}
            gates = gates or _usual_gates(default.evaluation)
            workshop.gates = _for_part(gates, default.evaluation, held_out[default])
            default.is_accurate = not (default.has_collapse or workshop.gates.misses(default.evaluation))
            attempts = explore(workshop, options, default, may_use_cpu=may_use_cpu, formats=target.number_formats)
            if winner := _first_that_passes_check(workshop, attempts):
                files.write(program, workshop.program_of(winner))
                held_out[winner] = held_out.get(winner) or workshop.measure(winner, rest)
        if winner and (ends := workshop.ends_of(winner)) != (usual := workshop.ends_of(default)):
            log.warning("the chosen program goes from %s, and the default from %s", ends, usual)

    candidates = [_rated(target, one, held_out.get(one), chosen=one is winner) for one in attempts]
    refused = [Refused(target.name, label_of(one), as_json(one), [], str(error)) for one, error in workshop.refusals]
    typed_json.save(result, SearchResult(FORMAT, model, ACCURACY, limits, candidates, refused, gates=str(gates)))
    if not winner:
        raise _out_of_reach(attempts, gates, options)
    if misses := _for_part(gates, held_out[winner], winner.evaluation).misses(held_out[winner]):
        log.warning("on the samples that did not choose it, %s\n  more samples make the choice surer", misses[0])
    return f"{label_of(winner.changes)} is the cheapest of {len(attempts)} that meets {gates}"


def _split(samples: int, *, in_order: bool) -> tuple[list[int], list[int]]:
    """At random, since data often comes sorted by class. A model with state takes it in order."""
    if samples < _FEWEST_SAMPLES:
        raise KilnError(
            f"tune=accuracy needs at least {_FEWEST_SAMPLES} samples, and the data set has {samples}",
            "give a few hundred: it chooses on half of them, and reports on the rest",
        )
    order, size = list(range(samples)), min(samples // 2, _MOST_FOR_CHOOSING)
    if not in_order:
        random.Random(0).shuffle(order)
    return sorted(order[:size]), sorted(order[size:])


def _usual_gates(default: Evaluation) -> Gates:
    """Labels at which even float only guesses would let any candidate pass."""
    if (default.accuracy is None or is_guessing(default)) and default.lowest_snr is not None:
        return _USUAL_SNR
    return _USUAL_DROP


def _for_part(gates: Gates, part: Evaluation, other: Evaluation) -> Gates:
    """`min_accuracy` is for the whole data set. A part that is harder for float too gets as much slack."""
    if gates.min_accuracy is None or part.float_accuracy is None or other.float_accuracy is None:
        return gates
    whole = (part.float_accuracy * part.samples + other.float_accuracy * other.samples) / (part.samples + other.samples)
    if whole < gates.min_accuracy:
        raise KilnError(
            f"the float model has an accuracy of only {whole:.2%}, and min_accuracy={format_share(gates.min_accuracy)}",
            "no remedy for quantization gives more than float: train it further, or lower the limit",
        )
    return gates._replace(min_accuracy=gates.min_accuracy + part.float_accuracy - whole)


def _first_that_passes_check(workshop: ToolWorkshop, attempts: Sequence[Attempt]) -> Attempt | None:
    while attempt := cheapest(attempts):
        try:
            workshop.check(attempt)
        except KilnError:
            attempt.problem = "fails CHECK"
        else:
            return attempt
    return None


def _obstacle(attempt: Attempt) -> str | None:
    if attempt.has_collapse:
        return "a part of a tensor collapses"
    return attempt.problem if attempt.is_accurate else "misses the gates"


def _rated(target: Target, attempt: Attempt, held_out: Evaluation | None, *, chosen: bool) -> Rated:
    return Rated(
        target=target.name,
        label=label_of(attempt.changes),
        changes=as_json(attempt.changes),
        vela_flags=[],
        sram=attempt.sram,
        cycles=attempt.cycles,
        seconds=attempt.seconds,
        fits=attempt.can_win,
        problem=_obstacle(attempt),
        is_default=not attempt.changes,
        on_front=chosen,
        chosen=chosen,
        flash=attempt.flash,
        cpu_operators=attempt.cpu_operators,
        evaluation=attempt.evaluation,
        held_out=held_out,
    )


def _out_of_reach(attempts: Sequence[Attempt], gates: Gates, options: LoweringOptions) -> KilnError:
    best = max(attempts, key=lambda attempt: (attempt.is_accurate, attempt.quality))
    obstacle = f" ({_obstacle(best)})" if best.is_accurate or best.has_collapse else ""
    float_ends = "" if options.io == "float" else "io=float, so that the first and last layers can be float; "
    return KilnError(
        f"none of the {count(len(attempts), 'candidate')} meets {gates} within the limits",
        f"the best is {label_of(best.changes)}: {headline(best.evaluation)}{obstacle}",
        f"try: {float_ends}more calibration data, a wider limit, or quantization-aware training",
    )
