"""The NPU's fixed-point arithmetic."""

from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.int64]


class Rounding(Enum):
    NATURAL = auto()
    """To nearest, ties upwards: TOSA's SINGLE_ROUND."""
    DOUBLE = auto()
    """Once after 31 bits and again, with ties away from zero, after the rest: TOSA's DOUBLE_ROUND."""
    TRUNCATE = auto()
    """Downwards."""


def shift_right(values: Tensor, shift: Tensor | int, rounding: Rounding, *, first_shift: int = 31) -> Tensor:
    """Divide by 2**shift. Double rounding rounds for the first time after `first_shift` bits."""
    if rounding is Rounding.TRUNCATE:
        return values >> shift
    half = (1 << np.asarray(shift, np.uint64) >> 1).astype(np.int64)
    rounded = values + half
    if rounding is Rounding.DOUBLE and np.any(twice := np.greater(shift, first_shift)):
        nudge = twice * (1 << (first_shift - 1))
        rounded += np.where(values < 0, -nudge, nudge)
    rounded >>= shift
    return rounded


def divide(values: Tensor, divisor: Tensor) -> Tensor:
    """Divide to nearest, with ties away from zero."""
    quotient: Tensor = np.sign(values) * ((np.abs(values) + divisor // 2) // divisor)
    return quotient


def count_leading_zeros(values: Tensor) -> Tensor:
    """Of 32-bit values."""
    _, bit_length = np.frexp(values.astype(np.uint32).astype(np.float64))
    return 32 - bit_length.astype(np.int64)
