"""Quantized tensors in any order of their axes, and the nodes that move them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ptekiln.frontend.upstream import cortex_m
from ptekiln.frontend.upstream.cortex_m import edge

LOWEST, HIGHEST = -128, 127

_PROVENANCE = ("stack_trace", "nn_module_stack", "source_fn_stack", "debug_handle", "from_node")
_MOST_TRANSPOSED_AXES = 4


class NoKernelError(Exception):
    """The operator stays in float."""


def require(condition: object) -> None:
    if not condition:
        raise NoKernelError


class Grid(NamedTuple):
    scale: float
    zero_point: int
    lowest: int = LOWEST
    highest: int = HIGHEST

    def level_of(self, value: float) -> int:
        return round(min(max(value / self.scale + self.zero_point, self.lowest), self.highest))

    def holds(self, other: "Grid") -> bool:
        """Whether the other's levels are right here as they are."""
        return self[:2] == other[:2] and self.lowest <= other.lowest and other.highest <= self.highest


class Levels(NamedTuple):
    """`node` is contiguous, and has the model's axes in the order `axes`. A transpose thus costs nothing until a
    kernel needs another order, and most cancel."""

    node: Node
    axes: tuple[int, ...]
    grid: Grid

    @property
    def shape(self) -> list[int]:
        """As the model sees it."""
        return [shape_of(self.node)[self.axes.index(axis)] for axis in range(len(self.axes))]

    def as_stored(self, by_axis: Sequence[Any]) -> list[Any]:
        return [by_axis[axis] for axis in self.axes]


def shape_of(node: Node) -> list[int]:
    return list(node.meta["val"].shape)


def in_order(rank: int) -> tuple[int, ...]:
    return tuple(range(rank))


class Builder:
    """New nodes count as coming from `source`."""

    def __init__(self, program: ExportedProgram, source: Node, numbers: "itertools.count[int]") -> None:
        self.program, self.source, self._numbers = program, source, numbers

    def call(self, target: Any, shape: Sequence[int], *args: Any, **kwargs: Any) -> Node:
        node: Node = self.program.graph.call_function(target, args, kwargs)
        node.meta = {key: self.source.meta[key] for key in _PROVENANCE if key in self.source.meta}
        node.meta["val"] = self.source.meta["val"].new_empty(shape, dtype=torch.int8)
        return node

    def kernel(
        self, target: Any, shape: Sequence[int], args: Sequence[Any], grids: Sequence[Any], result: Grid
    ) -> Node:
        """`grids` are those of the first arguments. A list of scales stands for weights with one for each channel."""
        node = self.call(target, shape, *args)
        node.meta["input_qparams"] = dict(enumerate(map(_quantization, grids)))
        node.meta["output_qparams"] = {0: _quantization(result)}
        return node

    def constant(self, value: torch.Tensor) -> Node:
        return cortex_m.store(self.program, f"int8_constant_{next(self._numbers)}", value)

    def view(self, node: Node, shape: Sequence[int]) -> Node:
        if node.target == edge.aten.view_copy.default:
            node = node.all_input_nodes[0]
        return node if shape_of(node) == list(shape) else self.call(edge.aten.view_copy.default, shape, node, [*shape])

    def ordered(self, levels: Levels, axes: Sequence[int]) -> Levels:
        shape = levels.shape
        runs = _runs([axis for axis in levels.axes if shape[axis] != 1], [axis for axis in axes if shape[axis] != 1])
        node = levels.node
        if len(runs) > 1:
            require(len(runs) <= _MOST_TRANSPOSED_AXES)
            stored = sorted(runs, key=lambda run: levels.axes.index(run[0]))
            before, after = ([math.prod(shape[axis] for axis in run) for run in side] for side in (stored, runs))
            node = self.call(edge.aten.permute_copy.default, after, self.view(node, before), [*map(stored.index, runs)])
        return Levels(self.view(node, [shape[axis] for axis in axes]), tuple(axes), levels.grid)

    def plain(self, levels: Levels) -> Node:
        return self.ordered(levels, in_order(len(levels.axes))).node

    def reshaped(self, levels: Levels, shape: Sequence[int]) -> Levels:
        """The order stays, if the axes that are joined lie side by side in memory."""
        if (old := levels.shape) == list(shape):
            return levels
        stored = [axis for axis in levels.axes if old[axis] != 1]
        groups = _groups(old, shape)
        if any(_runs(stored, joined)[1:] for joined, _ in groups):
            return Levels(self.view(self.plain(levels), shape), in_order(len(shape)), levels.grid)
        axes = [axis for _, made in sorted(groups, key=lambda group: stored.index(group[0][0])) for axis in made]
        axes = [*(axis for axis, size in enumerate(shape) if size == 1), *axes]
        return Levels(self.view(levels.node, [shape[axis] for axis in axes]), tuple(axes), levels.grid)

    def expanded(self, levels: Levels, shape: Sequence[int]) -> Levels:
        levels = self.reshaped(levels, [1] * (len(shape) - len(levels.axes)) + levels.shape)
        if levels.shape == list(shape):
            return levels
        stored = levels.as_stored(shape)
        return levels._replace(node=self.call(edge.aten.expand_copy.default, stored, levels.node, stored))

    def padded(self, levels: Levels, widths: Sequence[tuple[int, int]], level: int) -> Levels:
        """`widths` has what goes before and after, for each axis."""
        stored = levels.as_stored(widths)
        shape = [size + sum(pair) for size, pair in zip(shape_of(levels.node), stored, strict=True)]
        flat = [width for pair in reversed(stored) for width in pair]
        return levels._replace(node=self.call(edge.aten.constant_pad_nd.default, shape, levels.node, flat, level))


def _quantization(grid: Grid | list[float]) -> Any:
    if isinstance(grid, Grid):
        return cortex_m.QuantArgs(*grid, torch.int8)
    return cortex_m.QuantArgs(grid, [0] * len(grid), LOWEST, HIGHEST, torch.int8, 0, True)


def _runs(stored: list[int], wanted: list[int]) -> list[list[int]]:
    """`wanted`, cut wherever two of its axes are no neighbours in memory."""
    runs: list[list[int]] = []
    for axis in wanted:
        if runs and stored.index(axis) == stored.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def _groups(old: Sequence[int], new: Sequence[int]) -> list[tuple[list[int], list[int]]]:
    """Which long axes of a reshape's input become which of its result."""

    def ends(shape: Sequence[int]) -> dict[int, int]:
        return {axis: math.prod(shape[: axis + 1]) for axis, size in enumerate(shape) if size != 1}

    sides = ends(old), ends(new)
    cuts = sorted(set(sides[0].values()) & set(sides[1].values()))

    def between(side: dict[int, int], low: int, high: int) -> list[int]:
        return [axis for axis, end in side.items() if low < end <= high]

    return [(between(sides[0], *span), between(sides[1], *span)) for span in itertools.pairwise([1, *cuts])]
