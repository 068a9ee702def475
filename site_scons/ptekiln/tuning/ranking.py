"""Put a search's candidates in order, and find those that no other beats in both SRAM and cycles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ptekiln.firmware.footprint import program_footprint
from ptekiln.program.needs import Needs
from ptekiln.tuning.limits import Limits
from ptekiln.tuning.space import Variant
from ptekiln.tuning.trial import Trial


@dataclass(eq=False)
class Entry:
    variant: Variant
    trial: Trial
    needs: Needs
    products: Path
    needs_file: Path
    reference: Path
    problem: str | None = None  # why it cannot win
    failed_check: bool = False

    @property
    def sram(self) -> int:
        return self.variant.sram.total(self.needs)

    @property
    def is_default(self) -> bool:
        return not (self.trial.flags or self.variant.changes)

    def exceeds(self, limits: Limits) -> str | None:
        sram = self.variant.sram
        # A board may let other memory stand in for SRAM. That is for the user to ask for, and no way to win.
        if "memory_mode" in dict(self.variant.changes) and sram.layout.notes:
            return "other memory would stand in for SRAM"
        ram = sum(program_footprint(self.needs)["ram"].values())
        overflow = sram.overflow(self.needs, with_margin=not self.is_default)
        return overflow or limits.exceeded_by(self.sram, ram, self.trial.cycles, self.trial.seconds)

    def as_json(self) -> dict[str, Any]:
        return {
            **settings_as_json(self.variant, self.trial),
            "sram": self.sram,
            "cycles": self.trial.cycles,
            "seconds": self.trial.seconds,
            "fits": not self.problem,
            "problem": self.problem,
            "is_default": self.is_default,
        }


def settings_as_json(variant: Variant, trial: Trial) -> dict[str, Any]:
    words = [*(f"{name}={value}" for name, value in variant.changes), *trial.flags]
    return {
        "target": variant.target.name,
        "label": " ".join(words) or "default",
        "changes": dict(variant.changes),
        "vela_flags": trial.flags,
    }


def ranked(entries: Sequence[Entry], goal: str) -> list[Entry]:
    """The smallest NPU first. Of equals, the one that leaves the CPU less to do, and then the one tried first."""

    def order(entry: Entry) -> tuple[object, ...]:
        target, costs = entry.variant.target, (entry.sram, entry.trial.cycles)
        return target.macs, target.family, costs if goal == "sram" else costs[::-1], len(entry.needs.kernels)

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
