"""For each operator, a function that draws its arguments. A dict at the end holds keywords.

A draw that PyTorch rejects is dropped, so these need only be valid most of the time.
"""

import math

import torch

from lite.draw import ALL, FLOAT, INDICES, INTEGERS, LEVELS, NUMBERS
from lite.int8_cases import INT8_CASES

CASES = dict(INT8_CASES)


def case(operators, function=None):
    """For operators that are named as in KERNELS, less `aten::` and `.out`."""

    def register(function):
        for word in operators.split():
            name = word if "::" in word else f"aten::{word}"
            CASES[name if "." in name or name.endswith("_") else f"{name}.out"] = function
        return function

    return register(function) if function else register


def each(names, overload):
    return " ".join(f"{name}.{overload}" for name in names.split())


def on(dtypes, rest=lambda d, x: [], wild=False, **shape):
    """A tensor, then the arguments that `rest` draws for it."""
    return lambda d: [x := d.tensor(dtypes, d.shape(**shape), wild), *rest(d, x)]


def resized(x, dim, size):
    return [size if axis == dim % x.dim() else old for axis, old in enumerate(x.shape)]


def with_scalar(dtypes=NUMBERS, wild=True, keywords=lambda d: {}):
    return lambda d: [d.tensor(dtypes, wild=wild), d.scalar(), keywords(d)]


def pair(dtypes=NUMBERS, wild=True, keywords=lambda d: {}):
    return lambda d: [*d.operands(2, dtypes, wild), keywords(d)]


def alpha(d):
    return {"alpha": 1 if d.tame else d.choice([1, 1, 3, -2, 0.3])}


def mode(d):
    return {"rounding_mode": d.choice([None, "trunc", "floor"])}


# Elementwise
COMPARISONS, BITWISE = "eq ne lt le gt ge", "bitwise_and bitwise_or bitwise_xor"
SHIFTS = "bitwise_left_shift bitwise_right_shift"
case(
    """neg abs sign ceil floor round trunc relu isnan isinf logical_not acos acosh asin asinh atan atanh cos erf
    exp expm1 log log10 log1p log2 reciprocal rsqrt sin sqrt tan tanh sigmoid""",
    on(NUMBERS, wild=True),
)
# At 89, PyTorch's vector code overflows where the true result is still a float.
case("sinh cosh", lambda d: [x.masked_fill((x.double().abs() - 89).abs() < 1, 3) for x in on(NUMBERS, wild=True)(d)])
case("add sub", pair(keywords=alpha))
case(each("add sub rsub", "Scalar_out"), with_scalar(keywords=alpha))
case("div minimum maximum atan2 logical_and logical_or logical_xor " + each(COMPARISONS, "Tensor_out"), pair())
case("mul", lambda d: pair()(d) if d.random() < 0.8 else [d.floats(3), d.tensor([torch.float64], [])])
case(each(f"mul div fmod remainder {COMPARISONS}", "Scalar_out"), with_scalar())
case("floor_divide fmod.Tensor_out remainder.Tensor_out", pair())
case("div.out_mode", pair(keywords=mode))
case("div.Scalar_mode_out", with_scalar(keywords=mode))
case("pow.Tensor_Tensor_out", pair(wild=False))
case("pow.Tensor_Scalar_out", with_scalar(wild=False))
case("pow.Scalar_out", lambda d: [d.scalar(), d.tensor(NUMBERS)])
case("bitwise_not", on(INTEGERS, wild=True))
case(each(f"{BITWISE} {SHIFTS}", "Tensor_out"), pair(INTEGERS))
case(
    each(BITWISE, "Scalar_out") + " " + each(SHIFTS, "Tensor_Scalar_out"),
    on(INTEGERS, lambda d, x: [d.randint(-2, 9)], wild=True),
)
case("hardtanh", on(NUMBERS, lambda d, x: sorted([d.scalar(), d.scalar()]), wild=True))
case("clamp", on(NUMBERS, lambda d, x: [d.maybe(d.scalar()), d.maybe(d.scalar())], wild=True))
case("clamp.Tensor_out", lambda d: [x if not i else d.maybe(x) for i, x in enumerate(d.operands(3, NUMBERS))])
case("where.self_out", lambda d: [x if i else x > 0 for i, x in enumerate(d.operands(3, NUMBERS))])
case("masked_fill.Scalar_out", on(NUMBERS, lambda d, x: [d.floats(*d.narrower(x.shape)) > 0, d.scalar()], wild=True))
case("leaky_relu", on(FLOAT, lambda d, x: [d.uniform(-1, 2)], wild=True))
case("elu", on(FLOAT, lambda d, x: [d.uniform(0.5, 2) for _ in range(3)], wild=True))
case("gelu", on(FLOAT, lambda d, x: [{"approximate": d.choice(["none", "tanh"])}]))
case("logit", on(FLOAT, lambda d, x: [d.maybe(0.01)], wild=True))


