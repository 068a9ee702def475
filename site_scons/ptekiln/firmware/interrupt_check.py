"""Whether the NPU's interrupt leads to the driver. If it does not, the first inference never returns."""

import functools
import struct

import capstone

from ptekiln.firmware.board import Board
from ptekiln.firmware.image import Image, Span

_HANDLER = "ethosu_irq_handler"
_SYSTEM_VECTORS = 16
_MOST_CALLS = 4  # from a vector to the driver


class _Calls:
    def __init__(self, image: Image) -> None:
        self._image, self._functions = image, {span.start: span for span in image.functions.values() if span.size}
        self._decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
        self._decoder.skipdata = True
        self._callees = functools.cache(self._read_callees)

    def reaches(self, start: int, goal: int, depth: int = _MOST_CALLS) -> bool:
        return start == goal or (depth > 0 and any(self.reaches(to, goal, depth - 1) for to in self._callees(start)))

    def address_is_taken(self, start: int) -> bool:
        """As a word of data, or as the lower half in a MOVW."""
        word, half = struct.pack("<I", start | 1), f"#{(start | 1) & 0xFFFF:#x}"
        return any(word in section.data for section in self._image.sections.values()) or any(
            mnemonic == "movw" and operands.endswith(half)
            for span in self._functions.values()
            for mnemonic, operands in self._instructions(span)
        )

    def _read_callees(self, start: int) -> set[int]:
        instructions = self._instructions(self._functions.get(start, Span(start, 0)))
        branches = (operands for mnemonic, operands in instructions if mnemonic[0] == "b" and operands[:1] == "#")
        return {int(operands[1:], 0) for operands in branches} & self._functions.keys()

    def _instructions(self, span: Span) -> list[tuple[str, str]]:
        return [(line[2], line[3]) for line in self._decoder.disasm_lite(self._image.bytes_at(*span), span.start)]


def can_follow_calls(image: Image) -> bool:
    """Not in a stripped image, nor where link-time optimization has dissolved the driver's functions."""
    return bool(image.exported & {_HANDLER, "ethosu_init"})


def interrupt_problem(image: Image, board: Board) -> str | None:
    if (table := image.vector_table) is None:
        return "it has no vector table that leads to its entry point\n  KEEP the table's section in the linker script"
    vectors = [image.word_at(table + 4 * index) & ~1 for index in range(_SYSTEM_VECTORS + board.npu_irq + 1)]
    starts = {span.start: name for name, span in image.functions.items()}
    vector, advice = vectors[-1], f"\n  have the handler of IRQ {board.npu_irq} call {_HANDLER}"
    if _HANDLER not in image.functions:
        return f"the NPU's interrupt is not wired: nothing calls {_HANDLER}{advice}"
    calls, goal = _Calls(image), image.functions[_HANDLER].start
    if calls.reaches(vector, goal):
        return None
    size = next((span.size for span in image.objects.values() if span.start == table), 4 * len(vectors))
    for irq in range(size // 4 - _SYSTEM_VECTORS):
        if calls.reaches(image.word_at(table + 4 * (_SYSTEM_VECTORS + irq)) & ~1, goal):
            return f"{_HANDLER} is wired to IRQ {irq}, and the NPU's is {board.npu_irq}{advice}"
    # NVIC_SetVector and an RTOS's own table both need the address of a function that leads there.
    if any(calls.reaches(start, goal) and calls.address_is_taken(start) for start in starts if start != vectors[1]):
        return None
    return f"the NPU's interrupt is not wired: its vector leads to {starts.get(vector, 'no function')}{advice}"
