"""TFLite's approximations in fixed point. A number has 31 bits of fraction unless a function says otherwise."""

import math

import numpy as np

from ptekiln.program.int8.fixed_point import q31_product, rounding_shift
from ptekiln.tensors.arrays import Array

ONE = (1 << 31) - 1  # or as near as 32 bits come


def fixed(real: float, fraction_bits: int = 31) -> int:
    return round(real * (1 << fraction_bits))


def exp(exponents: Array, fraction_bits: int) -> Array:
    """Of numbers up to 0: a series for the last quarter, and a factor for each bit of the rest."""
    quarters, rest = np.divmod(exponents, 1 << (fraction_bits - 2))
    x = (rest << (31 - fraction_bits)) - fixed(1 / 8)
    x2 = q31_product(x, x)
    x3, x4 = q31_product(x2, x), q31_product(x2, x2)
    series = x + rounding_shift(q31_product(rounding_shift(x4, 2) + x3, fixed(1 / 3)) + x2, 1)
    powers = fixed(math.exp(-1 / 8)) + q31_product(fixed(math.exp(-1 / 8)), series)
    for bit in range(7):
        powers = np.where(~quarters >> bit & 1, q31_product(powers, fixed(math.exp(-(2**bit) / 4))), powers)
    return np.where(exponents < 0, powers, ONE)


def reciprocal_of_one_plus(x: Array) -> Array:
    return np.asarray(np.minimum(2 * _two_over_one_plus(x), ONE))


def logistic(x: Array) -> Array:
    """From 27 bits of fraction."""
    upper = reciprocal_of_one_plus(exp(-np.abs(x), 27))
    return np.select([x > 0, x < 0], [upper, ONE - upper], fixed(1 / 2))


def tanh(x: Array) -> Array:
    """From 27 bits of fraction. Read with one bit less, they are twice the number."""
    upper = 4 * (_two_over_one_plus(exp(-np.abs(x), 26)) - fixed(1, 29))
    return np.asarray(np.sign(x) * np.minimum(upper, ONE))


def reciprocal_root(integers: Array) -> Array:
    """From positive integers below 2 ** 27 to 20 bits of fraction: five steps of Newton's method, with 28 bits."""
    pairs = (29 - np.frexp(integers)[1].astype(np.int64)) // 2
    half = rounding_shift(integers << 2 * pairs >> 1, 1)
    estimate = np.full_like(half, fixed(1, 28))
    for _ in range(5):
        cube = np.minimum(q31_product(q31_product(estimate, estimate), estimate) << 6, ONE)
        estimate = (q31_product(fixed(3 / 2, 28), estimate) - q31_product(half, cube)) << 3
    roots = q31_product(q31_product(estimate, fixed(math.sqrt(1 / 2))), 1 << (9 + pairs))
    return np.where(integers > 1, roots, fixed(1, 20))


def _two_over_one_plus(x: Array) -> Array:
    """Three steps of Newton's method. The result has 29 bits of fraction."""
    half = (x + (1 << 31)) >> 1
    estimate = fixed(48 / 17, 29) + q31_product(half, fixed(-32 / 17, 29))
    for _ in range(3):
        estimate = estimate + 4 * q31_product(estimate, fixed(1, 29) - q31_product(half, estimate))
    return np.asarray(estimate)
