"""Damage that keeps a flatbuffer's length, and so gets past the reader to the translations."""

import random
import time

import numpy as np

from fuzzing import import_tflite
from ptekiln.base.errors import KilnError

_WORDS = [0, 1, 2, 3, 7, -1, -2, 255, 1 << 16, 1 << 22, 1 << 27, (1 << 31) - 1, -(1 << 31)]
_SLOWEST = 5  # seconds of the processor's time


def with_changed_words(sample, chance):
    """Mostly the small ones, which are sizes, axes, options and the numbers of tensors."""
    words = np.frombuffer(sample, "<i4", len(sample) // 4).copy()
    small = np.flatnonzero((words >= -9) & (words < 64) & ((words % 4 != 0) | (words == 0)))
    for _ in range(chance.choice([1, 1, 2, 3])):
        at = chance.choice(small) if chance.random() < 0.7 else chance.randrange(len(words))
        words[at] = chance.choice([*_WORDS, words[at] ^ 1, words[at] ^ 0x100, chance.getrandbits(31)])
    return words.tobytes()


def count_refusals(path, sample, seeds):
    """Any other exception fails the test, and leaves its input at `path`."""
    refused = 0
    for seed in seeds:
        path.write_bytes(with_changed_words(sample, random.Random(seed)))
        start = time.process_time()
        try:
            import_tflite(path)
        except KilnError:
            refused += 1
        assert time.process_time() - start < _SLOWEST, f"seed {seed}"
    return refused
