"""A board: its CPU, its peripherals, and what each memory region holds."""

import itertools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ptekiln.errors import KilnError, choose
from ptekiln.files import PACKAGE, read_text, short_path
from ptekiln.program.needs import ALIGNMENT
from ptekiln.units import KIB, MIB

DEFAULT_BOARD = "corstone-300"
FORMAT = 1

_CONTENTS = ("code", "data", "stack", "model", "arena", "inputs", "scratch")
_ADDRESS_SPACE = 2**32
_INTERRUPTS = 480


@dataclass(frozen=True)
class Region:
    name: str
    origin: int
    size: int
    holds: tuple[str, ...]
    npu_port: str | None

    def __contains__(self, address: int) -> bool:
        return self.origin <= address < self.origin + self.size


@dataclass(frozen=True)
class QemuMachine:
    name: str
    nvic: str  # the object whose input lines are the CPU's interrupts


@dataclass(frozen=True)
class Board:
    name: str
    cpu: str
    stack_size: int
    npu_base: int
    npu_irq: int
    uart_base: int
    qemu: QemuMachine | None
    regions: tuple[Region, ...]

    def region_of(self, content: str) -> Region:
        return next(region for region in self.regions if content in region.holds)


def builtin_board(name: str) -> Path:
    paths = {path.stem: path.resolve() for path in sorted((PACKAGE / "targets").glob("*.toml"))}
    return paths[choose("board", name, paths)]


def read_board(path: Path, name: str) -> Board:
    text = read_text(path)
    try:
        top = _Table("", tomllib.loads(text))
        if top.fields.get("format", FORMAT) != FORMAT:
            raise KilnError(f"it has format {top.fields['format']}, and this version reads format {FORMAT}")
        top.allow("format", "cpu", "stack", "npu", "uart", "qemu", "regions")
        npu, regions = top.table("npu", "base", "irq"), top.table("regions")
        board = Board(
            name=name,
            cpu=top.text("cpu", r"cortex-m\d+[\w+.]*", "a value of -mcpu, such as cortex-m55"),
            stack_size=top.size("stack"),
            npu_base=npu.number("base", _ADDRESS_SPACE, multiple_of=4),
            npu_irq=npu.number("irq", _INTERRUPTS),
            uart_base=top.table("uart", "base").number("base", _ADDRESS_SPACE, multiple_of=4),
            qemu=_qemu(top.table("qemu", "machine", "nvic")) if "qemu" in top.fields else None,
            regions=tuple(_region(regions, key) for key in regions.fields),
        )
        _check_layout(board)
    except (KilnError, tomllib.TOMLDecodeError) as error:
        raise KilnError(f"{short_path(path)}: {error}") from None
    return board


@dataclass(frozen=True)
class _Table:
    """Getters that refuse a wrong value by its dotted name. Whatever passes is safe in C and in a linker script."""

    prefix: str
    fields: dict[str, Any]

    def allow(self, *keys: str) -> None:
        for key in self.fields.keys() - keys:
            nearest = choose(f"key in {self.prefix.rstrip('.') or 'the board'}:", key, keys)
            raise KilnError(f"{self.prefix}{key} is spelled {nearest}")

    def require(self, key: str, condition: object, wanted: str) -> Any:
        if not condition:
            found = f"is {self.fields[key]!r}" if key in self.fields else "is missing"
            raise KilnError(f"{self.prefix}{key} {found}; it must be {wanted}")
        return self.fields[key]

    def table(self, key: str, *allowed: str) -> "_Table":
        table = _Table(f"{self.prefix}{key}.", self.require(key, isinstance(self.fields.get(key), dict), "a table"))
        if allowed:
            table.allow(*allowed)
        return table

    def text(self, key: str, pattern: str, wanted: str) -> str:
        value = self.fields.get(key)
        return str(self.require(key, isinstance(value, str) and re.fullmatch(pattern, value, re.ASCII), wanted))

    def number(self, key: str, limit: int, multiple_of: int = 1) -> int:
        value = self.fields.get(key)
        wanted = f"a number below {limit:#x}" + (f", and a multiple of {multiple_of}" if multiple_of > 1 else "")
        return int(self.require(key, type(value) is int and 0 <= value < limit and value % multiple_of == 0, wanted))

    def size(self, key: str) -> int:
        match = re.fullmatch(r"\s*([0-9]{1,10}) *(B|KiB|MiB)?\s*", str(self.fields.get(key)))
        size = int(match[1]) * {"KiB": KIB, "MiB": MIB}.get(match[2], 1) if match else 0
        self.require(key, size and size % ALIGNMENT == 0, f'a size such as "512 KiB", and a multiple of {ALIGNMENT}')
        return size


def _qemu(table: _Table) -> QemuMachine:
    name = table.text("machine", r"[\w.-]+", "a QEMU machine's name")
    return QemuMachine(name, table.text("nvic", r"[\w./\[\]-]+", "a QEMU object's path"))


def _region(regions: _Table, name: str) -> Region:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise KilnError(f"the region name {name!r} may hold only letters, digits and underscores")
    table = regions.table(name, "origin", "size", "holds", "npu_port")
    holds = table.fields.get("holds", [])
    if not isinstance(holds, list):
        table.require("holds", False, f"a list out of: {', '.join(_CONTENTS)}")
    return Region(
        name,
        table.number("origin", _ADDRESS_SPACE, multiple_of=ALIGNMENT),
        table.size("size"),
        tuple(choose(f"content of {name}:", str(content), _CONTENTS) for content in holds),
        table.text("npu_port", "axi[01]", "axi0 or axi1") if "npu_port" in table.fields else None,
    )


def _check_layout(board: Board) -> None:
    for content in _CONTENTS:
        holders = [region.name for region in board.regions if content in region.holds]
        if len(holders) != 1:
            raise KilnError(f"exactly one region must hold '{content}', and {' and '.join(holders) or 'none'} does")
    for content in ("model", "scratch"):
        if not (region := board.region_of(content)).npu_port:
            raise KilnError(f"{region.name} holds '{content}', which the NPU must reach, and has no npu_port")
    ordered = sorted(board.regions, key=lambda region: region.origin)
    for lower, upper in itertools.pairwise(ordered):
        if upper.origin in lower:
            raise KilnError(f"{lower.name} ends at {lower.origin + lower.size:#x}, inside {upper.name}")
    if ordered[-1].origin + ordered[-1].size > _ADDRESS_SPACE:
        raise KilnError(f"{ordered[-1].name} ends past 4 GiB")
