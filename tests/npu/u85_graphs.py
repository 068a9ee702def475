"""Graphs for what only the U85 can run, or runs in a way of its own."""

import numpy as np

from npu.graphs import PROPAGATE

SAME = (1, 1, 1, 1)


def comparisons(g):
    a, b = g.input((3, 5, 18), "int32", (-2, 2)), g.input((3, 1, 18), "int32", (-2, 2))
    narrow = [g.rescale(g.input((3, 5, 18), between=(-4, 4)), scale, "int32", 1) for scale in (2.0**19, 2.0**18)]
    equal = g.op("EQUAL", a, b, dtype="bool")
    return [
        equal,
        g.op("GREATER", b, a, dtype="bool"),
        g.op("GREATER_EQUAL", a, g.constant([[[-1]]], "int32"), dtype="bool"),
        g.op("GREATER_EQUAL", *narrow, dtype="bool"),
        g.op("LOGICAL_NOT", g.op("EQUAL", b, a, dtype="bool")),
    ]


def selections(g):
    mask, other = g.input((3, 5, 18), "bool"), g.input((3, 1, 18), "bool")
    return [
        *(
            g.op("SELECT", mask, g.input((3, 5, 18), dtype), g.input((1, 5, 1), dtype), dtype=dtype)
            for dtype in ("int8", "int16", "int32")
        ),
        *(g.op(name, mask, other) for name in ("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_XOR")),
        *(g.op(name, mask, shape=(1, 5, 18), axis=0) for name in ("REDUCE_ALL", "REDUCE_ANY")),
    ]


def bitwise(g):
    outputs = []
    for dtype, bits in (("int8", 8), ("int16", 16), ("int32", 32)):
        a, b, amount = g.input((4, 19), dtype), g.input((1, 19), dtype), g.input((4, 19), dtype, (0, bits - 1))
        outputs += [g.op(name, a, b) for name in ("BITWISE_AND", "BITWISE_OR", "BITWISE_XOR")]
        outputs += [
            g.op("BITWISE_NOT", a),
            g.op("LOGICAL_LEFT_SHIFT", a, amount),
            g.op("LOGICAL_RIGHT_SHIFT", a, amount),
        ]
        outputs += [g.op("ARITHMETIC_RIGHT_SHIFT", a, amount, round=True)]
    return outputs


def wide_arithmetic(g):
    a, divisors = (
        g.input((5, 19), "int32", (-(2**30), 2**30)),
        g.given(g.random.choice(np.int32([-7, 3, 1000]), (5, 19))),
    )
    return [g.op("INTDIV", a, divisors), g.mul(a, a), g.mul(a, divisors, shift=11), g.rescale(a, 0.37, "int32")]


def casts(g):
    wide = g.input((5, 19), "int32")
    return [
        g.op("CAST", wide, dtype="int8"),
        g.op("CAST", wide, dtype="int16"),
        g.op("CAST", g.input((5, 19), "int16"), dtype="int8"),
        g.op("CAST", g.input((5, 19), between=(-1, 1)), dtype="bool"),
        g.op("ADD", g.op("CAST", g.input((5, 19), "bool"), dtype="int32"), g.input((5, 19), "int32", (-9, 9))),
    ]


def extremes(g):
    """Few distinct values make ties, where the first index must win."""
    x, wide = g.input((6, 7, 19), between=(-3, 3)), g.input((6, 7, 19), "int16")
    return [
        g.op("ARGMAX", x, shape=(7, 19), dtype="int32", axis=0, nan=PROPAGATE),
        g.op("ARGMAX", x, shape=(6, 19), dtype="int32", axis=1, nan=PROPAGATE),
        g.op("ARGMAX", wide, shape=(6, 7), dtype="int32", axis=2, nan=PROPAGATE),
        g.op("ARGMAX", g.input((9, 1000)), shape=(9,), dtype="int32", axis=1, nan=PROPAGATE),
        g.op("REDUCE_MIN", wide, shape=(6, 1, 19), axis=1, nan=PROPAGATE),
        g.op("REDUCE_MIN", g.input((6, 7, 19), "int32"), shape=(6, 7, 1), axis=2, nan=PROPAGATE),
        g.op("REDUCE_MAX", g.input((6, 7, 19), "int32"), shape=(1, 7, 19), axis=0, nan=PROPAGATE),
    ]


def gathers(g):
    table = g.constant(g.random.integers(-128, 128, (1, 50, 12)), "int8")
    places = g.given(np.int32([g.random.permutation(9)[:4] for _ in range(2)]))
    return [
        g.op("GATHER", table, g.input((1, 7), "int32", (0, 49)), shape=(1, 7, 12)),
        g.op("GATHER", g.input((3, 9, 5), "int16"), g.input((3, 11), "int32", (0, 8)), shape=(3, 11, 5)),
        g.op("GATHER", g.input((9, 4, 1), "int32"), g.input((9, 1), "int32", (0, 3)), shape=(9, 1, 1)),
        g.op("SCATTER", g.input((2, 9, 5)), places, g.input((2, 4, 5)), shape=(2, 9, 5)),
    ]


