"""Splits a command stream into commands and runs them in order. The encoding is the same in every family."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from ptekiln.npu.errors import NpuError

WORD_SIZE = 4
HAS_PAYLOAD = 0x4000
OP_STOP = 0x0000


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


class Interpreter(ABC):
    """One run of one stream. A family supplies the meaning of the commands."""

    bytes_done = 0

    @abstractmethod
    def perform(self, command: Command) -> None: ...

    @abstractmethod
    def name_of(self, command: Command) -> str: ...

    def run(self, stream: bytes) -> None:
        for index, command in enumerate(decode(stream)):
            end = command.offset + command.size
            try:
                if command.code != OP_STOP:
                    self.perform(command)
                elif end < len(stream):
                    raise NpuError(f"it stops the NPU with {len(stream) - end:,} bytes of the stream unread")
            except NpuError as error:
                where = f"NPU command {index} ({self.name_of(command)}) at byte offset {command.offset:#x}"
                raise type(error)(f"{where}: {error}") from None
            self.bytes_done = end
            if command.code == OP_STOP:
                return
        raise NpuError(f"the NPU's command stream ends after {len(stream):,} bytes without an OP_STOP")
