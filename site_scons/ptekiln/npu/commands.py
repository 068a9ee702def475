"""Splits a command stream into commands. The encoding is the same in every family."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

WORD_SIZE = 4
HAS_PAYLOAD = 0x4000


class Command(NamedTuple):
    offset: int
    code: int
    """The opcode, with `HAS_PAYLOAD` where a second word follows."""
    value: int
    """The 16-bit parameter or, where there is a payload, the payload with the parameter above it."""

    @property
    def size(self) -> int:
        return 2 * WORD_SIZE if self.code & HAS_PAYLOAD else WORD_SIZE


def decode(stream: bytes) -> Iterator[Command]:
    """The commands, up to the last one that is whole."""
    offset = 0
    while offset + WORD_SIZE <= len(stream):
        code, value = struct.unpack_from("<HH", stream, offset)
        if code & HAS_PAYLOAD:
            if offset + 2 * WORD_SIZE > len(stream):
                return
            value = value << 32 | struct.unpack_from("<I", stream, offset + WORD_SIZE)[0]
        command = Command(offset, code, value)
        yield command
        offset += command.size
