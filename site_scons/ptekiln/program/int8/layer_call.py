"""A layer with the tensors that it reads and writes."""

from collections.abc import Sequence
from typing import NamedTuple

from ptekiln.program.graph import Tensor
from ptekiln.program.int8 import layers
from ptekiln.program.int8.call_arguments import Arguments, require, stored_as


class LayerCall(NamedTuple):
    """Each tensor's memory is an array of the shape that the layer gives for it. An input may be a constant.

    The call's other tensors are part of the layer, or are scratch that no kernel of ours uses.
    """

    layer: layers.Layer
    inputs: tuple[Tensor, ...]
    output: Tensor


def stored_in(order: Sequence[int] | None, layer: layers.Layer, inputs: Sequence[Tensor], output: Tensor) -> LayerCall:
    shape = stored_as(output, order)
    require(shape == layer.output_shape, f"has an output of {list(shape)}, where {list(layer.output_shape)} follows")
    return LayerCall(layer, tuple(inputs), output)


class Operands(NamedTuple):
    inputs: tuple[Tensor, Tensor]
    output: Tensor
    shapes: tuple[layers.Shape, layers.Shape]  # along the output's stored axes

    def of(self, layer: layers.Layer) -> LayerCall:
        return stored_in(self.output.spec.dim_order, layer, self.inputs, self.output)


def operands_of(arguments: Arguments, second: int, dtypes: Sequence[str] = ("int8",)) -> Operands:
    output = arguments.tensor(-1, dtypes)
    inputs = arguments.tensor(0, [output.spec.dtype]), arguments.tensor(second, [output.spec.dtype])

    def shape(tensor: Tensor) -> layers.Shape:
        missing = len(output.spec.shape) - len(tensor.spec.shape)
        sizes = (1,) * missing + tensor.spec.shape
        fits = missing >= 0 and all(size in (1, full) for size, full in zip(sizes, output.spec.shape, strict=True))
        require(fits, f"cannot broadcast {tensor.spec} to {output.spec}")
        stored_as(tensor, [axis - missing for axis in output.spec.dim_order if axis >= missing])
        return tuple(sizes[axis] for axis in output.spec.dim_order)

    return Operands(inputs, output, (shape(inputs[0]), shape(inputs[1])))
