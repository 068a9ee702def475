"""Spread a batch of samples over the cores."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from ptekiln.base.cores import usable_cores
from ptekiln.tensors.arrays import Array

# Each takes one array for each input, and returns one for each output, with the samples on the first axis.
Model = Callable[[Sequence[Array]], list[Array]]

PARTS = 8  # on any machine, so that float results do not depend on its cores
_LARGEST_BLOCK_KEPT = 31 << 20


def split(inputs: Sequence[Array], size: int) -> list[list[Array]]:
    return [[array[start : start + size] for array in inputs] for start in range(0, len(inputs[0]), size)]


def joined(parts: Iterable[Sequence[Array]]) -> list[Array]:
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def run_in_parts(model: Model, inputs: Sequence[Array]) -> list[Array]:
    """In threads, since PyTorch's operators release the interpreter's lock. Each operator stays on one core."""
    _keep_freed_memory()
    parts = split(inputs, -(-len(inputs[0]) // PARTS))
    with ThreadPoolExecutor(usable_cores(), initializer=torch.set_num_threads, initargs=(1,)) as pool:
        return joined(pool.map(model, parts))


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and a third of the time then goes into faulting them in again.

    Once it has seen a block freed, it keeps those up to that size: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(_LARGEST_BLOCK_KEPT, np.uint8)
