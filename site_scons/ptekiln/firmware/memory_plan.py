"""What each region of the board must hold, known before any C is compiled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from msgspec import Struct

from ptekiln.base.errors import KilnError
from ptekiln.base.units import KIB, align, format_size
from ptekiln.firmware.layout import TITLES, Layout
from ptekiln.firmware.protocol import LARGEST_HEADER
from ptekiln.hardware.board import Region
from ptekiln.hardware.targets import ALIGNMENT
from ptekiln.options.build_flags import POOL_FLAGS
from ptekiln.options.runtimes import Runtime
from ptekiln.program.requirements import Requirements

NPU_POOLS = ("scratch", "fast_scratch")
POOLS = ("arena", *NPU_POOLS)
CACHE_LINE = 32  # of the Cortex-M7, M55 and M85

_REMEDIES = {
    "scratch": "tune=sram, vela_flags=--optimise=Size, a smaller input, or fewer channels at the peak",
    "fast_scratch": "tune=sram, or a memory_mode with a smaller arena_cache_size",
    "model": "quantize=a8w4, another region for the model, or fewer or narrower layers",
    "arena": "io=int8, smaller inputs and outputs, or fewer channels where the CPU computes",
    "inputs": "io=int8, or smaller inputs",
    "trace": "fewer etdump_values, or a smaller etdump_buffer",
}
# What pools leave to the linker when they take the rest of a region, and to a sanitizer's red zone after each.
_LEFT_FOR = {"code": 128 * KIB, "data": 8 * KIB, "vectors": 2 * KIB, **dict.fromkeys(POOLS, 128)}


def alignment_of(content: str) -> int:
    """What the NPU writes owns whole cache lines, or the CPU's writes to a neighbour would fall on it."""
    return CACHE_LINE if content in NPU_POOLS else ALIGNMENT


def buffer_size(content: str, size: int) -> int:
    return align(size, CACHE_LINE) if content in NPU_POOLS else size


class RunnerPlan(Struct, frozen=True):
    """What CODEGEN settled, for the stages after it."""

    is_exact: bool  # whether every kernel rounds as PyTorch's does
    is_traced: bool
    needed: dict[str, int]  # bytes, by content
    spare: dict[str, int]  # by region: what the ELF sets aside beyond that
    runtime: Runtime
    has_executorch_kernels: bool = False


@dataclass(frozen=True)
class RegionPlan:
    region: Region
    sizes: dict[str, int]  # by content

    @property
    def need(self) -> int:
        return sum(align(size, alignment_of(content)) for content, size in self.sizes.items())

    def lines(self, peak_layer: str | None) -> list[str]:
        peak = f"layer {peak_layer}" if peak_layer and peak_layer[0].isdigit() else peak_layer
        notes = {"scratch": f"   peak at {peak}"} if peak else {}
        return [
            f"{TITLES.get(content, content):<13}  {format_size(size):>10}{notes.get(content, '')}"
            for content, size in sorted(self.sizes.items(), key=lambda item: -item[1])
        ]


def for_executorch(requirements: Requirements) -> Requirements:
    """That runtime builds an object in the arena for each value, and its kernels borrow scratch.

    These are bounds for a 64-bit host. A kernel that sorts, such as topk, takes 16 bytes for each element of a row.
    """
    longest_axis = max((size for use in requirements.kernels for shape in use.shapes for size in shape), default=0)
    return replace(
        requirements,
        arena_size=requirements.arena_size + align(2 * KIB + 256 * requirements.value_count, ALIGNMENT),
        scratch_size=max(requirements.scratch_size, 4 * KIB + 16 * longest_axis),
    )


def needed_sizes(requirements: Requirements, stack_size: int) -> dict[str, int]:
    """Code and static data are left to the linker. They are a few KiB, whatever the model."""
    return {
        "model": requirements.size,
        "arena": requirements.arena_size,
        "scratch": requirements.scratch_size,
        "fast_scratch": requirements.fast_scratch_size,
        "inputs": LARGEST_HEADER + sum(spec.size for spec in requirements.inputs),
        "stack": stack_size,
    }


