"""How much SRAM a program takes on a board, and whether it fits there."""

from dataclasses import dataclass
from typing import Self

from ptekiln.base.units import KIB, align, format_size
from ptekiln.firmware import memory_plan
from ptekiln.firmware.layout import Layout, lay_out
from ptekiln.hardware.board import Board
from ptekiln.hardware.vela_settings import VelaSettings
from ptekiln.options.runtimes import DIRECT, LITE
from ptekiln.program.requirements import Requirements

# Only the linker knows these. A search that filled their region to the brim would choose what does not link.
_LEFT_FOR = {"code": 32 * KIB, "data": 4 * KIB, "vectors": 2 * KIB}


def runners_ram(board: Board) -> int:
    return board.stack_size + _LEFT_FOR["data"]


@dataclass(frozen=True)
class SramUse:
    layout: Layout
    stack_size: int
    contents: tuple[str, ...]  # what Vela takes to be in SRAM, and what shares a region with that
    pool: str  # the one whose size Vela's --arena-cache-size steers
    may_be_direct: bool

    @classmethod
    def on(cls, board: Board, vela: VelaSettings | None, *, may_be_direct: bool) -> Self:
        layout = lay_out(board, vela, None)
        if not vela:
            return cls(layout, board.stack_size, ("arena",), "arena", may_be_direct)
        areas = {"model": vela.weights, "scratch": vela.scratch, "fast_scratch": vela.cache}
        assumed = {content for content, area in areas.items() if area and area.memory == "Sram"}
        real = {region.name for region in board.regions if region.npu_ports[:1] == ("axi0",)}
        used = {layout.homes[content] for content in assumed} & real
        contents = tuple(content for content, home in layout.homes.items() if content in assumed or home in used)
        return cls(layout, board.stack_size, contents, "fast_scratch" if vela.cache else "scratch", may_be_direct)

    def as_linked(self, requirements: Requirements) -> Requirements:
        """With the sizes that it has on the runtime which it will get."""
        return requirements.on(DIRECT if self.may_be_direct and not requirements.obstacle_to_direct else LITE)

    def total(self, requirements: Requirements) -> int:
        sizes = self._sizes(requirements)
        return sum(sizes.get(content, 0) for content in self.contents)

    def pool_size(self, requirements: Requirements) -> int:
        return self._sizes(requirements)[self.pool]

    def room_for_pool(self, requirements: Requirements, budget: int | None) -> int:
        """The most that it may take beside the rest of this program: of the budget, or else of its region."""
        if budget is None:
            region = self.layout.home(self.pool)
            budget, taken = region.size, self._taken(region.name, self._sizes(requirements) | _LEFT_FOR)
        else:
            taken = self.total(requirements)
        return max(0, budget - taken + self.pool_size(requirements))

    def overflow(self, requirements: Requirements, *, with_margin: bool) -> str | None:
        sizes = self._sizes(requirements) | (_LEFT_FOR if with_margin else {})
        for region in self.layout.regions:
            if (excess := self._taken(region.name, sizes) - region.size) > 0:
                return f"{format_size(excess)} over the board's {region.name}"
        return None

    def _sizes(self, requirements: Requirements) -> dict[str, int]:
        sizes = memory_plan.needed_sizes(self.as_linked(requirements), self.stack_size)
        return {content: align(size, memory_plan.alignment_of(content)) for content, size in sizes.items()}

    def _taken(self, region: str, sizes: dict[str, int]) -> int:
        return sum(sizes.get(content, 0) for content, home in self.layout.homes.items() if home == region)
