"""A seeded `.tflite` in the making. Its operators stand side by side, each with inputs and outputs of its own."""

import random
from typing import NamedTuple

import numpy as np

from small_tflite import Writer


class Grid(NamedTuple):
    scale: float
    zero_point: int
    dtype: str = "int8"


class Draft(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.writer, self.arrays = Writer(), np.random.default_rng(self.getrandbits(32))
        self.inputs, self.outputs, self._draws = [], [], []

    def flag(self):
        return self.random() < 0.5

    def shape(self, least_rank=1, most_rank=4, longest=5):
        return [self.randint(1, longest) for _ in range(self.randint(least_rank, most_rank))]

    def grid(self, around=0.05, dtype="int8"):
        middle = 128 if dtype == "uint8" else 0
        return Grid(float(np.float32(around * 2 ** self.uniform(-1.5, 1.5))), middle + self.randint(-128, 127), dtype)

    def values(self, shape, dtype="int8"):
        if dtype == "float32":
            return self.arrays.normal(size=shape).astype(dtype)
        return self.arrays.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def input(self, shape, grid, draw=None):
        """`draw` gives its values for a run."""
        self._draws.append(draw or (lambda: self.values(shape, grid.dtype)))
        self.inputs.append(self.writer.tensor(shape, *grid))
        return self.inputs[-1]

    def constant(self, shape, grid):
        return self.writer.constant(self.values(shape, grid.dtype), grid.scale, grid.zero_point)

    def input_or_constant(self, shape, grid):
        return self.input(shape, grid) if self.flag() else self.constant(shape, grid)

    def integers(self, values):
        return self.writer.constant(np.array(values, np.int32), [])

    def operator(self, kind, inputs, shapes, grid, options_kind=None, **options):
        """With an output of each shape."""
        outputs = [self.writer.tensor(shape, *grid) for shape in shapes]
        self.writer.operator(kind, options_kind, options, inputs, outputs)
        self.outputs += outputs

    def finish(self):
        return self.writer.finish(self.inputs, self.outputs)

    def draw_inputs(self):
        return [np.asarray(draw()) for draw in self._draws]
