"""A second process that follows this one's system calls, as strace does, so that no way to read a file is hidden.

A thread turns its own tracing on and off with a signal to itself, which the tracer intercepts. A thread that is
started while tracing is on is traced for all its life.
"""

import contextlib
import ctypes
import errno
import json
import os
import signal
import threading
import traceback
from typing import NamedTuple, NoReturn

from ptekiln.base.fingerprints import UNFOLLOWED, fingerprint
from ptekiln.frontend.capture.discovery import system_calls
from ptekiln.frontend.capture.discovery.system_calls import MADE, WRITABLE, Finding, Thread

_ON, _OFF = signal.SIGURG, signal.SIGWINCH  # both are ignored if there is no tracer

# From linux/ptrace.h, linux/prctl.h and linux/wait.h.
_CONT, _SYSCALL, _SETOPTIONS, _SEIZE, _LISTEN, _GET_SYSCALL_INFO = 7, 24, 0x4200, 0x4206, 0x4208, 0x420E
_TRACESYSGOOD, _TRACECLONE = 1, 8
_SYSCALL_STOP, _SYSCALL_ENTRY, _EVENT_STOP = signal.SIGTRAP | 0x80, 1, 128
_SET_PTRACER = 0x59616D61
_ALL_THREADS = 0x4000_0000

_IS_LINUX = hasattr(os, "memfd_create")

_libc = ctypes.CDLL(None, use_errno=True)
if _IS_LINUX:
    _libc.ptrace.argtypes = [ctypes.c_long] * 4
    _libc.prctl.argtypes = [ctypes.c_int, ctypes.c_ulong]


class Event(NamedTuple):
    kind: str
    name: str
    state: str  # before the call


class Tracer:
    """It starts with tracing off, in the thread that makes it."""

    def __init__(self) -> None:
        self._log, self._position = os.memfd_create("events"), 0
        thread = threading.get_native_id()
        _libc.prctl(_SET_PTRACER, os.getpid())  # where Yama would let only an ancestor trace
        is_ready, getting_ready = os.pipe()
        if not (process := os.fork()):
            _trace(thread, self._log, getting_ready)
        self._process = process
        os.close(getting_ready)
        os.read(is_ready, 1)
        os.close(is_ready)

    def switch(self, *, is_on: bool) -> None:
        signal.raise_signal(_ON if is_on else _OFF)

    def new_events(self) -> list[Event]:
        """A call goes ahead only once its events are here."""
        lines = []
        while line := os.pread(self._log, 1 << 16, self._position).rpartition(b"\n")[0]:
            self._position += len(line) + 1
            lines += line.split(b"\n")
        return [Event(*json.loads(line)) for line in lines]

    def has_ended(self) -> bool:
        try:
            return bool(os.waitid(os.P_PID, self._process, os.WEXITED | os.WNOHANG | os.WNOWAIT))
        except ChildProcessError:
            return True

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):  # the model may have its children reaped
            os.kill(self._process, signal.SIGKILL)  # which lets go of every thread
            os.waitpid(self._process, 0)
        os.close(self._log)


class NoTracer:
    """Where there is no way to follow a model, it is captured on every call."""

    def switch(self, *, is_on: bool) -> None:
        pass

    def new_events(self) -> list[Event]:
        return [Event(UNFOLLOWED, "only Linux can follow what a model reads", "")]

    def has_ended(self) -> bool:
        return False

    def close(self) -> None:
        pass


def start_tracer() -> Tracer | NoTracer:
    return Tracer() if _IS_LINUX else NoTracer()


class _SyscallInfo(ctypes.Structure):
    _fields_ = (
        ("stop", ctypes.c_uint8),
        ("place", ctypes.c_uint8 * 23),
        ("number", ctypes.c_uint64),
        ("arguments", ctypes.c_uint64 * 6),
    )


def _trace(first_thread: int, log: int, getting_ready: int) -> NoReturn:
    try:
        if not system_calls.are_known():
            raise OSError(errno.ENOSYS, "this processor is not supported")
        _ptrace(_SEIZE, first_thread, 0, _TRACESYSGOOD)
        follower = _Follower(first_thread, log)
        os.close(getting_ready)
        while True:
            thread, status = os.waitpid(-1, _ALL_THREADS)
            if os.WIFSTOPPED(status):
                with contextlib.suppress(ProcessLookupError):  # it was killed meanwhile
                    follower.resume(thread, os.WSTOPSIG(status), status >> 16)
    except OSError as error:
        _write(log, Event(UNFOLLOWED, f"ptrace cannot follow the model here: {error.strerror}", ""))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


class _Follower:
    def __init__(self, first_thread: int, log: int) -> None:
        self._log, self._memory = log, os.open(f"/proc/{first_thread}/mem", os.O_RDONLY)
        self._switched_off = {first_thread}
        self._reported: set[Finding] = set()
        self._call = _SyscallInfo()

    def resume(self, thread: int, cause: int, event: int) -> None:
        passed_on = 0
        if cause == _SYSCALL_STOP:
            self._report_call(thread)
        elif event == _EVENT_STOP and cause != signal.SIGTRAP:  # as by SIGSTOP, so it stays stopped
            _ptrace(_LISTEN, thread)
            return
        elif cause == _ON:
            self._switched_off.discard(thread)
            _ptrace(_SETOPTIONS, thread, 0, _TRACESYSGOOD | _TRACECLONE)
        elif cause == _OFF:
            self._switched_off.add(thread)
            _ptrace(_SETOPTIONS, thread, 0, _TRACESYSGOOD)
        elif not event:
            passed_on = cause
        _ptrace(_CONT if thread in self._switched_off else _SYSCALL, thread, 0, passed_on)

    def _report_call(self, thread: int) -> None:
        call = self._call
        _ptrace(_GET_SYSCALL_INFO, thread, ctypes.sizeof(call), ctypes.addressof(call))
        if call.stop != _SYSCALL_ENTRY:
            return
        for kind, name in Thread(thread, self._memory).findings(call.number, call.arguments):
            if (kind, name) not in self._reported:
                self._reported.add((kind, name))
                _write(self._log, Event(kind, name, "" if kind in (MADE, WRITABLE) else fingerprint(kind + name)))


def _write(log: int, event: Event) -> None:
    os.write(log, json.dumps(event).encode() + b"\n")


def _ptrace(request: int, thread: int, address: int = 0, data: int = 0) -> None:
    if _libc.ptrace(request, thread, address, data) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
