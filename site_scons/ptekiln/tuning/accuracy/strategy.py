"""Which remedies to try, and in which order: those that cost nothing, then wider numbers, then the CPU's floats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ptekiln.accuracy.evaluation import Evaluation
from ptekiln.hardware.targets import NUMBER_FORMATS
from ptekiln.options.precision import OBSERVERS, Precision
from ptekiln.options.table import LoweringOptions

Changes = Mapping[str, Any]  # of the lowering's options

_WIDER = {"a8w4": ("int8", "a16w8"), "int8": ("a16w8",)}
_LAYERS_IN_EACH_STEP = (1, 1, 1, 2, 4, 8)
_FLOAT_LAYERS_IN_EACH_STEP = (1, 1, 2)
_MOST_TAKEN_BACK = 8
_NOTICEABLE_DB = 1.0
_SAME_COST = 1.01


@dataclass(eq=False)
class Attempt:
    """A remedy that was built, and measured on the part of the data that chooses."""

    changes: Changes
    evaluation: Evaluation
    is_accurate: bool
    cycles: int
    seconds: float
    sram: int
    flash: int
    cpu_operators: int
    problem: str | None = None  # why it cannot win, accuracy aside
    has_collapse: bool = False  # one that the gates cannot see. It counts as not accurate

    @property
    def quality(self) -> float:
        """The SNR, which moves smoothly where accuracy on few samples jumps. Indices have only their share."""
        snr, equal = self.evaluation.lowest_snr, [one.equal or 0 for one in self.evaluation.outputs]
        return 100 * min(equal) if snr is None else snr

    @property
    def can_win(self) -> bool:
        return self.is_accurate and not self.problem


class Suspect(NamedTuple):
    """A layer and its neighbours, as patterns of `precision`."""

    layer: str
    readers: Sequence[str]
    writers: Sequence[str]


class Workshop(Protocol):
    def attempt(self, changes: Changes) -> Attempt | None:
        """None if the tools refuse it."""

    def suspects(self, changes: Changes) -> list[Suspect]:
        """The layer that adds the most error comes first."""


def explore(
    workshop: Workshop,
    start: LoweringOptions,
    default: Attempt,
    *,
    may_use_cpu: bool,
    formats: Sequence[str] = NUMBER_FORMATS,
) -> list[Attempt]:
    """Returns all that it tried. It stops at the first kind of remedy that is enough."""
    tried = [default, *_free_remedies(workshop, start, default)]
    base = _plainest_of_the_best(tried).changes
    for number_format in (name for name in _WIDER.get(start.quantize, ()) if name in formats):
        if any(attempt.can_win for attempt in tried):
            return tried
        if whole := workshop.attempt({**base, "quantize": number_format}):
            tried.append(whole)
        if not whole or whole.is_accurate:  # what does not help everywhere does not help in a few layers
            ceiling = whole.cycles if whole and whole.can_win else None
            tried += _layer_by_layer(workshop, start, base, number_format, _LAYERS_IN_EACH_STEP, ceiling)
    if may_use_cpu and not any(attempt.can_win for attempt in tried):
        base = _plainest_of_the_best([one for one in tried if not one.problem] or tried).changes
        tried += _layer_by_layer(workshop, start, base, "float", _FLOAT_LAYERS_IN_EACH_STEP, None)
        if tried[-1].is_accurate and "precision" in tried[-1].changes:
            tried += _with_less(workshop, start, tried)
    return tried


def cheapest(attempts: Sequence[Attempt]) -> Attempt | None:
    """Vela's cycles leave out the CPU's work, which is far slower. So the fewest operators there come first."""
    if not (able := [attempt for attempt in attempts if attempt.can_win]):
        return None
    least = min(able, key=lambda attempt: (attempt.cpu_operators, attempt.cycles))
    ties = [one for one in able if one.cpu_operators == least.cpu_operators and one.cycles <= least.cycles * _SAME_COST]
    return _plainest_of_the_best(ties)


def _plainest_of_the_best(attempts: Sequence[Attempt]) -> Attempt:
    best = max(attempt.quality for attempt in attempts)
    close = [attempt for attempt in attempts if attempt.quality > best - _NOTICEABLE_DB]
    return min(close, key=lambda attempt: (len(attempt.changes), -attempt.quality))


def _free_remedies(workshop: Workshop, start: LoweringOptions, default: Attempt) -> list[Attempt]:
    """Each alone, and then together those that helped."""
    singles: list[Changes] = [{"equalize": True}, {"per_channel": True}, *({"observer": name} for name in OBSERVERS)]
    new = [changes for changes in singles if start.having(**changes) != start]
    tried = [attempt for changes in new if (attempt := workshop.attempt(changes))]
    together: dict[str, Any] = {}
    for attempt in sorted(tried, key=lambda attempt: attempt.quality):  # so that the best observer stays
        if attempt.quality > default.quality + _NOTICEABLE_DB:
            together |= attempt.changes
    return [*tried, both] if len(together) > 1 and (both := workshop.attempt(together)) else tried


def _layer_by_layer(
    workshop: Workshop,
    start: LoweringOptions,
    base: Changes,
    number_format: str,
    steps: Sequence[int],
    most_cycles: int | None,
) -> list[Attempt]:
    """The layers are ranked again after each step, since one fault can hide the next."""
    tried, changes = list[Attempt](), base
    unbuildable: set[str] = set()
    for layers in steps:
        entries: tuple[Precision, ...] = changes.get("precision", start.precision)
        done = {entry.pattern for entry in entries if entry.number_format == number_format} | unbuildable
        groups = (_group(suspect, number_format, done) for suspect in workshop.suspects(changes))
        patterns = dict.fromkeys(name for group in [one for one in groups if one][:layers] for name in group)
        if not patterns:
            break
        wider = {**changes, "precision": (*entries, *(Precision(name, number_format) for name in patterns))}
        if not (attempt := workshop.attempt(wider)):
            unbuildable |= set(patterns)
            continue
        tried.append(attempt)
        changes = wider
        if attempt.is_accurate or (most_cycles and attempt.cycles > most_cycles):
            break
    return tried


def _with_less(workshop: Workshop, start: LoweringOptions, tried: Sequence[Attempt]) -> list[Attempt]:
    """Take each float layer back in turn, and then the wider numbers. A later step can make an earlier needless."""
    fewer, changes = list[Attempt](), tried[-1].changes

    def is_enough(less: Changes) -> bool:
        if less == changes or any(less == one.changes for one in tried) or not (attempt := workshop.attempt(less)):
            return False
        fewer.append(attempt)
        return attempt.is_accurate

    for entry in changes["precision"][len(start.precision) :][:_MOST_TAKEN_BACK]:
        others = tuple(other for other in changes["precision"] if other != entry)
        if others != start.precision and is_enough(less := {**changes, "precision": others}):
            changes = less
    is_enough({name: value for name, value in changes.items() if name != "quantize"})
    return fewer


def _group(suspect: Suspect, number_format: str, done: set[str]) -> list[str]:
    """A tensor is wide only if both its ends are. The layer's output comes first, and then its inputs."""
    if number_format == "int8":  # which widens only the weights
        return [] if suspect.layer in done else [suspect.layer]
    outputs = [name for name in (suspect.layer, *suspect.readers) if name not in done]
    return outputs or [name for name in suspect.writers if name not in done]
