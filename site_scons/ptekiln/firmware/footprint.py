"""What a linked runner takes of a board."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from ptekiln.base import typed_json
from ptekiln.firmware.layout import TITLES, Layout
from ptekiln.firmware.memory_plan import RunnerPlan, needed_sizes
from ptekiln.hardware.board import Board
from ptekiln.options.runtimes import Runtime
from ptekiln.program.requirements import Requirements

_IN_FLASH = ("code", "model")
_IN_RAM = ("data", "stack", "arena", "scratch", "fast_scratch")  # an application has no use for the input staging


class LinkedSizes(Struct, frozen=True):
    """What only the linker knows."""

    regions: dict[str, int]
    code: int
    data: int


class RegionUse(Struct, frozen=True):
    used: int
    size: int = 0  # a baseline needs neither this nor the parts
    parts: dict[str, int] = {}


class Footprint(Struct, frozen=True):
    """Each by its parts, in bytes."""

    flash: dict[str, int] = {}
    ram: dict[str, int] = {}

    def by_memory(self) -> dict[str, dict[str, int]]:
        return {"flash": self.flash, "ram": self.ram}


class LibraryPlan(Struct, frozen=True):
    """What EMBED settled for a library or a folder of sources."""

    runtime: Runtime
    footprint: Footprint


def read_footprint(
    board: Board, layout: Layout, linked_sizes: Path, runner_plan: Path
) -> tuple[Footprint, dict[str, RegionUse]]:
    """Of the model's needs, even where the ELF sets more aside for a program that is loaded later."""
    linked, plan = typed_json.load(linked_sizes, LinkedSizes), typed_json.load(runner_plan, RunnerPlan)
    sizes = {"code": linked.code, "data": linked.data, **plan.needed}

    def parts(region: str) -> dict[str, int]:
        contents = (content for content, home in layout.homes.items() if home == region and sizes.get(content))
        return {TITLES.get(content, content): sizes[content] for content in contents}

    regions = {
        region.name: RegionUse(linked.regions[region.name] - plan.spare[region.name], region.size, parts(region.name))
        for region in board.regions
        if region.name in layout.homes.values()
    }
    return _footprint(sizes), regions


def program_footprint(requirements: Requirements) -> Footprint:
    """Without any code, for a program that goes into the user's own firmware."""
    return _footprint(needed_sizes(requirements, stack_size=0))


def _footprint(sizes: Mapping[str, int]) -> Footprint:
    flash, ram = ({TITLES.get(c, c): sizes[c] for c in group if sizes.get(c)} for group in (_IN_FLASH, _IN_RAM))
    return Footprint(flash, ram)
