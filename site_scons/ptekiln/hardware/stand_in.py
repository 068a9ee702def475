"""A Corstone that takes the place of a board which no emulator has."""

from dataclasses import replace

from ptekiln.hardware.board import Board, Region


def standing_in(corstone: Board, board: Board, *, is_alone: bool = False) -> Board:
    """With room for whatever fits the board: what has a larger region there moves to the Corstone's DDR.

    If the CPU `is_alone` with the model, its count of instructions matters, so the code stays that for the board's.
    """
    ddr = max(corstone.regions, key=lambda region: region.size)

    def staying_in(region: Region) -> tuple[str, ...]:
        return tuple(
            content
            for content in region.holds
            if content == "vectors" or all(theirs.size <= region.size for theirs in board.holders(content))
        )

    holds = {region: staying_in(region) for region in corstone.regions if region is not ddr}
    moved = [content for region, kept in holds.items() for content in region.holds if content not in kept]
    holds[ddr] = tuple(dict.fromkeys([*ddr.holds, *moved]))
    if "code" in moved and not corstone.holders("vectors"):  # the CPU reads them at a fixed address
        holds[corstone.holders("code")[0]] += ("vectors",)
    return replace(
        corstone,
        cpu=board.cpu if is_alone else corstone.cpu,
        float_abi=board.float_abi,
        stack_size=board.stack_size,
        regions=tuple(replace(region, holds=holds[region]) for region in corstone.regions),
    )
