"""Convolutions, products of matrices, and pools."""

import math
from typing import NamedTuple

import numpy as np

from ptekiln.program import graph
from ptekiln.program.graph import Value
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator, Tensor
from ptekiln.tflite.operators.operands import (
    Translation,
    as_scale,
    fixed,
    in_int8,
    limits_of,
    operand,
    optional,
    single,
)

_SAME = 0


class _Axis(NamedTuple):
    span: int
    stride: int
    before: int
    after: int  # which may be one more


def _axes(operator: Operator, sizes: tuple[int, ...], dilations: tuple[int, int] = (1, 1)) -> list[_Axis]:
    source, result, options = operand(operator, 0), operator.outputs[0], operator.options
    require(len(source.shape) == len(result.shape) == 4, "has no picture for its input")
    axes = []
    for axis, stride in enumerate((options["stride_h"], options["stride_w"])):
        require(min(stride, sizes[axis], dilations[axis]) > 0, "has a window, a stride or a dilation of 0")
        span = (sizes[axis] - 1) * dilations[axis] + 1
        missing = max((result.shape[1 + axis] - 1) * stride + span - source.shape[1 + axis], 0)
        require(not missing or options["padding"] == _SAME, "has an output that its window does not give")
        axes.append(_Axis(span, stride, missing // 2, missing - missing // 2))
    return axes


def _weights(operator: Operator, rank: int) -> Tensor:
    fixed(weights := operand(operator, 1), "int8")
    require(weights.scales and not any(weights.zero_points), "has weights with no scale, or with a zero point")
    require(len(weights.shape) == rank, f"has weights of {list(weights.shape)}")
    return weights


def _bias(build: Builder, bias: Tensor | None, channels: int) -> graph.Tensor:
    return build.constant(fixed(bias, "int32").ravel() if bias else np.zeros(channels, np.int32))


def _requantization(build: Builder, operator: Operator, source: Tensor, channels: int) -> list[Value]:
    """The arguments from the input's offset to the scratch."""
    result, steps = in_int8(operator.outputs[0]), np.broadcast_to(operand(operator, 1).scales, channels)
    scales = np.array([as_scale(source.scale * step / result.scale) for step in steps], np.int32)
    by_channel = build.constant(scales[:, 0]), build.constant(scales[:, 1])
    return [-source.zero_point, result.zero_point, *by_channel, *limits_of(operator), build.scratch()]


def _convolution(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """The operator pads both sides alike. So where TFLite pads one more, a pad comes first."""
    source, weights, shape = in_int8(operand(operator, 0)), _weights(operator, 4), operator.outputs[0].shape
    channels = weights.shape[0 if operator.kind == "CONV_2D" else 3]
    dilations = operator.options.get("dilation_hfactor", 1), operator.options.get("dilation_wfactor", 1)
    axes = _axes(operator, weights.shape[1:3], dilations)
    more = [(0, axis.after - axis.before) for axis in axes]
    padded = build.padded(build.value(source), [(0, 0), *more, (0, 0)], source.zero_point)
    arguments: list[Value] = [padded, build.value(weights), _bias(build, optional(operator, 2), channels)]
    arguments += [tuple(axis.stride for axis in axes), tuple(axis.before for axis in axes), dilations]
    if operator.kind == "CONV_2D":
        name = "cortex_m::quantized_conv2d_nhwc.out"
    else:
        name, arguments = "cortex_m::quantized_depthwise_conv2d_nhwc.out", [*arguments, channels // source.shape[3]]
    return [build.call(name, shape, *arguments, *_requantization(build, operator, source, channels))]


def _transposed_convolution(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """The operator crops both sides alike. So where TFLite crops more at the end, a slice follows."""
    source, weights, wanted = in_int8(operand(operator, 2)), _weights(operator, 4), operator.outputs[0].shape
    strides, channels = (operator.options["stride_h"], operator.options["stride_w"]), weights.shape[0]
    shape, crops, additions = list(wanted), [], []
    for at, stride in enumerate(strides, 1):
        span, size = weights.shape[at], wanted[at]
        # The padding is that of the convolution which leads from the output back to the input.
        last = (size - 1 if operator.options["padding"] == _SAME else size - span) // stride
        crops.append(max(last * stride + span - size, 0) // 2)
        reached = (source.shape[at] - 1) * stride + span - 2 * crops[-1]
        shape[at] = max(reached, size)
        additions.append(shape[at] - reached)
    filters = build.value(source), build.value(weights), _bias(build, optional(operator, 3), channels)
    window = strides, tuple(crops), tuple(additions), (1, 1)
    scaling = *_requantization(build, operator, source, channels), build.scratch()
    made = build.call("cortex_m::quantized_transpose_conv2d_nhwc.out", shape, *filters, *window, *scaling)
    return [build.sliced(build.sliced(made, 1, 0, wanted[1]), 2, 0, wanted[2])]


def _fully_connected(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """The linear operator has one scale, so several take a convolution."""
    require(not operator.options.get("weights_format"), "has shuffled weights")
    if operand(operator, 1).data is None:
        return [_with_computed_weights(build, operator)]
    source, weights, result = in_int8(operand(operator, 0)), _weights(operator, 2), in_int8(operator.outputs[0])
    (channels, depth), bias = weights.shape, _bias(build, optional(operator, 2), weights.shape[0])
    rows = source.elements // depth
    if len(weights.scales) > 1:
        pixels, filters = build.view(build.value(source), [1, 1, rows, depth]), fixed(weights)[:, None, None]
        arguments = pixels, build.constant(filters), bias, (1, 1), (0, 0), (1, 1)
        scaling = _requantization(build, operator, source, channels)
        made = build.call("cortex_m::quantized_conv2d_nhwc.out", [1, 1, rows, channels], *arguments, *scaling)
    else:
        multiplier, shift = as_scale(single(source.scale * weights.scale) / result.scale)
        matrices = build.view(build.value(source), [rows, depth]), build.value(weights), bias, None
        offsets, (low, high) = (-source.zero_point, 0, result.zero_point), limits_of(operator)
        name = "cortex_m::quantized_linear.out"
        made = build.call(name, [rows, channels], *matrices, *offsets, (multiplier,), (shift,), high, low)
    return [build.view(made, result.shape)]


def _with_computed_weights(build: Builder, operator: Operator) -> graph.Tensor:
    """The converter writes a product of two activations this way, as in attention."""
    source, weights, bias = operand(operator, 0), operand(operator, 1), optional(operator, 2)
    require(not (bias and fixed(bias).any()), "has both a bias and weights that are not constant")
    channels, depth = weights.shape
    left = build.view(build.value(source), [1, source.elements // depth, depth])
    made = _products(build, operator, left, build.view(build.value(weights), [1, channels, depth]))
    return build.view(build.clamped(made, limits_of(operator)), operator.outputs[0].shape)


def _batch_matmul(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """The operator takes its second operand transposed."""
    first, second = operand(operator, 0), operand(operator, 1)

    def by_rows(tensor: Tensor, transposes: bool) -> graph.Tensor:
        *outer, rows, columns = range(len(tensor.shape))
        return build.permuted(build.value(tensor), [*outer, columns, rows]) if transposes else build.value(tensor)

    def stacked(matrices: graph.Tensor) -> graph.Tensor:
        each = matrices.spec.shape[-2:]
        return build.view(build.expanded(matrices, [*batches, *each]), [math.prod(batches), *each])

    left, right = (
        by_rows(first, operator.options.get("adj_x", False)),
        by_rows(second, not operator.options.get("adj_y")),
    )
    batches = np.broadcast_shapes(first.shape[:-2], second.shape[:-2])
    (rows, depth), columns = left.spec.shape[-2:], right.spec.shape[-2]
    if math.prod(second.shape[:-2]) == 1:  # every row meets the same matrix, which need not be repeated
        left, right = build.view(left, [1, first.elements // depth, depth]), build.view(right, [1, columns, depth])
    else:
        left, right = stacked(left), stacked(right)
    return [build.view(_products(build, operator, left, right), [*batches, rows, columns])]


def _products(build: Builder, operator: Operator, left: graph.Tensor, right: graph.Tensor) -> graph.Tensor:
    """Of two stacks of matrices, along the last axis of each."""
    first, second, result = map(in_int8, (operand(operator, 0), operand(operator, 1), operator.outputs[0]))
    operands = left, -first.zero_point, right, -second.zero_point
    scaling = result.zero_point, *as_scale(single(first.scale * second.scale) / result.scale), build.scratch()
    shape = *left.spec.shape[:2], right.spec.shape[1]
    return build.call("cortex_m::quantized_batch_matmul.out", shape, *operands, *scaling)


def _pool(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """Padding does not count in a pool, so it cannot come first. One more after is a window over the edge, or with a
    stride of 1, one more on both sides. What that adds is cut off."""
    source, wanted = in_int8(operand(operator, 0)), operator.outputs[0].shape
    axes = _axes(operator, (operator.options["filter_height"], operator.options["filter_width"]))
    skipped = [(axis.after - axis.before) * (axis.stride == 1) for axis in axes]
    padding = tuple(axis.before + more for axis, more in zip(axes, skipped, strict=True))
    overhangs = any(axis.after > width for axis, width in zip(axes, padding, strict=True))
    shape = list(wanted)
    for at, (axis, width) in enumerate(zip(axes, padding, strict=True), 1):
        last = (source.shape[at] + 2 * width - axis.span + (axis.stride - 1) * overhangs) // axis.stride
        shape[at] = last + (last * axis.stride < source.shape[at] + width)
    window = build.value(source), tuple(axis.span for axis in axes), tuple(axis.stride for axis in axes), padding
    if operator.kind == "MAX_POOL_2D":
        levels = source.zero_point, source.zero_point, *limits_of(operator)
        made = build.call("cortex_m::quantized_max_pool2d_nhwc.out", shape, *window, (1, 1), overhangs, *levels)
    else:
        scaling = source.zero_point, *as_scale(source.scale), build.scratch()
        made = build.call("cortex_m::quantized_avg_pool2d_nhwc.out", shape, *window, overhangs, *scaling)
        made = build.clamped(made, limits_of(operator))
    for at, start in enumerate(skipped, 1):
        made = build.sliced(made, at, start, wanted[at])
    return [made]


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), _convolution),
    "TRANSPOSE_CONV": _transposed_convolution,
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), _pool),
}
