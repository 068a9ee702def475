"""The room that a firmware keeps for later models."""

import math
from typing import NamedTuple

from ptekiln.base.errors import KilnError, choose
from ptekiln.base.units import MIB, format_size, read_quantity, read_size
from ptekiln.options.sources import Written

PARTS = ("arena", "scratch", "fast_scratch", "image")

_LARGEST = 1024 * MIB
_MOST_GROWTH = 10_000  # percent


class Reserve(NamedTuple):
    growth: float = 0.0  # of each pool that has no size, as a share
    sizes: tuple[tuple[str, int], ...] = ()  # by part

    def size_of(self, part: str, needed: int) -> int:
        size = dict(self.sizes).get(part, math.ceil(needed * (1 + self.growth)))
        if size < needed:
            problem = f"reserve: {part}={size} is less than the {needed:,} bytes that this model needs"
            raise KilnError(problem, "give the whole size, and not what is to be added")
        return size


def parse_reserve(written: Written) -> Reserve:
    given = written.value
    items = [f"{part}={size}" for part, size in given.items()] if isinstance(given, dict) else written.text.split(",")
    growth, sizes = 0.0, {}
    for part, has_size, size in (item.strip().partition("=") for item in items if item.strip()):
        if has_size:
            sizes[choose("part of reserve", part, PARTS)] = read_size(f"reserve: {part}", size)
        else:
            growth = read_quantity("reserve", part, {"%": 1}, "a share such as 25%, or sizes such as scratch=64KiB")
    if growth > _MOST_GROWTH or max(sizes.values(), default=0) > _LARGEST:
        raise written.refusal(f"give at most {_MOST_GROWTH:,}%, and sizes of at most {format_size(_LARGEST)}")
    return Reserve(growth / 100, tuple(sorted(sizes.items())))


class LaterModels(NamedTuple):
    """What a library that holds no model is to be ready for."""

    address: int
    reserve: Reserve
    operators: tuple[str, ...]  # besides those of the model at hand
