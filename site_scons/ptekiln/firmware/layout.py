"""Where each thing lies on a board. Vela's memory mode decides that, and so the linker and the NPU's routing agree."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ptekiln.base.errors import KilnError
from ptekiln.base.units import KIB, format_size
from ptekiln.hardware.board import Board, Region
from ptekiln.hardware.targets import ALIGNMENT
from ptekiln.hardware.vela_settings import VelaSettings

TITLES = {
    "model": "program",
    "arena": "tensor arena",
    "inputs": "input staging",
    "scratch": "NPU scratch",
    "fast_scratch": "fast scratch",
    "trace": "ETDump buffer",
}

_SHADOW_SCALE = 8
_LINKED_FIRST = ("vectors", "code", "data", "stack")  # these stay at the start of their region
_SMALLEST_CODE = 8 * KIB


@dataclass(frozen=True)
class Layout:
    regions: tuple[Region, ...]  # as much of each as the linker may fill
    homes: Mapping[str, str]  # a region's name for each content
    ports: tuple[str, ...]  # of the weights, scratch and fast scratch
    room: Region | None  # for a program that is not in the ELF
    shadow_offset: int | None  # of AddressSanitizer
    notes: tuple[str, ...]  # where the board is not what Vela assumed

    def home(self, content: str) -> Region:
        return next(region for region in self.regions if region.name == self.homes[content])


def lay_out(board: Board, vela: VelaSettings | None, address: int | None, *, shadow: bool = False) -> Layout:
    areas = {"model": vela.weights, "scratch": vela.scratch} if vela else {}
    areas |= {"fast_scratch": vela.cache} if vela and vela.cache else {}
    mode = vela.memory_mode if vela else ""
    homes = {content: board.holders(content)[0] for content in ("code", "data", "stack", "arena", "inputs")}
    homes["vectors"] = next(iter(board.holders("vectors")), homes["code"])
    if not vela:  # ExecuTorch's runtime has a use for scratch even then
        homes["model"] = board.holders("model")[0] if address is None else _region_at(board, address, None)
        homes["scratch"] = homes["arena"]
    for content, area in areas.items():
        if content == "model" and address is not None:
            homes[content] = _region_at(board, address, area.port)
        else:
            homes[content] = _reached_through(board, content, area.port, mode)

    regions, room, shadow_offset = {region.name: region for region in board.regions}, None, None
    if shadow:
        whole = homes["stack"]
        regions[whole.name] = kept = replace(whole, size=whole.size - whole.size // _SHADOW_SCALE)
        shadow_offset = kept.end - kept.origin // _SHADOW_SCALE
    if address is not None:
        name = homes["model"].name
        others = [content for content, home in homes.items() if home.name == name and content != "model"]
        regions[name], room = _divide(regions[name], address, others, board.stack_size)
    notes = tuple(
        f"{homes[content].name} stands in for the SRAM in which {mode} has the {TITLES[content]}"
        for content, area in areas.items()
        if area.memory == "Sram" and homes[content].npu_ports[0] != "axi0"
    )
    names = {content: region.name for content, region in homes.items()}
    return Layout(tuple(regions.values()), names, vela.ports if vela else (), room, shadow_offset, notes)


def _reached_through(board: Board, content: str, port: str, memory_mode: str) -> Region:
    key = content.removeprefix("fast_")
    if reached := [region for region in board.holders(key) if port in region.npu_ports]:
        return min(reached, key=lambda region: region.npu_ports.index(port))
    raise KilnError(
        f"{memory_mode} has the {TITLES[content]} on the NPU's port {port}, and {board.name} has no place for it there",
        f"choose another memory_mode, or add '{key}' to what a region on {port} holds in the board file",
        option="memory_mode",
    )


def _region_at(board: Board, address: int, port: str | None) -> Region:
    usable = [r for r in board.regions if port in (None, *r.npu_ports) and ("model" in r.holds or not r.holds)]
    spans = ", ".join(map(str, usable))
    region = next((region for region in board.regions if address in region), None)
    if region in usable:
        return region
    if not region:
        problem = f"is out of the {'NPU' if port else 'CPU'}'s reach: {board.name} has no memory there"
    elif region.holds and "model" not in region.holds:
        problem = f"would overlap the {' and '.join(region.holds)} in {region.name}"
        problem += "" if region.npu_ports or not port else ", and is out of the NPU's reach"
    else:
        problem = f"is out of the NPU's reach: its port {port} does not lead to {region.name}"
    raise KilnError(f"pte_placement {address:#x} {problem}", f"choose an address in: {spans or 'another board'}")


def _divide(region: Region, address: int, others: list[str], stack_size: int) -> tuple[Region, Region]:
    """Into the linker's part and the program's, whatever the model: the linker gets the larger of what lies below the
    address and the upper half of what lies above it."""
    below, above = address - region.origin, region.end - address
    least = _SMALLEST_CODE * ("code" in others) + stack_size * ("stack" in others)
    fixed = [content for content in others if content in _LINKED_FIRST]
    if above <= 0 or (fixed and below <= least):
        what = f"the {' and '.join(fixed)} at the start" if above > 0 else "AddressSanitizer's shadow at the end"
        advice = f"leave more than {format_size(least)} below it" if above > 0 else "choose a lower address"
        raise KilnError(f"pte_placement {address:#x} would overlap {what} of {region.name}", advice)
    if fixed or not others or below >= above // 2:
        return replace(region, size=below), replace(region, origin=address, size=above)
    half = above // 2 // ALIGNMENT * ALIGNMENT
    return replace(region, origin=address + half, size=above - half), replace(region, origin=address, size=half)
