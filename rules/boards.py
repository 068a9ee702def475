"""A board, by its name or its file."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from SCons.Node.FS import File

from ptekiln.errors import KilnError, choose
from ptekiln.firmware.board import Board, builtin_board, read_board
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.target import TARGETS


class BoardFile(NamedTuple):
    board: Board
    file: File
    choices: list[object]


def find_board(given: PathLike) -> BoardFile:
    is_builtin = isinstance(given, str) and arguments.is_bare_name(given)
    if is_builtin and str(given).lower() == "host":
        raise KilnError("this needs a board, and not the host", "give corstone-300, corstone-320 or a .toml file")
    file = arguments.settings_file("board", builtin_board(str(given)) if is_builtin else given, [".toml"])
    board = read_board(Path(file.abspath), arguments.plain_name(Path(file.name).stem))
    return BoardFile(board, file, [] if is_builtin else [file])


def with_npu(board: Board, target: str | None) -> Board:
    if not target:
        return board
    name = choose("target", target, TARGETS)
    if board.npu_target not in (None, name):
        raise KilnError(f"{board.name} has an {board.npu_target}, not an {name}", f"use target={board.npu_target}")
    return replace(board, npu_target=name)
