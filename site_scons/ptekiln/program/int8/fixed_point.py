"""The arithmetic of TFLite's int8 scheme, on int64 arrays that hold 32-bit values."""

import numpy as np
from numpy.typing import ArrayLike

from ptekiln.program.int8.layers import Levels
from ptekiln.tensors.arrays import Array


def wrapped(values: ArrayLike) -> Array:
    return np.asarray(values).astype(np.int32).astype(np.int64)


def q31_product(a: ArrayLike, b: ArrayLike) -> Array:
    """a * b / 2 ** 31, with ties rounded up."""
    return np.asarray((np.multiply(a, b, dtype=np.int64) + (1 << 30)) >> 31)


def rounding_shift(values: Array, right: ArrayLike) -> Array:
    """values / 2 ** right, with ties rounded away from zero."""
    bits = np.minimum(right, 40, dtype=np.int64)
    return np.asarray(np.sign(values) * ((np.abs(values) + (1 << bits >> 1)) >> bits))


def scaled(values: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Array:
    """Rounds twice: after the product, and after the shift."""
    shifted = wrapped(np.left_shift(values, np.maximum(shift, 0), dtype=np.int64))
    return rounding_shift(q31_product(shifted, multiplier), np.maximum(np.negative(shift), 0))


def to_levels(values: Array, levels: Levels) -> Array:
    return np.asarray(np.clip(values + levels.zero_point, levels.min, levels.max), np.int8)
