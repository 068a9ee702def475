"""A camera's bytes as the NPU's input.

Bytes are quantized values already, so they need no trip through float. What the model does to normalize them is one
gain and one offset for each channel. Step by step, that would round three times. Here it rounds once, or not at all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ptekiln.frontend.constants import constant_nodes, value_of
from ptekiln.frontend.graphs import (
    DEQUANTIZE,
    QUANTIZE,
    arguments,
    calls,
    first_input,
    insert_before,
    is_layer,
    operator_name,
    replace,
    store_before,
)
from ptekiln.frontend.quantize.observers import RangeObserver
from ptekiln.tensors.ranges import Range

aten = torch.ops.aten

WHITE = 255
_DARKEST_WHITE = 32  # floats that stay below this, and pass 1, are taken for something other than pixels
_MOST_CHANNELS = 4
_NPU_CHANNELS = 16  # which it stores and computes at a time, however few there are
_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
_UNEVEN_GAINS = 2  # beyond this ratio, weights that took the gains would lose too much in the weaker channels
_CASTS = ("aten::to", "aten::_to_copy", "aten::type_as")
_RESHAPES = ("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "contiguous", "clone")
_MOVES = tuple(f"aten::{name}" for name in (*_RESHAPES, "permute", "transpose", "slice", "select", "flip", "index"))
_ARITHMETIC = tuple(f"aten::{name}{suffix}" for name in ("mul", "div", "add", "sub", "rsub") for suffix in ("", "_"))


@torch.library.custom_op("ptekiln::pixels", mutates_args=())
def _pixels(given: torch.Tensor, given_step: float, step: float) -> torch.Tensor:
    """Stands for the bytes until the quantizer has finished. One level is `given_step` before it, and `step` after."""
    return given.float() * (step / given_step)


_pixels.register_fake(lambda given, given_step, step: torch.empty_like(given, dtype=torch.float32))
_PIXELS = torch.ops.ptekiln.pixels.default


@dataclass(frozen=True)
class _Normalization:
    """From the input's reader on, each node is the only reader of the one before."""

    nodes: list[Node]
    gain: torch.Tensor  # for one level of a byte, in the shape of the last node
    offset: torch.Tensor

    @property
    def step(self) -> float | None:
        """If it only scales, and all alike."""
        first = float(self.gain.flatten()[0])
        return first if first > 0 and bool((self.gain == first).all()) and not self.offset.any() else None

    @property
    def channel_axis(self) -> int | None:
        """Of a picture whose gain and offset depend on nothing else."""
        for axis in (1, 3) if self.gain.dim() == 4 else ():
            rows = [values.movedim(axis, 0).flatten(1) for values in (self.gain, self.offset)]
            if len(rows[0]) <= _MOST_CHANNELS and all(bool((row == row[:, :1]).all()) for row in rows):
                return axis
        return None

    def by_channel(self, axis: int) -> tuple[torch.Tensor, torch.Tensor]:
        """For pixels from 0 to 1."""
        gain, offset = (values.movedim(axis, 0).flatten(1)[:, 0] for values in (self.gain, self.offset))
        return (gain * WHITE).float(), offset.float()


def pixel_step(span: Range) -> float | None:
    """What one level of a byte is, if floats of this range are pixels."""
    if not span or span[0] < 0:
        return None
    return 1 / WHITE if span[1] <= 1 else 1.0 if _DARKEST_WHITE <= span[1] <= WHITE else None


def take_bytes(model: GraphModule) -> bool:
    """For each uint8 input that the model casts to float for a layer."""
    inputs = model.graph.find_nodes(op="placeholder")
    sources = [node for node in inputs if _dtype(node) == torch.uint8 and any(map(is_layer, _reached_from(node)))]
    taken = [_take(model, source, reader, 1.0) for source in sources for reader in _readers(source)]
    return any(taken)


