"""Bring a layer's channels into the narrow form that the packed kernels' requantization needs."""

import bisect
from dataclasses import dataclass

import numpy as np

from ptekiln.program.int8.fixed_point import scaled, to_levels
from ptekiln.program.int8.layers import Filter, Levels, Scale
from ptekiln.tensors.arrays import Array

_LONGEST_SHIFT = 22  # the zero point is added before it, and must fit
_SUM_LIMIT = 1 << 30  # a sum is doubled
_HALF = 1 << 30


@dataclass(frozen=True)
class Channels:
    """Each array has a row or a value for each output channel."""

    weights: Array
    biases: Array  # with the input's zero point folded in
    multipliers: Array  # not negative
    right_shifts: Array  # from 1 to _LONGEST_SHIFT


def folded_biases(weights: Array, biases: Array | None, input_zero_point: int) -> Array:
    """For sums over the input's levels as they are. `weights` has a row for each channel."""
    return np.asarray((0 if biases is None else biases) - input_zero_point * weights.sum(axis=1, dtype=np.int64))


def narrowed(layer: Filter, weights: Array) -> Channels | None:
    """Channels that give the layer's very outputs for every input, or None if there are none."""
    weights = weights.astype(np.int64)
    biases = folded_biases(weights, layer.biases, layer.input_zero_point)
    multipliers, shifts = np.array(layer.scales, np.int64).T
    for channel in np.flatnonzero(~_are_narrow(weights, biases, multipliers, shifts)):
        if not (step := _as_step(weights[channel], int(biases[channel]), layer.scales[channel], layer.levels)):
            return None
        weights[channel], biases[channel], (multipliers[channel], shifts[channel]) = step
    if not _are_narrow(weights, biases, multipliers, shifts).all():
        return None
    return Channels(weights.astype(np.int8), biases, multipliers, -shifts)


def _are_narrow(weights: Array, biases: Array, multipliers: Array, shifts: Array) -> Array:
    largest_sums = np.abs(biases) + 128 * np.abs(weights).sum(axis=1)
    return np.asarray((multipliers >= 0) & (shifts < 0) & (shifts >= -_LONGEST_SHIFT) & (largest_sums < _SUM_LIMIT))


def _as_step(weights: Array, bias: int, scale: Scale, levels: Levels) -> tuple[Array, int, Scale] | None:
    """Other weights, bias and scale for a channel that gives one level, or two neighbouring ones.

    Training leaves such dead channels, with a tiny scale and a huge bias. One of them should not slow its layer down.
    """
    ends = np.outer([-128, 127], weights)
    sums = range(bias + int(ends.min(axis=0).sum()), bias + int(ends.max(axis=0).sum()) + 1)
    if scale.multiplier < 0 or max(-sums.start, sums.stop) << max(scale.shift, 0) >= 1 << 31:
        return None  # the levels do not rise with the sum

    def level(total: int) -> int:
        return int(to_levels(scaled(total, *scale), levels))

    lowest, highest = level(sums[0]), level(sums[-1])
    target = highest - levels.zero_point
    if lowest == highest:
        return np.zeros_like(weights), 4 * target, Scale(_HALF, -1)
    if highest - lowest > 1:
        return None
    coarse = Scale(_HALF, -len(sums).bit_length())  # whose steps are wider than the range of the sums
    candidates = range(-_SUM_LIMIT, _SUM_LIMIT)
    edge = candidates.start + bisect.bisect_left(candidates, target, key=lambda total: int(scaled(total, *coarse)))
    moved = bias + edge - sums[bisect.bisect_left(sums, highest, key=level)]
    return (weights, moved, coarse) if abs(edge) < _SUM_LIMIT else None
