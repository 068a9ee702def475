"""What a search aims at, what it may change, and what its winner may not exceed."""

from dataclasses import dataclass

from ptekiln.units import format_seconds, format_size, read_count, read_quantity, read_size

GOALS = ("cycles", "sram")
SEARCHED_FLAGS = ("--optimise", "--arena-cache-size", "--tensor-allocator")
VARIABLE = ("memory_mode", "layout", "io")

_A_TIME = "a time with its unit, such as 20ms"
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "\N{GREEK SMALL LETTER MU}s": 1e-6}


@dataclass(frozen=True)
class Limits:
    sram: int | None = None
    seconds: float | None = None
    cycles: int | None = None
    ram: int | None = None  # for the model alone

    def exceeded_by(self, sram: int, ram: int, cycles: int, seconds: float) -> str | None:
        if self.sram is not None and sram > self.sram:
            return f"{format_size(sram - self.sram)} over max_sram"
        if self.ram is not None and ram > self.ram:
            return f"{format_size(ram - self.ram)} over max_ram"
        if self.seconds is not None and seconds > self.seconds:
            return f"{format_seconds(seconds - self.seconds)} over max_latency"
        if self.cycles is not None and cycles > self.cycles:
            return f"{cycles - self.cycles:,} over max_cycles"
        return None


def parse_limits(max_sram: object, max_latency: object, max_cycles: object, max_ram: object = None) -> Limits:
    return Limits(
        None if max_sram is None else read_size("max_sram", max_sram),
        None if max_latency is None else read_quantity("max_latency", max_latency, _SECONDS, _A_TIME),
        None if max_cycles is None else read_count("max_cycles", max_cycles),
        None if max_ram is None else read_size("max_ram", max_ram),
    )
