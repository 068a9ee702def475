"""An image that the user linked: `env.CheckElf`, and `env.Run` for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln.errors import KilnError
from ptekiln.firmware.board import DEFAULT_BOARD, Board
from ptekiln.programs import QEMU
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.boards import find_board, with_npu
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.tensors import require_small
from ptekiln.rules.workspace import Workspace


@dataclass(frozen=True)
class Elf(Nodes):
    elf: File
    _board: Board
    _workspace: Workspace
    _folder: Dir
    check: File | None = None  # and the rest, once it is checked
    hex: File | None = None
    listing: File | None = None
    bin: Dir | None = None

    def main_files(self) -> list[File]:
        return [self.check or self.elf]

    @property
    def _subject(self) -> str:
        return str(self.elf.name)


@dataclass(frozen=True)
class ImageRun(Nodes):
    image: Elf
    verdict: File
    log: File

    def main_files(self) -> list[File]:
        return [self.verdict]


def adopt_elf(
    elf: PathLike, *, board: PathLike | None = None, target: str | None = None, build_dir: PathLike = "build"
) -> Elf:
    file, found = arguments.source_file("elf", elf), find_board(board or DEFAULT_BOARD)
    require_small("elf", Path(file.abspath), [file])
    hardware, workspace = with_npu(found.board, target), arguments.local_workspace(build_dir)
    name = arguments.variant(arguments.plain_name(Path(file.name).stem), [file, hardware.name, *found.choices, target])
    return Elf(file, hardware, workspace, workspace.root.Dir("elf").Dir(name))


def declare_elf_check(
    env: Any,
    elf: PathLike,
    *,
    board: PathLike | None = None,
    target: str | None = None,
    map: PathLike | None = None,
    scratch: str | Sequence[str] = (),
    build_dir: PathLike = "build",
) -> Elf:
    image = adopt_elf(elf, board=board, target=target, build_dir=build_dir)
    folder, stem = image._folder, Path(image.elf.name).stem
    result, conversions = folder.File("check.json"), [folder.File(f"{stem}.{suffix}") for suffix in ("hex", "lst")]
    stage(
        image._workspace,
        "CHECK",
        image._subject,
        "firmware.elf_check:check_elf",
        inputs={"elf": image.elf, "link_map": _map_file(map, image.elf)},
        settings={"board": image._board, "scratch": tuple(str(name) for name in arguments.listed(scratch))},
        outputs={"result": result, "conversions": conversions, "binaries": folder.Dir("bin")},
    )
    return replace(image, check=result, hex=conversions[0], listing=conversions[1], bin=folder.Dir("bin"))


def declare_image_run(image: Elf, timeout: float | None) -> ImageRun:
    folder = image._folder.Dir(arguments.variant("run", [timeout] if timeout else []))
    verdict, log = stage(
        image._workspace,
        "RUN",
        image._subject,
        "execution.foreign:run_image",
        inputs={"elf": image.elf},
        also_reads=filter(None, [image.check]),
        settings={"board": image._board, "timeout": timeout},
        untracked={"tool": find_qemu(image._board)},
        outputs={"verdict": folder.File("verdict.json"), "console": folder.File("uart.log")},
        always=True,
    )
    return ImageRun(image, verdict, log)


def find_qemu(board: Board) -> Path:
    if not board.qemu:
        advice = "use executor=fvp or gdb" if board.fvp else "use executor=gdb"
        advice += ", or leave board out to run on the Corstone-300's map"
        raise KilnError(f"{board.name} cannot be run on QEMU: its board file has no qemu key", advice)
    return QEMU.find()


def _map_file(given: PathLike | None, elf: File) -> File | None:
    """SCons need not know that the link writes it. The ELF comes first among the stage's inputs."""
    if given is None or not elf.has_builder():
        return arguments.source_file("map", given) if given else None
    name = given[0] if isinstance(given, Sequence) and not isinstance(given, str) else given
    file = graph().fs.File(str(arguments.location(name, is_source=False)))
    if not file.has_builder():
        graph().SideEffect(file, elf)
    return file
