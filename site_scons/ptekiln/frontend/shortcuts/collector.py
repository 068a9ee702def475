"""Keep the garbage collector from walking the same live objects again and again."""

import contextlib
import gc
from collections.abc import Iterator

# Discarded graphs are cycles, so the collector must stay on, or memory would grow with the number of passes.
_YOUNG_OBJECTS = 200_000


@contextlib.contextmanager
def applied() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(_YOUNG_OBJECTS, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
