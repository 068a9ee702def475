"""From a layer to the call of a C kernel, with all that the build can work out beforehand."""

import math

import numpy as np

from ptekiln.hardware.targets import Instructions
from ptekiln.program.int8 import layers, records, weighted
from ptekiln.program.int8.kernel import Constant, Field, Kernel
from ptekiln.tensors.arrays import Array


def specialize(layer: layers.Layer, instructions: Instructions) -> Kernel:
    """The kernel gives the same bits on a core without these instructions, only more slowly.

    Raises UnsupportedLayerError for a layer that needs more than four axes.
    """
    fields: dict[str, Field]
    match layer:
        case layers.Convolution():
            return weighted.convolution(layer, instructions)
        case layers.Depthwise():
            return weighted.depthwise(layer, instructions)
        case layers.TransposedConvolution():
            return weighted.unpacked("kiln_int8_transposed_conv", layer)
        case layers.FullyConnected():
            return weighted.fully_connected(layer, instructions)
        case layers.BatchMatmul():
            return _batch_matmul(layer)
        case layers.Pool():
            fields = {"window": records.window(layer.window), "min": layer.min, "max": layer.max}
            return Kernel(f"kiln_int8_{layer.kind}_pool", "kiln_int8_pool", fields)
        case layers.Add():
            return _of_scaled_operands("kiln_int8_add", layer)
        case layers.SquaredDifference():
            return _of_scaled_operands("kiln_int8_squared_difference", layer)
        case layers.Multiply():
            fields = _zero_points(layer) | {"requantization": records.requantization([layer.scale], layer.levels)}
            return _broadcasting("kiln_int8_multiply", "kiln_int8_product", layer, fields)
        case layers.Extremum():
            fields = {"is_maximum": int(layer.kind == "maximum")}
            return _broadcasting(f"kiln_{layer.dtype}_extremum", "kiln_int8_choice", layer, fields)
        case layers.Divide():
            return _divide(layer)
        case layers.Softmax():
            return _softmax(layer)
        case layers.LookUp() | layers.Recode():
            fields = {"count": math.prod(layer.shape), "table": Constant("int8_t", layer.table)}
            return Kernel("kiln_int8_look_up", "kiln_int8_table", fields, in_place=(0,))
        case layers.Transpose():
            steps = tuple(records.strides(layer.shape)[axis] for axis in layer.order)
            sizes, steps = records.in_fewest_axes(layer.output_shape, steps)
            return Kernel("kiln_int8_transpose", "kiln_int8_permutation", {"sizes": sizes, "strides": steps})
        case layers.Pad():
            return _pad(layer)
        case layers.Quantize():
            fields = {"count": math.prod(layer.shape), "scale": layer.scale, "zero_point": layer.zero_point}
            return Kernel(f"kiln_{layer.dtype}_quantize", "kiln_int8_grid", fields)
        case layers.ArgMax():
            fields = dict(zip(("outer", "length", "inner"), layer.shape, strict=True))
            return Kernel("kiln_int8_arg_max", "kiln_int8_lanes", fields)
        case layers.Resample():
            return _resample(layer)
        case layers.Lstm():
            return _lstm(layer)


def _batch_matmul(layer: layers.BatchMatmul) -> Kernel:
    each: dict[str, Field] = {
        "rows": layer.rows,
        "depth": layer.depth,
        "output_channels": layer.columns,
        "input_zero_point": layer.zero_points[0],
        "weight_zero_point": layer.zero_points[1],
        "requantization": records.requantization([layer.scale], layer.levels),
    }
    return Kernel("kiln_int8_batch_matmul", "kiln_int8_matrices", {"batches": layer.batches, "each": each})


