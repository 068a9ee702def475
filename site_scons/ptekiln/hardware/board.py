"""A board: its CPU, its peripherals, and what each memory region holds."""

import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path

from ptekiln.base.errors import choose
from ptekiln.base.files import PACKAGE
from ptekiln.base.toml_table import Table
from ptekiln.hardware.targets import ALIGNMENT, NPUS

DEFAULT_BOARD = "corstone-300"
SHIPPED = PACKAGE / "targets"  # our board files, and the Vela files that they name
HOST = "host"  # in place of a board
FORMAT = 1
PORTS = ("axi0", "axi1")
WITHOUT_FPU = ("cortex-m0", "cortex-m0plus", "cortex-m1", "cortex-m3", "cortex-m23")
FLOAT_ABIS = ("hard", "softfp", "soft")

_CONTENTS = ("vectors", "code", "data", "stack", "model", "arena", "inputs", "scratch")
_KEYS = (
    *("format", "extends", "cpu", "float_abi", "stack", "secure_bit", "npu", "vela", "sections", "startup"),
    *("uart", "qemu", "fvp", "regions"),
)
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

    def __str__(self) -> str:
        return f"{self.name} ({self.origin:#010x} to {self.end:#010x})"


@dataclass(frozen=True)
class QemuMachine:
    name: str
    nvic: str  # the object whose input lines are the CPU's interrupts, for the NPU to raise one


@dataclass(frozen=True)
class VelaDefaults:
    """For the options of these names. A path is as the board file has it, so that a stage's record has no folder."""

    config: str | None = None
    system_config: str | None = None
    memory_mode: str | None = None


@dataclass(frozen=True)
class Board:
    name: str
    cpu: str
    float_abi: str | None  # if the board insists on one
    stack_size: int
    secure_bit: int  # which tells the two addresses of each memory and peripheral apart, or 0
    npu_target: str | None  # none if the board comes with any
    npu_base: int | None  # none if it has no NPU
    npu_irq: int
    timing_adapters: tuple[int, ...]  # by port
    uart_base: int | None
    qemu: QemuMachine | None
    fvp: str | None
    regions: tuple[Region, ...]
    vela: VelaDefaults | None = None
    sections: str = ""  # as the option of that name is written
    startup: str | None = None  # a C file

    @property
    def cpu_flags(self) -> tuple[str, ...]:
        """For a compiler of unknown version. GCC 12 lacks the Cortex-M85, which runs the same instructions."""
        cpu = self.cpu.replace("cortex-m85", "cortex-m55")
        return f"-mcpu={cpu}", "-mthumb", f"-mfloat-abi={self.float_abi or self.best_float_abi}"

    @property
    def core(self) -> str:
        return self.cpu.partition("+")[0]

    @property
    def best_float_abi(self) -> str:
        return "soft" if self.core in WITHOUT_FPU or "+nofp" in self.cpu.replace("+nofp.dp", "") else "hard"

    def holders(self, content: str) -> list[Region]:
        return [region for region in self.regions if content in region.holds]

    def aliases(self, address: int) -> list[int]:
        return list(dict.fromkeys([address, address ^ self.secure_bit]))

    def region_of(self, start: int, size: int = 1) -> Region | None:
        """The one that holds the whole span, under either of its addresses."""
        spans = ((alias, region) for alias in self.aliases(start) for region in self.regions)
        return next((region for alias, region in spans if alias in region and alias + size <= region.end), None)


def builtin_boards() -> dict[str, Path]:
    return {path.stem: path.resolve() for path in sorted(SHIPPED.glob("*.toml"))}


def builtin_board(name: str) -> Path:
    paths = builtin_boards()
    return paths[choose("board", name, [*paths, HOST])]


def read_board(path: Path, name: str) -> Board:
    top = Table.read(path)
    if (number := top.fields.get("format", FORMAT)) != FORMAT:
        top.require("format", type(number) is int, f"a whole number with no quotes, such as {FORMAT}")
        top.refuse("format", f"it has format {number}, and this version reads format {FORMAT}")
    top.allow(*_KEYS)
    if "extends" in top.fields:
        top = _extended(top)
    npu = top.table("npu", "target", "base", "irq", "timing_adapters") if "npu" in top.fields else None
    regions = top.table("regions")
    uart = top.table("uart", "base") if "uart" in top.fields else None
    board = Board(
        name=name,
        cpu=top.text("cpu", r"cortex-m\d+[\w+.]*", "a value of -mcpu, such as cortex-m55"),
        float_abi=top.choice("float_abi", FLOAT_ABIS),
        stack_size=top.size("stack", ALIGNMENT),
        secure_bit=_secure_bit(top),
        npu_target=npu.choice("target", NPUS) if npu else None,
        npu_base=_address(npu, "base") if npu else None,
        npu_irq=npu.number("irq", _INTERRUPTS) if npu else 0,
        timing_adapters=_timing_adapters(npu) if npu else (),
        uart_base=_address(uart, "base") if uart else None,
        qemu=_qemu(top.table("qemu", "machine", "nvic"), has_npu=bool(npu)) if "qemu" in top.fields else None,
        fvp=top.text("fvp", "sse-3[02]0", "sse-300 or sse-320") if "fvp" in top.fields else None,
        regions=tuple(_region(regions, key) for key in regions.fields),
        vela=_vela(top.table("vela", "config", "system_config", "memory_mode")) if "vela" in top.fields else None,
        sections=top.text("sections", ".+", 'text such as "cmsis,model=.qspi"') if "sections" in top.fields else "",
        startup=top.text("startup", r"[^\0]+\.c", "the path of a C file") if "startup" in top.fields else None,
    )
    _check_contents(board, regions)
    _check_addresses(board, regions)
    return board


