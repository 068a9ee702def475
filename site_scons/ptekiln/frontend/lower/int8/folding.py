"""Find what lies between a dequantize and a quantize, and do it on the integers."""

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ptekiln.frontend.graphs import arguments, first_input, operator_name
from ptekiln.frontend.lower.int8.constants import Constants, evaluated
from ptekiln.frontend.lower.int8.layers import CLAMPING, LAYERS, Layer
from ptekiln.frontend.lower.int8.levels import (
    HIGHEST,
    LOWEST,
    Builder,
    Grid,
    Levels,
    NoKernelError,
    in_order,
    require,
    shape_of,
)
from ptekiln.frontend.lower.int8.moves import MOVES, RESHAPES, joined
from ptekiln.frontend.upstream.cortex_m import CLONE_DIM_ORDER, drop_unread, edge

_QUANTIZE, _DEQUANTIZE = (f"quantized_decomposed::{name}_per_tensor" for name in ("quantize", "dequantize"))
_CLAMPS = {"aten::relu": (), "aten::hardtanh": ("min_val", "max_val"), "aten::clamp": ("min", "max")}
_UNTAGGED_POINTWISE = ("aten::hardswish", "aten::hardsigmoid", "aten::hardtanh", "aten::leaky_relu", "aten::elu")
_EVERY_LEVEL = torch.arange(LOWEST, HIGHEST + 1)


def fold(program: ExportedProgram, stays_in_float: Callable[[Node], bool]) -> bool:
    """Edits the graph, and returns whether it found anything."""
    folder, has_folded = _Folder(program, stays_in_float), False
    for node in (at_first := dict.fromkeys(program.graph.nodes)):
        if operator_name(node) == _QUANTIZE and node.meta["val"].dtype == torch.int8:
            with contextlib.suppress(NoKernelError), program.graph.inserting_before(node):
                folder.replace(node)
                has_folded = True
    program.graph.eliminate_dead_code()  # with what was built for a match that failed
    drop_unread(program, lambda node: node not in at_first)
    return has_folded


def _grid_of(conversion: Node) -> Grid:
    given = arguments(conversion)
    require(given["dtype"] == torch.int8 and not isinstance(given["scale"], Node))
    return Grid(float(given["scale"]), given["zero_point"], given["quant_min"], given["quant_max"])


