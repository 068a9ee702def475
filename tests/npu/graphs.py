"""Builds small TOSA graphs with random constants, without torch."""

import math
from dataclasses import dataclass

import numpy as np
import tosa_serializer as ts

DTYPES = {name: getattr(ts.DType, name.upper()) for name in ("bool", "int8", "int16", "int32", "int48")}
PROPAGATE = ts.NanPropagationMode.PROPAGATE


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    dtype: str


class Graph:
    """Every input comes with random data. Feature maps are NHWC, and pads are (top, bottom, left, right)."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.inputs = []
        self.draw_weights = lambda shape: self.random.normal(0, 30, shape).clip(-127, 127)
        self._serializer = ts.TosaSerializer("", targetMajor=1, targetMinor=0, targetDraft=False)
        self._block = self._serializer.currRegion.currBasicBlock
        self._count = 0

    def serialize(self, outputs):
        for output in outputs:
            self._block.addOutput(output.name)
        return self._serializer.serialize()

    def input(self, shape, dtype="int8", between=None):
        low, high = between or ((0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max))
        return self.given(self.random.integers(low, high, shape, dtype, endpoint=True))

    def given(self, data):
        self.inputs.append(data)
        return self._argument(data.shape, data.dtype.name)

    def _argument(self, shape, dtype):
        value = self._tensor(shape, dtype)
        self._block.addInput(value.name)
        return value

    def constant(self, data, dtype):
        data = np.atleast_1d(data).astype("int64" if dtype == "int48" else dtype)
        value = Value(self._name(), data.shape, dtype)
        self._serializer.addConst(list(data.shape), DTYPES[dtype], data, value.name)
        return value

    def dimensions(self, *sizes):
        value = Value(self._name(), (len(sizes),), "shape")
        self._serializer.addConst([len(sizes)], ts.DType.SHAPE, list(sizes), value.name)
        return value

    def op(self, name, *inputs, shape=None, dtype=None, **attributes):
        """By default the result has the inputs' broadcast shape and the first one's type."""
        result = self._tensor(shape or np.broadcast_shapes(*(x.shape for x in inputs)), dtype or inputs[0].dtype)
        attribute = ts.TosaSerializerAttribute()
        attribute.setAttribute(getattr(ts.Op, name), *attributes.values())
        self._serializer.addOperator(getattr(ts.Op, name), [x.name for x in inputs], [result.name], attribute)
        return result

    def rescale(self, x, scale, dtype, zero_in=0, zero_out=0, rounding="SINGLE_ROUND", unsigned=(False, False)):
        bits = 16 if x.dtype == "int48" else 32
        fraction, exponent = np.frexp(scale)
        return self.op(
            "RESCALE",
            x,
            self.constant(fraction * 2 ** (bits - 1), f"int{bits}"),
            self.constant(bits - 1 - exponent, "int8"),
            self.constant(zero_in, x.dtype),
            self.constant(zero_out, dtype),
            shape=x.shape,
            dtype=dtype,
            scale32=bits == 32,
            rounding=getattr(ts.RoundingMode, rounding),
            per_channel=np.ndim(scale) == 1,
            input_unsigned=unsigned[0],
            output_unsigned=unsigned[1],
        )

    def conv(self, x, depth=None, kernel=(1, 1), stride=(1, 1), pad=(0, 0, 0, 0), dilation=(1, 1), **rescale):
        """A convolution and its rescale. Without a `depth` it is depthwise."""
        spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
        shape = (*_slid(x.shape, spans, stride, pad), depth or x.shape[3])
        weights = (depth, *kernel, x.shape[3]) if depth else (*kernel, x.shape[3], 1)
        name, terms = ("CONV2D", math.prod(weights[1:])) if depth else ("DEPTHWISE_CONV2D", math.prod(kernel))
        attributes = {"pad": list(pad), "stride": list(stride), "dilation": list(dilation)}
        return self._weighted(name, x, weights, terms, shape, attributes, rescale)

    def transposed_conv(self, x, depth, kernel, stride):
        size = [(n - 1) * step + span for n, step, span in zip(x.shape[1:3], stride, kernel, strict=True)]
        weights, attributes = (depth, *kernel, x.shape[3]), {"out_pad": [0, 0, 0, 0], "stride": list(stride)}
        return self._weighted("TRANSPOSE_CONV2D", x, weights, math.prod(weights[1:]), (1, *size, depth), attributes, {})

    def max_pool(self, x, kernel, stride, pad=(0, 0, 0, 0)):
        shape = (*_slid(x.shape, kernel, stride, pad), x.shape[3])
        return self.op("MAX_POOL2D", x, shape=shape, kernel=kernel, stride=stride, pad=pad, nan=PROPAGATE)

    def average_pool(self, x, kernel, stride, pad=(0, 0, 0, 0), zero=0):
        shape = (*_slid(x.shape, kernel, stride, pad), x.shape[3])
        zeros = [self.constant(zero, x.dtype) for _ in range(2)]
        return self.op("AVG_POOL2D", x, *zeros, shape=shape, kernel=kernel, stride=stride, pad=pad, acc=ts.DType.INT32)

    def mul(self, a, b, shift=0):
        return self.op("MUL", a, b, self.constant(shift, "int8"), dtype="int32")

    def table(self, x):
        if x.dtype == "int8":
            return self.op("TABLE", x, self.constant(self.random.permutation(256) - 128, "int8"), shape=x.shape)
        entries = self.constant(self.random.integers(-16000, 16000, 513), "int16")
        return self.op("TABLE", x, entries, shape=x.shape, dtype="int32")

    def clamp(self, x, low, high):
        low, high = (list(np.array(limit, x.dtype).tobytes()) for limit in (low, high))
        return self.op("CLAMP", x, low=low, high=high, nan=PROPAGATE)

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", x, shape=tuple(x.shape[axis] for axis in order), order=order)

    def resize_nearest(self, x, factor):
        return self.resize(x, "NEAREST", *[(2 * factor, 2, 1 - factor, factor - 1)] * 2)

    def resize(self, x, mode, rows, columns):
        """Each axis is TOSA's (numerator, denominator, offset, border). A bilinear result is scaled back."""
        axes = (rows, columns)
        size = [
            ((n - 1) * up - offset + border) // down + 1
            for n, (up, down, offset, border) in zip(x.shape[1:3], axes, strict=True)
        ]
        scale = self.dimensions(*rows[:2], *columns[:2])
        offset, border = self.dimensions(rows[2], columns[2]), self.dimensions(rows[3], columns[3])
        dtype = x.dtype if mode == "NEAREST" else {"int8": "int32", "int16": "int48"}[x.dtype]
        shape = (1, *size, x.shape[3])
        result = self.op(
            "RESIZE", x, scale, offset, border, shape=shape, dtype=dtype, mode=getattr(ts.ResizeMode, mode)
        )
        return result if mode == "NEAREST" else self.rescale(result, 1 / (rows[0] * columns[0]), x.dtype)

    def control_flow(self, name, conditions, values, *bodies):
        """COND_IF or WHILE_LOOP. Each body is a function from `values` to a list of results."""
        results = [self._tensor(value.shape, value.dtype) for value in values]
        regions = [self._name() for _ in bodies]
        attribute = ts.TosaSerializerAttribute()
        attribute.setAttribute(getattr(ts.Op, name), *regions)
        operands = [x.name for x in (*conditions, *values)]
        self._serializer.addOperator(getattr(ts.Op, name), operands, [x.name for x in results], attribute)
        main_region, main_block = self._serializer.currRegion, self._block
        for region, body in zip(regions, bodies, strict=True):
            self._serializer.startRegion(region)
            self._serializer.currRegion.addBasicBlock(region)
            self._block = self._serializer.currRegion.currBasicBlock
            for result in body(*(self._argument(value.shape, value.dtype) for value in values)):
                self._block.addOutput(result.name)
        self._serializer.currRegion, self._block = main_region, main_block
        return results

    def _weighted(self, name, x, weights, terms, shape, attributes, rescale):
        accumulator, zero = ("int32", -7) if x.dtype == "int8" else ("int48", 0)
        spread = 30 * math.sqrt(terms)
        typical = int(spread * np.iinfo(x.dtype).max / 2)
        sums = self.op(
            name,
            x,
            self.constant(self.draw_weights(weights), "int8"),
            self.constant(self.random.integers(-typical, typical, shape[3]) // 4, accumulator),
            self.constant(zero, x.dtype),
            self.constant(0, "int8"),
            shape=shape,
            dtype=accumulator,
            **attributes,
            local_bound=False,
            accumulator=DTYPES[accumulator],
        )
        return self.rescale(sums, self.random.uniform(0.5, 1, shape[3]) / spread, x.dtype, zero_out=zero, **rescale)

    def _tensor(self, shape, dtype):
        value = Value(self._name(), tuple(shape), dtype)
        self._block.addTensor(value.name, list(shape), DTYPES[dtype])
        return value

    def _name(self):
        self._count += 1
        return f"t{self._count}"


def _slid(shape, spans, stride, pad):
    padded = (shape[1] + pad[0] + pad[1], shape[2] + pad[2] + pad[3])
    return shape[0], *((size - span) // step + 1 for size, span, step in zip(padded, spans, stride, strict=True))
