"""The data of one Ethos-U delegate, in the block format that ExecuTorch's backend reads."""

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ptekiln.base import files
from ptekiln.base.units import align

WEIGHTS_REGION = 0
SCRATCH_REGION = 1
FAST_SCRATCH_REGION = 2

_BLOCK_HEADER = struct.Struct("<16sI12x")
_BLOCK_ALIGNMENT = 16
_NPU_CONFIG = slice(8, 12)
_COUNT = struct.Struct("<I")
_PORT = struct.Struct("<9i")


@dataclass(frozen=True)
class Port:
    """Where the command stream expects an input, or leaves an output."""

    shape: tuple[int, ...]  # always six dimensions
    element_size: int
    offset: int
    region: int

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.element_size

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.size)


@dataclass(frozen=True)
class Payload:
    commands: bytes
    weights: bytes
    scratch_size: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    @property
    def npu_config(self) -> int:
        """The CONFIG register of the NPU that the commands are for."""
        return int.from_bytes(self.commands[_NPU_CONFIG], "little")

    def pack(self) -> bytes:
        blocks = {
            "vela_bin_stream": b"",
            "cmd_data": self.commands,
            "weight_data": self.weights,
            "scratch_size": _COUNT.pack(self.scratch_size),
            "inputs": _pack_ports(self.inputs),
            "outputs": _pack_ports(self.outputs),
            "vela_end_stream": b"",
        }
        return b"".join(
            _BLOCK_HEADER.pack(name.encode(), len(data)) + data.ljust(align(len(data), _BLOCK_ALIGNMENT), b"\0")
            for name, data in blocks.items()
        )

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        blocks = {name: data[span.start : span.stop] for name, span in block_spans(data).items()}
        (scratch_size,) = _COUNT.unpack(blocks["scratch_size"])
        inputs, outputs = _unpack_ports(blocks["inputs"]), _unpack_ports(blocks["outputs"])
        return cls(blocks["cmd_data"], blocks["weight_data"], scratch_size, inputs, outputs)


@dataclass(frozen=True)
class Streams:
    """What Vela made of a whole program."""

    payloads: list[bytes]  # by partition
    fast_scratch_size: int  # for which a payload has no block

    def save(self, path: Path) -> None:
        members = {f"partition{index}": payload for index, payload in enumerate(self.payloads)}
        files.write_archive(path, {"fast_scratch_size": str(self.fast_scratch_size).encode(), **members})

    @classmethod
    def load(cls, path: Path) -> Self:
        size, *payloads = files.read_archive(path).values()
        return cls(payloads, int(size))


def is_npu_payload(data: bytes) -> bool:
    return data.startswith(b"vela_bin_stream")


def block_spans(data: bytes) -> dict[str, range]:
    spans, position = {}, 0
    while position < len(data):
        name, size = _BLOCK_HEADER.unpack_from(data, position)
        position += _BLOCK_HEADER.size
        spans[name.rstrip(b"\0").decode()] = range(position, position + size)
        position += align(size, _BLOCK_ALIGNMENT)
    return spans


def _pack_ports(ports: tuple[Port, ...]) -> bytes:
    rows = (_PORT.pack(*port.shape, port.element_size, port.offset, port.region) for port in ports)
    return _COUNT.pack(len(ports)) + b"".join(rows)


def _unpack_ports(data: bytes) -> tuple[Port, ...]:
    rows = _PORT.iter_unpack(data[_COUNT.size :])
    return tuple(Port(tuple(shape), element_size, offset, region) for *shape, element_size, offset, region in rows)
