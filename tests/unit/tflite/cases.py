"""For each of TFLite's operators, a function that adds one to a draft, with shapes and options drawn by chance."""

import math

import numpy as np
from ethosu.vela.tflite.ActivationFunctionType import ActivationFunctionType as Activation
from ethosu.vela.tflite.Padding import Padding
from ethosu.vela.tflite.TensorType import TensorType

from unit.tflite.draft import Draft, Grid

CASES = {}
FLOATS = Grid(1, 0, "float32")
ABSENT = -1


def case(*kinds):
    def register(function):
        CASES.update(dict.fromkeys(kinds, function))
        return function

    return register


def draft_of(kinds, seed):
    draft = Draft(f"{kinds[0]} {seed}")
    for kind in kinds:
        CASES[kind](draft, kind)
    return draft


def options_of(kind):
    return kind.title().replace("_", "") + "Options"


def fused(draft):
    choices = Activation.NONE, Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1
    return {"FusedActivationFunction": draft.choice(choices)}


def any_axis(draft, rank):
    """From the front, and as the file gives it."""
    axis = draft.randrange(rank)
    return axis, draft.choice([axis, axis - rank])


def with_size(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


def broadcasting_to(draft, shape):
    return [draft.choice([size, size, 1]) for size in shape[draft.choice([0, draft.randint(0, len(shape))]) :]]


@case("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "MINIMUM", "MAXIMUM", "PRELU")
def binary(draft, kind):
    shape, grids = draft.shape(), [draft.grid(), draft.grid(), draft.grid(0.1)]
    shapes = [shape if kind == "PRELU" else broadcasting_to(draft, shape), broadcasting_to(draft, shape)]
    if kind in ("MINIMUM", "MAXIMUM"):
        grids = grids[:1] * 3
    inputs = [draft.input(shapes[0], grids[0]), draft.input_or_constant(shapes[1], grids[1])]
    if kind != "PRELU" and draft.flag():
        inputs.reverse()
    options = {"options_kind": options_of(kind), **fused(draft)} if kind in ("ADD", "SUB", "MUL") else {}
    draft.operator(kind, inputs, [np.broadcast_shapes(*shapes)], grids[2], **options)


@case("RELU", "RELU6", "LEAKY_RELU", "ELU", "LOGISTIC", "TANH", "HARD_SWISH", "ABS", "RSQRT")
def activation(draft, kind):
    """On every level."""
    source = draft.grid(draft.choice([0.004, 0.03, 0.2]))
    fixed = {"LOGISTIC": Grid(1 / 256, -128), "TANH": Grid(1 / 128, 0), "RSQRT": draft.grid(0.02 / source.scale**0.5)}
    result = fixed.get(kind, draft.choice([source, draft.grid(source.scale), draft.grid(source.scale)]))
    levels = np.arange(source.zero_point if kind == "RSQRT" else -128, 128, dtype=np.int8)
    options = {"options_kind": "LeakyReluOptions", "Alpha": draft.uniform(-0.5, 1.5)} if kind == "LEAKY_RELU" else {}
    draft.operator(kind, [draft.input(levels.shape, source, levels.copy)], [levels.shape], result, **options)


@case("SOFTMAX")
def softmax(draft, kind):
    shape, beta = draft.shape(longest=9), draft.choice([1, 0.5, 2.25])
    draft.operator(kind, [draft.input(shape, draft.grid())], [shape], Grid(1 / 256, -128), "SoftmaxOptions", Beta=beta)


@case("QUANTIZE")
def quantize(draft, kind):
    """From floats, on ties and on their neighbours."""
    pairs = [("float32", "int8"), ("float32", "int16"), ("int8", "int8"), ("uint8", "int8"), ("int8", "uint8")]
    source_type, result_type = draft.choice(pairs)
    source, result = draft.grid(dtype=source_type), draft.grid(dtype=result_type)
    if draft.flag():
        source, result = source._replace(scale=1 / 32), result._replace(scale=1 / 32)
    if source_type == "float32":
        ties = ((np.append(np.arange(-300, 300), [-40_000, 40_000]) + 0.5) * result.scale).astype(np.float32)
        values = np.stack([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    else:
        values = np.arange(256).astype(source_type)
    draft.operator(kind, [draft.input(values.shape, source, values.copy)], [values.shape], result)


@case("DEQUANTIZE")
def dequantize(draft, kind):
    shape, grid = draft.shape(), draft.grid(dtype=draft.choice(["int8", "uint8", "int16"]))
    draft.operator(kind, [draft.input(shape, grid)], [shape], FLOATS)


@case("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
def reduction(draft, kind):
    shape, source, keeps = draft.shape(longest=7), draft.grid(), draft.flag()
    axes, given = zip(*(any_axis(draft, len(shape)) for _ in range(draft.randint(1, len(shape)))), strict=True)
    reduced = [1 if axis in axes else size for axis, size in enumerate(shape) if keeps or axis not in axes]
    result = {"MEAN": draft.choice([source, draft.grid()]), "SUM": draft.grid(0.5)}.get(kind, source)
    inputs = [draft.input(shape, source), draft.integers(given)]
    draft.operator(kind, inputs, [reduced], result, "ReducerOptions", KeepDims=keeps)


@case("ARG_MAX", "ARG_MIN")
def index_of_extreme(draft, kind):
    """With many ties."""
    shape = draft.shape(2, longest=7)
    axis, given = any_axis(draft, len(shape))
    inputs = [draft.input(shape, draft.grid(), lambda: draft.values(shape) | 63), draft.integers([given])]
    reduced = shape[:axis] + shape[axis + 1 :]
    draft.operator(kind, inputs, [reduced], Grid([], 0, "int32"), options_of(kind), OutputType=TensorType.INT32)


def weights_and_bias(draft, shape, axis, source, depth):
    """With a grid on which few results saturate."""
    scales = draft.arrays.uniform(0.004, 0.012, draft.choice([1, shape[axis]])).astype(np.float32)
    weights = draft.writer.constant(draft.values(shape).clip(-127), scales, axis=axis)
    bias = draft.writer.constant(draft.arrays.integers(-9999, 9999, shape[axis], np.int32), scales * source.scale)
    return weights, bias, draft.grid(source.scale * math.sqrt(depth))


def window(draft, spans):
    """The sizes of a picture, those after the window, and the options."""
    padding, strides = draft.choice([Padding.SAME, Padding.SAME, Padding.VALID]), draft.shape(2, 2, longest=3)
    sizes = [draft.randint(1 if padding == Padding.SAME else span, span + 7) for span in spans]
    lost = [0, 0] if padding == Padding.SAME else [span - 1 for span in spans]
    new_sizes = [math.ceil((size - less) / stride) for size, less, stride in zip(sizes, lost, strides, strict=True)]
    return sizes, new_sizes, {"Padding": padding, "StrideH": strides[0], "StrideW": strides[1], **fused(draft)}


@case("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(draft, kind):
    kernel, dilations, source = draft.shape(2, 2, longest=4), draft.shape(2, 2, longest=2), draft.grid(0.01)
    sizes, new_sizes, options = window(draft, [(size - 1) * by + 1 for size, by in zip(kernel, dilations, strict=True)])
    options |= {"DilationHFactor": dilations[0], "DilationWFactor": dilations[1]}
    batches, groups, depth, each = draft.randint(1, 2), draft.choice([1, 1, 2]), *draft.shape(2, 2)
    if kind == "CONV_2D":
        channels, new_channels, options_kind = groups * depth, groups * each, "Conv2DOptions"
        *constants, result = weights_and_bias(
            draft, [new_channels, *kernel, depth], 0, source, math.prod(kernel) * depth
        )
    else:
        channels, new_channels, options_kind = depth, depth * each, "DepthwiseConv2DOptions"
        *constants, result = weights_and_bias(draft, [1, *kernel, new_channels], 3, source, math.prod(kernel))
        options["DepthMultiplier"] = each
    inputs = [draft.input([batches, *sizes, channels], source), *constants]
    draft.operator(kind, inputs, [[batches, *new_sizes, new_channels]], result, options_kind, **options)


@case("TRANSPOSE_CONV")
def transposed_convolution(draft, kind):
    kernel, source, (batches, depth, channels) = draft.shape(2, 2, longest=4), draft.grid(0.01), draft.shape(3, 3, 3)
    new_sizes, sizes, options = window(draft, kernel)
    weights, bias, result = weights_and_bias(draft, [channels, *kernel, depth], 0, source, 2 * depth)
    shape = [batches, *new_sizes, channels]
    inputs = [draft.integers(shape), weights, draft.input([batches, *sizes, depth], source), bias]
    draft.operator(kind, inputs[: draft.randint(3, 4)], [shape], result, options_of(kind), **options)


@case("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pool(draft, kind):
    kernel, grid, (batches, channels) = draft.shape(2, 2), draft.grid(), draft.shape(2, 2, longest=3)
    sizes, new_sizes, options = window(draft, kernel)
    options |= {"FilterHeight": kernel[0], "FilterWidth": kernel[1]}
    inputs = [draft.input([batches, *sizes, channels], grid)]
    draft.operator(kind, inputs, [[batches, *new_sizes, channels]], grid, "Pool2DOptions", **options)


@case("FULLY_CONNECTED")
def fully_connected(draft, kind):
    outer, source, (channels, depth), keeps = draft.shape(1, 2), draft.grid(0.01), draft.shape(2, 2, 20), draft.flag()
    weights, bias, result = weights_and_bias(draft, [channels, depth], 0, source, depth)
    inputs = [draft.input([*outer, depth], source), weights, draft.choice([bias, ABSENT])]
    if draft.random() < 0.25:
        inputs[1:] = draft.input([channels, depth], draft.grid(0.008)), ABSENT
    shape = [*outer, channels] if keeps else [math.prod(outer), channels]
    draft.operator(kind, inputs, [shape], result, options_of(kind), KeepNumDims=keeps, **fused(draft))


@case("BATCH_MATMUL")
def batch_matmul(draft, kind):
    batches, (rows, depth, columns), adjoints = draft.shape(0, 3, 3), draft.shape(3, 3, 7), (draft.flag(), draft.flag())
    left, right = broadcasting_to(draft, batches), broadcasting_to(draft, batches)
    inputs = [
        draft.input([*left, *([depth, rows] if adjoints[0] else [rows, depth])], draft.grid()),
        draft.input_or_constant([*right, *([columns, depth] if adjoints[1] else [depth, columns])], draft.grid()),
    ]
    shape = [*np.broadcast_shapes(left, right), rows, columns]
    draft.operator(kind, inputs, [shape], draft.grid(1), "BatchMatMulOptions", AdjX=adjoints[0], AdjY=adjoints[1])


@case("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(draft, kind):
    (batches, *sizes, channels), grid = draft.shape(4, 4), draft.grid()
    new_sizes = draft.choice([draft.shape(2, 2, longest=14), [size * draft.randint(1, 3) for size in sizes]])
    options = draft.choice([{}, {"AlignCorners": True}, {"HalfPixelCenters": True}])
    inputs = [draft.input([batches, *sizes, channels], grid), draft.integers(new_sizes)]
    draft.operator(kind, inputs, [[batches, *new_sizes, channels]], grid, options_of(kind), **options)


@case("UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(draft, kind):
    (batches, steps), depth, units = draft.shape(2, 2, longest=4), draft.randint(1, 9), draft.choice([1, 5, 16, 21])
    source, hidden, time_major = (
        draft.grid(0.02),
        Grid(draft.uniform(0.004, 0.008), draft.randint(-20, 20)),
        draft.flag(),
    )
    cells, outer = Grid(2.0 ** -draft.randint(9, 15), 0, "int16"), [steps, batches] if time_major else [batches, steps]
    scales = [draft.grid(0.004).scale for _ in range(8)]
    weights = [draft.constant([units, depth if at < 4 else units], Grid(scale, 0)) for at, scale in enumerate(scales)]
    biases = [draft.writer.constant(draft.arrays.integers(-9999, 9999, units, np.int32), 1) for _ in range(4)]
    state = [draft.writer.tensor([batches, units], *grid, IsVariable=True) for grid in (hidden, cells)]
    inputs = [draft.input([*outer, depth], source), *weights, *[ABSENT] * 3, *biases, *[ABSENT] * 2, *state]
    options = {
        "FusedActivationFunction": Activation.TANH,
        "CellClip": draft.choice([0, 0.7, 10]),
        "TimeMajor": time_major,
    }
    draft.operator(
        kind, inputs + [ABSENT] * 4, [[*outer, units]], hidden, "UnidirectionalSequenceLSTMOptions", **options
    )


def moved(draft):
    """Mostly int8."""
    return draft.choice([draft.grid(), draft.grid(), FLOATS])


@case("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def reshape(draft, kind):
    (rows, columns), grid = (draft.randint(2, 5) for _ in range(2)), moved(draft)
    shape, given = {
        "RESHAPE": ([columns, rows], [columns, rows]),
        "SQUEEZE": ([rows, columns], None),
        "EXPAND_DIMS": ([1, rows, 1, columns], [0]),
    }[kind]
    inputs = [draft.input([rows, 1, columns], grid), *([draft.integers(given)] if given else [])]
    draft.operator(kind, inputs, [shape], grid, options_of(kind))


@case("SHAPE")
def shape_of(draft, kind):
    shape = draft.shape()
    draft.operator(kind, [draft.input(shape, draft.grid())], [[len(shape)]], Grid([], 0, "int32"), "ShapeOptions")


@case("BROADCAST_TO")
def broadcast(draft, kind):
    shape, grid = draft.shape(1, 5, 3), moved(draft)
    draft.operator(
        kind, [draft.input(broadcasting_to(draft, shape) or [1], grid), draft.integers(shape)], [shape], grid
    )


@case("TRANSPOSE")
def transpose(draft, kind):
    shape, grid = draft.shape(2, 5, 4), moved(draft)
    order = draft.sample(range(len(shape)), len(shape))
    draft.operator(kind, [draft.input(shape, grid), draft.integers(order)], [[shape[axis] for axis in order]], grid)


@case("PAD", "PADV2", "MIRROR_PAD")
def pad(draft, kind):
    shape, grid, repeats_edge = draft.shape(), moved(draft), draft.flag()
    widths = [[draft.randint(0, min(size - 1 + repeats_edge, 2)) for _ in range(2)] for size in shape]
    inputs = [
        draft.input(shape, grid),
        draft.integers(widths),
        *([draft.constant([1], grid)] if kind == "PADV2" else []),
    ]
    options = {"options_kind": "MirrorPadOptions", "Mode": int(repeats_edge)} if kind == "MIRROR_PAD" else {}
    draft.operator(kind, inputs, [np.add(shape, np.sum(widths, 1))], grid, **options)


@case("CONCATENATION", "SPLIT", "SPLIT_V")
def join_or_split(draft, kind):
    shape, grid, sizes = draft.shape(), moved(draft), draft.shape(1, 3)
    (axis, given), sizes = any_axis(draft, len(shape)), sizes[:1] * len(sizes) if kind == "SPLIT" else sizes
    whole, parts = with_size(shape, axis, sum(sizes)), [with_size(shape, axis, size) for size in sizes]
    if kind == "CONCATENATION":
        inputs = [draft.input(parts[0], grid), *(draft.input_or_constant(part, grid) for part in parts[1:])]
        draft.operator(kind, inputs, [whole], grid, options_of(kind), Axis=given)
    else:
        source, along = draft.input(whole, grid), draft.integers(given)
        inputs = [along, source] if kind == "SPLIT" else [source, draft.integers(sizes), along]
        draft.operator(kind, inputs, parts, grid, options_of(kind), NumSplits=len(parts))


@case("PACK", "UNPACK")
def pack(draft, kind):
    whole, grid = draft.shape(2, longest=3), moved(draft)
    axis, given = any_axis(draft, len(whole))
    parts = [whole[:axis] + whole[axis + 1 :]] * whole[axis]
    if kind == "PACK":
        inputs = [draft.input(part, grid) for part in parts]
        draft.operator(kind, inputs, [whole], grid, "PackOptions", ValuesCount=len(parts), Axis=given)
    else:
        draft.operator(kind, [draft.input(whole, grid)], parts, grid, "UnpackOptions", Num=len(parts), Axis=given)


@case("SLICE")
def plain_slice(draft, kind):
    shape, grid = draft.shape(), moved(draft)
    starts = [draft.randrange(size) for size in shape]
    rests = np.subtract(shape, starts).tolist()
    sizes = [draft.choice([-1, draft.randint(1, rest)]) for rest in rests]
    inputs = [draft.input(shape, grid), draft.integers(starts), draft.integers(sizes)]
    draft.operator(kind, inputs, [np.where(np.less(sizes, 0), rests, sizes)], grid)


@case("STRIDED_SLICE")
def strided_slice(draft, kind):
    shape, grid, bounds, new_shape = draft.shape(longest=7), moved(draft), [], []
    masks = {"BeginMask": 0, "EndMask": 0, "ShrinkAxisMask": 0}
    for axis, size in enumerate(shape):
        taken = ()
        while not taken:
            begin, end, step = draft.randint(-9, 9), draft.randint(-9, 9), draft.choice([1, 1, 2, 3, -1, -2])
            from_edge, to_edge, shrinks = draft.flag(), draft.flag(), step == 1 and draft.flag()
            taken = range(size)[None if from_edge else begin : None if to_edge else end : step]
        for name, is_set in zip(masks, (from_edge, to_edge, shrinks), strict=True):
            masks[name] |= is_set << axis
        bounds.append((begin, end, step))
        new_shape += [] if shrinks else [len(taken)]
    inputs = [draft.input(shape, grid), *map(draft.integers, zip(*bounds, strict=True))]
    draft.operator(kind, inputs, [new_shape], grid, options_of(kind), **masks)


@case("GATHER")
def gather(draft, kind):
    shape, grid = draft.shape(1, 3, 7), moved(draft)
    axis, given = any_axis(draft, len(shape))
    indices = draft.arrays.integers(shape[axis], size=draft.shape(1, 2, 3))
    inputs, new_shape = [draft.input(shape, grid), draft.integers(indices)], np.empty(shape).take(indices, axis).shape
    draft.operator(kind, inputs, [new_shape], grid, options_of(kind), Axis=given)


@case("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def depth_and_space(draft, kind):
    (batches, rows, columns, channels), side, grid = draft.shape(4, 4, 3), draft.randint(2, 3), moved(draft)
    deep, wide = [batches, rows, columns, channels * side**2], [batches, rows * side, columns * side, channels]
    shape, new_shape = (deep, wide) if kind == "DEPTH_TO_SPACE" else (wide, deep)
    draft.operator(kind, [draft.input(shape, grid)], [new_shape], grid, options_of(kind), BlockSize=side)


@case("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def batch_and_space(draft, kind):
    """With crops, but no padding: TFLite Micro fills that from memory that it has not initialized."""
    (batches, channels), block, grid = draft.shape(2, 2, 2), draft.shape(1, 2, 3), moved(draft)
    sizes, margins = [draft.randint(3, 4) for _ in block], draft.arrays.integers(2, size=(len(block), 2))
    if kind == "SPACE_TO_BATCH_ND":
        margins[:] = 0
    tall = [batches * math.prod(block), *sizes, channels]
    wide = [batches, *(np.multiply(sizes, block) - margins.sum(1)), channels]
    shape, new_shape = (wide, tall) if kind == "SPACE_TO_BATCH_ND" else (tall, wide)
    draft.operator(kind, [draft.input(shape, grid), draft.integers(block), draft.integers(margins)], [new_shape], grid)
