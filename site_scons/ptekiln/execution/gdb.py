"""`executor=gdb`: the firmware on a board, through a GDB server such as pyOCD, OpenOCD or J-Link's.

It needs no UART. A breakpoint stops the CPU whenever the console's buffer is full, and after each call.
"""

import logging
import socket
from dataclasses import replace

from ptekiln.errors import KilnError
from ptekiln.execution.diagnosis import describe_damage
from ptekiln.execution.gdb_memory import GdbMemory
from ptekiln.execution.gdb_remote import PC, SP, GdbRemote
from ptekiln.execution.job import Ending, Job
from ptekiln.execution.lifetime import TimeIsUp, time_limit
from ptekiln.execution.remote_address import Remote
from ptekiln.firmware.protocol import END_OF_TRANSMISSION, Clock, Transcript

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 120  # erasing a large flash is slow
_THUMB_STATE = 1 << 24
_USUAL_XPSR = 25
_QEMUS_CLOCK = Clock("counts", "SysTick under QEMU, which follows the host's time")


def execute(job: Job) -> Ending:
    assert job.remote
    with _connect(job.remote) as connection:
        try:
            return _Session(job, connection).run()
        except (ConnectionError, TimeoutError) as error:
            what = "stopped answering" if isinstance(error, TimeoutError) else "dropped the connection"
            raise KilnError(
                f"the GDB server at {job.remote} {what}, so nothing was checked",
                "see its own log; check the probe's cable, and that no other debugger is attached",
            ) from None


def _connect(remote: Remote) -> socket.socket:
    try:
        connection = socket.create_connection(remote, _CONNECT_SECONDS)
    except OSError as error:
        raise KilnError(
            f"cannot reach a GDB server at {remote}: {error.strerror or error}",
            "start one, as with `pyocd gdbserver`, and give its address as remote=HOST:PORT",
        ) from None
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


class _Session:
    def __init__(self, job: Job, connection: socket.socket) -> None:
        self._job, self._connection = job, connection
        self._cpu = GdbRemote(connection)
        connection.settimeout(_ANSWER_SECONDS)
        self._memory, self._is_qemu = GdbMemory(self._cpu), bool(self._cpu.request("qqemu.sstepbits"))
        self._flush = job.symbol("kiln_console_flush") & ~1
        self._console, self._fetched = bytearray(), list[list[bytes]]()

    def run(self) -> Ending:
        damage, kind = self._load(), self._set_breakpoint()
        log.info("running on the board")
        ending = Ending("", 0, damage=damage, fetched=self._fetched, clock=_QEMUS_CLOCK if self._is_qemu else Clock())
        self._connection.settimeout(None)
        try:
            with time_limit(self._job.timeout):
                ending = replace(ending, crash=self._follow(kind))
        except TimeIsUp:
            self._connection.settimeout(_CONNECT_SECONDS)
            self._cpu.halt()
            ending = replace(ending, timed_out=True, pc=self._cpu.register(PC))
        self._connection.settimeout(_CONNECT_SECONDS)
        self._read_console()
        self._cpu.request(f"z{kind},{self._flush:x},2")
        console = self._console.partition(END_OF_TRANSMISSION)[0].decode(errors="replace")
        return replace(ending, console=console, npu_invocations=Transcript(console).npu_invocations)

    def _load(self) -> list[str]:
        """Returns where the program in memory is not the one that was built."""
        job, program = self._job, self._job.program_span
        contents = [*job.image.loads, *([(program.start, job.loaded.read_bytes())] if job.loaded else [])]
        in_ram = [(job.symbol("kiln_inputs"), job.request(print_outputs=False)), (job.symbol("kiln_console"), bytes(4))]
        self._cpu.request("?")
        self._reset()
        log.info("loading through the GDB server")
        self._memory.load(contents)
        if self._memory.has_flash:  # whose programming has run code on the CPU
            self._reset()
        self._memory.load(in_ram)
        for address, data in (*contents, *in_ram):
            if self._memory.read(address, len(data)) != data:
                raise KilnError(
                    f"the {len(data):,} bytes that were loaded at {address:#010x} do not read back",
                    "correct the board file's regions; external memory may need the server's own set-up script",
                )
        self._cpu.set_register(SP, job.symbol("kiln_stack_top"))
        self._cpu.set_register(PC, job.image.header.entry & ~1)
        self._cpu.set_register(self._cpu.register_numbers.get("xpsr", _USUAL_XPSR), _THUMB_STATE)
        return describe_damage(job.program_in_image, job.program.read_bytes(), program.start)

    def _reset(self) -> None:
        self._cpu.request(f"qRcmd,{(b'system_reset' if self._is_qemu else b'reset halt').hex()}")

    def _set_breakpoint(self) -> int:
        """In hardware if it can, since the code may be in flash. Returns the kind."""
        if self._cpu.request(f"Z1,{self._flush:x},2") == "OK":
            return 1
        self._cpu.command(f"Z0,{self._flush:x},2", "set a breakpoint")
        return 0

    def _follow(self, kind: int) -> str | None:
        """Returns why the CPU stopped, if it did so before the firmware's end."""
        while END_OF_TRANSMISSION not in self._console:
            self._cpu.resume()
            if (stop := self._cpu.reply())[:1] not in ("S", "T"):
                raise ConnectionResetError
            if (pc := self._cpu.register(PC)) != self._flush:
                return f"the CPU stopped at PC {self._job.image.locate(pc)}, with signal {int(stop[1:3], 16)}"
            self._read_console()
            self._read_outputs()
            self._cpu.request(f"z{kind},{self._flush:x},2")
            self._cpu.step()
            self._cpu.request(f"Z{kind},{self._flush:x},2")
        return None

    def _read_console(self) -> None:
        """It empties the buffer itself, because an interrupt can bring the CPU to one breakpoint twice."""
        start, size = self._job.image.objects["kiln_console"]
        length = int.from_bytes(self._memory.read(start, 4), "little")
        self._console += self._memory.read(start + 4, min(length, size - 4))
        self._memory.write(start, bytes(4))

    def _read_outputs(self) -> None:
        text = self._console[self._console.rfind(b"I call ") :].rpartition(b"\n")[0].decode(errors="replace")
        for reported in Transcript(text).outputs:
            is_new = self._console.count(b"I call ") > len(self._fetched)
            if is_new and len(reported) == len(self._job.needs.outputs):
                self._fetched.append([self._memory.read(address, size) for address, size, _ in reported])
