"""Let actions learn that the build was interrupted. SCons only notes the signal, and waits for them."""

import contextlib
import os
import signal
import threading

_ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class Interrupts:
    """Create it on the main thread. Python writes each signal's number to the pipe, whichever handler is set."""

    def __init__(self) -> None:
        self._numbers, wakeup = os.pipe()
        os.set_blocking(self._numbers, False)
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        self._received = threading.Event()

    def received(self) -> bool:
        with contextlib.suppress(BlockingIOError):
            if _ENDING_SIGNALS.intersection(os.read(self._numbers, 256)):
                self._received.set()
        return self._received.is_set()
