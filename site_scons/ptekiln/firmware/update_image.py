"""UPDATE: a program as the image that `NAME_load` takes. docs/updates.md has the format."""

import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from msgspec import Struct

from ptekiln.base import files
from ptekiln.base.units import align, format_size
from ptekiln.firmware.memory_plan import CACHE_LINE
from ptekiln.hardware.board import PORTS
from ptekiln.program.requirements import Requirements
from ptekiln.tensors.spec import Quantization, TensorSpec

FORMAT = 1

_MAGIC = b"KILNUPDT"
_HEADER = struct.Struct("<8s9I12xI")  # all but its own checksum
_CHECKSUM = struct.Struct("<I")
_QUANTIZATION = struct.Struct("<fi")
_NOT_QUANTIZED = Quantization(1.0, 0)


class Contract(Struct, frozen=True):
    """What a firmware and every model for it must agree on."""

    npu: str
    ports: tuple[str, ...]  # of the weights, scratch and fast scratch
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @classmethod
    def of(cls, target: str, ports: Sequence[str], requirements: Requirements) -> Self:
        return cls(target, tuple(ports), *(tuple(map(_end, specs)) for specs in _sides(requirements)))

    @property
    def codes(self) -> tuple[int, int, int]:
        """As the device compares them: the NPU, the ports and the interface."""
        ports = sum(PORTS.index(port) << 8 * number for number, port in enumerate(self.ports))
        interface = "; ".join(self.inputs) + " / " + "; ".join(self.outputs)
        return zlib.crc32(self.npu.encode()), ports, zlib.crc32(interface.encode())


def write_update(*, program: Path, requirements: Path, target: str, ports: Sequence[str], image: Path) -> str:
    needs = Requirements.load(requirements)
    files.write(image, data := pack(program.read_bytes(), needs, Contract.of(target, ports, needs)))
    return f"{image.name}, {format_size(len(data))}"


def pack(program: bytes, needs: Requirements, contract: Contract) -> bytes:
    ends = (spec.quantization or _NOT_QUANTIZED for specs in _sides(needs) for spec in specs)
    table = b"".join(_QUANTIZATION.pack(*quantization) for quantization in ends)
    program_at, header_size = _program_offset(needs), _HEADER.size + _CHECKSUM.size
    body = table.ljust(program_at - header_size, b"\0") + program
    pools = needs.arena_size, needs.scratch_size, needs.fast_scratch_size
    header = _HEADER.pack(
        _MAGIC, FORMAT, header_size + len(body), program_at, *contract.codes, *pools, zlib.crc32(body)
    )
    return header + _CHECKSUM.pack(zlib.crc32(header)) + body


def needed_room(needs: Requirements, program: Path) -> dict[str, int]:
    """By the parts of `reserve`. The size in `needs` may be a bundle's."""
    image = _program_offset(needs) + program.stat().st_size
    return {
        "arena": needs.arena_size,
        "scratch": needs.scratch_size,
        "fast_scratch": needs.fast_scratch_size,
        "image": image,
    }


def _program_offset(needs: Requirements) -> int:
    ends = len(needs.inputs) + len(needs.outputs)
    return align(_HEADER.size + _CHECKSUM.size + ends * _QUANTIZATION.size, CACHE_LINE)


def _sides(requirements: Requirements) -> tuple[Sequence[TensorSpec], Sequence[TensorSpec]]:
    return requirements.inputs, requirements.outputs


def _end(spec: TensorSpec) -> str:
    """This text is hashed into images, so it can change only with their format."""
    text = f"{spec.dtype}[{', '.join(map(str, spec.shape))}]"
    if list(spec.dim_order) != sorted(spec.dim_order):
        text += f" in the order {', '.join(map(str, spec.dim_order))}"
    return f"{text}, quantized" if spec.quantization else text
