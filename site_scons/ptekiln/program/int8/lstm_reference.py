"""What an LSTM computes, in NumPy. A gate has 12 bits of fraction before its activation, and 15 after it."""

import numpy as np

from ptekiln.program.int8.fixed_point import scaled, to_levels
from ptekiln.program.int8.layers import Gates, Levels, Lstm
from ptekiln.tensors.arrays import Array

_GATE_BITS = 12
_ONE_HALF = 1 << 30  # as a multiplier


def run_lstm(layer: Lstm, sequences: Array, hidden: Array, cell_bytes: Array) -> Array:
    """Each array has an axis of samples first."""
    cells, outputs = np.ascontiguousarray(cell_bytes).view("<i2").astype(np.int64), []
    for x in np.moveaxis(sequences, 2, 0):
        sums = _saturated(_share(layer.input, x, layer.biases) + _share(layer.recurrent, hidden, 0))
        admit, keep, candidate, emit = np.moveaxis(sums, -2, 0)
        kept = scaled(_sigmoid(layer, keep) * cells, _ONE_HALF, -14)
        admitted = scaled(_sigmoid(layer, admit) * _tanh(layer, candidate, _GATE_BITS), _ONE_HALF, layer.cell_bits - 29)
        cells = _saturated(kept + admitted).clip(-layer.cell_limit, layer.cell_limit)
        emitted = _sigmoid(layer, emit) * _tanh(layer, cells, layer.cell_bits)
        hidden = to_levels(scaled(emitted, *layer.hidden_scale), Levels(layer.recurrent.zero_point))
        outputs.append(hidden)
    return np.concatenate([cells.astype("<i2", order="C").view(np.int8), *outputs], axis=-1)


def _saturated(values: Array) -> Array:
    return np.asarray(np.clip(values, -(1 << 15), (1 << 15) - 1))


def _share(gates: Gates, levels: Array, biases: Array | int) -> Array:
    sums = np.tensordot(levels.astype(np.int64) - gates.zero_point, gates.weights.astype(np.int64), (-1, -1))
    multipliers, shifts = np.array(gates.scales).T[..., None]
    return _saturated(scaled(sums + biases, multipliers, shifts))


def _interpolated(layer: Lstm, positions: Array, bits: int, beyond: int) -> Array:
    """Both the positions in the table and the results have so many bits of fraction."""
    index, rest = np.divmod(np.abs(positions), 1 << bits)
    lower, upper = (layer.sigmoid.astype(np.int64).take(at, mode="clip") for at in (index, index + 1))
    return np.where(index < 255, (lower << bits) + rest * (upper - lower), beyond << bits)


def _sigmoid(layer: Lstm, x: Array) -> Array:
    rise = _interpolated(layer, 3 * x, 9, beyond=32766)
    return np.asarray(((1 << 24) + np.where(x < 0, -rise - 1, rise) + (1 << 9)) >> 10)


def _tanh(layer: Lstm, x: Array, fraction_bits: int) -> Array:
    """It is 2 * sigmoid(2 * x) - 1."""
    positions = (((3 * x) << _GATE_BITS) + (1 << fraction_bits >> 1)) >> fraction_bits
    rise = _interpolated(layer, positions, 8, beyond=32767)
    return np.asarray((np.where(positions < 0, -rise - 1, rise) + (1 << 7)) >> 8)
