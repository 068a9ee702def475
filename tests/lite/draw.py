"""Seeded shapes, types and values for kernel calls."""

import math
import random

import torch

FLOAT = (torch.float32,)
LEVELS = (torch.int8, torch.uint8, torch.int16)
INDICES = (torch.int64, torch.int32)
INTEGERS = (*LEVELS, *INDICES, torch.bool)
NUMBERS = FLOAT * 4 + INTEGERS
ALL = (*NUMBERS, torch.float64, torch.float16, torch.bfloat16)

_SPECIAL = (0.0, -0.0, 0.5, 1.5, -2.5, 1.0, 1e-40, 65520.0, 6e-8, math.inf, -math.inf, math.nan)


class Draw(random.Random):
    def flag(self):
        return self.random() < 0.5

    def maybe(self, value):
        return value if self.flag() else None

    def ints(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def shape(self, least=0, most=8, empty=True):
        rank = self.randint(least, most) if self.flag() else min(max(self.randint(1, 4), least), most)
        sizes = self.ints(rank, 1, 5 if rank < 5 else 2)
        if sizes and empty and self.random() < 0.1:
            sizes[self.randrange(rank)] = 0
        return sizes

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        return [size if self.random() < 0.7 else 1 for size in shape[self.choice([0, self.randint(0, len(shape))]) :]]

    def dim(self, tensor, extra=0):
        rank = max(tensor.dim() + extra, 1)
        return self.randrange(-rank, rank)

    def dims(self, tensor):
        axes = self.sample(range(tensor.dim()), self.randint(0, tensor.dim()))
        return [axis - self.flag() * tensor.dim() for axis in axes]

    def scalar(self):
        return self.choice([self.randint(-3, 4), self.randint(-3, 4), self.uniform(-3, 3), 0.5, 2.0, self.flag()])

    def tensor(self, dtypes=FLOAT, shape=None, wild=False):
        """A wild one has infinities, NaNs and ties, or integers of the whole range."""
        dtype, shape = self.choice(dtypes), self.shape() if shape is None else shape
        wild = wild and self.flag()
        if dtype.is_floating_point:
            values = [
                self.choice(_SPECIAL) if wild and self.random() < 0.3 else self.gauss(0, 2)
                for _ in range(math.prod(shape))
            ]
        elif dtype == torch.bool:
            values = self.ints(math.prod(shape), 0, 1)
        else:
            limits = torch.iinfo(dtype)
            values = self.ints(math.prod(shape), *((limits.min, limits.max) if wild else (max(limits.min, -6), 6)))
        return torch.tensor(values, dtype=dtype).reshape(shape)

    def floats(self, *shape):
        return self.tensor(FLOAT, shape)

    def like(self, tensor, shape=None):
        return self.tensor([tensor.dtype], tensor.shape if shape is None else shape)

    def operands(self, count, dtypes, wild=True):
        shape, dtypes = self.shape(), dtypes if self.flag() else [self.choice(dtypes)]
        return [self.tensor(dtypes, self.narrower(shape), wild) for _ in range(count)]

    def indices(self, shape, size, dtypes=INDICES, from_end=False):
        values = self.ints(math.prod(shape), -size * from_end, max(size - 1, 0))
        return torch.tensor(values, dtype=self.choice(dtypes)).reshape(shape)

    def distinct(self, count, size):
        return torch.tensor(self.sample(range(size), min(count, size)), dtype=torch.int64)
