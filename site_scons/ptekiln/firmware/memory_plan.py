"""What each region of the board must hold, known before any C is compiled."""

from dataclasses import dataclass

from ptekiln.errors import KilnError
from ptekiln.firmware.board import Board, Region
from ptekiln.program.needs import ALIGNMENT, Needs
from ptekiln.units import align, format_size

INPUTS_MAGIC = b"KILNINP1"  # KILN_INPUTS_MAGIC

_TITLES = {"model": "program", "arena": "tensor arena", "inputs": "input staging", "scratch": "NPU scratch"}
_REMEDIES = {
    "scratch": "vela_flags=--optimise=Size, a smaller input, or fewer channels at the peak",
    "model": "fewer or narrower layers",
    "arena": "smaller inputs and outputs",
    "inputs": "smaller inputs",
}


@dataclass(frozen=True)
class RegionPlan:
    region: Region
    sizes: dict[str, int]  # by content

    @property
    def need(self) -> int:
        return sum(align(size, ALIGNMENT) for size in self.sizes.values())

    def lines(self, peak_layer: str | None) -> list[str]:
        notes = {"scratch": f"   peak at {peak_layer}"} if peak_layer else {}
        return [
            f"{_TITLES.get(content, content):<13}  {format_size(size):>10}{notes.get(content, '')}"
            for content, size in sorted(self.sizes.items(), key=lambda item: -item[1])
        ]


def plan_memory(needs: Needs, board: Board) -> list[RegionPlan]:
    """Code and static data are left to the linker. They are a few KiB, whatever the model."""
    sizes = {
        "model": needs.size,
        "arena": needs.arena_size,
        "inputs": len(INPUTS_MAGIC) + sum(spec.size for spec in needs.inputs),
        "scratch": needs.scratch_size,
        "stack": board.stack_size,
    }
    plans = (
        RegionPlan(r, {content: sizes[content] for content in r.holds if sizes.get(content)}) for r in board.regions
    )
    return [plan for plan in plans if plan.sizes]


def require_fit(plans: list[RegionPlan], what: str, peak_layer: str | None) -> None:
    lines = []
    for plan in plans:
        region, largest = plan.region, max(plan.sizes, key=plan.sizes.__getitem__)
        if plan.need > region.size:
            need, budget, over = (format_size(size) for size in (plan.need, region.size, plan.need - region.size))
            lines += [f"{region.name} needs {need} and has {budget} ({over} over)", *plan.lines(peak_layer)]
            lines.append(f"try: {_REMEDIES.get(largest, 'a larger region')}")
    if lines:
        raise KilnError(f"{what}: {lines[0]}", *lines[1:])


def describe(plans: list[RegionPlan], peak_layer: str | None) -> str:
    lines = []
    for plan in plans:
        lines.append(f"{plan.region.name} at {plan.region.origin:#010x}: {plan.need:,} of {plan.region.size:,} bytes")
        lines += [f"  {line}" for line in plan.lines(peak_layer)]
    return "\n".join(lines) + "\n"
