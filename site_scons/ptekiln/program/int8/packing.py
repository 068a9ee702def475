"""Lay out filters in the order in which a kernel reads them. kernels/int8_packing.h describes the result."""

import numpy as np

from ptekiln.program.int8.channels import Channels
from ptekiln.program.int8.kernel import Constant
from ptekiln.tensors.arrays import Array

LANES = 16


def conv_in_words(channels: Channels) -> Constant:
    """Widening a word of inputs gives its elements 0 and 2, and then 1 and 3."""
    groups = _overlapping_groups(len(channels.weights), 2)
    weights = _padded(channels.weights, 4)[groups].reshape(len(groups), 2, -1, 2, 2)
    return _filters(weights.transpose(0, 2, 4, 3, 1), *_word_parameters(channels, groups))


def conv_in_vectors(channels: Channels) -> Constant:
    groups = _overlapping_groups(len(channels.weights), 4)
    weights = _padded(channels.weights, LANES)[groups].reshape(len(groups), 4, -1, LANES)
    return _filters(weights.transpose(0, 2, 1, 3), *_vector_parameters(channels, groups))


def depthwise_in_words(channels: Channels) -> Constant:
    groups = _overlapping_groups(len(channels.weights), 4)
    weights = _padded(channels.weights, 2)[groups].reshape(len(groups), 2, 2, -1, 2)
    return _filters(weights.transpose(0, 3, 1, 4, 2), *_word_parameters(channels, groups))


def depthwise_in_vectors(channels: Channels) -> Constant:
    """The channels start again in the lanes that are left over, which serves a vector of several pixels."""
    count = len(channels.weights)
    groups = np.arange(count + -count % LANES).reshape(-1, LANES) % count
    widened = groups.reshape(-1, 4, 4).transpose(0, 2, 1).reshape(-1, LANES)
    return _filters(channels.weights[groups].transpose(0, 2, 1), *_vector_parameters(channels, widened))


def _overlapping_groups(count: int, size: int) -> Array:
    """A row of channels for each group."""
    starts = np.arange(0, count, size).clip(max=max(count - size, 0))
    return np.asarray((starts[:, None] + np.arange(size)) % count)


def _padded(rows: Array, multiple: int) -> Array:
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % multiple)])


def _word_parameters(channels: Channels, groups: Array) -> tuple[Array, Array, Array]:
    return 2 * channels.biases[groups], channels.multipliers[groups], channels.right_shifts[groups] - 1


def _vector_parameters(channels: Channels, groups: Array) -> tuple[Array, Array, Array]:
    return channels.biases[groups], channels.multipliers[groups], -channels.right_shifts[groups]


def _filters(weights: Array, biases: Array, multipliers: Array, shifts: Array) -> Constant:
    parts = [weights.reshape(len(weights), -1), biases.astype("<i4"), multipliers.astype("<i4"), shifts.astype(np.int8)]
    groups = np.hstack([np.ascontiguousarray(part).view(np.int8) for part in parts])
    return Constant("int32_t", _padded(groups, 4).tobytes())
