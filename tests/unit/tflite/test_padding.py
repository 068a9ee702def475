"""Generated code leaves a pad to the convolution after it, where that gives the same bytes."""

import numpy as np
import pytest
from ethosu.vela.tflite.Padding import Padding

from ptekiln.program import pte, pte_writer
from ptekiln.program.direct.padding import folded_pads
from ptekiln.program.direct.steps import Computation
from ptekiln.program.direct.translation import steps_of
from unit.tflite.comparison import compare_generated_code, compare_with_tflite_micro, imported
from unit.tflite.draft import Draft, Grid

SHAPE, GRID = [1, 6, 8, 5], Grid(0.02, -30)
NONE, AROUND = (0, 0), [(0, 0), (1, 1), (1, 1), (0, 0)]


def convolve(draft, source, shape, kind="CONV_2D", stride=1, dilation=1, padding=Padding.VALID):
    unreached = 0 if padding == Padding.SAME else 2 * dilation
    result = [shape[0], *(-((unreached - size) // stride) for size in shape[1:3]), shape[3]]
    weights = draft.constant([shape[3] if kind == "CONV_2D" else 1, 3, 3, shape[3]], Grid(0.001, 0))
    bias = draft.writer.constant(np.zeros(shape[3], np.int32), GRID.scale * 0.001)
    options = {"Padding": padding, "StrideW": stride, "StrideH": stride}
    options |= {"DilationWFactor": dilation, "DilationHFactor": dilation}
    options |= {} if kind == "CONV_2D" else {"DepthMultiplier": 1}
    options_kind = "Conv2DOptions" if kind == "CONV_2D" else "DepthwiseConv2DOptions"
    draft.operator(kind, [source, weights, bias], [result], GRID, options_kind, **options)


def pad(draft, widths, level=None):
    """Returns the result, which is no output, and its shape."""
    inputs = [draft.input(SHAPE, GRID), draft.integers(widths)]
    inputs += [] if level is None else [draft.writer.constant(np.array([level], np.int8), *GRID[:2])]
    shape = [size + sum(pair) for size, pair in zip(SHAPE, widths, strict=True)]
    draft.operator("PAD" if level is None else "PADV2", inputs, [shape], GRID)
    return draft.outputs.pop(), shape


def program_of(draft):
    return pte.read(pte_writer.write(imported(draft.finish()), {}))


@pytest.mark.parametrize("instructions", ["plain", "helium"])
def test_a_pad_folds_into_its_convolution(direct, instructions):
    draft = Draft(0)
    for kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        convolve(draft, draft.input(SHAPE, GRID), SHAPE, kind, stride=2, padding=Padding.SAME)
        convolve(draft, *pad(draft, [NONE, (2, 0), (0, 2), NONE]), kind)
        convolve(draft, *pad(draft, AROUND), kind, padding=Padding.SAME)
        convolve(draft, *pad(draft, [NONE, (4, 1), (3, 4), NONE]), kind, dilation=2)
    program = program_of(draft)
    kernels = [step for step in steps_of(program, instructions).steps if isinstance(step, Computation)]
    assert len(program.calls) == 16 and len(kernels) == 8
    compare_with_tflite_micro(draft, "folded pads")
    compare_generated_code(direct, draft, instructions)


def test_a_pad_that_its_convolution_cannot_do_stays(direct):
    draft = Draft(0)
    convolve(draft, *pad(draft, AROUND, level=GRID.zero_point + 50))
    convolve(draft, *pad(draft, [NONE, (1, 1), (1, 1), (0, 3)]))
    convolve(draft, *pad(draft, [(1, 0), (1, 1), (1, 1), NONE]))
    for widths in [(3, 0), (0, 3)]:  # a window lies wholly in the padding
        convolve(draft, *pad(draft, [NONE, widths, NONE, NONE]))
    result, shape = pad(draft, AROUND)
    convolve(draft, result, shape)
    draft.outputs.append(result)
    shared = pad(draft, AROUND)
    convolve(draft, *shared)
    convolve(draft, *shared, stride=2)
    assert not folded_pads(program_of(draft))
    compare_with_tflite_micro(draft, "pads")
    compare_generated_code(direct, draft, "plain")