# Reductions
def dtype(d):
    return {"dtype": d.choice([None, None, torch.float32])}


case("sum.IntList_out mean", on(NUMBERS, lambda d, x: [d.maybe(d.dims(x)), d.flag(), dtype(d)]))
case("mean.dtype_out prod", on(NUMBERS, lambda d, x: [dtype(d)], most=3))
case("prod.int_out", on(NUMBERS, lambda d, x: [d.dim(x), d.flag(), dtype(d)]))
case("cumsum", on(NUMBERS, lambda d, x: [d.dim(x), dtype(d)]))
case("amax amin any.dims_out", on(NUMBERS, lambda d, x: [d.dims(x), d.flag()], wild=True))
case("max.unary_out min.unary_out any.all_out", on(NUMBERS, wild=True))
case("any max.dim_max min.dim_min", on(NUMBERS, lambda d, x: [d.dim(x), d.flag()], wild=True))
case("argmax argmin", on(NUMBERS, lambda d, x: [d.maybe(d.dim(x)), d.flag()], wild=True))
case("var", on(FLOAT, lambda d, x: [d.maybe(d.dims(x)), d.flag(), d.flag()]))
case(
    "var.correction_out var_mean.correction_out",
    on(FLOAT, lambda d, x: [d.maybe(d.dims(x)), {"correction": d.choice([None, 0, 2, 0.5]), "keepdim": d.flag()}]),
)
case("sort.values", on(NUMBERS, lambda d, x: [d.dim(x), d.flag()], wild=True))
case("sort.values_stable", on(NUMBERS, lambda d, x: [{"stable": True, "dim": d.dim(x), "descending": d.flag()}]))
case("_softmax _log_softmax", lambda d: [x := d.tensor() * d.choice([1, 30]), d.dim(x), False])


@case("topk.values")
def topk(d):
    shape = d.shape(most=3)
    x = (d.distinct(math.prod(shape), 125) - 9).reshape(shape).to(d.choice(NUMBERS[:-1]))  # no ties
    if x.is_floating_point() and x.numel() and d.flag():
        x.view(-1)[d.randrange(x.numel())] = math.nan
    return [x, d.randint(0, 3), d.dim(x), d.flag(), True]


# Layers
@case("mm")
def mm(d, *batch, dtypes=NUMBERS):
    rows, inner, columns = d.ints(3, 0, 9)
    return [a := d.tensor(dtypes, [*batch, rows, inner]), d.like(a, [*batch, inner, columns])]


case("bmm", lambda d: mm(d, d.randint(0, 3)))


@case("addmm")
def addmm(d):
    a, b = mm(d, dtypes=FLOAT)
    addend = d.tensor(FLOAT, d.narrower([len(a), b.size(1)]), wild=True)
    return [addend, a, b, {"beta": d.choice([1, 0, 0.5]), "alpha": d.choice([1, -2.5])}]


@case("convolution")
def convolution(d):
    axes, transposed, (groups, inputs, outputs) = d.randint(1, 2 if d.tame else 3), d.flag(), d.ints(3, 1, 3)
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    x = d.floats(d.choice([0, 1, 1, 1, 2, 2]), groups * inputs, *d.ints(axes, 1, 7))
    weight, bias = d.floats(*channels, *d.ints(axes, 1, 4)), d.maybe(d.floats(groups * outputs))
    stride, padding, dilation = d.ints(axes, 1, 3), d.ints(axes, 0, 3), d.ints(axes, 1, 3)
    return [x, weight, bias, stride, padding, dilation, transposed, d.ints(axes, 0, transposed), groups]