def take_floats_as_bytes(model: GraphModule, spans: Sequence[Range]) -> None:
    """For `io=uint8`."""
    for source, span in zip(model.graph.find_nodes(op="placeholder"), spans, strict=True):
        if step := pixel_step(span):
            for reader in _readers(source):
                _take(model, source, reader, step)
    model.recompile()


def keep_every_level(observed: GraphModule) -> None:
    """Whichever pixels calibration has seen, each of the 256 gets a level of its own.

    Bytes that share their scale with other values, as flags beside features do, keep the calibrated range.
    """
    watchers = {node: observed.get_submodule(str(node.target)) for node in observed.graph.find_nodes(op="call_module")}
    for node in calls(observed, _PIXELS):
        if (rounding := first_input(node)).op == "call_module":  # of a float input, which is to be bytes
            node.replace_input_with(rounding, first_input(rounding))
            if not rounding.users:
                observed.graph.erase_node(rounding)
                del watchers[rounding]
        foreign = [watchers[watcher] for watcher in watchers.keys() - _reached_from(node)]
        for observer in filter(None, map(watchers.get, node.users)):
            if isinstance(observer, RangeObserver) and observer not in foreign:
                observer(torch.tensor([0, WHITE * arguments(node)["step"]]))
                observer.method = "minmax"


def read_as_levels(converted: GraphModule) -> None:
    """The NPU then takes the bytes with one rescale."""
    for node in (stand_ins := calls(converted, _PIXELS)):
        levels, given_step, step = node.args
        if _dtype(first_input(node)) != torch.uint8:
            levels = _call_before(node, QUANTIZE, levels, given_step, 0, 0, WHITE, torch.uint8)
        replace(node, _call_before(node, DEQUANTIZE, levels, step, 0, 0, WHITE, torch.uint8))
    if stand_ins:
        converted.recompile()


def _take(model: GraphModule, source: Node, reader: Node, given_step: float) -> bool:
    """With as much of the normalization as can be done at once. False if the input never becomes float."""
    chain, end = _chain(model, source, reader), None
    while chain and _dtype(chain[-1]) == torch.float32:
        end = _measured(model, source, chain, given_step)
        if end.step or end.channel_axis:
            break
        chain, end = chain[:-1], None
    if not end and _dtype(source) != torch.float32:
        return False
    step = (end.step or 1 / WHITE) if end else given_step
    pixels = insert_before(reader, _PIXELS, source, given_step, step)
    if not end:
        reader.replace_input_with(source, pixels)
        return True
    last, moved = end.nodes[-1], pixels
    for move in (node for node in end.nodes if operator_name(node) in _MOVES):
        moved = insert_before(move, move.target, moved, *move.args[1:], **move.kwargs)
    last.replace_all_uses_with(moved if end.step else _normalized(model, moved, end))
    for node in reversed(end.nodes):
        for unused in (*list(node.users), node):  # what is left to read it only asserts its type
            model.graph.erase_node(unused)
    return True


def _chain(model: GraphModule, source: Node, reader: Node) -> list[Node]:
    fixed, chain = constant_nodes(model), list[Node]()
    while _is_link(reader, chain[-1] if chain else source, fixed):
        chain.append(reader)
        if len(readers := _readers(reader)) != 1:
            break
        (reader,) = readers
    return chain


def _is_link(node: Node, previous: Node, fixed: set[Node]) -> bool:
    name = operator_name(node)
    if node.args[:1] != (previous,) or not fixed.issuperset(node.all_input_nodes[1:]) or previous in node.args[1:]:
        return False
    if name in _MOVES:
        return True
    writes_input = name.endswith("_") and previous.op == "placeholder"
    is_arithmetic = name in _ARITHMETIC and not (writes_input or node.kwargs.get("rounding_mode"))
    if not (is_arithmetic or name in _CASTS) or _dtype(node) != torch.float32:
        return False
    return bool(node.meta["val"].shape == previous.meta["val"].shape)


