"""Which values a program's tensors hold, as its calls go by.

Moving data is put off. A tensor is a NumPy view of some buffer, which has no contents and only tracks the strides.
So reshapes cost nothing, and transposes in a row become one, or none.
"""

from typing import NamedTuple

import numpy as np

from ptekiln.program.direct.steps import Buffer, Computation, Copy, NeedsLiteError, Step
from ptekiln.program.graph import Graph, Tensor, Value
from ptekiln.program.int8.kernel import Field, Kernel
from ptekiln.tensors.arrays import Array
from ptekiln.tensors.spec import TensorSpec

_MOVE_AXES = 6  # KILN_MOVE_AXES


class View(NamedTuple):
    buffer: Buffer
    elements: Array  # in the tensor's shape
    start: int  # the address that stands for the buffer's first byte

    @classmethod
    def of(cls, buffer: Buffer, spec: TensorSpec) -> "View":
        stored = np.empty([spec.shape[axis] for axis in spec.dim_order], f"V{spec.size // spec.elements}")
        return cls(buffer, stored.transpose(np.argsort(spec.dim_order)), stored.ctypes.data)

    @property
    def offset(self) -> int:
        return int(self.elements.ctypes.data) - self.start

    def fills_buffer(self, order: tuple[int, ...]) -> bool:
        return self.elements.nbytes == self.buffer.size and self.elements.transpose(order).flags.c_contiguous

    def seen_as(self, elements: Array) -> "View":
        return self._replace(elements=elements)


class Reader:
    """A `.pte` knows its tensors by their place in its own arena."""

    def __init__(self, graph: Graph) -> None:
        self.steps: list[Step] = []
        self.state = {_place(tensor): Buffer(tensor.spec.size, initial=tensor.initial) for tensor in graph.state}
        self._held = {_place(t): (View.of(self.state[_place(t)], t.spec), t.spec) for t in graph.state}
        self._constants: dict[bytes, Buffer] = {}

    def view(self, value: Value) -> View:
        tensor = tensor_of(value)
        if (data := tensor.constant) is not None:
            return View.of(self._constants.setdefault(data, Buffer(tensor.spec.size, constant=data)), tensor.spec)
        view, spec = self._held.get(_place(tensor), (None, None))
        if not (view and spec) or spec.size != tensor.spec.size:
            raise NeedsLiteError("the program reads a tensor that has no value yet")
        if (spec.shape, spec.dim_order, spec.dtype) == (tensor.spec.shape, tensor.spec.dim_order, tensor.spec.dtype):
            return view
        # The program gives the same memory another shape, with no call.
        if spec.dtype == tensor.spec.dtype:
            stored = [tensor.spec.shape[axis] for axis in tensor.spec.dim_order]
            if (elements := reshaped(view.elements.transpose(spec.dim_order), stored)) is not None:
                return view.seen_as(elements.transpose(np.argsort(tensor.spec.dim_order)))
        return View.of(self._stored(_place(tensor)), tensor.spec)

    def read(self, value: Value) -> Buffer:
        """With its elements in the order that the program has them."""
        view, spec = self.view(value), tensor_of(value).spec
        if view.fills_buffer(spec.dim_order):
            return view.buffer
        return self._stored(_place(tensor_of(value)))

    def written(self, value: Value) -> Buffer:
        place = _place(tensor := tensor_of(value))
        buffer = self.state.get(place) or Buffer(tensor.spec.size)
        self._held[place] = View.of(buffer, tensor.spec), tensor.spec
        return buffer

    def forget(self, tensor: Tensor) -> None:
        """It is not made, so what was in its place before must not pass for it."""
        self._held.pop(_place(tensor), None)

    def assign(self, source: View, value: Value) -> None:
        """State is overwritten, and a small part should not keep a large buffer alive. So those are copied at once."""
        place = _place(tensor := tensor_of(value))
        if source.buffer.initial is None and place not in self.state and source.elements.nbytes >= source.buffer.size:
            self._held[place] = source, tensor.spec
            return
        if source.buffer is self.state.get(place):
            if source.fills_buffer(tensor.spec.dim_order):
                return
            source = self._copied(source, tensor.spec)
        self.move(source, View.of(self.written(tensor), tensor.spec))

    def move(self, source: View, target: View) -> None:
        order = tuple(np.argsort(target.elements.strides, stable=True)[::-1])
        if source.fills_buffer(order) and target.fills_buffer(order):
            self.steps.append(Copy(source.buffer, target.buffer))
        else:
            self.steps.append(Computation(_movement(source, target, order), [source.buffer], target.buffer))

    def _stored(self, place: tuple[int, int]) -> Buffer:
        view, spec = self._held[place]
        if not view.fills_buffer(spec.dim_order):
            self._held[place] = (view := self._copied(view, spec)), spec
        return view.buffer

    def _copied(self, view: View, spec: TensorSpec) -> View:
        self.move(view, copy := View.of(Buffer(spec.size), spec))
        return copy


def reshaped(elements: Array, shape: list[int]) -> Array | None:
    """If strides can express that."""
    try:
        return np.reshape(elements, shape, copy=False)
    except ValueError:
        return None


def tensor_of(value: Value) -> Tensor:
    if not isinstance(value, Tensor) or not value.spec.elements:
        raise NeedsLiteError("the program has an empty tensor, or a number in place of one")
    return value


def _place(tensor: Tensor) -> tuple[int, int]:
    if tensor.buffer is None:
        raise NeedsLiteError("the program leaves a tensor without planned memory")
    return tensor.buffer, tensor.offset


def _movement(source: View, target: View, order: tuple[int, ...]) -> Kernel:
    """With neighbouring axes joined, and the longest innermost. The first is the bytes that are copied at a time."""
    axes = [(source.elements.itemsize, 1, 1)]
    for axis in (axis for axis in reversed(order) if target.elements.shape[axis] > 1):
        size, steps = target.elements.shape[axis], (source.elements.strides[axis], target.elements.strides[axis])
        inner, *inner_steps = axes[-1]
        if steps == tuple(inner * step for step in inner_steps):
            axes[-1] = inner * size, inner_steps[0], inner_steps[1]
        else:
            axes.append((size, *steps))
    (run, *_), *loops = axes
    if len(loops) > _MOVE_AXES:
        raise NeedsLiteError(f"the CPU moves a tensor along {len(loops)} axes")
    sizes, from_steps, to_steps = zip(*sorted(loops or [(1, 0, 0)], reverse=True), strict=True)
    fields: dict[str, Field] = {
        "run": run,
        "rank": len(sizes),
        "sizes": sizes,
        "from": source.offset,
        "from_steps": from_steps,
    }
    fields |= {"to": target.offset, "to_steps": to_steps}
    return Kernel("kiln_move", "kiln_movement", fields, header="kernels/move.h")
