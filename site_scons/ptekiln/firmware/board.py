"""A board: its CPU, its peripherals, and what each memory region holds."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from ptekiln.errors import choose
from ptekiln.files import PACKAGE
from ptekiln.units import KIB, MIB

DEFAULT_BOARD = "corstone-300"


@dataclass(frozen=True)
class Region:
    name: str
    origin: int
    size: int
    holds: tuple[str, ...]  # of: code, data, stack, model, arena, scratch, inputs
    npu_port: str | None

    def __contains__(self, address: int) -> bool:
        return self.origin <= address < self.origin + self.size


@dataclass(frozen=True)
class Board:
    name: str
    cpu: str
    stack_size: int
    npu_base: int
    npu_irq: int
    uart_base: int
    qemu_machine: str
    qemu_nvic: str  # the object whose input lines are the CPU's interrupts
    regions: tuple[Region, ...]

    def region_of(self, content: str) -> Region:
        return next(region for region in self.regions if content in region.holds)


def find_board(name: str) -> Board:
    paths = {path.stem: path for path in sorted((PACKAGE / "targets").glob("*.toml"))}
    return read_board(paths[choose("board", name, paths)])


def read_board(path: Path) -> Board:
    fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    return Board(
        name=path.stem,
        cpu=fields["cpu"],
        stack_size=_bytes(fields["stack"]),
        npu_base=fields["npu"]["base"],
        npu_irq=fields["npu"]["irq"],
        uart_base=fields["uart"]["base"],
        qemu_machine=fields["qemu"]["machine"],
        qemu_nvic=fields["qemu"]["nvic"],
        regions=tuple(
            Region(name, region["origin"], _bytes(region["size"]), tuple(region["holds"]), region.get("npu_port"))
            for name, region in fields["regions"].items()
        ),
    )


def _bytes(size: str) -> int:
    number, unit = size.split()
    return int(number) * {"KiB": KIB, "MiB": MIB}[unit]