def _extended(top: Table) -> Table:
    """A table such as `npu` or `regions` keeps the entries that the file does not name."""
    boards = builtin_boards()
    fields = Table.read(boards[top.choose("extends", "board to extend:", str(top.fields["extends"]), boards)]).fields
    for key, value in top.fields.items():
        are_tables = isinstance(value, dict) and isinstance(fields.get(key), dict)
        fields[key] = fields[key] | value if are_tables else value
    return replace(top, fields=fields)


def _vela(table: Table) -> VelaDefaults:
    return VelaDefaults(**{key: table.text(key, r"[^\0]+", "text") for key in table.fields})


def _address(table: Table, key: str) -> int:
    return table.number(key, _ADDRESS_SPACE, multiple_of=4)


def _secure_bit(top: Table) -> int:
    if "secure_bit" not in top.fields:
        return 0
    return int(top.require("secure_bit", _address(top, "secure_bit").bit_count() == 1, "one bit, such as 0x1000_0000"))


def _timing_adapters(npu: Table) -> tuple[int, ...]:
    if (bases := npu.fields.get("timing_adapters")) is None:
        return ()
    is_list = isinstance(bases, list) and len(bases) == len(PORTS)
    usable = is_list and all(type(base) is int and 0 <= base < _ADDRESS_SPACE and not base % 4 for base in bases)
    return tuple(npu.require("timing_adapters", usable, "an address for each port, each a multiple of 4"))


def _qemu(table: Table, *, has_npu: bool) -> QemuMachine:
    name = table.text("machine", r"[\w.-]+", "a QEMU machine's name")
    return QemuMachine(name, table.text("nvic", r"[\w./\[\]-]+", "a QEMU object's path") if has_npu else "")


def _region(regions: Table, name: str) -> Region:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        regions.refuse(name, f"the region name {name!r} may hold only letters, digits and underscores")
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
        table.size("size", ALIGNMENT),
        tuple(table.choose("holds", f"content of {name}:", str(content), _CONTENTS) for content in holds),
        tuple(ports),
    )


def _check_contents(board: Board, regions: Table) -> None:
    has_npu = board.npu_base is not None
    for content in _CONTENTS:
        holders = [region.name for region in board.holders(content)]
        is_for_npu = has_npu and content in ("model", "scratch")  # the memory mode chooses among their holders
        is_optional = content == "vectors" or (content == "scratch" and not has_npu)
        if (not holders and not is_optional) or (len(holders) > 1 and not is_for_npu):
            rule = f"{'a' if is_for_npu else 'exactly one'} region must hold '{content}'"
            found = f"{' and '.join(holders)} do" if holders else "none does"
            regions.refuse(holders[-1] if holders else None, f"{rule}, and {found}")
        for region in board.holders(content):
            if is_for_npu and not region.npu_ports:
                problem = f"{region.name} holds '{content}', which the NPU must reach, and has no npu_port"
                regions.refuse(region.name, problem)


def _check_addresses(board: Board, regions: Table) -> None:
    ordered = sorted(board.regions, key=lambda region: region.origin)
    for lower, upper in itertools.pairwise(ordered):
        if upper.origin in lower:
            regions.refuse(upper.name, f"{lower.name} ends at {lower.end:#x}, inside {upper.name}")
    for first, second in itertools.combinations(board.regions, 2):
        if (alias := first.origin ^ board.secure_bit) < second.end and second.origin < alias + first.size:
            regions.refuse(
                second.name, f"{second.name} overlaps {first.name}, which secure_bit also puts at {alias:#x}"
            )
    if ordered[-1].end > _ADDRESS_SPACE:
        regions.refuse(ordered[-1].name, f"{ordered[-1].name} ends past 4 GiB")
