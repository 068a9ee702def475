"""The LSTM. Its kernel returns the new state, which copies then keep for the next run."""

import math

import numpy as np

from ptekiln.program import graph
from ptekiln.program.graph import Value
from ptekiln.tensors.arrays import Array
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator, Tensor
from ptekiln.tflite.operators.operands import Translation, as_scale, fixed, in_int8, operand, optional, single

# The operator's inputs. Each range goes by gate: input, forget, cell, output.
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES, _HIDDEN, _CELLS = range(1, 5), range(5, 9), range(12, 16), 18, 19
_EXTRAS = {"peepholes": range(9, 12), "a projection": range(16, 18), "layer normalization": range(20, 24)}
_TANH = 4
_GATE_BITS, _PRODUCT_BITS = 12, 30  # of fraction


def _sigmoid_table() -> Array:
    """TFLite's entries lie a little above the curve, where a line between two of them would sag below it."""
    curve = 65536 / (1 + np.exp(-np.arange(-1, 256) / 24))
    entries = curve[1:-1] - np.diff(curve, 2) / 16
    return np.asarray(np.append(entries.round(), 65535) - 32768, np.int16)


def _gates(build: Builder, operator: Operator, indices: range, source: Tensor) -> list[Value]:
    weights = [in_int8(operand(operator, index)) for index in indices]
    require(not any(gate.zero_point for gate in weights), "has weights with a zero point")
    scales = np.array([as_scale(single(source.scale * gate.scale) * 2**_GATE_BITS) for gate in weights], np.int32)
    stacked = build.constant(np.stack([fixed(gate) for gate in weights]))
    return [stacked, source.zero_point, build.constant(scales[:, 0]), build.constant(scales[:, 1])]


def _cell_format(operator: Operator) -> tuple[int, int]:
    """The bits of fraction, and the limit."""
    cells, clip = operand(operator, _CELLS), operator.options["cell_clip"]
    require(cells.dtype == "int16", f"has cells of {cells.dtype}, and its kernel takes int16")
    bits = -round(math.log2(cells.scale))
    require(cells.scale == 2.0**-bits, "has cells whose scale is not a power of two")
    return bits, int(min(clip / cells.scale, 32767)) if clip > 0 else 32768


def _lstm(build: Builder, operator: Operator) -> list[graph.Tensor]:
    for extra, indices in _EXTRAS.items():
        require(not any(optional(operator, index) for index in indices), f"has {extra}, which its kernel lacks")
    require(operator.options["fused_activation_function"] == _TANH, "has an activation other than tanh")
    source, hidden = in_int8(operand(operator, 0)), in_int8(operand(operator, _HIDDEN))
    require(hidden.is_variable and operand(operator, _CELLS).is_variable, "has a state that is not a variable")
    order = (1, 0, 2) if operator.options["time_major"] else (0, 1, 2)
    sequences, hidden_state = build.permuted(build.value(source), order), build.value(hidden)
    (batches, steps, _), (_, units) = sequences.spec.shape, hidden.shape
    cell_bytes = build.variable([batches, 2 * units], "int8", 0)
    arguments = (
        *(sequences, hidden_state, cell_bytes),
        *_gates(build, operator, _INPUT_WEIGHTS, source),
        *_gates(build, operator, _RECURRENT_WEIGHTS, hidden),
        build.constant(np.stack([fixed(operand(operator, index), "int32") for index in _BIASES])),
        build.constant(_sigmoid_table()),
        *_cell_format(operator),
        *as_scale(2.0**-_PRODUCT_BITS / hidden.scale),
    )
    made = build.call("ptekiln::lstm.out", [batches, 2 + steps, units], *arguments)
    build.assign(cell_bytes, build.sliced(made, 1, 0, 2))
    build.assign(hidden_state, build.sliced(made, 1, 1 + steps, 1))
    return [build.permuted(build.sliced(made, 1, 2, steps), order)]


TRANSLATIONS: dict[str, Translation] = {"UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm}
