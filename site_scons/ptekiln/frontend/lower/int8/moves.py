"""Operators that only move or pick values. They give the same on levels as on the floats that those stand for."""

from collections.abc import Callable
from typing import Any

from ptekiln.frontend.lower.int8.levels import Builder, Levels, require, shape_of
from ptekiln.frontend.upstream.cortex_m import edge

Given = dict[str, Any]  # an operator's arguments by name

CHANNELS_LAST = (0, 2, 3, 1)


def pair(value: Any, default: Any = None) -> list[int]:
    """For the two axes of a picture."""
    sizes = [value] if isinstance(value, int) else list(value or default)
    return sizes * 2 if len(sizes) == 1 else sizes


def _reshape(build: Builder, levels: Levels, given: Given) -> Levels:
    return build.reshaped(levels, shape_of(build.source))


def _permute(build: Builder, levels: Levels, given: Given) -> Levels:
    taken = [axis % len(levels.axes) for axis in given["dims"]]
    return levels._replace(axes=tuple(map(taken.index, levels.axes)))


def _expand(build: Builder, levels: Levels, given: Given) -> Levels:
    return build.expanded(levels, shape_of(build.source))


def _sliced(build: Builder, levels: Levels, axis: int, start: int | None, size: int, step: int = 1) -> Levels:
    shape, whole = levels.shape, levels.shape[axis]
    first, shape[axis] = slice(start, None).indices(whole)[0], size
    bounds = levels.axes.index(axis % len(shape)), first, min(first + size * step, whole), step
    return levels._replace(node=build.call(edge.aten.slice_copy.Tensor, levels.as_stored(shape), levels.node, *bounds))


def _slice(build: Builder, levels: Levels, given: Given) -> Levels:
    return _sliced(build, levels, given["dim"], given["start"], shape_of(build.source)[given["dim"]], given["step"])


def _select(build: Builder, levels: Levels, given: Given) -> Levels:
    return build.reshaped(_sliced(build, levels, given["dim"], given["index"], 1), shape_of(build.source))


def _pad(build: Builder, levels: Levels, given: Given) -> Levels:
    flat, rank = list(given["pad"]), len(levels.axes)
    require(min(flat) >= 0 and (levels.grid.lowest < levels.grid.level_of(given["value"]) or not given["value"]))
    widths = list(zip(flat[::2], flat[1::2], strict=True))[::-1]
    return build.padded(levels, [(0, 0)] * (rank - len(widths)) + widths, levels.grid.level_of(given["value"]))


def _upsample(build: Builder, levels: Levels, given: Given) -> Levels:
    """By a whole factor, each pixel is only repeated."""
    batch, channels, height, width = levels.shape
    down, across = (new / old for new, old in zip(shape_of(build.source)[2:], (height, width), strict=True))
    require(down.is_integer() and across.is_integer() and given.get("scale_factors") in (None, [down, across]))
    apart = build.reshaped(build.ordered(levels, CHANNELS_LAST), [batch, channels, height, 1, width, 1])
    apart = build.ordered(apart, (0, 2, 3, 4, 5, 1))
    repeated = build.expanded(apart, [batch, channels, height, int(down), width, int(across)])
    return build.reshaped(repeated, shape_of(build.source))


def _max_pool(build: Builder, levels: Levels, given: Given) -> Levels:
    require(len(levels.axes) == 4 and pair(given["dilation"]) == [1, 1] and not given["ceil_mode"])
    picture, size = build.ordered(levels, CHANNELS_LAST), pair(given["kernel_size"])
    args = picture.node, size, pair(given["stride"], size), pair(given["padding"])
    shape = picture.as_stored(shape_of(build.source))
    return picture._replace(
        node=build.kernel(edge.channels_last.max_pool2d.default, shape, args, [levels.grid], levels.grid)
    )


def joined(build: Builder, parts: list[Levels], axis: int) -> Levels:
    """In the order of the largest part. All have one grid."""
    largest = max(parts, key=lambda part: part.shape[axis])
    nodes = [build.ordered(part, largest.axes).node for part in parts]
    shape, place = largest.as_stored(shape_of(build.source)), largest.axes.index(axis % len(largest.axes))
    return largest._replace(node=build.call(edge.aten.cat.default, shape, nodes, place))


RESHAPES = (
    *("aten::view_copy", "aten::squeeze_copy", "aten::unsqueeze_copy", "aten::alias_copy", "aten::clone"),
    *("dim_order_ops::_clone_dim_order", "dim_order_ops::_to_dim_order_copy"),
)
MOVES: dict[str, Callable[[Builder, Levels, Given], Levels]] = {
    **dict.fromkeys(RESHAPES, _reshape),
    "aten::permute_copy": _permute,
    "aten::expand_copy": _expand,
    "aten::slice_copy": _slice,
    "aten::select_copy": _select,
    "aten::constant_pad_nd": _pad,
    "aten::upsample_nearest2d": _upsample,
    "aten::max_pool2d": _max_pool,
    "aten::max_pool2d_with_indices": _max_pool,
}
