"""Lite runs what a `.tflite` becomes, and survives damage to the calls of our own operators."""

from dataclasses import replace

import pytest

from ptekiln.program import pte_writer
from ptekiln.program.assemble import measure
from ptekiln.program.int8 import own_operators
from ptekiln.program.int8.cortex_m import layer_of
from ptekiln.program.int8.layers import UnsupportedLayerError
from unit.tflite.cases import CASES, draft_of
from unit.tflite.comparison import compare_lite, imported

WITH_OWN_OPERATORS = [
    *["QUANTIZE"] * 8,
    "SQUARED_DIFFERENCE",
    "ARG_MAX",
    "RESIZE_BILINEAR",
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
]


def alone(operator):
    """A program of one call."""
    graph = imported(draft_of(WITH_OWN_OPERATORS, seed=0).finish())
    call = next(call for call in graph.calls if call.operator == operator)
    _, inputs, output = layer_of(call)
    given = tuple(tensor for tensor in inputs if tensor.constant is None and tensor.initial is None)
    return replace(graph, inputs=given, outputs=(output,), calls=(call,))


def test_lite_gives_the_hosts_bytes(lite):
    compare_lite(lite, draft_of([*CASES, *WITH_OWN_OPERATORS] * 2, seed=0))


@pytest.mark.parametrize("operator", own_operators.READERS)
def test_a_damaged_call_never_leaves_its_tensors(lite, operator):
    program, rounds = pte_writer.write(alone(operator), {}), 2000
    assert 0 < int(lite.output(program, measure(program).arena_size, 0, "damage", rounds)) < rounds


@pytest.mark.parametrize("operator", own_operators.READERS)
def test_lite_and_the_build_refuse_an_output_that_is_too_short(lite, operator):
    graph = alone(operator)
    (call,), (output,) = graph.calls, graph.outputs
    shorter = replace(output, spec=replace(output.spec, shape=(1,), dim_order=(0,)))
    call = replace(call, arguments=(*call.arguments[:-2], shorter, shorter))
    program = pte_writer.write(replace(graph, calls=(call,), outputs=(shorter,)), {})
    outcome = lite.call(program, measure(program).arena_size, 0, "run", "x")
    assert outcome.returncode == 1 and outcome.stderr.startswith((b"an int8 operator's tensor", b"the shapes do not"))
    with pytest.raises(UnsupportedLayerError):
        layer_of(call)
