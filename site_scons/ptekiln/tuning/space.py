"""What a search varies besides Vela's flags."""

from dataclasses import dataclass

from ptekiln.target import Target
from ptekiln.tuning.sram import SramUse

VARIABLE = ("memory_mode", "layout", "io")


@dataclass(frozen=True)
class Variant:
    """One target with one choice of each of those. Every candidate is tried on it."""

    target: Target
    changes: tuple[tuple[str, str], ...]  # from what the user asked for
    sram: SramUse
