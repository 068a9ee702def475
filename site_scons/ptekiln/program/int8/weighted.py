"""Choose the loop for a layer with weights, pack the weights for it, and size its work memory."""

import math
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from ptekiln.base.units import align
from ptekiln.hardware.targets import Instructions
from ptekiln.program.int8 import layers, packing, records
from ptekiln.program.int8.channels import folded_biases, narrowed
from ptekiln.program.int8.kernel import Field, Kernel
from ptekiln.tensors.arrays import Array

_Kind = TypeVar("_Kind", bound=layers.Filter)


class _Tile(NamedTuple):
    """What a packed convolution computes at once, and the multiple that it rounds a patch up to."""

    pixels: int
    channels: int
    depth: int


_TILES = {"plain": _Tile(2, 2, 4), "dsp": _Tile(4, 2, 4), "helium": _Tile(2, 4, packing.LANES)}
_PATCH_BYTES = 2304  # of work memory. More would save few instructions
_CACHED_BYTES = 8192  # of the input, which Helium's loop reads again for each group of channels
_DEPTHWISE_GROUP = 4  # channels, other than for Helium


def fully_connected(layer: layers.FullyConnected, instructions: Instructions) -> Kernel:
    biases, zero_point = layer.biases, layer.input_zero_point
    if instructions == "helium" and zero_point:  # the others subtract it at no cost
        centered = layer.weights.astype(np.int32) - layer.weight_zero_point
        biases, zero_point = folded_biases(centered, biases, zero_point), 0
    fields: dict[str, Field] = {
        "rows": layer.rows,
        "depth": layer.weights.shape[1],
        "output_channels": layer.weights.shape[0],
        "input_zero_point": zero_point,
        "weight_zero_point": layer.weight_zero_point,
        **records.weights_and_biases(layer.weights, biases),
        "requantization": records.requantization(layer.scales, layer.levels),
    }
    return Kernel("kiln_int8_fully_connected", "kiln_int8_dense", fields)


def convolution(layer: layers.Convolution, instructions: Instructions) -> Kernel:
    if layer.groups == 1:
        if packed := _packed_convolution(layer, instructions):
            return packed
        if _is_pointwise(layer.window):
            rows, weights = math.prod(layer.output_shape[:3]), layer.weights[:, 0, 0]
            dense = layers.FullyConnected(
                rows, weights, layer.biases, layer.input_zero_point, layer.scales, layer.levels
            )
            return fully_connected(dense, instructions)
    elif layer.groups == layer.window.channels:
        weights = layer.weights[..., 0].transpose(1, 2, 0)
        return depthwise(_recast(layer, layers.Depthwise, weights), instructions)
    return unpacked("kiln_int8_conv", layer, layer.groups)


def depthwise(layer: layers.Depthwise, instructions: Instructions) -> Kernel:
    if layer.window.channels == 1:  # it is an ordinary convolution
        weights = layer.weights.transpose(2, 0, 1)[..., None]
        packed = _packed_convolution(_recast(layer, layers.Convolution, weights), instructions)
    else:
        packed = _packed_depthwise(layer, instructions)
    return packed or unpacked("kiln_int8_depthwise", layer)


def unpacked(function: str, layer: layers.Filter, groups: int = 1) -> Kernel:
    """The kernels that lite runs, which take any layer."""
    fields: dict[str, Field] = {
        "window": records.window(layer.window),
        "output_channels": len(layer.scales),
        "groups": groups,
        "input_zero_point": layer.input_zero_point,
        **records.weights_and_biases(layer.weights, layer.biases),
        "requantization": records.requantization(layer.scales, layer.levels),
    }
    return Kernel(function, "kiln_int8_filter", fields)


def _recast(layer: layers.Filter, kind: type[_Kind], weights: Array) -> _Kind:
    return kind(layer.window, weights, layer.biases, layer.input_zero_point, layer.scales, layer.levels)


def _is_pointwise(window: layers.Window) -> bool:
    return all(
        (axis.kernel, axis.stride, axis.padding, axis.output) == (1, 1, 0, axis.input)
        for axis in (window.rows, window.columns)
    )


def _packed_convolution(layer: layers.Convolution, instructions: Instructions) -> Kernel | None:
    tile, window, count = _TILES[instructions], layer.window, len(layer.scales)
    pixels = math.prod(layer.output_shape[:3])
    if pixels < tile.pixels:
        return None
    if not (channels := narrowed(layer, layer.weights.reshape(count, -1))):
        return None
    depth = align(channels.weights.shape[1], tile.depth)
    input_is_patches = _is_pointwise(window) and depth == window.channels
    fitting = min((_CACHED_BYTES if input_is_patches else _PATCH_BYTES) // depth, pixels)
    pixels_at_once = max(fitting // tile.pixels, 1) * tile.pixels
    patches = 0 if input_is_patches else pixels_at_once * depth
    panel = 2 * tile.pixels * depth if instructions == "dsp" else 0
    results = pixels_at_once * tile.channels if instructions == "helium" and count < tile.channels else 0
    if window.columns == layers.Axis(1, 1):  # one column lies as one row does, and a row is gathered at once
        window = window._replace(rows=window.columns, columns=window.rows)
    columns = window.columns
    fields: dict[str, Field] = {
        "window": records.window(window),
        "output_channels": count,
        "depth": depth,
        "pixels_at_once": pixels_at_once,
        "input_is_patches": int(input_is_patches),
        "inner_begin": -(-columns.padding // columns.stride),
        "inner_end": min((columns.input + columns.padding - columns.span) // columns.stride + 1, columns.output),
        "input_zero_point": layer.input_zero_point,
        "levels": layer.levels._asdict(),
        "filters": (packing.conv_in_vectors if instructions == "helium" else packing.conv_in_words)(channels),
    }
    work_size = panel + patches + results
    return Kernel(f"kiln_int8_conv_{instructions}", "kiln_int8_packed_conv", fields, work_size, takes_work=True)


def _packed_depthwise(layer: layers.Depthwise, instructions: Instructions) -> Kernel | None:
    window, count = layer.window, len(layer.scales)
    rows, columns = window.rows, window.columns
    if not (channels := narrowed(layer, layer.weights.reshape(-1, count).T)):
        return None
    taps, pixels_at_once, overreach = channels.weights.shape[1], 1, 0
    if instructions == "helium":
        if (channels.weights[:, : taps - taps % 2].reshape(count, -1, 2) == -128).all(axis=2).any():
            return None  # the products of two taps would not fit in 16 bits
        if columns.stride == 1:
            fitting = range(1, max(packing.LANES // count, 1) + 1)
            pixels_at_once = max(pixels for pixels in fitting if columns.output % pixels == 0)
        filters, overreach = packing.depthwise_in_vectors(channels), -(count * pixels_at_once) % packing.LANES
    elif count >= _DEPTHWISE_GROUP:
        filters = packing.depthwise_in_words(channels)
    else:
        return None
    fields: dict[str, Field] = {
        "window": records.window(window),
        "output_channels": count,
        "pixels_at_once": pixels_at_once,
        "input_zero_point": layer.input_zero_point,
        "levels": layer.levels._asdict(),
        "filters": filters,
    }
    work_size = 4 * align(taps, 2) + rows.span * columns.reach * count + overreach
    kernel = Kernel(
        f"kiln_int8_depthwise_{instructions}", "kiln_int8_packed_depthwise", fields, work_size, takes_work=True
    )
    # A row of the input is in the ring before the output's row of that number is written.
    keeps_ahead = layer.output_shape == window.input_shape and rows.padding < rows.span
    return replace(kernel, in_place=(0,)) if keeps_ahead else kernel
