"""The build reads the Cortex-M backend's operators as lite does: the same bits from each, and the same refusals."""

import contextlib
import random

import numpy as np
import pytest
import torch

from lite.programs import memory
from ptekiln.program.graph import KernelCall, Tensor
from ptekiln.program.int8 import reference
from ptekiln.program.int8.cortex_m import OPERATORS, layer_of
from ptekiln.program.int8.layers import UnsupportedLayerError
from ptekiln.program.int8.specialize import specialize
from ptekiln.tensors.spec import TensorSpec
from unit.lite.test_kernels import build, draw_calls, run

OF_THE_BACKEND = sorted(operator for operator in OPERATORS if operator.startswith("cortex_m::"))


def as_value(argument):
    if not isinstance(argument, torch.Tensor):
        return tuple(argument) if isinstance(argument, list) else argument
    spec = TensorSpec(str(argument.dtype).removeprefix("torch."), tuple(argument.shape), argument.dim_order())
    return Tensor(spec, constant=bytes(memory(argument, argument.dim_order())))


def read(operator, arguments, result):
    return layer_of(KernelCall(operator, tuple(map(as_value, [*arguments, result, result]))))


def reference_bytes(operator, arguments, result):
    layer, inputs, _ = read(operator, arguments, result)
    shaped = zip(inputs, layer.input_shapes, strict=True)
    return reference.run(
        layer, [np.frombuffer(x.constant, x.spec.dtype).reshape(shape) for x, shape in shaped]
    ).tobytes()


@pytest.mark.parametrize("operator", OF_THE_BACKEND)
def test_lite_gives_the_references_bits(lite, operator):
    calls = draw_calls(operator, 16)
    program = build(operator, calls)
    for (arguments, _, (result,)), output in zip(calls, run(lite, program, program.serialize()), strict=True):
        assert bytes(memory(output, result.dim_order())) == reference_bytes(operator, arguments, result), arguments


def damaged(choose, value):
    if isinstance(value, torch.Tensor):
        return choose([value.flatten(), value.to(torch.int16), torch.cat([value, value], -1), value[:0], None])
    if isinstance(value, list):
        return choose([[], value * 3, [damaged(choose, item) for item in value]])
    return choose([-1, 0, 129, -129, 1 << 28, -(1 << 31), 1 << 40])


@pytest.mark.parametrize("operator", OF_THE_BACKEND)
def test_lite_agrees_on_whatever_damaged_call_the_build_takes(lite, operator):
    draw, taken = random.Random(operator), []
    calls = draw_calls(operator, 16) * 4
    for arguments, _, (result,) in calls:
        position = draw.randrange(len(arguments))
        changed = [damaged(draw.choice, value) if index == position else value for index, value in enumerate(arguments)]
        with contextlib.suppress(UnsupportedLayerError):
            specialize(read(operator, changed, result).layer, "helium")
            taken.append((changed, {}, [result]))
    assert len(taken) < len(calls)
    program = build(operator, taken)
    for (arguments, _, (result,)), output in zip(taken, run(lite, program, program.serialize()), strict=True):
        assert bytes(memory(output, result.dim_order())) == reference_bytes(operator, arguments, result), arguments


def int8(*shape):
    return torch.zeros(shape, dtype=torch.int8)


ONES = torch.ones(2, dtype=torch.int32)
CONV = [int8(1, 4, 4, 3), int8(2, 1, 1, 3), ONES, [1, 1], [0, 0], [1, 1], 0, 0, ONES, ONES, -128, 127, int8(0)]


@pytest.mark.parametrize(
    ("position", "value", "in_lite", "in_the_build"),
    [
        (0, int8(1, 3, 4, 4).permute(0, 2, 3, 1), "another rank or dim order", "in the dim order"),
        (1, int8(2, 1, 1, 2), "the channels of the input", "for 3 input channels"),
        (2, ONES[:1].clone(), "one value for each channel", "1 values for 2 channels"),
        (3, [2, 1], "does not follow from the window", "that its window does not give"),
        (3, [0, 1], "out of range", "an integer from 1 to"),
        (6, -128, "out of range", "from -127 to 128"),
        (8, ONES * -(1 << 31), "out of range", "from -2147483647 to"),
        (9, ONES * 31, "out of range", "from -127 to 30"),
        (10, 128, "out of range", "from -128 to 127"),
    ],
)
def test_both_refuse_a_bad_convolution(lite, position, value, in_lite, in_the_build):
    operator, result = "cortex_m::quantized_conv2d_nhwc.out", int8(1, 4, 4, 2)
    arguments = [*CONV[:position], value, *CONV[position + 1 :]]
    program = build(operator, [(arguments, {}, [result])])
    outcome = lite.call(program.serialize(), program.arena_size, 0, "run", "x", stdin=program.input_bytes())
    assert in_lite in outcome.stderr.decode()
    with pytest.raises(UnsupportedLayerError, match=in_the_build):
        read(operator, arguments, result)


def test_lite_refuses_an_output_over_the_shifts(lite):
    program = build("cortex_m::quantized_conv2d_nhwc.out", [(CONV, {}, [int8(1, 4, 4, 2)])])
    *_, shifts, _, out = (program.values[number].val for number in [*program.inputs, *program.outputs])
    out.allocation_info = shifts.allocation_info
    outcome = lite.call(program.serialize(), program.arena_size, 0, "run", "x", stdin=program.input_bytes())
    assert outcome.stderr.decode() == "a convolution's output lies over its scales"
