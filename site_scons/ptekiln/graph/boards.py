"""A board, by its name or its file."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn

from SCons.Node.FS import File

from ptekiln.base.console import console
from ptekiln.base.errors import KilnError, choose, concerning
from ptekiln.base.files import short_path
from ptekiln.base.names import plain_name
from ptekiln.base.toml_table import Table
from ptekiln.graph.paths import path_of, settings_file, shipped
from ptekiln.graph.records import Program
from ptekiln.hardware.board import DEFAULT_BOARD, HOST, SHIPPED, Board, builtin_board, builtin_boards, read_board
from ptekiln.hardware.targets import ARM_CONFIG, CORES, NPUS, TARGETS, Instructions, Target, instructions_of
from ptekiln.options.sections import SectionChoice, Sections, read_choice
from ptekiln.options.sources import path_from
from ptekiln.options.table import ProgramOptions

# By what they can run. The Cortex-M55 and its kin come last.
_LESSER_CORES = (("m0", "m0plus", "m1", "m23"), ("m3",), ("m4",), ("m7",), ("m33", "m35p"))


class BoardFile(NamedTuple):
    board: Board
    file: File
    is_builtin: bool
    notes: tuple[str, ...] = ()  # where its CPU is not the target's

    @property
    def users_file(self) -> File | None:
        return None if self.is_builtin else self.file

    @property
    def sections(self) -> SectionChoice:
        try:
            return read_choice(self.board.sections.split(","))
        except KilnError as error:
            self._refuse("sections", error)

    @property
    def vela_config(self) -> File | None:
        """Beside the board file, or else one of ours, so that a copy of our board file needs no other."""
        if not (name := self.board.vela and self.board.vela.config) or name == ARM_CONFIG:
            return None
        if not self._path(name).is_file() and name in (path.name for path in SHIPPED.glob("*.ini")):
            return shipped("targets", name)
        return self._named_file("vela", name)

    @property
    def startup(self) -> File | None:
        if not self.board.startup:
            return None
        file = self._named_file("startup", self.board.startup)
        if b"kiln_board_init" not in path_of(file).read_bytes():  # the weak one would silently take its place
            self._refuse("startup", f"{file.name} must define void kiln_board_init(void)")
        return file

    def _path(self, name: str) -> Path:
        return path_from(path_of(self.file).parent, name)

    def _named_file(self, key: str, name: str) -> File:
        if not (path := self._path(name)).is_file():
            self._refuse(key, f"{key}: there is no file {short_path(path)}")
        return settings_file(key, path)

    def _refuse(self, key: str, problem: object) -> NoReturn:
        with concerning("board"):
            Table.read(path_of(self.file)).refuse(key, problem)


@concerning("board")
def find_board(given: str | Path) -> BoardFile:
    if is_host(given):
        advice = f"give {', '.join(builtin_boards())} or a .toml file"
        raise KilnError("this needs a board, and not the host", advice)
    file = settings_file("board", builtin_board(given) if isinstance(given, str) else given, [".toml"])
    return BoardFile(read_board(path_of(file), plain_name(path_of(file).stem)), file, isinstance(given, str))


def is_host(given: str | Path | None) -> bool:
    return isinstance(given, str) and given.lower() == HOST


def named_board(given: str | Path | None) -> BoardFile | None:
    return find_board(given) if given and not is_host(given) else None


def programs_board(options: ProgramOptions) -> BoardFile | None:
    """The one that a program is compiled for, if any."""
    target = options.target
    return board_for(options.board, target) if target.runs_on_board and named_board(options.board) else None


def instructions_for(options: ProgramOptions) -> Instructions:
    """Those that the CPU's kernels are specialized for."""
    if found := programs_board(options):
        return instructions_of(found.board.cpu)
    return instructions_of(options.target.name) if options.target.is_core else "helium"


def sections_for(program: Program, choice: SectionChoice) -> Sections:
    if found := programs_board(program.options):
        choice = choice.over(found.sections)
    return choice.sections(program.vela.settings if program.vela else None)


def cpu_flags_for(program: Program) -> tuple[str, ...]:
    found = programs_board(program.options) or board_for(None, program.compiled_for)
    assert found
    return found.board.cpu_flags


def default_target(given: str | Path | None) -> Target:
    found = named_board(given)
    if found and found.board.npu_base is None:
        runnable = (name for name in CORES if _can_run(found.board, name))
        return TARGETS[
            found.board.core if found.board.core in CORES else max(runnable, key=_level, default="cortex-m0plus")
        ]
    return TARGETS[found.board.npu_target] if found and found.board.npu_target else ProgramOptions.target.default


def board_for_program(given: str | Path | None, options: ProgramOptions) -> BoardFile | None:
    """The program's own board is the default."""
    if not options.target.npu:
        return board_for(given or (options.board if options.target.is_core else None), options.target)
    is_told = options.board or options.system_config != options.target.npu.system_config or options.config != ARM_CONFIG
    if not is_told and (found := named_board(given)) and found.board.vela:
        _warn_of_arms_settings(found.board.name)
    return board_for(given or options.board, options.target)


@functools.cache
def _warn_of_arms_settings(board: str) -> None:
    console.warning(f"the program is not compiled with the Vela settings of {board}: give that board to Pte()")


def board_for(given: str | Path | None, target: Target) -> BoardFile | None:
    """None for the host."""
    if is_host(given) or not (given or target.runs_on_board):
        return None
    if not target.runs_on_board:
        problem = f"a program for {target.name} runs on the host, and not on a board"
        raise KilnError(problem, "leave board out", option="board")
    found = find_board(given or CORES.get(target.name, DEFAULT_BOARD))
    if target.is_core:
        return _with_core(found, target.name)
    with_npu(found.board, target)
    return found


def _with_core(found: BoardFile, core: str) -> BoardFile:
    """A board runs the code of any lesser core."""
    board = found.board
    if board.core == core:
        return found
    if not _can_run(board, core):
        raise KilnError(
            f"{board.name} has a {board.cpu}, which cannot run code for a {core}", "leave target out", option="target"
        )
    if board.core not in CORES:  # which only the board's own flags describe
        return found
    note = f"the code is for a {core}, and {board.name} has a {board.core}"
    return found._replace(board=replace(board, cpu=core, float_abi=None), notes=(note,))


def _can_run(board: Board, core: str) -> bool:
    return _level(core) <= _level(board.core)


def _level(core: str) -> int:
    return next(
        (level for level, cores in enumerate(_LESSER_CORES) if core.removeprefix("cortex-") in cores),
        len(_LESSER_CORES),
    )


@concerning("target")
def with_npu(board: Board, target: Target) -> Board:
    name = choose("target", target.name, NPUS)
    if board.npu_base is None:
        raise KilnError(f"{board.name} has no NPU, so it cannot take target={name}", "leave target out")
    if board.npu_target not in (None, name):
        raise KilnError(f"{board.name} has an {board.npu_target}, not an {name}", f"use target={board.npu_target}")
    return replace(board, npu_target=name)
