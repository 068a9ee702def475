"""The parts that the kernels' records share, as fields."""

import math
from collections.abc import Sequence

import numpy as np

from ptekiln.program.int8.kernel import Constant, Field
from ptekiln.program.int8.layers import Levels, Scale, Shape, UnsupportedLayerError, Window
from ptekiln.tensors.arrays import Array

RANK = 4  # KILN_INT8_RANK


def window(of: Window) -> dict[str, Field]:
    return {"batches": of.batches, "rows": of.rows._asdict(), "columns": of.columns._asdict(), "channels": of.channels}


def words(values: Array | Sequence[int]) -> Constant:
    return Constant("int32_t", np.asarray(values).astype("<i4").tobytes())


def weights_and_biases(weights: Array, biases: Array | None) -> dict[str, Field]:
    fields: dict[str, Field] = {"weights": Constant("int8_t", weights.astype(np.int8).tobytes())}
    return fields if biases is None else fields | {"biases": words(biases)}


def requantization(scales: Sequence[Scale], levels: Levels) -> dict[str, Field]:
    if len(set(scales)) == 1:
        return {"scale": scales[0]._asdict(), "levels": levels._asdict()}
    multipliers, shifts = zip(*scales, strict=True)
    return {"multipliers": words(multipliers), "shifts": words(shifts), "levels": levels._asdict()}


def strides(shape: Shape) -> Shape:
    """An axis of size 1 has a stride of 0, so that it broadcasts."""
    return tuple(math.prod(shape[axis + 1 :]) if size > 1 else 0 for axis, size in enumerate(shape))


def in_fewest_axes(sizes: Shape, *tensors: Shape) -> list[Shape]:
    """The sizes and each tensor's strides for RANK axes, with neighbours joined so that the last is long."""
    axes: list[tuple[int, Shape]] = []
    for size, steps in zip(sizes, zip(*tensors, strict=True), strict=True):
        if axes and axes[-1][1] == tuple(size * step for step in steps):
            axes[-1] = axes[-1][0] * size, steps
        elif size > 1:
            axes.append((size, steps))
    if len(axes) > RANK:
        raise UnsupportedLayerError(f"moves along {len(axes)} separate axes, and the kernel takes {RANK}")
    axes[:0] = [(1, (0,) * len(tensors))] * (RANK - len(axes))
    return list(zip(*((size, *steps) for size, steps in axes), strict=True))
