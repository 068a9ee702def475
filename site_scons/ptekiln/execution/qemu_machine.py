"""A QEMU process, with the host playing its NPU."""

import contextlib
import os
import select
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from ptekiln import npu
from ptekiln.errors import KilnError
from ptekiln.execution.gdb_remote import PC, GdbRemote
from ptekiln.execution.instruction_counter import CLOCK, InstructionCounter
from ptekiln.execution.job import Ending
from ptekiln.execution.lifetime import TimeIsUp, die_with_parent, time_limit
from ptekiln.execution.npu_bridge import NpuBridge
from ptekiln.execution.qtest import Qtest
from ptekiln.firmware.board import Board
from ptekiln.firmware.protocol import END_OF_TRANSMISSION
from ptekiln.target import Target
from ptekiln.units import format_size

_MESSAGE_LIMIT = 1 << 20
_CONSOLE_LIMIT = 1 << 30
_ANSWER_SECONDS = 60


class Machine:
    """A board whose CPU waits at reset, with the image loaded."""

    def __init__(
        self, board: Board, sockets: Mapping[str, socket.socket], messages: IO[bytes], clock: int | None
    ) -> None:
        self._board, self._messages = board, messages
        self._consoles = [sockets[name] for name in ("uart", "semihosting") if name in sockets]
        self._cpu = GdbRemote(sockets["gdb"])
        self.memory = Qtest(sockets["qtest"])
        self._counter = None if clock is None else InstructionCounter(sockets["qmp"], self._cpu, clock)
        self._console = bytearray()

    def run(self, target: Target, windows: Sequence[npu.Window], timeout: float) -> Ending:
        device = npu.Device(target, self.memory, windows)
        hung_at = crash = status = None
        try:
            try:
                with time_limit(timeout):
                    status = self._serve(NpuBridge(device, self._board, self._cpu, self.memory))
            except TimeIsUp:
                self._cpu.halt()
                hung_at = self._cpu.register(PC)
        except ConnectionError:
            crash = _last_words(self._messages)
        console = self._console.removesuffix(END_OF_TRANSMISSION).decode(errors="replace")
        if status is not None:  # a semihosted stderr is QEMU's own
            console += "".join(f"{line}\n" for line in _message_lines(self._messages))
        return Ending(console, device.invocations, device.error, hung_at is not None, hung_at, crash, status, CLOCK)

    def _serve(self, bridge: NpuBridge) -> int | None:
        """Returns the status of a semihosted exit."""
        self._cpu.resume()
        while not self._console.endswith(END_OF_TRANSMISSION):
            readable, _, _ = select.select([self._cpu.fileno(), *(end.fileno() for end in self._consoles)], [], [])
            if console := next((console for console in self._consoles if console.fileno() in readable), None):
                self._read_console(console)
            elif stop := self._cpu.poll_stop():
                if stop.startswith("W"):
                    while self._consoles:
                        self._read_console(self._consoles[0])
                    return int(stop[1:3], 16)
                if self._counter and "watch" not in stop:
                    self._counter.serve_call()
                else:
                    bridge.serve_access()
                self._cpu.resume()
        return None

    def _read_console(self, console: socket.socket) -> None:
        if not (text := console.recv(1 << 16)):
            self._consoles.remove(console)  # QEMU is ending, and its GDB stub tells how
        self._console += b"".join(text.partition(END_OF_TRANSMISSION)[:2])
        if len(self._console) > _CONSOLE_LIMIT:
            raise KilnError(f"the firmware has printed more than {format_size(_CONSOLE_LIMIT)}")


@contextlib.contextmanager
def boot(
    qemu: Path,
    board: Board,
    elf: Path,
    data: Mapping[int, Path],
    *,
    clock: int | None = None,
    semihosting_in: Path | None = None,
) -> Iterator[Machine]:
    """`data` is more files to load, by address. They may go to memory that the CPU can only read.

    `clock` is the address of a function that is to return the number of instructions so far.
    """
    assert board.qemu
    with contextlib.ExitStack() as cleanup:
        # Socket pairs have no name, so there is nothing to collide on, to leave behind, or for others to connect to.
        channels = ("uart", "gdb", "qtest", *["qmp"] * (clock is not None), *["semihosting"] * bool(semihosting_in))
        pairs = {name: socket.socketpair() for name in channels}
        ours = {name: cleanup.enter_context(pair[0]) for name, pair in pairs.items()}
        theirs = {name: cleanup.enter_context(pair[1]) for name, pair in pairs.items()}
        messages = cleanup.enter_context(tempfile.TemporaryFile())
        command = [str(qemu), "-machine", board.qemu.name, "-accel", "tcg", "-S", "-kernel", str(elf)]
        command += ["-icount", "shift=0", "-mon", "chardev=qmp,mode=control"] * (clock is not None)
        command += ["-semihosting-config", "enable=on,target=native,chardev=semihosting"] * bool(semihosting_in)
        command += ["-display", "none", "-monitor", "none", "-nic", "none"]
        for address, path in data.items():
            command += ["-device", f"loader,file={str(path).replace(',', ',,')},addr={address:#x},force-raw=on"]
        for name, end in theirs.items():
            command += ["-chardev", f"socket,id={name},fd={end.fileno()}"]
        command += ["-serial", "chardev:uart", "-gdb", "chardev:gdb", "-object", "qtest,id=q,chardev=qtest,log=none"]
        print(f"$ {shlex.join(command)}")
        process = subprocess.Popen(
            command,
            cwd=semihosting_in,
            stdin=subprocess.DEVNULL,
            stdout=theirs["semihosting"].fileno() if semihosting_in else messages,
            stderr=messages,
            pass_fds=[end.fileno() for end in theirs.values()],
            preexec_fn=die_with_parent,
        )
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        for name in pairs:
            theirs[name].close()
            ours[name].settimeout(_ANSWER_SECONDS)
        try:
            yield Machine(board, ours, messages, clock)
        except (ConnectionError, TimeoutError):
            raise KilnError(f"{qemu.name} stopped answering", _last_words(messages)) from None


def _last_words(messages: IO[bytes]) -> str:
    return "\n  ".join(_message_lines(messages)) or "it gave no reason"


def _message_lines(messages: IO[bytes]) -> list[str]:
    text = os.pread(messages.fileno(), _MESSAGE_LIMIT, 0).decode(errors="replace")
    print(text)
    return [line for line in text.splitlines() if line and "warning:" not in line]
