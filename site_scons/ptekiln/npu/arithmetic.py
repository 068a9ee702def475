"""The NPU's fixed-point arithmetic."""

from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.int64]

SHIFT_MASK = 0x3F
WIDEST = 1 << 62


class Rounding(Enum):
    NATURAL = auto()
    """To nearest, ties upwards: TOSA's SINGLE_ROUND."""
    DOUBLE = auto()
    """Once after 31 bits and again, with ties away from zero, after the rest: TOSA's DOUBLE_ROUND."""
    DOUBLE_UPWARDS = auto()
    """Twice as well, with both ties upwards."""
    SYMMETRIC = auto()
    """To nearest, ties away from zero."""
    TOWARDS_ZERO = auto()
    TRUNCATE = auto()
    """Downwards."""


def shift_right(values: Tensor, shift: Tensor | int, rounding: Rounding, *, headroom: int = 0) -> Tensor:
    """Divide by 2**shift. Double rounding first rounds after 31 bits, less any `headroom` that the shift allows for."""
    if rounding is Rounding.TRUNCATE:
        return values >> shift
    if rounding in (Rounding.SYMMETRIC, Rounding.TOWARDS_ZERO):
        of_magnitude = Rounding.NATURAL if rounding is Rounding.SYMMETRIC else Rounding.TRUNCATE
        signed: Tensor = np.sign(values) * shift_right(np.abs(values), shift, of_magnitude)
        return signed
    half = (1 << np.asarray(shift, np.uint64) >> 1).astype(np.int64)
    rounded = values + half
    if rounding is not Rounding.NATURAL and np.any(twice := np.greater(shift, 31 - headroom)):
        nudge = twice * (1 << 30 >> headroom)
        rounded += np.where(values < 0, -nudge, nudge) if rounding is Rounding.DOUBLE else nudge
    rounded >>= shift
    return rounded


def rescale(
    values: Tensor, multiplier: Tensor | int, shift: Tensor | int, rounding: Rounding, *, headroom: int = 0
) -> Tensor:
    """Multiply, then shift right. A product too wide for NumPy's integers is computed in Python's."""
    if max(-int(values.min()), int(values.max())) * int(np.max(multiplier)) < WIDEST:
        return shift_right(values * multiplier, shift, rounding, headroom=headroom)
    exact = shift_right(values.astype(object) * multiplier, shift, rounding, headroom=headroom)
    return exact.clip(-WIDEST, WIDEST).astype(np.int64)


def divide(values: Tensor, divisor: Tensor) -> Tensor:
    """Divide to nearest, with ties away from zero."""
    quotient: Tensor = np.sign(values) * ((np.abs(values) + divisor // 2) // divisor)
    return quotient


def from_sign_and_magnitude(codes: Tensor) -> NDArray[np.int16]:
    """Both weight formats keep a weight's sign in its lowest bit."""
    magnitudes, negative = np.divmod(codes, 2)
    return np.where(negative, -magnitudes, magnitudes).astype(np.int16)


def count_leading_zeros(values: Tensor) -> Tensor:
    """Of 32-bit values."""
    _, bit_length = np.frexp(values.astype(np.uint32).astype(np.float64))
    return 32 - bit_length.astype(np.int64)
