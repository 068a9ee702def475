"""The operators that compute, each as a node for the backend to turn into its kernel."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.fx import Node

from ptekiln.frontend.lower.int8.constants import Constants
from ptekiln.frontend.lower.int8.levels import Builder, Grid, Levels, in_order, require, shape_of
from ptekiln.frontend.lower.int8.moves import CHANNELS_LAST, Given, pair
from ptekiln.frontend.upstream.cortex_m import SOFTMAX, edge
from ptekiln.program.int8.layers import LONGEST_SOFTMAX

_SOFTMAX_GRID = Grid(1 / 256, -128)
_COARSEST_SOFTMAX = 15.9  # of its input's step: from 16 on, the kernel's multiplier needs more than 31 bits
_FINEST_SUM = 2**-19  # of an addition's step, against its operands': below that the kernel's 32 bits overflow


class Layer(NamedTuple):
    """A result on another grid than `grid` is converted afterwards."""

    build: Builder
    given: Given
    levels_of: Callable[[Node], Levels]
    constants: Constants
    grid: Grid

    @property
    def shape(self) -> list[int]:
        return shape_of(self.build.source)


def _convolution(layer: Layer) -> Levels:
    """One along a single axis is that of a picture with one row."""
    build, given, source = layer.build, layer.given, layer.levels_of(layer.given["input"])
    weights, is_transposed, is_line = (
        layer.constants.weights(given["weight"]),
        given["transposed"],
        len(layer.shape) == 3,
    )
    require(len(layer.shape) in (3, 4))

    def setting(name: str, idle: int) -> list[int]:
        return [idle, *given[name]] if is_line else pair(given[name])

    def as_picture(shape: list[int]) -> list[int]:
        return [*shape[:2], 1, shape[2]] if is_line else shape

    stride, dilation = setting("stride", 1), setting("dilation", 1)
    padding, more = setting("padding", 0), setting("output_padding", 0)
    require(not is_transposed or (given["groups"] == 1 and dilation == [1, 1]))
    scales = weights.by_channel(1 if is_transposed else 0)
    filters = weights.levels.reshape(as_picture(list(weights.levels.shape)))
    bias = layer.constants.bias(given["bias"], [source.grid.scale * scale for scale in scales])
    picture = build.ordered(build.reshaped(source, as_picture(source.shape)), CHANNELS_LAST)
    args = picture.node, build.constant(filters), build.constant(bias), stride, padding, dilation, is_transposed, more
    shape, grids = picture.as_stored(as_picture(layer.shape)), [source.grid, scales]
    node = build.kernel(edge.channels_last.convolution.default, shape, [*args, given["groups"]], grids, layer.grid)
    return build.reshaped(Levels(node, CHANNELS_LAST, layer.grid), layer.shape)


def _dense(layer: Layer, source: Levels, rows: torch.Tensor, scales: list[float], bias: torch.Tensor) -> Levels:
    """Along the last axis. The backend's linear operator has one scale, so several take a convolution."""
    build, last = layer.build, len(source.axes) - 1
    source = build.ordered(source, [*(axis for axis in source.axes if axis != last), last])
    *outer, inputs = shape_of(source.node)
    count = math.prod(outer)
    if len(set(scales)) == 1:
        args = build.view(source.node, [count, inputs]), build.constant(rows), build.constant(bias)
        grids = [source.grid, Grid(scales[0], 0)]
        node = build.kernel(edge.aten.linear.default, [count, len(rows)], args, grids, layer.grid)
    else:
        args = (
            build.view(source.node, [1, 1, count, inputs]),
            build.constant(rows[..., None, None]),
            build.constant(bias),
        )
        pointwise = [*args, [1, 1], [0, 0], [1, 1], False, [0, 0], 1]
        target, shape = edge.channels_last.convolution.default, [1, 1, count, len(rows)]
        node = build.kernel(target, shape, pointwise, [source.grid, scales], layer.grid)
    return Levels(build.view(node, [*outer, len(rows)]), source.axes, layer.grid)


def _linear(source_name: str, weight_name: str, bias_name: str, channel_axis: int) -> Callable[[Layer], Levels]:
    def emit(layer: Layer) -> Levels:
        given = layer.given
        require(given.get("alpha", 1) == given.get("beta", 1) == 1)
        source, weights = layer.levels_of(given[source_name]), layer.constants.weights(given[weight_name])
        require(weights.levels.dim() == 2)
        scales = weights.by_channel(channel_axis)
        bias = layer.constants.bias(given.get(bias_name), [source.grid.scale * scale for scale in scales])
        return _dense(layer, source, weights.levels.movedim(channel_axis, 0), scales, bias)

    return emit


def _product(layer: Layer) -> Levels:
    build, (left, right) = layer.build, (layer.levels_of(layer.given[name]) for name in ("self", "mat2"))
    batch = [1] * (3 - len(layer.shape))
    left, right = (build.reshaped(side, batch + side.shape) for side in (left, right))
    args = build.plain(left), build.plain(right)
    node = build.kernel(edge.aten.bmm.default, batch + layer.shape, args, [left.grid, right.grid], layer.grid)
    return build.reshaped(Levels(node, in_order(3), layer.grid), layer.shape)


