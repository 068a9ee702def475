"""What generated code keeps of a `.pte`: command streams, weights, constant tensors and the initial state."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ptekiln.base.units import align
from ptekiln.hardware.targets import ALIGNMENT
from ptekiln.program.direct.steps import Buffer, Computation, Steps, sources_of


class Piece(NamedTuple):
    title: str
    offset: int
    data: bytes


@dataclass
class Constants:
    pieces: list[Piece] = field(default_factory=list)
    partitions: list[tuple[Piece, Piece]] = field(default_factory=list)  # the commands and the weights of each
    tensors: dict[Buffer, Piece] = field(default_factory=dict)  # state that starts as zeros needs none
    arrays: dict[bytes, Piece] = field(default_factory=dict)  # that the kernels' records point to

    @classmethod
    def of(cls, program: Steps) -> Self:
        constants = cls()
        for number, payload in enumerate(program.partitions):
            commands = constants._add(f"partition {number}'s command stream", payload.commands)
            constants.partitions.append((commands, constants._add(f"partition {number}'s weights", payload.weights)))
        for buffer in [*(source for step in program.steps for source in sources_of(step)), *program.outputs]:
            if buffer.constant is not None and buffer not in constants.tensors:
                constants.tensors[buffer] = constants._add("a constant tensor", buffer.constant)
        for kernel in (step.kernel for step in program.steps if isinstance(step, Computation)):
            for data in (array.data for array in kernel.constants if array.data not in constants.arrays):
                constants.arrays[data] = constants._add(f"the constants of {kernel.function}", data)
        for buffer in program.state:
            if buffer.initial and any(buffer.initial):
                constants.tensors[buffer] = constants._add("the initial state", buffer.initial)
        return constants

    @property
    def size(self) -> int:
        """C has no empty array."""
        return self.pieces[-1].offset + len(self.pieces[-1].data) if self.pieces else 1

    def __bytes__(self) -> bytes:
        data = bytearray(self.size)
        for piece in self.pieces:
            data[piece.offset : piece.offset + len(piece.data)] = piece.data
        return bytes(data)

    def _add(self, title: str, data: bytes) -> Piece:
        """The partitions of a `.tflite` all have the same weights."""
        if same := next((piece for piece in self.pieces if piece.data == data), None):
            return same
        self.pieces.append(piece := Piece(title, align(self.size, ALIGNMENT) if self.pieces else 0, data))
        return piece
