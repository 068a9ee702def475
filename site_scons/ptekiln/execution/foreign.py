"""RUN, for an image that the user linked. Its outputs are its own, so the verdict rests on how it ends."""

import logging
import re
from pathlib import Path
from typing import Any

from ptekiln import files, npu
from ptekiln.errors import KilnError
from ptekiln.execution import diagnosis
from ptekiln.execution.job import Ending
from ptekiln.execution.qemu_machine import Machine, boot
from ptekiln.firmware.board import Board
from ptekiln.firmware.image import Image, Span
from ptekiln.firmware.processor import require_arm
from ptekiln.firmware.protocol import EXIT
from ptekiln.firmware.streams import find_streams
from ptekiln.target import DEFAULT_TARGET, TARGETS
from ptekiln.units import count, format_size

log = logging.getLogger(__name__)

_SECONDS = 120
_SHOWN_LINES = 20
_STACK_LIMITS = ("__StackLimit", "kiln_stack_limit")
_UNUSED_STACK = b"\xa5"


def run_image(*, tool: Path, board: Board, elf: Path, timeout: float | None, console: Path, verdict: Path) -> str:
    image, timeout = Image.read(elf), timeout or _SECONDS
    require_arm(image)
    target = TARGETS[board.npu_target or next((stream.target for stream in find_streams(image)), DEFAULT_TARGET)]
    windows = [
        npu.Window(region.name, origin, region.size, writable=True)
        for region in board.regions
        for origin in board.aliases(region.origin) * bool(region.npu_ports)
    ]
    with boot(tool, board, elf, {}, semihosting_in=console.parent) as machine:
        stack = _paint_stack(machine, image)
        log.info("running on QEMU")
        ending = machine.run(target, windows, timeout)
        peak = _peak_stack(machine, stack) if stack and not ending.crash and ending.status is None else None
    files.write(console, ending.console)
    record: dict[str, Any] = {"executor": "qemu", "target": target.name, "npu_invocations": ending.npu_invocations}
    record |= {"peak_stack": peak} if peak else {}
    try:
        diagnosis.require_clean_exit(ending, image, "QEMU", timeout, needs_exit_code=False)
    except KilnError as error:
        files.write_json(verdict, record | {"passed": False, "verdict": str(error).splitlines()[0]})
        raise KilnError(str(error), f"the device's log: {files.short_path(console)}") from None
    outcome = _outcome(ending)
    files.write_json(verdict, record | {"passed": True, "verdict": outcome})
    facts = [f"QEMU, {count(ending.npu_invocations, f'simulated {target.name} invocation')}", outcome]
    facts += [f"peak stack {format_size(peak)}"] if peak else []
    return "\n  ".join([", ".join(facts), *_last_lines(ending.console, console)])


def _outcome(ending: Ending) -> str:
    has_code = ending.status is not None or EXIT.search(ending.console)
    return "exit code 0" if has_code else "no error in its log, and no exit code"


def _paint_stack(machine: Machine, image: Image) -> Span | None:
    """CMSIS's start-up files name its limit."""
    limit = next((image.addresses[name] for name in _STACK_LIMITS if name in image.addresses), None)
    top = image.word_at(image.vector_table) if image.vector_table is not None else 0
    if limit is None or not 0 < top - limit <= 1 << 24 or image.bytes_at(limit, top - limit).strip(b"\0"):
        return None
    machine.memory.write(limit, _UNUSED_STACK * (top - limit))
    return Span(limit, top - limit)


def _peak_stack(machine: Machine, stack: Span) -> int | None:
    used = len(machine.memory.read(*stack).lstrip(_UNUSED_STACK))
    return used if used < stack.size else None  # its start-up code has cleared the stack, or painted it


def _last_lines(text: str, console: Path) -> list[str]:
    lines = [re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", line)[:200] for line in text.strip().splitlines()]
    cut = [f"... the whole log: {files.short_path(console)}"] if len(lines) > _SHOWN_LINES else []
    return [*cut, *lines[-_SHOWN_LINES:]]
