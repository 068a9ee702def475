"""Where firmware can run. Each executor is a row of abilities, a way to find it, and one function that runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ptekiln.base.errors import KilnError
from ptekiln.base.late import Late
from ptekiln.hardware.board import DEFAULT_BOARD, HOST, Board
from ptekiln.hardware.fvps import builtin_board_for, find_fvp
from ptekiln.hardware.remote import Remote, remote_from_environment
from ptekiln.hardware.targets import CORES, Target
from ptekiln.hardware.tools import QEMU_SYSTEM

if TYPE_CHECKING:
    import ptekiln.execution.executors.fvp
    import ptekiln.execution.executors.gdb
    import ptekiln.execution.executors.host
    import ptekiln.execution.executors.qemu
    from ptekiln.execution.launch import Ending, Launch

    code = ptekiln.execution.executors
else:
    code = Late("ptekiln.execution.executors")

Access = TypeVar("Access")  # what `find` gives and `execute` takes: an emulator's path, a server's address


class Wanted(NamedTuple):
    """What an executor is asked to run."""

    target: Target
    board: Board | None
    scratch_dir: Path | None
    remote: Remote | None


@dataclass(frozen=True, repr=False)
class Executor(Generic[Access]):
    name: str
    title: str
    find: Callable[[Wanted], Access]  # called as the graph is declared, so that it refuses before anything is built
    execute: "Callable[[Launch, Access], Ending]"
    runs_boards: bool = True  # or else the host's runner
    board_for: Callable[[Target], str] | None = None  # if it has a default of its own
    stand_in: Callable[[Target, Board], str | None] | None = None  # the board that it runs in place of one it lacks
    seconds_per_call: int = 120
    simulates_npu: bool = False  # with our simulator
    counts_npu_events: bool = False
    takes_remote: bool = False  # it is real hardware, and so runs one image at a time
    runs_users_images: bool = False

    def __repr__(self) -> str:
        return self.name

    def stand_in_for(self, target: Target, board: Board | None) -> str | None:
        return self.stand_in(target, board) if self.stand_in and board else None


def find_qemu(board: Board) -> Path:
    if not board.qemu:
        raise KilnError(
            f"an image that is linked for {board.name} cannot be run on QEMU: its board file has no qemu key",
            f"check it without run=1, or link it for {DEFAULT_BOARD}",
            option="board",
        )
    return QEMU_SYSTEM.find()


def _qemu_with_console(wanted: Wanted) -> Path:
    board = wanted.board
    assert board
    if board.qemu and board.uart_base is None:
        problem = f"{board.name} cannot be run on QEMU: its board file has no uart key"
        raise KilnError(problem, "use executor=gdb", option="board")
    return find_qemu(board)


def _qemus_stand_in(target: Target, board: Board) -> str | None:
    return None if board.qemu else CORES.get(target.name, DEFAULT_BOARD)


def _fvps_stand_in(target: Target, board: Board) -> str | None:
    return None if board.fvp else builtin_board_for(target)


def _fvp(wanted: Wanted) -> Path:
    assert wanted.board
    return find_fvp(wanted.target, wanted.board).tool.find(wanted.scratch_dir)


def _gdb_server(wanted: Wanted) -> Remote:
    return wanted.remote or remote_from_environment()


def _nothing(_: Wanted) -> None:
    return None


def _no_board(_: Target) -> str:
    return HOST


_ALL: list[Executor[Any]] = [  # the first that fits a build is its default
    Executor(
        "qemu",
        "QEMU",
        _qemu_with_console,
        code.qemu.execute,
        stand_in=_qemus_stand_in,
        simulates_npu=True,
        runs_users_images=True,
    ),
    Executor(
        "fvp",
        "the FVP",
        _fvp,
        code.fvp.execute,
        board_for=builtin_board_for,
        stand_in=_fvps_stand_in,
        seconds_per_call=600,
        counts_npu_events=True,
    ),
    Executor("gdb", "the GDB server's target", _gdb_server, code.gdb.execute, takes_remote=True),
    Executor(HOST, "the host", _nothing, code.host.execute, runs_boards=False, board_for=_no_board, simulates_npu=True),
]
EXECUTORS = {executor.name: executor for executor in _ALL}


def default_executor(*, on_board: bool, is_remote: bool = False) -> Executor[Any]:
    return next(one for one in _ALL if (one.takes_remote if is_remote else one.runs_boards == on_board))