def affine(d, *shape):
    return [d.maybe(d.floats(*shape)), d.maybe(d.floats(*shape))]


def statistics(d, channels):
    return [d.floats(channels), d.floats(channels).abs()]


case(
    "_native_batch_norm_legit_no_training",
    on(FLOAT, lambda d, x: [*affine(d, x.size(1)), *statistics(d, x.size(1)), 0.1, 1e-3], least=2),
)
case("_native_batch_norm_legit.no_stats_out", on(FLOAT, lambda d, x: [*affine(d, x.size(1)), True, 0.1, 1e-2], least=2))
case(
    "native_layer_norm",
    on(FLOAT, lambda d, x: [last := list(x.shape[d.dim(x) :]), *affine(d, *last), 1e-2], least=1, empty=False),
)


@case("native_group_norm")
def group_norm(d):
    (batch, groups, members), rest = d.ints(3, 1, 3), d.shape(most=5, empty=False)
    channels = groups * members
    return [d.floats(batch, channels, *rest), *affine(d, channels), batch, channels, math.prod(rest), groups, 1e-2]


def image(d, dtypes=FLOAT, wild=False, outer=None):
    return d.tensor(dtypes, d.ints(outer or d.randint(1, 2), 1, 3) + d.ints(2, 1, 8), wild)


