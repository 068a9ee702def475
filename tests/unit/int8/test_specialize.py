"""What the build works out for a kernel: its choice, its sizes, and channels that need another form."""

import numpy as np
import pytest

from ptekiln.program.int8 import layers, reference
from ptekiln.program.int8.channels import narrowed
from ptekiln.program.int8.fixed_point import scaled, to_levels
from ptekiln.program.int8.layers import Axis, Levels, Scale, Window
from ptekiln.program.int8.specialize import specialize

RANDOM = np.random.default_rng(0)
USUAL = Scale(1_500_000_000, -9)


def convolution(side=8, inputs=16, outputs=16, kernel=3, kind=layers.Convolution, first_scale=USUAL):
    axis = Axis(side, side, kernel, padding=kernel // 2)
    shape = (kernel, kernel, outputs) if kind is layers.Depthwise else (outputs, kernel, kernel, inputs)
    weights, scales = RANDOM.integers(-127, 128, shape, np.int8), (first_scale, *[USUAL] * (outputs - 1))
    return kind(Window(1, axis, axis, inputs), weights, np.ones(outputs, np.int32), -128, scales, Levels(3))


def inputs_of(layer, *samples):
    return [RANDOM.integers(-128, 128, (*samples, *shape), np.int8) for shape in layer.input_shapes]


@pytest.mark.parametrize("instructions", ["plain", "dsp", "helium"])
@pytest.mark.parametrize(
    ("layer", "function"),
    [
        (convolution(), "conv_{}"),
        (convolution(inputs=3, outputs=1, kernel=5), "conv_{}"),
        (convolution(first_scale=Scale(1 << 30, -31)), "conv_{}"),
        (convolution(first_scale=Scale(1 << 30, 1)), "conv"),
        (convolution(side=1, kernel=1), "fully_connected"),
        (convolution(kind=layers.Depthwise), "depthwise_{}"),
        (convolution(kind=layers.Depthwise, inputs=8), "depthwise_{}"),
        (convolution(kind=layers.Depthwise, inputs=1), "conv_{}"),
    ],
)
def test_the_loop_follows_the_shape(layer, function, instructions):
    assert specialize(layer, instructions).function == f"kiln_int8_{function.format(instructions)}"


@pytest.mark.parametrize("instructions", ["plain", "dsp", "helium"])
@pytest.mark.parametrize("kind", [layers.Convolution, layers.Depthwise])
def test_packed_filters_are_smaller_than_in_the_program(kind, instructions):
    layer = convolution(kind=kind)
    (filters,) = specialize(layer, instructions).constants
    assert layer.weights.size < len(filters.data) < layer.weights.size + 3 * layer.biases.nbytes


@pytest.mark.parametrize("edge", [-2.5, -0.5, 0.5, 7.5])
def test_a_dead_channel_steps_at_the_very_same_sum(edge):
    scale, weights = Scale(1_234_567_891, -24), np.full((1, 9), 100, np.int8)
    bias = round(edge * 2**55 / scale.multiplier)
    channel = narrowed(layers.Depthwise(None, weights, np.int32([bias]), 0, (scale,), Levels(3)), weights)
    sums = np.arange(-128 * 900, 127 * 900 + 1)
    expected = to_levels(scaled(sums + bias, *scale), Levels(3))
    assert len(np.unique(expected)) == 2
    actual = to_levels(scaled(sums + channel.biases, channel.multipliers, -channel.right_shifts), Levels(3))
    np.testing.assert_array_equal(actual, expected)


def test_the_reference_keeps_an_axis_of_samples():
    layer = convolution(side=3)
    (samples,) = inputs_of(layer, 3)
    np.testing.assert_array_equal(reference.run(layer, [samples]), [reference.run(layer, [x]) for x in samples])


def test_too_many_axes_are_refused():
    with pytest.raises(layers.UnsupportedLayerError, match="5 separate axes"):
        specialize(layers.Transpose((2, 2, 2, 2, 2), (4, 3, 2, 1, 0)), "plain")