def _broadcasting(function: str, record_type: str, layer: layers.Broadcasting, fields: dict[str, Field]) -> Kernel:
    sizes, first, second = records.in_fewest_axes(layer.output_shape, *map(records.strides, layer.input_shapes))
    whole = tuple(index for index, shape in enumerate(layer.input_shapes) if shape == layer.output_shape)
    broadcast: dict[str, Field] = {"sizes": sizes, "first": first, "second": second}
    return Kernel(function, record_type, {"broadcast": broadcast, **fields}, in_place=whole)


def _zero_points(layer: layers.Multiply | layers.Divide) -> dict[str, Field]:
    return {"first_zero_point": layer.zero_points[0], "second_zero_point": layer.zero_points[1]}


def _of_scaled_operands(function: str, layer: layers.Add | layers.SquaredDifference) -> Kernel:
    fields: dict[str, Field] = {
        name: {"zero_point": zero_point, "scale": scale._asdict()}
        for name, zero_point, scale in zip(("first", "second"), layer.zero_points, layer.input_scales, strict=True)
    }
    fields |= {"scale": layer.scale._asdict(), "levels": layer.levels._asdict()}
    return _broadcasting(function, "kiln_int8_sum", layer, fields)


def _divide(layer: layers.Divide) -> Kernel:
    fields: dict[str, Field] = {
        "count": math.prod(layer.output_shape),
        **_zero_points(layer),
        "output_zero_point": layer.output_zero_point,
        "scale": float(np.float32(layer.scale)),
    }
    return Kernel(f"kiln_{layer.dtype}_divide", "kiln_int8_quotient", fields, in_place=(0, 1))


def _softmax(layer: layers.Softmax) -> Kernel:
    fields: dict[str, Field] = {
        "outer": math.prod(layer.shape[: layer.axis]),
        "length": layer.shape[layer.axis],
        "inner": math.prod(layer.shape[layer.axis + 1 :]),
        "scale": layer.scale._asdict(),
        "least_difference": max(layer.least_difference, -255),
    }
    return Kernel("kiln_int8_softmax", "kiln_int8_shares", fields, in_place=(0,))


def _pad(layer: layers.Pad) -> Kernel:
    if (missing := records.RANK - len(layer.shape)) < 0:
        raise layers.UnsupportedLayerError(f"pads {len(layer.shape)} axes, and the kernel takes {records.RANK}")
    fields: dict[str, Field] = {
        "sizes": (1,) * missing + layer.shape,
        "before": (0,) * missing + layer.before,
        "after": (0,) * missing + layer.after,
        "value": layer.value,
    }
    return Kernel("kiln_int8_pad", "kiln_int8_padding", fields)


def _resample(layer: layers.Resample) -> Kernel:
    def axis(size: int, positions: Array) -> Field:
        return {"input": size, "output": len(positions), "positions": records.words(positions)}

    batches, rows, columns, channels = layer.shape
    axes = {"rows": axis(rows, layer.rows), "columns": axis(columns, layer.columns)}
    return Kernel("kiln_int8_resample", "kiln_int8_sampling", {"batches": batches, **axes, "channels": channels})


def _lstm(layer: layers.Lstm) -> Kernel:
    def gates(of: layers.Gates, biases: Array | None) -> Field:
        multipliers, shifts = map(records.words, zip(*of.scales, strict=True))
        scaling: dict[str, Field] = {"zero_point": of.zero_point, "multipliers": multipliers, "shifts": shifts}
        return {"depth": of.weights.shape[2], **records.weights_and_biases(of.weights, biases), **scaling}

    fields: dict[str, Field] = {
        "batches": layer.batches,
        "steps": layer.steps,
        "units": layer.units,
        "input": gates(layer.input, layer.biases),
        "recurrent": gates(layer.recurrent, None),
        "sigmoid": Constant("int16_t", layer.sigmoid.astype("<i2").tobytes()),
        "cell_bits": layer.cell_bits,
        "cell_limit": layer.cell_limit,
        "hidden_scale": layer.hidden_scale._asdict(),
    }
    return Kernel("kiln_int8_lstm", "kiln_int8_recurrence", fields)
