"""Every kernel on seeded calls: against PyTorch, against ExecuTorch's runtime, and with its program damaged."""

import contextlib
import functools
import re
import warnings

import pytest
import torch
from executorch.runtime import Runtime

from lite.cases import CASES
from lite.draw import Draw
from lite.int8_cases import WITH_FLOAT_REFERENCE
from lite.programs import Program, evaluate
from ptekiln.base.errors import KilnError
from ptekiln.firmware.kernels import KERNELS, select_kernels
from ptekiln.program.assemble import measure
from ptekiln.program.int8 import own_operators

UNDEFINED_RESULT = {"aten::empty.out", "dim_order_ops::_empty_dim_order.out"}
NOT_IN_EXECUTORCH = {
    "aten::adaptive_max_pool2d.out",
    "aten::grid_sampler_3d.out",
    "aten::sort.values",
    "aten::sort.values_stable",
    *(operator for operator in KERNELS if operator.startswith("cortex_m::")),
}


@functools.cache
def draw_calls(operator, count, tame=False):
    """Arguments, keywords and PyTorch's results."""
    draw, calls = Draw(operator, tame), []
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


def assert_agree(actual, expected, exact, context, steps=0):
    tolerance = 0 if exact or not expected.is_floating_point() else 2e-5
    torch.testing.assert_close(
        actual, expected, rtol=tolerance, atol=tolerance + steps, equal_nan=True, msg=lambda text: f"{text}\n{context}"
    )


def test_every_kernel_has_cases():
    """PyTorch lacks our own operators, which tests/unit/tflite/ holds to TFLite Micro."""
    assert CASES.keys() == KERNELS.keys() - own_operators.READERS.keys()


def compare_with_pytorch(lite, operator, calls):
    program = build(operator, calls)
    data = program.serialize()
    assert select_kernels("the program", measure(data)) == [KERNELS[operator]]
    outputs = iter(run(lite, program, data))
    steps = 1 if operator in WITH_FLOAT_REFERENCE else 0
    for *call, results in calls:
        for expected in results:
            assert_agree(next(outputs), expected, KERNELS[operator].exact, (operator, call), steps)


def damage(lite, operator, calls, rounds):
    program = build(operator, calls)
    refused = lite.output(program.serialize(), program.arena_size, 0, "damage", rounds, stdin=program.input_bytes())
    assert 0 < int(refused) < rounds


@pytest.mark.parametrize("operator", CASES)
def test_a_kernel_agrees_with_pytorch(lite, operator):
    compare_with_pytorch(lite, operator, draw_calls(operator, 16))


def test_topk_of_a_scalar_gives_it_back_even_for_none(lite):
    operator, arguments = "aten::topk.values", [torch.tensor(3.0), 0, 0, True, True]
    compare_with_pytorch(lite, operator, [(arguments, {}, evaluate(operator, arguments, {}))])


@pytest.mark.parametrize("dtype", [torch.float32, torch.int8, torch.int16, torch.uint8])
def test_a_window_that_meets_no_element_has_the_lowest_value(lite, dtype):
    operator, x = "aten::max_pool2d_with_indices.out", torch.ones(1, 1, 1, 1, dtype=dtype)
    arguments = [x, [1, 2], [4, 4], [0, 1], [2, 2], False]
    values, indices = evaluate(operator, arguments, {})
    compare_with_pytorch(lite, operator, [(arguments, {}, [values, indices.zero_()])])


@pytest.mark.parametrize("operator", CASES)
def test_a_damaged_call_never_leaves_its_tensors(lite, operator):
    damage(lite, operator, draw_calls(operator, 16)[:2], rounds=100)


def run_in_executorch(program):
    """None if it refuses the call, as it does for many types."""
    inputs = [tensor.clone(memory_format=torch.contiguous_format) for tensor, _ in program.inputs.values()]
    loaded = Runtime.get().load_program(program.serialize())  # must outlive its method
    with contextlib.suppress(RuntimeError):
        return loaded.load_method("forward").execute(inputs)


