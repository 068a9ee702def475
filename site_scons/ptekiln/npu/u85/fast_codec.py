"""Decodes the U85's fast weight format: a header, then plain bytes or indices into a palette."""

import numpy as np
from numpy.typing import NDArray

from ptekiln.npu.arithmetic import from_sign_and_magnitude
from ptekiln.npu.bitfields import Field, Word, flag, sign_extend
from ptekiln.npu.errors import WeightError
from ptekiln.npu.weight_order import round_up

HEADER_SIZE = ALIGNMENT = 32
PALETTE_SIZE = 16
ENTRY_BITS = 9


class Header(Word):
    plain = flag(0)
    small_palette = flag(1)
    offset = Field(104, 8, lambda bits: sign_extend(bits, 8))
    """Was added to plain weights, to make them fit a byte."""
    palette = Field(112, PALETTE_SIZE * ENTRY_BITS, int)


def decode_fast_weights(stream: bytes, count: int) -> NDArray[np.int16]:
    """The weights in the order of the stream, which must hold exactly `count`."""
    header = Header(int.from_bytes(stream[:HEADER_SIZE], "little"))
    width = 8 if header.plain else 2 if header.small_palette else 4
    if len(stream) != (size := HEADER_SIZE + round_up(-(-count * width // 8), ALIGNMENT)):
        raise WeightError(f"the weight stream has {len(stream):,} bytes where {count:,} weights take {size:,}")
    if header.plain:
        return np.frombuffer(stream, np.int8, count, HEADER_SIZE).astype(np.int16) - np.int16(header.offset)
    codes = [header.palette >> (ENTRY_BITS * index) & ((1 << ENTRY_BITS) - 1) for index in range(PALETTE_SIZE)]
    packed = np.frombuffer(stream, np.uint8, offset=HEADER_SIZE)
    indices = packed[:, None] >> np.arange(0, 8, width, dtype=np.uint8) & ((1 << width) - 1)
    return np.asarray(from_sign_and_magnitude(np.array(codes))[indices.ravel()[:count]], np.int16)
