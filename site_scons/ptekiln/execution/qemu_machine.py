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
from ptekiln.execution.job import Ending
from ptekiln.execution.lifetime import TimeIsUp, die_with_parent, time_limit
from ptekiln.execution.npu_bridge import NpuBridge
from ptekiln.execution.qtest import Qtest
from ptekiln.firmware.board import Board
from ptekiln.target import Target

_END_OF_TRANSMISSION = b"\x04"
_MESSAGE_LIMIT = 1 << 20
_ANSWER_SECONDS = 60


class Machine:
    """A board whose CPU waits at reset, with the image loaded."""

    def __init__(self, board: Board, sockets: Mapping[str, socket.socket], messages: IO[bytes]) -> None:
        self._board, self._uart, self._messages = board, sockets["uart"], messages
        self._cpu = GdbRemote(sockets["gdb"])
        self.memory = Qtest(sockets["qtest"])
        self._console = bytearray()

    def run(self, target: Target, windows: Sequence[npu.Window], timeout: float) -> Ending:
        device = npu.Device(target, self.memory, windows)
        hung_at = crash = None
        try:
            try:
                with time_limit(timeout):
                    self._serve(NpuBridge(device, self._board, self._cpu, self.memory))
            except TimeIsUp:
                self._cpu.halt()
                hung_at = self._cpu.register(PC)
        except ConnectionError:
            crash = _last_words(self._messages)
        console = self._console.removesuffix(_END_OF_TRANSMISSION).decode(errors="replace")
        return Ending(console, device.invocations, device.error, hung_at is not None, hung_at, crash)

    def _serve(self, bridge: NpuBridge) -> None:
        self._cpu.resume()
        while not self._console.endswith(_END_OF_TRANSMISSION):
            readable, _, _ = select.select([self._uart.fileno(), self._cpu.fileno()], [], [])
            if self._uart.fileno() in readable:
                if not (text := self._uart.recv(1 << 16)):
                    raise ConnectionResetError
                self._console += b"".join(text.partition(_END_OF_TRANSMISSION)[:2])
            elif self._cpu.poll_stop():
                bridge.serve_access()
                self._cpu.resume()


@contextlib.contextmanager
def boot(qemu: Path, board: Board, elf: Path, data: Mapping[int, Path]) -> Iterator[Machine]:
    """`data` is more files to load, by address. They may go to memory that the CPU can only read."""
    assert board.qemu
    with contextlib.ExitStack() as cleanup:
        # Socket pairs have no name, so there is nothing to collide on, to leave behind, or for others to connect to.
        pairs = {name: socket.socketpair() for name in ("uart", "gdb", "qtest")}
        ours = {name: cleanup.enter_context(pair[0]) for name, pair in pairs.items()}
        theirs = {name: cleanup.enter_context(pair[1]) for name, pair in pairs.items()}
        messages = cleanup.enter_context(tempfile.TemporaryFile())
        command = [str(qemu), "-machine", board.qemu.name, "-accel", "tcg", "-S", "-kernel", str(elf)]
        command += ["-display", "none", "-monitor", "none", "-nic", "none"]
        for address, path in data.items():
            command += ["-device", f"loader,file={str(path).replace(',', ',,')},addr={address:#x},force-raw=on"]
        for name, end in theirs.items():
            command += ["-chardev", f"socket,id={name},fd={end.fileno()}"]
        command += ["-serial", "chardev:uart", "-gdb", "chardev:gdb", "-object", "qtest,id=q,chardev=qtest,log=none"]
        print(f"$ {shlex.join(command)}")
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=messages,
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
            yield Machine(board, ours, messages)
        except (ConnectionError, TimeoutError):
            raise KilnError(f"{qemu.name} stopped answering", _last_words(messages)) from None


def _last_words(messages: IO[bytes]) -> str:
    text = os.pread(messages.fileno(), _MESSAGE_LIMIT, 0).decode(errors="replace")
    print(text)
    return "\n  ".join(line for line in text.splitlines() if line and "warning:" not in line) or "it gave no reason"
