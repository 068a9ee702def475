"""Arm's Fixed Virtual Platforms: which one has a target's NPU, and its parameters."""

from dataclasses import dataclass

from ptekiln.base.errors import KilnError
from ptekiln.hardware.board import Board
from ptekiln.hardware.targets import Target
from ptekiln.hardware.tools import Tool


@dataclass(frozen=True)
class Fvp:
    platform: str  # as a board file names it
    executable: str
    board: str  # the prefixes of its parameters
    npu: str
    more: tuple[str, ...] = ()

    @property
    def tool(self) -> Tool:
        advice = (
            "Arm offers it under a licence; put it on PATH or name its folder with scratch_dir=, or use executor=qemu"
        )
        return Tool(self.executable, "run on the FVP", advice)

    def parameters(self, macs: int, pmu_trace: str | None = None) -> list[str]:
        parameters = [
            f"{self.npu}.num_macs={macs}",
            f"{self.board}.visualisation.disable-visualisation=1",
            f"{self.board}.telnetterminal0.start_telnet=0",
            f"{self.board}.uart0.out_file=-",
            f"{self.board}.uart0.shutdown_on_eot=1",
            *self.more,
        ]
        if pmu_trace:
            parameters.append(f"{self.npu}.extra_args=--pmu-trace {pmu_trace}")
        return parameters


FVPS = {
    "ethos-u55": Fvp("sse-300", "FVP_Corstone_SSE-300_Ethos-U55", "mps3_board", "ethosu"),
    "ethos-u65": Fvp("sse-300", "FVP_Corstone_SSE-300_Ethos-U65", "mps3_board", "ethosu"),
    "ethos-u85": Fvp(
        "sse-320",
        "FVP_Corstone_SSE-320",
        "mps4_board",
        "mps4_board.subsystem.ethosu",
        ("vis_hdlcd.disable_visualisation=1", "mps4_board.uart0.unbuffered_output=1"),
    ),
}


def _fvp_for(target: Target) -> Fvp:
    if not target.npu:
        raise KilnError(
            f"executor=fvp is for Ethos-U targets, and not for {target.name}", "use executor=qemu", option="executor"
        )
    return FVPS[target.family]


def builtin_board_for(target: Target) -> str:
    return _fvp_for(target).platform.replace("sse", "corstone")


def find_fvp(target: Target, board: Board) -> Fvp:
    if (fvp := _fvp_for(target)).platform != board.fvp:
        raise KilnError(
            f"the FVP that has an {target.name} is {fvp.executable}, and {board.name} is not its board",
            f'use board={builtin_board_for(target)}, or a board file with fvp = "{fvp.platform}"',
            option="board",
        )
    return fvp
