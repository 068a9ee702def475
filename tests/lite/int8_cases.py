"""Arguments for the Cortex-M backend's integer operators, as its passes write them."""

import functools
import math

import torch

SCRATCH = torch.zeros(0, dtype=torch.uint8)
WITH_FLOAT_REFERENCE = {
    f"cortex_m::{name}.out" for name in ("quantized_avg_pool2d", "quantized_avg_pool2d_nhwc", "softmax")
}


def levels(d, *shape, dtype=torch.int8):
    limits = torch.iinfo(dtype)
    return torch.tensor(d.ints(math.prod(shape), limits.min, limits.max), dtype=dtype).reshape(shape)


def words(d, count, low, high):
    return torch.tensor(d.ints(count, low, high), dtype=torch.int32)


def zero_point(d):
    return d.choice([-128, 127, d.randint(-30, 30), d.randint(-30, 30)])


def limits(d):
    return d.choice([[-128, 127], [d.randint(-128, 0), d.randint(0, 127)]])


def scale(d, shift):
    return [d.randint(1 << 30, (1 << 31) - 1), shift]


def image(d, channels, is_nhwc=False):
    stored = levels(d, d.randint(1, 2), d.randint(1, 7), d.randint(1, 7), channels)
    return stored if is_nhwc else stored.permute(0, 3, 1, 2)


def filter_arguments(d, x, weights, count, *extra):
    """`extra` is the window's arguments after its stride and padding."""
    scales = [words(d, count, 1 << 30, (1 << 31) - 1), words(d, count, -10, -7)]
    window, offsets = [d.ints(2, 1, 3), d.ints(2, 0, 2), *extra], [-zero_point(d), zero_point(d)]
    return [x, weights, d.maybe(words(d, count, -9999, 9999)), *window, *offsets, *scales, *limits(d), SCRATCH]


def conv(d, is_nhwc):
    groups, inputs, outputs = d.choice([1, 1, 2]), d.randint(1, 6), d.randint(1, 6)
    weights = levels(d, groups * outputs, *d.ints(2, 1, 3), inputs)
    return filter_arguments(d, image(d, groups * inputs, is_nhwc), weights, len(weights), d.ints(2, 1, 2))


def depthwise(d, is_nhwc):
    channels, multiplier = d.choice([(1, 9), (3, 2), (5, 1), (8, 1)])
    x, weights = image(d, channels, is_nhwc), levels(d, 1, *d.ints(2, 1, 3), channels * multiplier)
    return filter_arguments(d, x, weights, channels * multiplier, d.ints(2, 1, 2), multiplier)


def transposed_conv(d, is_nhwc):
    weights = levels(d, d.randint(1, 5), *d.ints(2, 1, 3), d.randint(1, 5))
    x = image(d, weights.size(3), is_nhwc)
    arguments = filter_arguments(d, x, weights, len(weights), d.ints(2, 0, 1), d.ints(2, 1, 2))
    arguments[4] = [d.randint(0, (taps - 1) // 2) for taps in weights.shape[1:3]]  # a padding that leaves an output
    return [*arguments, SCRATCH]


def pool(d, is_nhwc):
    return [image(d, d.randint(1, 6), is_nhwc), d.ints(2, 1, 4), d.ints(2, 1, 3), d.ints(2, 0, 1)]


def average_pool(d, is_nhwc):
    return [*pool(d, is_nhwc), d.flag(), zero_point(d), *scale(d, -4), SCRATCH]


def max_pool(d, is_nhwc):
    return [*pool(d, is_nhwc), d.ints(2, 1, 2), d.flag(), *[zero_point(d)] * 2, *limits(d)]


def linear(d):
    weights = levels(d, d.randint(1, 9), d.randint(1, 20))
    x, sums = levels(d, *d.ints(d.randint(0, 2), 1, 3), weights.size(1)), words(d, len(weights), -9999, 9999)
    bias, kernel_sum = d.choice([(None, None), (sums, None), (None, sums[None])])
    offsets, (multiplier, shift) = [-zero_point(d), d.choice([0, 0, 3]), zero_point(d)], scale(d, -9)
    return [x, weights, bias, kernel_sum, *offsets, [multiplier], [shift], *reversed(limits(d))]


def batch_matmul(d):
    batches, rows, depth, columns = d.ints(4, 1, 6)
    left, right = levels(d, batches, rows, depth), levels(d, batches, columns, depth)
    return [left, -zero_point(d), right, -zero_point(d), zero_point(d), *scale(d, -9), SCRATCH]


def operands(d):
    x = image(d, d.randint(1, 9))
    alike = torch.empty_like(x).copy_(levels(d, *x.shape))
    return d.sample([x, d.choice([alike, levels(d, 1, x.size(1), 1, 1)])], 2)


def add(d):
    (first, second), (multiplier, shift) = operands(d), d.choice([scale(d, -1), scale(d, -3), [1 << 30, 0]])
    scales = d.sample([[1 << 30, 0], [d.choice([multiplier, -multiplier]), shift]], 2)
    return [
        first,
        zero_point(d),
        *scales[0],
        second,
        zero_point(d),
        *scales[1],
        zero_point(d),
        *scale(d, -19),
        *limits(d),
    ]


def multiply(d):
    first, second = operands(d)
    return [first, zero_point(d), second, zero_point(d), zero_point(d), *scale(d, -7)]


def divide(d):
    shape, dtype = d.shape(1, 4, empty=False), d.choice([torch.int8, torch.int16])
    first, second = levels(d, *shape, dtype=dtype), levels(d, *shape, dtype=dtype) // d.choice([1, 64])
    return [first, zero_point(d), second, d.randint(-1, 1), zero_point(d), d.choice([0.5, d.uniform(1, 50)])]


def any_tensor(d):
    return image(d, d.randint(1, 5)) if d.flag() else levels(d, *d.shape(1, 4, empty=False))


def softmax(d):
    x, shift = any_tensor(d), d.randint(19, 24)
    return [x, d.dim(x), zero_point(d), -128, *scale(d, shift), -(31 << 26 >> shift)]


def transpose(d):
    x = any_tensor(d)
    return [x, d.sample(range(x.dim()), x.dim())]


def pad(d):
    x = any_tensor(d)
    before, after = ([0] * (4 - x.dim()) + d.ints(x.dim(), 0, 2) for _ in range(2))
    return [x, before, after, zero_point(d)]


_ON_IMAGES = {
    "quantized_conv2d": conv,
    "quantized_depthwise_conv2d": depthwise,
    "quantized_transpose_conv2d": transposed_conv,
    "quantized_avg_pool2d": average_pool,
    "quantized_max_pool2d": max_pool,
}
_BY_NAME = {
    **{name: functools.partial(draw, is_nhwc=False) for name, draw in _ON_IMAGES.items()},
    **{f"{name}_nhwc": functools.partial(draw, is_nhwc=True) for name, draw in _ON_IMAGES.items()},
    "quantized_linear": linear,
    "quantized_batch_matmul": batch_matmul,
    "quantized_add": add,
    "quantized_mul": multiply,
    "quantized_div": divide,
    "minimum": operands,
    "maximum": operands,
    "quantized_activation": lambda d: [any_tensor(d), levels(d, 256)],
    "softmax": softmax,
    "transpose": transpose,
    "pad": pad,
}
INT8_CASES = {f"cortex_m::{name}.out": draw for name, draw in _BY_NAME.items()}
