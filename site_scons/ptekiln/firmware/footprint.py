"""What a linked runner takes of a board, as the summary file has it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ptekiln import files
from ptekiln.firmware.board import Board
from ptekiln.firmware.layout import TITLES, Layout
from ptekiln.firmware.memory_plan import needed_sizes
from ptekiln.program.needs import Needs

_IN_FLASH = ("code", "model")
_IN_RAM = ("data", "stack", "arena", "scratch", "fast_scratch")  # an application has no use for the input staging


def read_footprint(board: Board, layout: Layout, memory: Path, facts: Path) -> dict[str, Any]:
    """Of the model's needs, even where the ELF sets more aside for a program that is loaded later."""
    linked, planned = files.read_json(memory), files.read_json(facts)
    sizes = {"code": linked["code"], "data": linked["data"], **planned["needed"]}

    def parts(region: str) -> dict[str, int]:
        contents = (content for content, home in layout.homes.items() if home == region and sizes.get(content))
        return {TITLES.get(content, content): sizes[content] for content in contents}

    regions = {
        r.name: {"used": linked["regions"][r.name] - planned["spare"][r.name], "size": r.size, "parts": parts(r.name)}
        for r in board.regions
        if r.name in layout.homes.values()
    }
    return {"memory": regions, "footprint": _footprint(sizes)}


def program_footprint(needs: Needs) -> dict[str, dict[str, int]]:
    """Without any code, for a program that goes into the user's own firmware."""
    return _footprint(needed_sizes(needs, stack_size=0))


def _footprint(sizes: Mapping[str, int]) -> dict[str, dict[str, int]]:
    groups = {"flash": _IN_FLASH, "ram": _IN_RAM}
    return {name: {TITLES.get(c, c): sizes[c] for c in group if sizes.get(c)} for name, group in groups.items()}
