"""The operators that only move data, as views of their input."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ptekiln.program.direct.reader import Reader, View, reshaped, tensor_of
from ptekiln.program.direct.steps import NeedsLiteError
from ptekiln.program.graph import KernelCall
from ptekiln.tensors.arrays import Array

Translation = Callable[[Reader, KernelCall], None]


def _viewing(select: Callable[..., Array], source_at: int = 0, target_at: int = -1) -> Translation:
    """`select` takes the input's elements, and the arguments that follow it."""

    def translate(reader: Reader, call: KernelCall) -> None:
        source, target = tensor_of(call.arguments[source_at]), tensor_of(call.arguments[target_at])
        if source.spec.dtype != target.spec.dtype:
            raise NeedsLiteError(f"the CPU casts {source.spec.dtype} to {target.spec.dtype}")
        view = reader.view(source)
        try:
            elements = np.broadcast_to(select(view.elements, *call.arguments[1:]), target.spec.shape)
        except (ValueError, TypeError, IndexError):
            raise NeedsLiteError(f"{call.operator} has unusual arguments") from None
        reader.assign(view.seen_as(elements), target)

    return translate


def _same(elements: Array, *_: object) -> Array:
    return elements


def _permuted(elements: Array, order: Any, *_: object) -> Array:
    return elements.transpose(order)


def _sliced(elements: Array, axis: int, start: int | None, end: int | None, step: int, *_: object) -> Array:
    return elements[(*[slice(None)] * (axis % elements.ndim), slice(start, end, step))]


def _selected(elements: Array, axis: int, index: int, *_: object) -> Array:
    return np.moveaxis(elements, axis, 0)[index, ...]


def _reshape(reader: Reader, call: KernelCall) -> None:
    source, target = tensor_of(call.arguments[0]), tensor_of(call.arguments[-1])
    view = reader.view(source)
    if (elements := reshaped(view.elements, list(target.spec.shape))) is None:
        view = View.of(reader.read(source), source.spec)
        elements = reshaped(view.elements, list(target.spec.shape))
    if elements is None:
        raise NeedsLiteError("the CPU reshapes a tensor whose axes are in another order")
    reader.assign(view.seen_as(elements), target)


def _join(reader: Reader, call: KernelCall) -> None:
    parts, axis, target = call.arguments[0], call.arguments[1], tensor_of(call.arguments[-1])
    assert isinstance(parts, tuple) and isinstance(axis, int)
    if {tensor_of(part).spec.dtype for part in parts} != {target.spec.dtype}:
        raise NeedsLiteError("the CPU joins tensors of different types")
    views = list(map(reader.view, parts))
    whole, start = View.of(reader.written(target), target.spec), 0
    for view in views:
        end = start + view.elements.shape[axis]
        reader.move(view, whole.seen_as(_sliced(whole.elements, axis, start, end, 1)))
        start = end


MOVES: dict[str, Translation] = {
    **dict.fromkeys(("view_copy", "et_view", "squeeze_copy", "unsqueeze_copy"), _reshape),
    **dict.fromkeys(("clone", "alias_copy", "detach_copy", "lift_fresh_copy", "_to_copy"), _viewing(_same)),
    **dict.fromkeys(("_clone_dim_order", "_to_dim_order_copy", "expand_copy"), _viewing(_same)),
    **dict.fromkeys(("permute_copy", "transpose"), _viewing(_permuted)),
    "slice_copy": _viewing(_sliced),
    "select_copy": _viewing(_selected),
    "cat": _join,
    "copy": _viewing(_same, 1),
    "copy_": _viewing(_same, 1, 0),
}
