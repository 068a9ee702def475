"""Put a search's candidates in order, and find those that no other beats in both SRAM and cycles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ptekiln.firmware.footprint import program_footprint
from ptekiln.program.requirements import Requirements
from ptekiln.tuning.limits import Limits
from ptekiln.tuning.search_result import Rated, Refused
from ptekiln.tuning.space import Variant
from ptekiln.tuning.trial import Trial


@dataclass(eq=False)
class Entry:
    variant: Variant
    trial: Trial
    requirements: Requirements
    products: Path
    requirements_file: Path
    reference: Path
    problem: str | None = None  # why it cannot win
    failed_check: bool = False

    @property
    def sram(self) -> int:
        return self.variant.sram.total(self.requirements)

    @property
    def is_default(self) -> bool:
        return not (self.trial.flags or self.variant.changes)

    def exceeds(self, limits: Limits) -> str | None:
        sram = self.variant.sram
        # A board may let other memory stand in for SRAM. That is for the user to ask for, and no way to win.
        if "memory_mode" in dict(self.variant.changes) and sram.layout.notes:
            return "other memory would stand in for SRAM"
        ram = sum(program_footprint(sram.as_linked(self.requirements)).ram.values())
        overflow = sram.overflow(self.requirements, with_margin=not self.is_default)
        return overflow or limits.exceeded_by(self.sram, ram, self.trial.cycles, self.trial.seconds)

    @property
    def label(self) -> str:
        return _label(self.variant, self.trial)

    def rated(self, *, on_front: bool, chosen: bool) -> Rated:
        return Rated(
            *_tried(self.variant, self.trial),
            sram=self.sram,
            cycles=self.trial.cycles,
            seconds=self.trial.seconds,
            fits=not self.problem,
            problem=self.problem,
            is_default=self.is_default,
            on_front=on_front,
            chosen=chosen,
        )


def refused(variant: Variant, trial: Trial) -> Refused:
    return Refused(*_tried(variant, trial), reason=trial.refusal)


def _tried(variant: Variant, trial: Trial) -> tuple[str, str, dict[str, str], list[str]]:
    return variant.target.name, _label(variant, trial), dict(variant.changes), trial.flags


def _label(variant: Variant, trial: Trial) -> str:
    return " ".join([*(f"{name}={value}" for name, value in variant.changes), *trial.flags]) or "default"


def ranked(entries: Sequence[Entry], goal: str) -> list[Entry]:
    """The smallest NPU first. Of equals, the one that leaves the CPU less to do, and then the one tried first."""

    def order(entry: Entry) -> tuple[object, ...]:
        target, costs = entry.variant.target, (entry.sram, entry.trial.cycles)
        return target.macs, target.family, costs if goal == "sram" else costs[::-1], len(entry.requirements.kernels)

    return sorted(entries, key=order)


def front(entries: Sequence[Entry]) -> set[Entry]:
    fastest: dict[str, int] = {}
    found = set()
    for entry in ranked([entry for entry in entries if not entry.failed_check], "sram"):
        target, cycles = entry.variant.target.name, entry.trial.cycles
        if target not in fastest or cycles < fastest[target]:
            fastest[target] = cycles
            found.add(entry)
    return found