def reserved_sizes(needed: Mapping[str, int], layout: Layout, chosen: Mapping[str, int]) -> dict[str, int]:
    """What the ELF sets aside. Without the program in it, pools that were given no size share what is left."""
    sizes = {**needed, **{pool: size for pool, size in chosen.items() if pool in layout.homes}}
    if not layout.room:
        return sizes
    sizes["model"] = 0
    for region in layout.regions:
        contents = [content for content, name in layout.homes.items() if name == region.name]
        sharing = [content for content in contents if content in (*POOLS, "inputs") and content not in chosen]
        taken = sum(align(sizes.get(c, 0), alignment_of(c)) for c in contents if c not in sharing)
        left = region.size - taken - sum(_LEFT_FOR.get(content, 0) for content in contents)
        sizes |= {content: max(left, 0) // len(sharing) // CACHE_LINE * CACHE_LINE for content in sharing}
    return sizes


def plan_memory(sizes: Mapping[str, int], layout: Layout) -> list[RegionPlan]:
    plans = (
        RegionPlan(region, {c: sizes[c] for c, name in layout.homes.items() if name == region.name and sizes.get(c)})
        for region in layout.regions
    )
    return [plan for plan in plans if plan.sizes]


def fits(sizes: Mapping[str, int], layout: Layout) -> bool:
    return all(plan.need <= plan.region.size for plan in plan_memory(sizes, layout))


def require_fit(
    needed: Mapping[str, int], reserved: Mapping[str, int], layout: Layout, what: str, peak_layer: str | None
) -> None:
    lines = []
    for plan in plan_memory(reserved, layout):
        region, largest = plan.region, max(plan.sizes, key=plan.sizes.__getitem__)
        if plan.need > region.size:
            lines += [_shortfall(region.name, plan.need, region.size), *plan.lines(peak_layer)]
            is_chosen = reserved[largest] > needed[largest]
            remedy = f"a smaller {POOL_FLAGS[largest]}" if is_chosen else _REMEDIES.get(largest, "a larger region")
            lines.append(f"try: {remedy}")
    if layout.room and needed["model"] > layout.room.size:
        room, linked = layout.room, layout.home("model")
        limit = "overlap the pools at" if linked.origin == room.end else f"run past the end of {room.name} at"
        lines.append(_shortfall(f"the program at {room.origin:#010x}", needed["model"], room.size))
        lines.append(f"it would {limit} {room.end:#010x}; try another pte_placement")
    for content in (*POOLS, "inputs"):
        if needed[content] > reserved[content]:
            flag = f"extra_build_flags=-D{POOL_FLAGS[content]}={needed[content]}, or " if content in POOL_FLAGS else ""
            place = f"the {TITLES[content]} in {layout.homes[content]}"
            lines += [_shortfall(place, needed[content], reserved[content]), f"try: {flag}{_REMEDIES[content]}"]
    if lines:
        raise KilnError(f"{what}: {lines[0]}", *lines[1:])


def spare_bytes(needed: Mapping[str, int], reserved: Mapping[str, int], layout: Layout) -> dict[str, int]:
    """By region: what the ELF sets aside beyond this model's needs, less the program if that lies outside it."""
    spare = dict.fromkeys(layout.homes.values(), 0)
    for content, name in layout.homes.items():
        spare[name] += reserved.get(content, 0) - needed.get(content, 0)
    return spare


def describe(sizes: Mapping[str, int], layout: Layout, peak_layer: str | None) -> str:
    lines = []
    for plan in plan_memory(sizes, layout):
        lines.append(f"{plan.region.name} at {plan.region.origin:#010x}: {plan.need:,} of {plan.region.size:,} bytes")
        lines += [f"  {line}" for line in plan.lines(peak_layer)]
    if layout.room:
        lines.append(f"room for a program at {layout.room.origin:#010x}: {layout.room.size:,} bytes")
    return "\n".join(lines) + "\n"


def _shortfall(place: str, need: int, budget: int) -> str:
    return f"{place} needs {format_size(need)} and has {format_size(budget)} ({format_size(need - budget)} over)"
