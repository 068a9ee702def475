"""The operators that only move data. They take any element type."""

import itertools
import math

import numpy as np

from ptekiln.program import graph
from ptekiln.tflite.builder import Builder, require
from ptekiln.tflite.model import Operator
from ptekiln.tflite.operators.operands import Translation, axis_of, fixed, integers, operand, optional

_REFLECT = 0  # a mirror that does not repeat the edge


def _source(build: Builder, operator: Operator) -> graph.Tensor:
    return build.value(operand(operator, 0))


def _pairs(operator: Operator, index: int) -> list[tuple[int, int]]:
    flat = integers(operator, index)
    return list(zip(flat[::2], flat[1::2], strict=True))


def _reshape(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """The output's shape is in the file, so whatever computes it is not needed."""
    return [build.view(_source(build, operator), operator.outputs[0].shape)]


def _shape(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """Vela keeps a computed shape among the inputs of its command stream."""
    return [build.constant(np.array(operand(operator, 0).shape, operator.outputs[0].dtype))]


def _broadcast(build: Builder, operator: Operator) -> list[graph.Tensor]:
    return [build.expanded(_source(build, operator), operator.outputs[0].shape)]


def _transpose(build: Builder, operator: Operator) -> list[graph.Tensor]:
    order = integers(operator, 1)
    return [build.permuted(_source(build, operator), [axis_of(number, len(order)) for number in order])]


def _pad(build: Builder, operator: Operator) -> list[graph.Tensor]:
    given = optional(operator, 2)
    level = fixed(given).item() if given else operator.outputs[0].zero_point
    return [build.padded(_source(build, operator), _pairs(operator, 1), level)]


def _mirror_pad(build: Builder, operator: Operator) -> list[graph.Tensor]:
    value, skipped = _source(build, operator), int(operator.options.get("mode", _REFLECT) == _REFLECT)
    for axis, (size, (before, after)) in enumerate(zip(value.spec.shape, _pairs(operator, 1), strict=True)):
        require(0 <= min(before, after) <= max(before, after) <= size - skipped, "mirrors more than its input has")
        if before or after:
            head = [build.gathered(value, axis, range(size)[skipped:][:before][::-1])] if before else []
            tail = [build.gathered(value, axis, range(size)[::-1][skipped:][:after])] if after else []
            value = build.joined([*head, value, *tail], axis)
    return [value]


def _join(build: Builder, operator: Operator) -> list[graph.Tensor]:
    parts, result = [operand(operator, index) for index in range(len(operator.inputs))], operator.outputs[0]
    require(not operator.options.get("fused_activation_function"), "has a fused activation")
    axis = axis_of(operator.options.get("axis", 0), len(result.shape))
    if operator.kind == "PACK":
        values = [build.view(build.value(one), [*one.shape[:axis], 1, *one.shape[axis:]]) for one in parts]
    else:
        quantizations = {tensor.spec.quantization for tensor in (*parts, result)}
        require(result.dtype != "int8" or len(quantizations) == 1, "joins tensors of different scales")
        values = [build.value(one) for one in parts if one.elements]
    return [build.joined(values, axis)]


def _split(build: Builder, operator: Operator) -> list[graph.Tensor]:
    source_at, axis_at = (1, 0) if operator.kind == "SPLIT" else (0, 2)
    value, (number,) = build.value(operand(operator, source_at)), integers(operator, axis_at)
    axis = axis_of(number, len(value.spec.shape))
    starts = itertools.accumulate((result.shape[axis] for result in operator.outputs), initial=0)
    return [build.sliced(value, axis, start, end - start) for start, end in itertools.pairwise(starts)]


def _unpack(build: Builder, operator: Operator) -> list[graph.Tensor]:
    value = _source(build, operator)
    axis = axis_of(operator.options.get("axis", 0), len(value.spec.shape))
    return [build.view(build.sliced(value, axis, at, 1), result.shape) for at, result in enumerate(operator.outputs)]


def _slice(build: Builder, operator: Operator) -> list[graph.Tensor]:
    value = _source(build, operator)
    for axis, (start, size) in enumerate(zip(integers(operator, 1), operator.outputs[0].shape, strict=True)):
        value = build.sliced(value, axis, start, size)
    return [value]


def _strided_slice(build: Builder, operator: Operator) -> list[graph.Tensor]:
    value, options = _source(build, operator), operator.options
    require(not (options.get("ellipsis_mask") or options.get("new_axis_mask")), "has an ellipsis or a new axis")
    for axis, (begin, end, step) in enumerate(zip(*(integers(operator, index) for index in (1, 2, 3)), strict=True)):
        from_edge, to_edge, shrinks = (
            options.get(f"{name}_mask", 0) >> axis & 1 for name in ("begin", "end", "shrink_axis")
        )
        rest = range(value.spec.shape[axis])[None if from_edge else begin :: step]
        end += rest.start if options.get("offset") else 0
        taken = rest[:1] if shrinks else range(value.spec.shape[axis])[rest.start : None if to_edge else end : step]
        if step > 0:
            value = build.sliced(value, axis, taken.start, len(taken), step)
        else:
            value = build.gathered(value, axis, taken)
    return [build.view(value, operator.outputs[0].shape)]


def _gather(build: Builder, operator: Operator) -> list[graph.Tensor]:
    value = _source(build, operator)
    require(not operator.options.get("batch_dims"), "has batch dimensions")
    axis = axis_of(operator.options.get("axis", 0), len(value.spec.shape))
    return [build.view(build.gathered(value, axis, integers(operator, 1)), operator.outputs[0].shape)]


def _depth_and_space(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """Either way, the rows within a block change places with the columns of blocks."""
    value, side = _source(build, operator), operator.options["block_size"]
    batches, rows, columns, channels = value.spec.shape
    require(side > 0, "has an empty block")
    if operator.kind == "DEPTH_TO_SPACE":
        blocks = build.view(value, [batches * rows, columns, side, channels // side])
    else:
        blocks = build.view(value, [batches * (rows // side), side, columns // side, side * channels])
    return [build.view(build.permuted(blocks, [0, 2, 1, 3]), operator.outputs[0].shape)]


def _block(operator: Operator) -> list[int]:
    block = integers(operator, 1)
    require(len(block) == len(operand(operator, 0).shape) - 2 in (1, 2), "has other than one or two spatial axes")
    require(min(block) > 0, "has an empty block")
    return block


def _space_to_batch(build: Builder, operator: Operator) -> list[graph.Tensor]:
    """It pads with the zero point, as LiteRT does. TFLite Micro leaves the level that it pads with uninitialized."""
    block, result = _block(operator), operator.outputs[0]
    padded = build.padded(_source(build, operator), [(0, 0), *_pairs(operator, 2), (0, 0)], result.zero_point)
    batches, *sizes, channels = padded.spec.shape
    split = [part for size, side in zip(sizes, block, strict=True) for part in (size // side, side)]
    last = len(split) + 1
    order = [*range(2, last, 2), 0, *range(1, last, 2), last]
    return [build.view(build.permuted(build.view(padded, [batches, *split, channels]), order), result.shape)]


def _batch_to_space(build: Builder, operator: Operator) -> list[graph.Tensor]:
    block, value = _block(operator), _source(build, operator)
    (batches, *sizes, channels), count = value.spec.shape, len(block)
    batches //= math.prod(block)
    order = [count, *(axis for at in range(count) for axis in (count + 1 + at, at)), 2 * count + 1]
    value = build.permuted(build.view(value, [*block, batches, *sizes, channels]), order)
    value = build.view(value, [batches, *(size * side for size, side in zip(sizes, block, strict=True)), channels])
    for axis, (before, after) in enumerate(_pairs(operator, 2), 1):
        value = build.sliced(value, axis, before, value.spec.shape[axis] - before - after)
    return [value]


RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(RESHAPES, _reshape),
    "SHAPE": _shape,
    "BROADCAST_TO": _broadcast,
    "TRANSPOSE": _transpose,
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    "MIRROR_PAD": _mirror_pad,
    **dict.fromkeys(("CONCATENATION", "PACK"), _join),
    **dict.fromkeys(("SPLIT", "SPLIT_V"), _split),
    "UNPACK": _unpack,
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "GATHER": _gather,
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), _depth_and_space),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
}