@pytest.mark.parametrize("operator", sorted(CASES.keys() - NOT_IN_EXECUTORCH - UNDEFINED_RESULT))
def test_a_kernel_agrees_with_executorch(lite, operator):
    """On tame calls. In the corners ExecuTorch aborts, or differs from PyTorch."""
    answers = [(call, run_in_executorch(build(operator, [call], row_major))) for call in draw_calls(operator, 4, True)]
    answered = [(call, outputs) for call, outputs in answers if outputs]
    assert answered
    program = build(operator, [call for call, _ in answered])
    outputs = iter(run(lite, program, program.serialize()))
    for call, expected in answered:
        for tensor in expected:
            assert_agree(next(outputs), tensor, False, call)


INDEX = torch.tensor([[0, 3]])
TABLE = torch.zeros(3, 2)


@pytest.mark.parametrize(
    ("operator", "arguments", "result", "error"),
    [
        ("embedding.out", [TABLE, INDEX], (1, 2, 2), "an index is out of range"),
        ("embedding.out", [TABLE, -INDEX], (1, 2, 2), "an index is out of range"),
        ("index_select.out", [TABLE, 0, INDEX[0] << 32], (2, 2), "an index is out of range"),
        ("gather.out", [TABLE, 0, INDEX], (1, 2), "an index is out of range"),
        ("scatter.value_out", [TABLE, 0, INDEX, 1], (3, 2), "an index is out of range"),
        ("index.Tensor_out", [TABLE, [-INDEX - 1]], (1, 2, 2), "an index is out of range"),
        ("index_put.out", [TABLE, [INDEX], TABLE[0]], (3, 2), "an index is out of range"),
        ("select_copy.int_out", [TABLE, 0, 3], (2,), "a slice lies outside its tensor"),
        ("_softmax.out", [TABLE, 2, False], (3, 2), "a dim is out of range"),
        ("mul.out", [TABLE, TABLE.T], (3, 2), "the shapes do not broadcast"),
        ("mm.out", [TABLE, TABLE], (3, 2), "the matrices' inner sizes differ"),
        ("cat.out", [[TABLE, TABLE], 0], (7, 2), "the pieces do not add up to the tensor"),
        (
            "avg_pool2d.out",
            [TABLE[None], [2], [1], [0]],
            (1, 2, 2),
            "the output's size does not follow from the window",
        ),
        ("remainder.Tensor_out", [INDEX, INDEX], INDEX, "an integer is divided by zero"),
    ],
)
def test_a_bad_call_is_refused(lite, operator, arguments, result, error):
    program = build(f"aten::{operator}", [(arguments, {}, [result if result is INDEX else torch.zeros(result)])])
    outcome = lite.call(program.serialize(), program.arena_size, 0, "run", "x", stdin=program.input_bytes())
    assert outcome.stderr.decode() == error


@pytest.mark.parametrize(
    ("operator", "arguments", "reason"),
    [
        ("mm.out", [TABLE.double(), TABLE.T.double()], "for (float64, float64, float64)"),
        ("gt.Scalar_out", [TABLE.half(), 0], "for (float16, bool)"),
        ("relu.out", [torch.zeros([1] * 9)], "for more than 8 dimensions"),
        ("index.Tensor_out", [TABLE, [TABLE == 0]], "for (float32, bool, float32)"),
        ("index.Tensor_out", [torch.zeros([4] * 5), [INDEX] * 5], "with more than 4 tensors of indices"),
        ("index_put.out", [TABLE, [TABLE == 0], torch.zeros(6)], "with a mask"),
    ],
)
def test_the_build_names_what_a_kernel_cannot_do(operator, arguments, reason):
    operator = f"aten::{operator}"
    program = build(operator, [(arguments, {}, evaluate(operator, arguments, {}))])
    with pytest.raises(KilnError, match=re.escape(f"lacks: {operator} {reason}")):
        select_kernels("the program", measure(program.serialize()))