def window(d):
    kernel = d.ints(d.randint(1, 2), 1, 4)
    return [kernel, d.ints(d.randint(0, 2), 1, 4), [d.randint(0, size // 2) for size in kernel]]


def new_size(d):
    return [d.ints(2, 1, 12), None] if d.flag() else [None, [d.choice([0.5, 1.0, 1.5, 2.0, 2.7, 3.0]) for _ in "hw"]]


case("avg_pool2d", lambda d: [image(d), *window(d), d.flag(), d.flag(), d.choice([None, None, 3])])
case("_adaptive_avg_pool2d", lambda d: [image(d), d.ints(2, 1, 6)])
case("adaptive_max_pool2d", lambda d: [image(d, wild=True), d.ints(2, 1, 6)])
case("upsample_nearest2d.vec_out", lambda d: [image(d, (*FLOAT, torch.uint8), outer=2), *new_size(d)])
case("upsample_bilinear2d.vec_out", lambda d: [image(d, outer=2), (size := new_size(d))[0], d.flag(), size[1]])


@case("grid_sampler_2d")
def grid_sample(d):
    x = image(d, outer=2)
    return [x, d.floats(len(x), *d.ints(2, 1, 4), 2) / 2, d.randint(0, 2), d.randint(0, 2), d.flag()]


@case("grid_sampler_3d")
def grid_sample_volume(d):
    x = d.floats(*d.ints(5, 1, 4))
    return [x, d.floats(len(x), *d.ints(3, 1, 3), 3) / 2, d.randint(0, 1), d.randint(0, 2), d.flag()]


@case("max_pool2d_with_indices")
def max_pool(d):
    x, *settings = image(d, FLOAT * 3 + LEVELS, True), *window(d), d.ints(2, 1, 2), d.flag()
    if torch.max_pool2d(torch.zeros(x.shape), *settings).isinf().any():
        raise IndexError("for a window that meets no element, PyTorch gives an index outside the plane")
    return [x, *settings]


# Copies
@case("_to_copy dim_order_ops::_to_dim_order_copy")
def cast(d):
    to, x = d.choice(ALL), d.tensor(ALL, wild=True)
    if x.is_floating_point() and not to.is_floating_point and to != torch.bool:
        x = x.nan_to_num().clamp(0 if to == torch.uint8 else -100, 100)  # the rest is undefined
    return [x, {"dtype": to}]


def bounds(d):
    return [d.maybe(d.randint(-6, 3)), d.choice([None, 2**63 - 1, d.randint(-3, 6)]), d.randint(1, 3)]


def refactored(d, x):
    sizes = d.sample(list(x.shape), x.dim())
    return [[math.prod(sizes[:2]), *sizes[2:]]]


def replacing(take, draw_part):
    def rest(d, x):
        part = [d.dim(x), *draw_part(d)]
        return [d.like(take(x, *part)), *part]

    return on(ALL, rest, least=1)


case("clone alias_copy detach_copy lift_fresh_copy dim_order_ops::_clone_dim_order", on(ALL, wild=True))
case("copy copy_", on(ALL, lambda d, x: [d.tensor([x.dtype, torch.bool], d.narrower(x.shape))]))
case("view_copy executorch_prim::et_view.default", on(ALL, refactored))
case("squeeze_copy.dim_out", on(ALL, lambda d, x: [d.dim(x)]))
case("squeeze_copy.dims_out flip", on(ALL, lambda d, x: [d.dims(x)]))
case("unsqueeze_copy", on(ALL, lambda d, x: [d.dim(x, 1)], most=7))
case("expand_copy", lambda d: [d.tensor(ALL, d.narrower(shape := d.shape())), shape])
case("permute_copy", on(ALL, lambda d, x: [d.sample(range(x.dim()), x.dim())]))
case("transpose_copy.int_out", on(ALL, lambda d, x: [d.dim(x), d.dim(x)]))
case("t_copy", on(ALL, most=2))
case("repeat", on(ALL, lambda d, x: [d.choices([0, *[1, 2, 3] * 5], k=x.dim() + d.flag())], most=3))
case("as_strided_copy", lambda d: [d.tensor(ALL, [40]), d.ints(3, 1, 3), d.ints(3, 0, 6), d.maybe(d.randint(0, 4))])
case("diagonal_copy", on(ALL, lambda d, x: [d.randint(-2, 2), d.dim(x), d.dim(x)], least=2))
case("unfold_copy", on(ALL, lambda d, x: [d.dim(x), d.randint(1, 3), d.randint(1, 3)], most=7))
case("slice_copy.Tensor_out", on(ALL, lambda d, x: [d.dim(x), *bounds(d)]))
case("select_copy.int_out", on(ALL, lambda d, x: [d.dim(x), d.randint(-3, 2)]))
case("narrow_copy", on(ALL, lambda d, x: [d.dim(x), d.randint(-2, 2), d.randint(0, 2)]))
case("slice_scatter", replacing(torch.ops.aten.slice, bounds))
case("select_scatter", replacing(torch.select, lambda d: [d.randint(-3, 2)]))
case("split_copy.Tensor_out", on(ALL, lambda d, x: [d.randint(1, 3), d.dim(x)]))
case("unbind_copy.int_out", on(ALL, lambda d, x: [d.dim(x)], empty=False))
case("stack", lambda d: [[x := d.tensor(ALL, d.shape(most=7)), d.like(x), d.like(x)], d.dim(x, 1)])
case("constant_pad_nd", on(ALL, lambda d, x: [d.ints(2 * d.randint(0, min(x.dim(), 3)), -1, 2), d.randint(0, 5)]))
for axes in (1, 2, 3):
    case(
        f"reflection_pad{axes}d replication_pad{axes}d",
        lambda d, axes=axes: [d.tensor(NUMBERS, d.ints(axes + d.randint(1, 2), 2, 4)), d.ints(2 * axes, -1, 2)],
    )
case("full", lambda d: [d.shape(), d.scalar(), {"dtype": d.choice(ALL)}])
case("full_like fill.Scalar_out", on(ALL, lambda d, x: [d.scalar()]))
case("fill.Tensor_out", on(ALL, lambda d, x: [d.like(x, [])]))
case("scalar_tensor", lambda d: [d.scalar(), {"dtype": d.choice(ALL)}])
case("dim_order_ops::_empty_dim_order", lambda d: [d.shape(4, 4), {"dim_order": [0, 1, 2, 3]}])
case("zeros ones empty", lambda d: [d.shape(), {"dtype": d.choice(ALL)}])
case("arange", lambda d: [d.randint(0, 40), {"dtype": d.choice(NUMBERS)}])
case("arange.start_out", lambda d: [d.scalar(), d.randint(-20, 20), d.choice([1, 3, -2, 0.3, -0.7])])


@case("cat")
def cat(d):
    x = d.tensor(ALL, d.shape(least=1))
    dim, dtypes = d.dim(x), [x.dtype] if d.tame or d.flag() else NUMBERS
    pieces = [d.tensor(dtypes, resized(x, dim, d.randint(0, 3))) for _ in range(d.randint(0, 3))]
    return [[x, *pieces, *[d.like(x, [0])] * d.flag()], dim]


@case("split_with_sizes_copy")
def split(d):
    x, sizes = d.tensor(ALL, d.shape(least=1)), d.ints(d.randint(1, 3), 0, 3)
    return [d.like(x, resized(x, dim := d.dim(x), sum(sizes))), sizes, dim]


# Indexing
def places(d, x, distinct=False):
    """A dim and an index for gather and scatter."""
    dim = d.dim(x)
    size, shape = x.size(dim) if x.dim() else 1, [d.randint(min(1, size), size) for size in x.shape]
    if distinct and x.dim():  # which of two writes to one place stays is not defined
        return [dim, d.floats(*resized(torch.empty(shape), dim, size)).argsort(dim).narrow(dim, 0, shape[dim])]
    return [dim, d.indices(shape, size, [torch.int64])]


def with_source(d, x, distinct):
    dim, index = places(d, x, distinct)
    return [dim, index, d.like(x, [size + d.flag() for size in index.shape])]


def index_list(d, x):
    shape, axes = d.shape(most=2), d.sample(range(x.dim()), d.randint(1, min(x.dim(), 4)))
    indices = [d.indices(d.narrower(shape), size, from_end=True) for size in x.shape[: max(axes) + 1]]
    return [index if axis in axes else None for axis, index in enumerate(indices)]


case("embedding", lambda d: [x := d.tensor(ALL, d.ints(2, 1, 5)), d.indices(d.shape(most=7), len(x))])
case("index_select", on(ALL, lambda d, x: [dim := d.dim(x), d.indices(d.shape(most=1), (x.shape or [1])[dim])]))
case("gather", on(ALL, places))
case("scatter.src_out", on(ALL, lambda d, x: with_source(d, x, distinct=True)))
case("scatter.value_out", on(ALL, lambda d, x: [*places(d, x), d.randint(0, 9)]))
case("scatter_add", on(NUMBERS, lambda d, x: with_source(d, x, distinct=False)))
case("index.Tensor_out", on(ALL, lambda d, x: [index_list(d, x)], least=1, most=6))


@case("index_put")
def index_put(d):
    x = d.tensor(NUMBERS, d.shape(least=1, most=6))
    first, kind = d.randrange(x.dim()), d.randrange(3)
    if kind == 0:
        return [x, [None] * first + [d.floats(*x.shape[first : first + 2]) > 0], d.like(x, []), d.flag()]
    indices = index_list(d, x) if kind == 1 else [None] * first + [d.distinct(3, x.size(first))]
    return [x, indices, d.like(x, d.narrower(torch.ops.aten.index(x, indices).shape)), kind == 1]


# Quantization
def limits(dtype):
    return [torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype]


def per_tensor(d, dtype):
    return [d.choice([0.5, 2 / 255, 0.0013]), d.randint(0, 100), *limits(dtype)]


def per_channel(d, x, dtype):
    axis = d.randrange(x.dim())
    scales = (d.floats(x.size(axis)).abs() / 50 + 1e-3).to(torch.float64 if d.tame or d.flag() else torch.float32)
    return [scales, d.indices([x.size(axis)], 100, INDICES[:1] if d.tame else INDICES), axis, *limits(dtype)]


STORED_LEVELS = (*LEVELS, INDICES[1])
for namespace in ("quantized_decomposed", "cortex_m"):
    case(f"{namespace}::quantize_per_tensor", on(FLOAT, lambda d, x: per_tensor(d, d.choice(LEVELS))))
    case(f"{namespace}::dequantize_per_tensor", on(STORED_LEVELS, lambda d, x: per_tensor(d, x.dtype), wild=True))
case("quantized_decomposed::quantize_per_channel", on(FLOAT, lambda d, x: per_channel(d, x, d.choice(LEVELS)), least=1))
case(
    "quantized_decomposed::dequantize_per_channel", on(STORED_LEVELS, lambda d, x: per_channel(d, x, x.dtype), least=1)
)
