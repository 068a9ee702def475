"""The layers that our `ptekiln::` operators stand for. They do what no standard operator does with TFLite Micro's bits.

Each function's first line is its operator's schema, up to `out`. Every tensor is stored in the order of its axes.
"""

import numpy as np

from ptekiln.program.int8 import layers
from ptekiln.program.int8.call_arguments import Arguments, bounded, checked_scale, require, stored_as
from ptekiln.program.int8.layer_call import LayerCall, operands_of, stored_in

_BYTES = ("int8", "uint8")
_GATES = 4


def _quantize(arguments: Arguments) -> LayerCall:
    """(input, scale, zero_point)"""
    source, output = arguments.tensor(0, ["float32"]), arguments.tensor(-1, ["int8", "int16"])
    scale, dtype = float(np.float32(arguments.real(1))), output.spec.dtype
    require(scale > 0, "has a scale that is not positive")
    layer = layers.Quantize(stored_as(source), scale, arguments.level(2, dtype), dtype)
    return stored_in(None, layer, [source], output)


def _recode(arguments: Arguments) -> LayerCall:
    """(input, table)"""
    source, output = arguments.tensor(0, _BYTES), arguments.tensor(-1, _BYTES)
    table = arguments.constant(1, output.spec.dtype, rank=1)
    require(len(table) == 256, "lacks one entry of its table for each level")
    return stored_in(None, layers.Recode(stored_as(source), table.tobytes(), output.spec.dtype), [source], output)


def _squared_difference(arguments: Arguments) -> LayerCall:
    """That of `cortex_m::quantized_add`."""
    operands, scales = operands_of(arguments, 4), (arguments.scale(2), arguments.scale(6))
    require(all(scale.shift <= 0 for scale in scales), "scales an operand up")
    zero_points, levels = (arguments.level(1), arguments.level(5)), arguments.levels(8, 11, 12)
    return operands.of(layers.SquaredDifference(operands.shapes, zero_points, scales, arguments.scale(9), levels))


def _arg_max(arguments: Arguments) -> LayerCall:
    """(input)"""
    source = arguments.tensor(0)
    return stored_in(None, layers.ArgMax(stored_as(source, range(3))), [source], arguments.tensor(-1, ["int32"]))


def _resample(arguments: Arguments) -> LayerCall:
    """(input, rows, columns)"""
    shape = stored_as(source := arguments.tensor(0), range(4))
    bounded(max(shape[1:3]), 1, layers.LONGEST_RESAMPLED)
    rows, columns = (arguments.constant(index, "int32").ravel() for index in (1, 2))
    return stored_in(None, layers.Resample(shape, rows, columns), [source], arguments.tensor(-1))


def _gates(arguments: Arguments, first: int, units: int, depth: int) -> layers.Gates:
    """(weights, zero_point, multipliers, shifts)"""
    weights = arguments.constant(first, "int8", rank=3)
    require(weights.shape == (_GATES, units, depth), "has sizes that do not match")
    multipliers, shifts = (arguments.by_channel(first + index, _GATES).tolist() for index in (2, 3))
    return layers.Gates(weights, arguments.level(first + 1), tuple(map(checked_scale, multipliers, shifts)))


def _lstm(arguments: Arguments) -> LayerCall:
    """(sequences, hidden, cells, *input, *recurrent, biases, sigmoid, cell_bits, cell_limit, multiplier, shift)"""
    inputs = [arguments.tensor(index) for index in range(3)]
    (batches, steps, depth), (_, units) = stored_as(inputs[0], range(3)), stored_as(inputs[1], range(2))
    sigmoid = arguments.constant(12, "int16", rank=1)
    require(len(sigmoid) == 256 and sigmoid.min() >= 0, "has no table of the sigmoid")
    layer = layers.Lstm(
        batches,
        steps,
        input=_gates(arguments, 3, units, depth),
        recurrent=_gates(arguments, 7, units, units),
        biases=arguments.by_channel(11, _GATES * units).reshape(_GATES, units),
        sigmoid=sigmoid,
        cell_bits=bounded(arguments[13], 0, 15),
        cell_limit=bounded(arguments[14], 0, 1 << 15),
        hidden_scale=arguments.scale(15),
    )
    require(tuple(map(stored_as, inputs)) == layer.input_shapes, "has sizes that do not match")
    return stored_in(None, layer, inputs, arguments.tensor(-1))


READERS = {
    "ptekiln::quantize.out": _quantize,
    "ptekiln::recode.out": _recode,
    "ptekiln::squared_difference.out": _squared_difference,
    "ptekiln::arg_max.out": _arg_max,
    "ptekiln::resample.out": _resample,
    "ptekiln::lstm.out": _lstm,
}