class _Folder:
    def __init__(self, program: ExportedProgram, stays_in_float: Callable[[Node], bool]) -> None:
        self._program, self._stays_in_float = program, stays_in_float
        self._constants, self._numbers = Constants(program), itertools.count()
        self._made: dict[Node, Levels] = {}  # by the node that stands for them in the model's own order
        self._levels, self._curve = functools.cache(self._find_levels), functools.cache(self._find_curve)

    def replace(self, quantize: Node) -> None:
        source = first_input(quantize)
        require(source not in self._constants and quantize.meta["val"].numel())
        levels, build = self._quantized(source, _grid_of(quantize)), self._builder(source)
        node, wanted = build.plain(levels), quantize.meta["val"]
        if not wanted.is_contiguous():
            node = build.call(CLONE_DIM_ORDER, wanted.shape, node, dim_order=wanted.dim_order())
            node.meta["val"] = wanted
        require(node.op != "placeholder" or all(user.op != "output" for user in quantize.users))
        self._made[node] = levels
        quantize.replace_all_uses_with(node)

    def _builder(self, source: Node) -> Builder:
        return Builder(self._program, source, self._numbers)

    def _name(self, node: Node) -> str:
        """Empty for what must stay as it is. A pool's first result stands for the pool."""
        value = node.meta.get("val")
        if not isinstance(value, torch.Tensor) or value.dtype != torch.float32 or self._stays_in_float(node):
            return ""
        return operator_name(_producer(node))

    def _find_levels(self, node: Node) -> Levels:
        """Those that a float tensor is exactly."""
        build, name = self._builder(node), self._name(node)
        if name == _DEQUANTIZE:
            return self._stored(first_input(node), _grid_of(node), build)
        require(name in MOVES)
        return MOVES[name](build, self._levels(first_input(_producer(node))), arguments(_producer(node)))

    def _stored(self, integers: Node, grid: Grid, build: Builder) -> Levels:
        if made := self._made.get(integers):
            return made._replace(grid=grid)
        axes = in_order(len(shape := shape_of(integers)))
        if integers in self._constants:
            integers = build.constant(self._constants.value(integers))
        elif not integers.meta["val"].is_contiguous():
            integers = build.call(CLONE_DIM_ORDER, shape, integers, dim_order=[*axes])
        return Levels(integers, axes, grid)

    def _quantized(self, node: Node, grid: Grid) -> Levels:
        """A float tensor, rounded to that grid."""
        with contextlib.suppress(NoKernelError):
            return self._converted(self._levels(node), grid, node)
        with contextlib.suppress(NoKernelError):
            origin, values = self._curve(node)
            return self._builder(node).reshaped(
                self._looked_up(self._levels(origin), values, grid, node), shape_of(node)
            )
        name, build = self._name(node), self._builder(node)
        require(name)
        given = arguments(_producer(node))
        if name == "aten::cat":
            parts = [self._quantized(part, grid) for part in given["tensors"] if part.meta["val"].numel()]
            return joined(build, parts, given["dim"])
        if name in LAYERS:
            levels = LAYERS[name](Layer(build, given, self._levels, self._constants, grid))
            has_limits = name in CLAMPING or levels.grid != grid
            return self._converted(levels if has_limits else levels._replace(grid=Grid(*grid[:2])), grid, node)
        source = first_input(_producer(node))
        require(len(source.users) == 1)  # or it would be computed twice
        if name in _CLAMPS:
            return self._quantized(source, _narrowed(grid, [given[bound] for bound in _CLAMPS[name]] or [0, None]))
        require(name in (*RESHAPES, "aten::permute_copy"))
        return MOVES[name](build, self._quantized(source, grid), given)

    def _find_curve(self, node: Node) -> tuple[Node, torch.Tensor]:
        """If each element is a function of the same one of a quantized tensor: that tensor, and the 256 values."""
        with contextlib.suppress(NoKernelError):
            grid = self._levels(node).grid
            return node, (_EVERY_LEVEL - grid.zero_point).float() * grid.scale
        require(operator_name(node) and not self._stays_in_float(node))
        require(torch.Tag.pointwise in node.target.tags or operator_name(node) in _UNTAGGED_POINTWISE)  # type: ignore[union-attr]
        curves = {used: self._curve(used) for used in node.all_input_nodes if used not in self._constants}
        numbers = {used: self._constants.value(used).flatten() for used in node.all_input_nodes if used not in curves}
        origins = {self._levels(origin): origin for origin, _ in curves.values()}
        require(len(origins) == 1 and all((value == value[:1]).all() for value in numbers.values()))
        (origin,) = origins.values()
        require(origin.meta["val"].numel() == node.meta["val"].numel())
        values = [(used, curve) for used, (_, curve) in curves.items()]
        return origin, evaluated(node, *values, *((used, value[:1]) for used, value in numbers.items()))

    def _converted(self, levels: Levels, grid: Grid, source: Node) -> Levels:
        if grid.holds(levels.grid):
            return levels._replace(grid=grid)
        return self._looked_up(
            levels, (_EVERY_LEVEL - levels.grid.zero_point).float() * levels.grid.scale, grid, source
        )

    def _looked_up(self, levels: Levels, values: torch.Tensor, grid: Grid, source: Node) -> Levels:
        table = torch.ops.quantized_decomposed.quantize_per_tensor(values.float().nan_to_num(), *grid, torch.int8)
        if torch.equal(table, _EVERY_LEVEL.to(torch.int8)):
            return levels._replace(grid=grid)
        build, target = self._builder(source), edge.cortex_m.quantized_activation.default
        return Levels(build.call(target, shape_of(levels.node), levels.node, build.constant(table)), levels.axes, grid)


def _producer(node: Node) -> Node:
    return first_input(node) if node.target is operator.getitem and node.args[1] == 0 else node


def _narrowed(grid: Grid, bounds: list[object]) -> Grid:
    require(not any(isinstance(bound, Node) for bound in bounds))
    low, high = (
        grid.level_of(bound) if isinstance(bound, int | float) else limit
        for bound, limit in zip(bounds, (grid.lowest, grid.highest), strict=True)
    )
    require(low <= high)
    return grid._replace(lowest=low, highest=high)
