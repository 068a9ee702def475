"""Each operator gives TFLite Micro's bytes, on the host and as generated code. tests/sweeps/ has many more seeds."""

import numpy as np
import pytest
from ethosu.vela.tflite.ActivationFunctionType import ActivationFunctionType as Activation
from ethosu.vela.tflite.Padding import Padding

from ptekiln.program import pte_writer
from ptekiln.program.assemble import measure
from ptekiln.tflite.operators import TRANSLATIONS
from unit.tflite.cases import CASES, FLOATS, draft_of
from unit.tflite.comparison import (
    assert_same,
    compare_generated_code,
    compare_with_tflite_micro,
    imported,
    in_tflite_micro,
    on_the_host,
)
from unit.tflite.draft import Draft, Grid


def test_every_translation_has_cases():
    assert TRANSLATIONS.keys() - CASES.keys() == {"RELU_N1_TO_1"}  # which TFLite Micro has only as a fused activation


@pytest.mark.parametrize("kind", CASES)
def test_the_host_gives_tflite_micros_bytes(kind):
    compare_with_tflite_micro(draft_of([kind] * 16, seed=0), kind)


@pytest.mark.parametrize("instructions", ["plain", "helium"])
def test_generated_code_gives_the_hosts_bytes(direct, instructions):
    compare_generated_code(
        direct, draft_of([*CASES, *["QUANTIZE", "UNIDIRECTIONAL_SEQUENCE_LSTM"] * 4], instructions), instructions
    )


def assert_alike(ours, theirs):
    """Two ways to write one function, of which TFLite Micro can run only the second."""
    calls = [ours.draw_inputs()]
    assert_same(on_the_host(imported(ours.finish()), calls), in_tflite_micro(theirs.finish(), calls, 1), "the two")


def test_relu_n1_to_1_is_the_fused_activation():
    shape, grid, alone, fused = [1, 8, 8, 8], Grid(0.02, 7), Draft(0), Draft(0)
    alone.operator("RELU_N1_TO_1", [alone.input(shape, grid)], [shape], grid)
    options = dict.fromkeys(("StrideW", "StrideH", "FilterWidth", "FilterHeight"), 1)
    options["FusedActivationFunction"] = Activation.RELU_N1_TO_1
    fused.operator("MAX_POOL_2D", [fused.input(shape, grid)], [shape], grid, "Pool2DOptions", **options)
    assert_alike(alone, fused)


def test_a_convolution_between_space_to_batch_and_back_is_a_dilated_one():
    shape, grid, result = [1, 6, 8, 2], Grid(0.02, -30), Grid(0.1, 5)

    def convolve(draft, source, new_shape, **options):
        inputs = [source, draft.constant([2, 3, 3, 2], Grid(0.01, 0))]
        inputs.append(draft.writer.constant(np.array([100, -100], np.int32), 0.0002))
        draft.operator("CONV_2D", inputs, [new_shape], result, "Conv2DOptions", StrideW=1, StrideH=1, **options)

    split, dilated = Draft(0), Draft(0)
    block, padding, crops = map(split.integers, ([2, 2], [[2, 2], [2, 2]], [[0, 0], [0, 0]]))
    split.operator("SPACE_TO_BATCH_ND", [split.input(shape, grid), block, padding], [[4, 5, 6, 2]], grid)
    convolve(split, split.outputs.pop(), [4, 3, 4, 2], Padding=Padding.VALID)
    split.operator("BATCH_TO_SPACE_ND", [split.outputs.pop(), block, crops], [shape], result)
    convolve(dilated, dilated.input(shape, grid), shape, Padding=Padding.SAME, DilationWFactor=2, DilationHFactor=2)
    assert_alike(split, dilated)


def test_floats_beyond_any_level_saturate(direct):
    draft, values = Draft(0), np.array([np.nan, -np.inf, -3e38, 3e38, np.inf], np.float32)
    draft.operator("QUANTIZE", [draft.input([5], FLOATS, values.copy)], [[5]], Grid(0.01, 3))
    compare_generated_code(direct, draft, "plain")
    assert on_the_host(imported(draft.finish()), [[values]])[0].tolist() == [-128, -128, -128, 127, 127]


def test_an_output_that_repeats_the_inputs_levels_keeps_its_own_scale(direct):
    draft = Draft(0)
    draft.operator("QUANTIZE", [draft.input([4], Grid(0.5, 0))], [[4]], Grid(0.5 + 2**-12, 0))
    compare_generated_code(direct, draft, "plain")
    ends = measure(pte_writer.write(imported(draft.finish()), {}))
    assert [spec.quantization.scale for spec in (*ends.inputs, *ends.outputs)] == [0.5, 0.5 + 2**-12]
