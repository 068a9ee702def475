"""A QEMU process, with the host playing its NPU."""

import contextlib
import os
import select
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from ptekiln import npu
from ptekiln.base.errors import KilnError
from ptekiln.base.units import format_size
from ptekiln.execution.executors.gdb_memory import GdbMemory
from ptekiln.execution.executors.gdb_remote import PC, GdbRemote
from ptekiln.execution.executors.instruction_counter import CLOCK, CLOCK_ALONE, InstructionCounter
from ptekiln.execution.executors.lifetime import TimeIsUp, die_with_parent, time_limit
from ptekiln.execution.executors.npu_bridge import NpuBridge
from ptekiln.execution.executors.qtest import Qtest
from ptekiln.execution.launch import Ending
from ptekiln.firmware.protocol import END_OF_TRANSMISSION
from ptekiln.hardware.board import Board
from ptekiln.hardware.targets import Npu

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
        self.cpu = GdbRemote(sockets["gdb"])
        self.memory = Qtest(sockets["qtest"])
        self._counter = None if clock is None else InstructionCounter(sockets["qmp"], self.cpu, clock)
        self._console = bytearray()
        self._breakpoints: dict[int, Callable[[], None]] = {}

    def load(self, address: int, data: bytes) -> None:
        """Unlike `memory`, this also writes what the CPU can only read. The CPU must be stopped."""
        GdbMemory(self.cpu).write(address, data)

    def set_breakpoint(self, address: int, action: Callable[[], None]) -> None:
        """The action comes before the instruction there. QEMU leaves the code as it is."""
        self.cpu.command(f"Z0,{address:x},2", "set a breakpoint")
        self._breakpoints[address] = action

    def clear_breakpoint(self, address: int) -> None:
        self.cpu.command(f"z0,{address:x},2", "clear a breakpoint")
        del self._breakpoints[address]

    def run(self, target: Npu | None, windows: Sequence[npu.Window], timeout: float) -> Ending:
        device = npu.Device(target, self.memory, windows) if target else None
        hung_at = crash = status = None
        try:
            try:
                with time_limit(timeout):
                    status = self._serve(NpuBridge(device, self._board, self.cpu, self.memory) if device else None)
            except TimeIsUp:
                self.cpu.halt()
                hung_at = self.cpu.register(PC)
        except ConnectionError:
            crash = _last_words(self._messages)
        console = self._console.removesuffix(END_OF_TRANSMISSION).decode(errors="replace")
        if status is not None:  # a semihosted stderr is QEMU's own
            console += "".join(f"{line}\n" for line in _message_lines(self._messages))
        ending = Ending(console, 0, None, hung_at is not None, hung_at, crash, status, CLOCK_ALONE)
        if not device:
            return ending
        caveats = sorted(device.caveats)
        return replace(ending, npu_invocations=device.invocations, npu_error=device.error, clock=CLOCK, caveats=caveats)

    def _serve(self, bridge: NpuBridge | None) -> int | None:
        """Returns the status of a semihosted exit."""
        self.cpu.resume()
        while not self._console.endswith(END_OF_TRANSMISSION):
            readable, _, _ = select.select([self.cpu.fileno(), *(end.fileno() for end in self._consoles)], [], [])
            if console := next((console for console in self._consoles if console.fileno() in readable), None):
                self._read_console(console)
            elif stop := self.cpu.poll_stop():
                if stop.startswith("W"):
                    while self._consoles:
                        self._read_console(self._consoles[0])
                    return int(stop[1:3], 16)
                if bridge and "watch" in stop:
                    bridge.serve_access()
                elif self._counter:
                    self._counter.serve_call()
                elif action := self._breakpoints.get(self.cpu.register(PC)):
                    action()
                    self.cpu.send("s")  # with no wait for the reply: the step may print more than a socket holds
                    continue
                self.cpu.resume()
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
        channels = ["uart", "gdb", "qtest"]
        command = [str(qemu), "-machine", board.qemu.name, "-accel", "tcg", "-S", "-kernel", str(elf)]
        if clock is not None:
            channels.append("qmp")
            command += ["-icount", "shift=0", "-mon", "chardev=qmp,mode=control"]
        if semihosting_in:
            channels.append("semihosting")
            command += ["-semihosting-config", "enable=on,target=native,chardev=semihosting"]
        # Socket pairs have no name, so there is nothing to collide on, to leave behind, or for others to connect to.
        pairs = {name: socket.socketpair() for name in channels}
        ours = {name: cleanup.enter_context(pair[0]) for name, pair in pairs.items()}
        theirs = {name: cleanup.enter_context(pair[1]) for name, pair in pairs.items()}
        messages = cleanup.enter_context(tempfile.TemporaryFile())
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
