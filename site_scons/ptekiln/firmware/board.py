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
HOST = "host"  # in place of a board
FORMAT = 1
PORTS = ("axi0", "axi1")

_CONTENTS = ("vectors", "code", "data", "stack", "model", "arena", "inputs", "scratch")
_ADDRESS_SPACE = 2**32
_INTERRUPTS = 480


@dataclass(frozen=True)
class Region:
    name: str
    origin: int
    size: int
    holds: tuple[str, ...]
    npu_ports: tuple[str, ...]  # its own comes first

    @property
    def end(self) -> int:
        return self.origin + self.size

    def __contains__(self, address: int) -> bool:
        return self.origin <= address < self.end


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
    timing_adapters: tuple[int, ...]  # by port
    uart_base: int
    qemu: QemuMachine | None
    fvp: str | None
    regions: tuple[Region, ...]

    def holders(self, content: str) -> list[Region]:
        return [region for region in self.regions if content in region.holds]


def builtin_board(name: str) -> Path:
    paths = {path.stem: path.resolve() for path in sorted((PACKAGE / "targets").glob("*.toml"))}
    return paths[choose("board", name, [*paths, HOST])]


def read_board(path: Path, name: str) -> Board:
    text = read_text(path)
    try:
        top = _Table("", tomllib.loads(text))
        if top.fields.get("format", FORMAT) != FORMAT:
            raise KilnError(f"it has format {top.fields['format']}, and this version reads format {FORMAT}")
        top.allow("format", "cpu", "stack", "npu", "uart", "qemu", "fvp", "regions")
        npu, regions = top.table("npu", "base", "irq", "timing_adapters"), top.table("regions")
        board = Board(
            name=name,
            cpu=top.text("cpu", r"cortex-m\d+[\w+.]*", "a value of -mcpu, such as cortex-m55"),
            stack_size=top.size("stack"),
            npu_base=npu.number("base", _ADDRESS_SPACE, multiple_of=4),
            npu_irq=npu.number("irq", _INTERRUPTS),
            timing_adapters=_timing_adapters(npu),
            uart_base=top.table("uart", "base").number("base", _ADDRESS_SPACE, multiple_of=4),
            qemu=_qemu(top.table("qemu", "machine", "nvic")) if "qemu" in top.fields else None,
            fvp=top.text("fvp", "sse-3[02]0", "sse-300 or sse-320") if "fvp" in top.fields else None,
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


def _timing_adapters(npu: _Table) -> tuple[int, ...]:
    if (bases := npu.fields.get("timing_adapters")) is None:
        return ()
    npu.require("timing_adapters", isinstance(bases, list) and len(bases) == len(PORTS), "an address for each port")
    by_port = _Table("npu.timing_adapters.", dict(zip(PORTS, bases, strict=True)))
    return tuple(by_port.number(port, _ADDRESS_SPACE, multiple_of=4) for port in PORTS)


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
    ports = table.fields.get("npu_port", [])
    ports = ports if isinstance(ports, list) else [ports]
    if not all(port in PORTS for port in ports):
        table.require("npu_port", False, "axi0, axi1, or a list of both")
    return Region(
        name,
        table.number("origin", _ADDRESS_SPACE, multiple_of=ALIGNMENT),
        table.size("size"),
        tuple(choose(f"content of {name}:", str(content), _CONTENTS) for content in holds),
        tuple(ports),
    )


def _check_layout(board: Board) -> None:
    for content in _CONTENTS:
        holders = board.holders(content)
        is_for_npu = content in ("model", "scratch")  # the memory mode chooses among their holders
        if (not holders and content != "vectors") or (len(holders) > 1 and not is_for_npu):
            names = " and ".join(region.name for region in holders) or "none"
            raise KilnError(f"{'a' if is_for_npu else 'exactly one'} region must hold '{content}', and {names} does")
        if unreached := [region.name for region in holders if is_for_npu and not region.npu_ports]:
            raise KilnError(f"{unreached[0]} holds '{content}', which the NPU must reach, and has no npu_port")
    ordered = sorted(board.regions, key=lambda region: region.origin)
    for lower, upper in itertools.pairwise(ordered):
        if upper.origin in lower:
            raise KilnError(f"{lower.name} ends at {lower.end:#x}, inside {upper.name}")
    if ordered[-1].end > _ADDRESS_SPACE:
        raise KilnError(f"{ordered[-1].name} ends past 4 GiB")
