"""Read a run's ending: did the firmware finish, and if not, why?"""

import re
from collections.abc import Iterator

from ptekiln.base.errors import KilnError
from ptekiln.base.units import count
from ptekiln.execution.launch import Ending, Launch
from ptekiln.firmware.image import Image
from ptekiln.firmware.protocol import EXIT
from ptekiln.program import pte
from ptekiln.program.bundle import program_in
from ptekiln.program.direct.constants import Constants
from ptekiln.program.direct.translation import steps_of
from ptekiln.program.payload import block_spans

_FAULT = re.compile(r"^Hard fault\. PC=(\w+) LR=(\w+) CFSR=(\w+) HFSR=(\w+) BFAR=(\w+)", re.MULTILINE)
_PC = re.compile(r"PC=(0x[0-9a-f]+)")
_CFSR_BITS = {
    0: "instruction fetch not allowed",
    1: "data access not allowed",
    8: "bus error on an instruction fetch",
    9: "bus error",
    10: "imprecise bus error",
    11: "bus error while unstacking",
    12: "bus error while stacking",
    16: "undefined instruction",
    17: "branch to a non-Thumb address",
    18: "bad exception return",
    19: "the FPU is off",
    20: "stack overflow",
    24: "unaligned access",
    25: "division by zero",
}
_CFSR_ADDRESS_IS_VALID = 1 << 15
_ERROR_PREFIXES = ("E ", "F ", "E:", "F:", "ERROR - ", "[critical]", "Hard fault")
_LONGEST_QUOTE = 200
_MOST_QUOTES = 20
_BLOCK_TITLES = {"cmd_data": "command stream", "weight_data": "weights"}


def require_clean_exit(
    ending: Ending, image: Image, executor: str, timeout: float, *, needs_exit_code: bool = True
) -> None:
    lines = ending.console.strip().splitlines()
    last_line = f"its last line: {lines[-1][:_LONGEST_QUOTE]}" if lines else "its log is empty"
    if ending.npu_error:
        raise KilnError(f"the NPU stopped: {ending.npu_error}")
    if fault := _FAULT.search(ending.console):
        raise _describe_fault(image, *(int(number, 16) for number in fault.groups()))
    if ending.timed_out:
        place = "" if ending.pc is None else f", and was at PC {image.locate(ending.pc)}"
        advice = "if it is only slow, raise timeout="
        advice += "" if needs_exit_code else "; it must end by a semihosted exit, or with the byte 0x04 on the UART"
        raise KilnError(f"the firmware did not finish within {timeout:g} s{place}", last_line, advice)
    if ending.crash:
        raise KilnError(f"{executor} ended before the firmware did", ending.crash, last_line)
    printed = EXIT.search(ending.console)
    status = ending.status or (int(printed[1]) if printed else ending.status)
    if status is None and (needs_exit_code or not lines):
        raise KilnError("the firmware ended without an exit code", last_line)
    errors = [line for line in lines if line.startswith(_ERROR_PREFIXES)]
    if errors or status:
        located = (_PC.sub(lambda pc: f"PC {image.locate(int(pc[1], 16))}", line) for line in errors[:_MOST_QUOTES])
        code = "" if status is None else f", with exit code {status}"
        raise KilnError(f"the firmware failed{code}", *(located if errors else [last_line]))


def describe_damage(loaded: bytes, launch: Launch) -> list[str]:
    """Where the program in the image is not the `.pte` that was built and checked."""
    built, parts = _as_built(launch)
    if loaded == built:
        return []
    if len(loaded) != len(built):
        return [f"the image holds another program: {len(loaded):,} bytes, where this one has {len(built):,}"]
    changed = [offset for offset, (a, b) in enumerate(zip(loaded, built, strict=True)) if a != b]
    first = changed[0]
    title, start = next(((title, span.start) for title, span in parts if first in span), ("the program", 0))
    return [
        f"the image differs from the .pte in {count(len(changed), 'byte')}; "
        f"the first is at {launch.program_span.start + first:#010x}, byte {first - start:,} of {title}"
    ]


def _as_built(launch: Launch) -> tuple[bytes, Iterator[tuple[str, range]]]:
    """With the titles and places of its parts."""
    data = launch.program.read_bytes()
    if not launch.is_direct:
        return data, _blocks(data)
    constants = Constants.of(steps_of(pte.read(data), launch.requirements.instructions))
    return bytes(constants), ((title, range(at, at + len(part))) for title, at, part in constants.pieces)


def _blocks(data: bytes) -> Iterator[tuple[str, range]]:
    for partition, payload in enumerate(pte.read(program_in(data)).payloads):
        start = data.find(payload)
        for name, span in block_spans(payload).items():
            title = f"partition {partition}'s {_BLOCK_TITLES.get(name, name)}"
            yield title, range(start + span.start, start + span.stop)


def _describe_fault(image: Image, pc: int, lr: int, cfsr: int, hfsr: int, bfar: int) -> KilnError:
    causes = ", ".join(cause for bit, cause in _CFSR_BITS.items() if cfsr >> bit & 1) or "an unexpected exception"
    address = f" at address {bfar:#010x}" if cfsr & _CFSR_ADDRESS_IS_VALID else ""
    return KilnError(
        f"the CPU faulted: {causes}{address}",
        f"PC {image.locate(pc)}, LR {image.locate(lr & ~1)}",
        f"CFSR {cfsr:#010x}, HFSR {hfsr:#010x}",
    )
