"""What a search aims at, what it may change, and what its winner may not exceed."""

import re
from dataclasses import dataclass

from ptekiln.errors import KilnError
from ptekiln.units import KIB, MIB, format_size

GOALS = ("cycles", "sram")
SEARCHED_FLAGS = ("--optimise", "--arena-cache-size", "--tensor-allocator")
VARIABLE = ("memory_mode", "layout", "io")

_BYTES = {"": 1, "b": 1} | dict.fromkeys(("k", "kb", "kib"), KIB) | dict.fromkeys(("m", "mb", "mib"), MIB)
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "\N{GREEK SMALL LETTER MU}s": 1e-6}
_QUANTITY = re.compile(r"\s*([0-9]{1,3}(?:,[0-9]{3})+(?![.,])|[0-9]{0,15}\.?[0-9]{1,15})\s*([^\W\d]*)\s*")


@dataclass(frozen=True)
class Limits:
    sram: int | None = None
    seconds: float | None = None
    cycles: int | None = None

    def exceeded_by(self, sram: int, cycles: int, seconds: float) -> str | None:
        if self.sram is not None and sram > self.sram:
            return f"{format_size(sram - self.sram)} over max_sram"
        if self.seconds is not None and seconds > self.seconds:
            return f"{format_seconds(seconds - self.seconds)} over max_latency"
        if self.cycles is not None and cycles > self.cycles:
            return f"{cycles - self.cycles:,} over max_cycles"
        return None


def parse_limits(max_sram: object, max_latency: object, max_cycles: object) -> Limits:
    sram = _quantity("max_sram", max_sram, _BYTES, "a size such as 512KiB")
    seconds = _quantity("max_latency", max_latency, _SECONDS, "a time with its unit, such as 20ms")
    cycles = _quantity("max_cycles", max_cycles, {"": 1}, "a number of cycles")
    return Limits(None if sram is None else int(sram), seconds, None if cycles is None else int(cycles))


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1000:,.3f} ms"


def _quantity(variable: str, given: object, units: dict[str, int] | dict[str, float], wanted: str) -> float | None:
    if given is None:
        return None
    match = _QUANTITY.fullmatch(str(given).casefold())  # which also makes a Greek letter of the micro sign
    if not match or match[2] not in units:
        raise KilnError(f"{variable} cannot be '{given}'", f"give {wanted}")
    return float(match[1].replace(",", "")) * units[match[2]]
