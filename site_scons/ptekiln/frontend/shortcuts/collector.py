"""Keep the garbage collector from walking the same live objects again and again."""

import contextlib
import gc
from collections.abc import Iterator

# Discarded graphs are cycles, so the collector must stay on. This many new objects are some 20 MiB.
_YOUNG_OBJECTS = 100_000


@contextlib.contextmanager
def applied() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if not gc.get_freeze_count():  # thawing is all or nothing, so leave a caller's own freeze alone
            gc.freeze()
            stack.callback(gc.unfreeze)
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_YOUNG_OBJECTS, 5, 5)
        yield
