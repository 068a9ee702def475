"""The manual's tables that restate the code's own. Run as a script in a clone, this rewrites them in docs/."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ptekiln.firmware.operators import ALL_KERNELS
from ptekiln.hardware.board import DEFAULT_BOARD, builtin_boards, read_board
from ptekiln.hardware.executors import EXECUTORS, default_executor
from ptekiln.hardware.targets import CORES, FLOAT, NPUS, TARGETS, instructions_of
from ptekiln.options.sections import PRESETS, Sections
from ptekiln.tensors.spec import STORED_TYPES

COMMAND = "python -m ptekiln.cli.reference_tables"
DOCS = Path(__file__).resolve().parents[3] / "docs"

Rows = Iterator[Sequence[str]]  # the first is the heading

_MARKED = re.compile(r"^<!-- table (\w+)\b.*?^<!-- end of table -->$", re.DOTALL | re.MULTILINE)
_KERNEL_FORMS = {"plain": "Plain C", "dsp": "DSP", "helium": "Helium"}
_INTEGERS = frozenset({"bool", "uint8", "int8", "int16", "int32", "int64"})
_TYPE_GROUPS = {frozenset(STORED_TYPES): "any", _INTEGERS: "integers", _INTEGERS | {"float32"}: "numbers"}


def _targets() -> Rows:
    yield "`target`", "`quantize`", "`system_config`", "`memory_mode`", "`executor`"
    alike: dict[tuple[str, ...], list[str]] = {}
    for target in TARGETS.values():
        number_format = "float" if target.number_formats[0] == FLOAT else target.number_formats[0]
        vela = (target.npu.system_config, target.npu.memory_mode) if target.npu else ("", "")
        executor = default_executor(on_board=target.runs_on_board).name
        alike.setdefault((number_format, *vela, executor), []).append(target.name)
    for defaults, names in alike.items():
        yield _code(*names), *map(_code, defaults)


def _cores() -> Rows:
    yield "`target`", "Kernels", "Default `board`", "The CPU that QEMU emulates"
    boards = builtin_boards()
    for core, board in CORES.items():
        emulated = read_board(boards[board], board).core
        yield _code(core), _KERNEL_FORMS[instructions_of(core)], _code(board), _code(emulated)


def _boards() -> Rows:
    yield "`board`", "CPU", "NPU", "QEMU machine", "FVP"
    for name, path in builtin_boards().items():
        board = read_board(path, name)
        npu = "none" if board.npu_base is None else _code(board.npu_target) or "chosen by `target`"
        machine = board.qemu.name if board.qemu else None
        yield f"[`{name}`](../targets/{path.name})", _code(board.core), npu, _code(machine), _code(board.fvp)


def _executors() -> Rows:
    yield "`executor`", "Default `board` for an Ethos-U", "Our NPU simulator", "Runs `elf=`", "Seconds for each sample"
    for executor in EXECUTORS.values():
        boards = [executor.board_for(TARGETS[npu]) for npu in NPUS] if executor.board_for else [DEFAULT_BOARD]
        abilities = map(_yes_or_no, (executor.simulates_npu, executor.runs_users_images))
        yield _code(executor.name), _code(*boards), *abilities, str(executor.seconds_per_call)


def _sections() -> Rows:
    yield "Preset", *map(_code, Sections._fields)
    for name, preset in PRESETS.items():
        cells = {field: _code(section) for field, section in preset.usual._asdict().items()}
        if preset.model_in_sram:
            cells["model"] += f"; `{preset.model_in_sram}` if the memory mode has the model in SRAM"
        if preset.scratch_in_dram:
            cells["scratch"] += f"; `{preset.scratch_in_dram}` if the memory mode has scratch in DRAM"
        yield _code(name), *cells.values()


def _operators() -> Rows:
    yield "Operators", "First input", "Last output", "Exact"
    alike: dict[tuple[str, ...], list[str]] = {}
    for kernel in ALL_KERNELS:
        traits = _types(kernel.types.first), _types(kernel.types.last), _yes_or_no(kernel.exact)
        alike.setdefault(traits, []).append(kernel.name.removeprefix("aten::"))
    for shared, names in alike.items():
        yield _code(*names), *shared


TABLES: dict[str, Callable[[], Rows]] = {
    "targets": _targets,
    "cores": _cores,
    "boards": _boards,
    "executors": _executors,
    "sections": _sections,
    "operators": _operators,
}


def tables_in(page: str) -> list[str]:
    return _MARKED.findall(page)


def refreshed(page: str) -> str:
    return _MARKED.sub(lambda marked: _table(marked[1]), page)


def stale_pages(docs: Path) -> list[Path]:
    texts = {page: page.read_text(encoding="utf-8") for page in sorted(docs.rglob("*.md"))}
    return [page for page, text in texts.items() if refreshed(text) != text]


def _table(name: str) -> str:
    heading, *rows = TABLES[name]()
    lines = [_line(heading), "|" + "---|" * len(heading), *map(_line, rows)]
    return "\n".join([f"<!-- table {name}, made by: {COMMAND} -->", "", *lines, "", "<!-- end of table -->"])


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _code(*names: str | None) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names) if name)


def _types(dtypes: frozenset[str]) -> str:
    return _TYPE_GROUPS.get(dtypes) or ", ".join(dtype for dtype in STORED_TYPES if dtype in dtypes)


def _yes_or_no(holds: bool) -> str:
    return "yes" if holds else "no"


if __name__ == "__main__":
    for stale in stale_pages(DOCS):
        stale.write_text(refreshed(stale.read_text(encoding="utf-8")), encoding="utf-8")
        print(f"rewrote {stale.relative_to(DOCS.parent)}")
