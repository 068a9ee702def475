"""The values of a graph's constant parts, and the integers behind its weights."""

from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ptekiln.frontend.graphs import arguments, first_input, operator_name
from ptekiln.frontend.lower.int8.levels import NoKernelError, require
from ptekiln.frontend.upstream.cortex_m import stored_value

_MOVES = ("aten::permute_copy", "aten::view_copy", "aten::expand_copy", "aten::unsqueeze_copy", "aten::slice_copy")


class Weights(NamedTuple):
    levels: torch.Tensor
    scales: torch.Tensor  # in the same shape

    def by_channel(self, axis: int) -> list[float]:
        rows = self.scales.movedim(axis, 0).reshape(self.scales.shape[axis], -1)
        require(self.levels.dtype == torch.int8 and (rows == rows[:, :1]).all())
        return rows[:, 0].tolist()


def evaluated(node: Node, *values: tuple[Node, torch.Tensor]) -> Any:
    """With these values for its inputs."""
    args, kwargs = torch.fx.map_arg((node.args, node.kwargs), dict(values).__getitem__)
    return node.target(*args, **kwargs)  # type: ignore[operator]


class Constants:
    def __init__(self, program: ExportedProgram) -> None:
        self._program, self._nodes = program, set[Node]()
        for node in program.graph.nodes:
            is_computed = operator_name(node) and self._nodes.issuperset(node.all_input_nodes)
            if is_computed or stored_value(program, node) is not None:
                self._nodes.add(node)

    def __contains__(self, node: Node) -> bool:
        return node in self._nodes

    def value(self, node: Node) -> torch.Tensor:
        require(node in self._nodes)
        if (stored := stored_value(self._program, node)) is not None:
            return stored
        value: torch.Tensor = evaluated(node, *((used, self.value(used)) for used in node.all_input_nodes))
        return value

    def weights(self, node: Node) -> Weights:
        require(node in self._nodes)
        if (name := operator_name(node)) in _MOVES:
            return Weights(*(evaluated(node, (first_input(node), part)) for part in self.weights(first_input(node))))
        if not name.startswith("quantized_decomposed::dequantize_per_"):
            raise NoKernelError
        levels, given = self.value(first_input(node)), arguments(node)
        if name.endswith("tensor"):
            require(given["zero_point"] == 0)
            return Weights(levels, torch.tensor(given["scale"], dtype=torch.float64).expand(levels.shape))
        require(given["zero_points"] is None or not self.value(given["zero_points"]).any())
        across = [-1 if axis == given["axis"] else 1 for axis in range(levels.dim())]
        return Weights(levels, self.value(given["scales"]).double().view(across).expand(levels.shape))

    def bias(self, node: Node | None, scales: list[float]) -> torch.Tensor:
        """In steps of the sums that it is added to."""
        if node is None:
            return torch.zeros(len(scales), dtype=torch.int32)
        try:
            real = torch.mul(*self.weights(node))  # which float32 would round
        except NoKernelError:
            real = self.value(node).double()
        require(real.numel() == len(scales) == (real.shape or (1,))[-1])  # `addmm` may add a column
        levels = (real.flatten() / torch.tensor(scales, dtype=torch.float64)).round()
        return levels.clamp(-(2**31), 2**31 - 1).int()
