"""Pads, and those that the convolution after them can do by itself.

A `.pte` pads a convolution alike on both sides, so TFLite's "same" padding takes a call and a copy of the input there.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ptekiln.program.direct.reader import tensor_of
from ptekiln.program.direct.steps import NeedsLiteError
from ptekiln.program.graph import DelegateCall, Graph, KernelCall, Tensor
from ptekiln.program.int8 import layers
from ptekiln.program.int8.cortex_m import OPERATORS, LayerCall, layer_of

_PAD = "aten::constant_pad_nd.out"


class Folded(NamedTuple):
    call: LayerCall  # which reads the pad's input
    padded: Tensor  # and so is never made


def padding_of(call: KernelCall) -> LayerCall:
    source, target = tensor_of(call.arguments[0]), tensor_of(call.arguments[-1])
    spec, (widths, value) = source.spec, call.arguments[1:3]
    assert isinstance(widths, tuple)
    by_axis = np.zeros(2 * len(spec.shape), int)
    by_axis[: len(widths)] = widths
    before, after = by_axis.reshape(-1, 2)[::-1][list(spec.dim_order)].T.tolist()
    if (
        spec.dtype != "int8"
        or not isinstance(value, int)
        or by_axis.min() < 0
        or target.spec.dim_order != spec.dim_order
    ):
        raise NeedsLiteError("the CPU runs constant_pad_nd")
    stored = tuple(spec.shape[axis] for axis in spec.dim_order)
    return LayerCall(layers.Pad(stored, tuple(before), tuple(after), value), (source,), target)


def folded_pads(graph: Graph) -> dict[int, Folded]:
    """By the number of the convolution's call."""
    users = Counter(identity for call in graph.calls for identity in set(map(id, _tensors_of(call))))
    users.update(map(id, (*graph.outputs, *graph.state)))
    found = {}
    for number, (first, second) in enumerate(itertools.pairwise(graph.calls), 1):
        if not (isinstance(first, KernelCall) and isinstance(second, KernelCall)):
            continue
        if first.operator in (_PAD, "cortex_m::pad.out") and "conv2d" in second.operator:
            try:
                pad, user = layer_of(first) if first.operator in OPERATORS else padding_of(first), layer_of(second)
            except layers.UnsupportedLayerError:
                continue  # the call's own translation says why
            is_private = user.inputs[0] is pad.output and users[id(pad.output)] == 2
            if is_private and (layer := _with_padding(user.layer, pad.layer)):
                found[number] = Folded(LayerCall(layer, pad.inputs, user.output), pad.output)
    return found


def _tensors_of(call: KernelCall | DelegateCall) -> Iterator[object]:
    for argument in call.tensors if isinstance(call, DelegateCall) else call.arguments:
        yield from argument if isinstance(argument, tuple) else [argument]


def _with_padding(layer: layers.Layer, pad: layers.Layer) -> layers.Layer | None:
    if not (isinstance(layer, layers.Convolution | layers.Depthwise) and isinstance(pad, layers.Pad)):
        return None
    window = layer.window
    if pad.value != layer.input_zero_point or pad.output_shape != window.input_shape:
        return None
    if any(side[0] or side[3] for side in (pad.before, pad.after)):
        return None
    rows, columns = (
        axis._replace(input=pad.shape[at], padding=axis.padding + pad.before[at])
        for at, axis in enumerate((window.rows, window.columns), 1)
    )
    # Each window has to reach the input.
    if any(max(axis.padding, axis.reach - axis.padding - axis.input) >= axis.span for axis in (rows, columns)):
        return None
    return replace(layer, window=window._replace(rows=rows, columns=columns))