def _measured(model: GraphModule, source: Node, chain: list[Node], given_step: float) -> _Normalization:
    """By running it on black and on white."""

    def result(level: int) -> torch.Tensor:
        value = torch.full(source.meta["val"].shape, level * given_step, dtype=torch.float64)
        for node in (node for node in chain if operator_name(node) not in _CASTS):
            others = torch.fx.map_arg(node.args[1:], lambda used: value_of(model, used))
            value = node.target(value, *others, **node.kwargs)  # type: ignore[operator]
        return value.detach()

    black = result(0)
    return _Normalization(chain, (result(WHITE) - black) / WHITE, black)


def _normalized(model: GraphModule, pixels: Node, normalization: _Normalization) -> Node:
    last, axis = normalization.nodes[-1], normalization.channel_axis
    assert axis
    gain, offset = normalization.by_channel(axis)
    if axis == 1 and len(readers := _readers(last)) == 1 and _fold(model, readers[0], gain, offset):
        return pixels
    picture = insert_before(last, aten.permute.default, pixels, _CHANNELS_LAST) if axis == 1 else pixels
    result = _scaled_and_shifted(model, picture, gain, offset, last)
    return insert_before(last, aten.permute.default, result, _CHANNELS_FIRST) if axis == 1 else result


def _scaled_and_shifted(model: GraphModule, picture: Node, gain: torch.Tensor, offset: torch.Tensor, at: Node) -> Node:
    """As a depthwise convolution, for which neighbouring pixels count as further channels. Channels come last."""
    shape = batch, height, width, channels = list(picture.meta["val"].shape)
    pixels = math.gcd(width, _NPU_CHANNELS)
    weight = store_before(model, at, "gain", gain.repeat(pixels).view(-1, 1, 1, 1))
    bias = store_before(model, at, "offset", offset.repeat(pixels))
    wide = insert_before(at, aten.reshape.default, picture, [batch, height, width // pixels, channels * pixels])
    planes = insert_before(at, aten.permute.default, wide, _CHANNELS_FIRST)
    result = insert_before(at, aten.conv2d.default, planes, weight, bias, [1, 1], [0, 0], [1, 1], channels * pixels)
    return insert_before(
        at, aten.reshape.default, insert_before(at, aten.permute.default, result, _CHANNELS_LAST), shape
    )


def _fold(model: GraphModule, layer: Node, gain: torch.Tensor, offset: torch.Tensor) -> bool:
    """A convolution pads with zeros that are normalized already, so it can take an offset only if it does not pad."""
    if layer.target is not aten.conv2d.default:
        return False
    given = arguments(layer)
    is_fixed = constant_nodes(model).issuperset(layer.all_input_nodes[1:]) and given["input"] is first_input(layer)
    is_even = gain.abs().max() <= _UNEVEN_GAINS * gain.abs().min()
    if not (is_fixed and is_even and given["groups"] == 1) or (offset.any() and any(given["padding"])):
        return False
    weight, bias = value_of(model, given["weight"]), value_of(model, given["bias"])
    shift = (weight * offset.view(1, -1, 1, 1)).sum((1, 2, 3))
    folded = {"weight": weight * gain.view(1, -1, 1, 1), "bias": shift if bias is None else bias + shift}
    for name, values in folded.items():
        given[name] = store_before(model, layer, f"normalizing_{name}", values)
        setattr(
            model, given[name].target, torch.nn.Parameter(values.detach())
        )  # a batch norm is folded only into those
    layer.args, layer.kwargs = tuple(given.values()), {}
    return True


def _call_before(node: Node, target: Any, *args: Any) -> Node:
    """Conversions have no value for the passes to read."""
    with node.graph.inserting_before(node):
        return node.graph.call_function(target, args)


def _reached_from(node: Node) -> set[Node]:
    reached = {node}
    for later in node.graph.nodes:
        if not reached.isdisjoint(later.all_input_nodes):
            reached.add(later)
    return reached


def _readers(node: Node) -> list[Node]:
    return [user for user in node.users if not operator_name(user).startswith("aten::_assert")]


def _dtype(node: Node) -> torch.dtype | None:
    return getattr(node.meta.get("val"), "dtype", None)