def _elementwise(target: object) -> Callable[[Layer], Levels]:
    def emit(layer: Layer) -> Levels:
        build, shape = layer.build, layer.shape
        require(isinstance(layer.given["other"], Node) and layer.given.get("alpha", 1) == 1 and shape)
        require(not layer.given.get("rounding_mode"))
        sides = [layer.levels_of(layer.given[name]) for name in ("self", "other")]
        sides = [build.reshaped(side, [1] * (len(shape) - len(side.axes)) + side.shape) for side in sides]
        grids = [side.grid for side in sides]
        require(
            target in (edge.aten.mul.Tensor, edge.aten.div.Tensor)
            or layer.grid.scale > _FINEST_SUM * max(grid.scale for grid in grids)
        )
        larger = max(sides, key=lambda side: math.prod(side.shape))
        stored = larger.as_stored(shape)
        nodes = [build.ordered(side, larger.axes).node for side in sides]
        if target != edge.aten.div.Tensor and (channels := _repeated_run(stored, *map(shape_of, nodes))):
            # The backend knows one broadcast: of channels, over pictures. These are one pixel each.
            nodes = [build.view(node, [math.prod(shape_of(node)) // channels, channels, 1, 1]) for node in nodes]
        else:
            nodes = [build.expanded(Levels(node, larger.axes, layer.grid), shape).node for node in nodes]
        whole = max(map(shape_of, nodes), key=math.prod)
        return Levels(
            build.view(build.kernel(target, whole, nodes, grids, layer.grid), stored), larger.axes, layer.grid
        )

    return emit


def _repeated_run(result: list[int], *sides: list[int]) -> int:
    """The size of one side, if the other is whole, and it is that one's innermost axes."""
    smaller, larger = sorted(sides, key=math.prod)
    first = next((axis for axis, size in enumerate(smaller) if size != 1), len(smaller))
    return math.prod(smaller) if smaller != larger == result and smaller[first:] == result[first:] else 0


def _average_pool(layer: Layer) -> Levels:
    build, given, source = layer.build, layer.given, layer.levels_of(layer.given["self"])
    require(len(source.axes) == 4 and not given["divisor_override"])
    size, padding = pair(given["kernel_size"]), pair(given["padding"])
    picture = build.ordered(source, CHANNELS_LAST)
    if given["count_include_pad"] and any(padding):
        require(not given["ceil_mode"])
        picture = build.padded(
            picture, [(0, 0), (0, 0), *((width, width) for width in padding)], source.grid.zero_point
        )
        padding = [0, 0]
    args = picture.node, size, pair(given["stride"], size), padding, given["ceil_mode"], False
    target, shape = edge.channels_last.avg_pool2d.default, picture.as_stored(layer.shape)
    return picture._replace(node=build.kernel(target, shape, args, [source.grid], source.grid))


def _reduction(*, is_mean: bool) -> Callable[[Layer], Levels]:
    """As a layer whose weights are ones, so that it rounds once, to its own grid."""

    def emit(layer: Layer) -> Levels:
        build, source = layer.build, layer.levels_of(layer.given["self"])
        shape = source.shape
        require(shape and math.prod(shape))
        summed = {axis % len(shape) for axis in layer.given.get("dim") or range(len(shape))}
        kept = [axis for axis in source.axes if axis not in summed]
        length = math.prod(shape[axis] for axis in summed)
        lined_up = build.ordered(source, [*kept, *(axis for axis in source.axes if axis in summed)])
        rows = Levels(build.view(lined_up.node, [math.prod(shape) // length, length]), (0, 1), source.grid)
        ones, no_bias = torch.ones(1, length, dtype=torch.int8), torch.zeros(1, dtype=torch.int32)
        sums = _dense(layer, rows, ones, [1 / length if is_mean else 1.0], no_bias).node
        stored = [1 if axis in summed else shape[axis] for axis in lined_up.axes]
        return build.reshaped(Levels(build.view(sums, stored), lined_up.axes, layer.grid), layer.shape)

    return emit


def _softmax(layer: Layer) -> Levels:
    build, source = layer.build, layer.levels_of(layer.given["self"])
    require(source.axes)
    along = layer.given["dim"] % len(source.axes)
    source = build.ordered(source, [*(axis for axis in source.axes if axis != along), along])
    *outer, length = shape = shape_of(source.node)
    require(length <= LONGEST_SOFTMAX and source.grid.scale < _COARSEST_SOFTMAX)
    rows = build.view(source.node, [math.prod(outer), length])
    node = build.kernel(SOFTMAX, shape_of(rows), [rows, 1, False], [source.grid], _SOFTMAX_GRID)
    return Levels(build.view(node, shape), source.axes, _SOFTMAX_GRID)


def _matrix_product(layer: Layer) -> Levels:
    is_layer = layer.given["mat2"] in layer.constants and len(layer.shape) == 2
    return _linear("self", "mat2", "", 1)(layer) if is_layer else _product(layer)


# These clamp their result to the limits of its grid.
CLAMPING: dict[str, Callable[[Layer], Levels]] = {
    "aten::convolution": _convolution,
    "aten::linear": _linear("input", "weight", "bias", 0),
    "aten::addmm": _linear("mat1", "mat2", "self", 1),
    "aten::add": _elementwise(edge.aten.add.Tensor),
    "aten::sub": _elementwise(edge.aten.sub.Tensor),
    "aten::mean": _reduction(is_mean=True),
    "aten::sum": _reduction(is_mean=False),
}
LAYERS = CLAMPING | {
    "aten::mul": _elementwise(edge.aten.mul.Tensor),
    "aten::div": _elementwise(edge.aten.div.Tensor),
    "aten::mm": _matrix_product,
    "aten::bmm": _product,
    "aten::avg_pool2d": _average_pool,
    "aten::_softmax": _softmax,
}