def reorderings(g):
    x = g.input((1, 5, 7, 19))
    orders = [(2, 1, 3), (1, 3, 2), (2, 3, 1), (3, 1, 2), (3, 2, 1)]
    return [
        *(g.transpose(g.conv(x, 21), 0, *order) for order in orders),
        *(g.op("REVERSE", g.conv(x, 37), axis=axis) for axis in (1, 2, 3)),
        g.conv(g.transpose(g.conv(x, 21), 0, 3, 1, 2), 8),
        g.transpose(g.input((2, 3, 4, 5), "int32"), 3, 1, 0, 2),
        g.op("REVERSE", g.input((3, 21), "int32"), axis=1),
    ]


def scalings(g):
    x, wide = g.input((1, 5, 7, 19)), g.input((1, 5, 7, 3), "int16")
    return [
        g.resize(x, "BILINEAR", (4, 2, -1, 1), (4, 2, -1, 1)),
        g.resize(x, "BILINEAR", (11, 4, 0, 0), (6, 2, -2, 2)),
        g.resize(x, "BILINEAR", (2, 4, 0, 0), (4, 6, 1, 1)),
        g.resize(wide, "BILINEAR", (8, 2, -3, 3), (13, 6, 0, 0)),
        g.resize(x, "NEAREST", (6, 2, -2, 2), (5, 3, 0, 0)),
        g.resize(wide, "NEAREST", (2, 4, 0, 0), (4, 2, 0, 2)),
        g.resize(g.input((1, 1, 1, 19)), "BILINEAR", (8, 2, -3, 3), (8, 2, -3, 3)),
    ]


def matmuls(g):
    def product(dtype, result, zeros, rows, depth, columns):
        operands = g.input((2, rows, depth), dtype), g.input((2, depth, columns), dtype)
        zeros = [g.constant(zero, dtype) for zero in zeros]
        return g.op("MATMUL", *operands, *zeros, shape=(2, rows, columns), dtype=result)

    return [
        g.rescale(product("int8", "int32", (4, -9), 33, 70, 150), 2.0**-10 * 0.7, "int8", zero_out=3),
        g.rescale(product("int16", "int48", (0, 0), 5, 19, 7), 2.0**-17 * 0.7, "int16"),
    ]


def kept_accumulators(g):
    """Strides above three, which Vela splits into one operation for each tap."""
    x = g.input((1, 13, 17, 5))
    return [
        g.conv(x, 20, (3, 2), stride=(5, 5)),
        g.conv(x, None, (3, 3), stride=(4, 4), pad=SAME),
        g.conv(g.input((1, 8, 12, 3), "int16"), 9, (4, 4), stride=(4, 4)),
        g.max_pool(x, (3, 2), (5, 5)),
        g.average_pool(x, (3, 2), (5, 5), zero=7),
    ]


def chains(g):
    x = g.input((1, 6, 7, 18))
    total = g.op("ADD", g.rescale(g.conv(x, 18), 2.0**19, "int32", -7), g.rescale(x, 0.3 * 2**20, "int32", 5))
    gate = g.table(g.rescale(total, 2.0**-20, "int8", zero_out=11))
    product = g.mul(g.rescale(g.input((1, 1, 1, 18)), 1.0, "int32", 2), g.rescale(gate, 1.0, "int32", -3))
    return g.rescale(product, 0.011, "int8", zero_out=-2)


def conditionals(g):
    """One of each outcome."""
    x = g.input((4, 19), "int32", (-1000, 1000))
    bodies = (lambda x: [g.op("ABS", x)], lambda x: [g.op("ADD", x, x)])
    tests = [g.op("GREATER", g.given(np.int32([value])), g.constant(0, "int32"), dtype="bool") for value in (5, -5)]
    return [g.control_flow("COND_IF", [test], [x], *bodies)[0] for test in tests]


def loop(g):
    def goes_on(count, x):
        return [g.op("GREATER", count, g.constant(0, "int32"), dtype="bool")]

    def step(count, x):
        return [g.op("SUB", count, g.constant(1, "int32")), g.op("ADD", x, x)]

    values = [g.given(np.int32([5])), g.input((4, 19), "int32", (-1000, 1000))]
    return g.control_flow("WHILE_LOOP", [], values, goes_on, step)[1]


U85_GRAPHS = [
    *(comparisons, selections, bitwise, wide_arithmetic, casts, extremes, gathers, reorderings, scalings),
    *(matmuls, kept_accumulators, chains, conditionals, loop),
]
