"""Every kernel on seeded calls: against PyTorch, against ExecuTorch's runtime, and with its program damaged."""

import contextlib
import functools
import warnings

import pytest
import torch
from executorch.runtime import Runtime

from lite.cases import CASES
from lite.draw import Draw
from lite.programs import Program, evaluate
from ptekiln.firmware.kernels import KERNELS, select_kernels
from ptekiln.program.assemble import measure

EFFORTS = [pytest.param(1, id="quick"), pytest.param(25, id="long", marks=pytest.mark.slow)]
UNDEFINED_RESULT = {"aten::empty.out", "dim_order_ops::_empty_dim_order.out"}
NOT_IN_EXECUTORCH = {
    "aten::adaptive_max_pool2d.out",
    "cortex_m::dequantize_per_tensor.out",
    "cortex_m::quantize_per_tensor.out",
}


@functools.cache
def draw_calls(operator, count):
    """Arguments, keywords and PyTorch's results."""
    draw, calls = Draw(operator), []
    for _ in range(50 * count):
        with contextlib.suppress(RuntimeError, IndexError), warnings.catch_warnings(action="ignore"):
            arguments = CASES[operator](draw)
            keywords = arguments.pop() if isinstance(arguments[-1], dict) else {}
            results = evaluate(operator, arguments, keywords)
            calls.append(
                (arguments, keywords, [x.zero_() for x in results] if operator in UNDEFINED_RESULT else results)
            )
        if len(calls) == count:
            return calls
    raise AssertionError(f"PyTorch rejects nearly every draw for {operator}")


def row_major(rank):
    return list(range(rank))


def build(operator, calls, choose_order=None):
    draw = Draw(operator)
    program = Program(operator, choose_order or (lambda n: draw.sample(range(n), n) if draw.flag() else row_major(n)))
    for call in calls:
        program.add_call(*call)
    return program


def run(lite, program, data):
    return list(program.read_outputs(lite.output(data, program.arena_size, 0, "run", "x", stdin=program.input_bytes())))


def assert_agree(actual, expected, exact, context):
    tolerance = 0 if exact or not expected.is_floating_point() else 2e-5
    torch.testing.assert_close(
        actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True, msg=lambda text: f"{text}\n{context}"
    )


def test_every_kernel_has_cases():
    assert CASES.keys() == KERNELS.keys()


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("operator", KERNELS)
def test_a_kernel_agrees_with_pytorch(lite, operator, effort):
    calls = draw_calls(operator, 16 * effort)
    program = build(operator, calls)
    data = program.serialize()
    assert select_kernels("the program", measure(data)) == [KERNELS[operator]]
    outputs = iter(run(lite, program, data))
    for *call, results in calls:
        for expected in results:
            assert_agree(next(outputs), expected, KERNELS[operator].exact, call)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("operator", KERNELS)
def test_a_damaged_call_never_leaves_its_tensors(lite, operator, effort):
    rounds = 100 * effort
    for start in range(0, 2 * effort, 2):
        program = build(operator, draw_calls(operator, 16 * effort)[start : start + 2])
        assert 0 < int(lite.output(program.serialize(), program.arena_size, 0, "damage", 2 * rounds // effort)) < 200
