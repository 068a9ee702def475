"""`executor=gdb`: the firmware on a board, through a GDB server such as pyOCD, OpenOCD or J-Link's.

It needs no UART. A breakpoint stops the CPU whenever the console's buffer is full, and after each call.
"""

import logging
import socket
import time
from dataclasses import replace

from ptekiln.base.errors import KilnError
from ptekiln.execution.diagnosis import describe_damage
from ptekiln.execution.executors.gdb_cache import GdbCaches
from ptekiln.execution.executors.gdb_memory import MEMORY_ADVICE, GdbMemory
from ptekiln.execution.executors.gdb_monitor import GdbMonitor
from ptekiln.execution.executors.gdb_remote import PC, SP, GdbRemote
from ptekiln.execution.launch import Ending, Launch
from ptekiln.firmware.protocol import END_OF_TRANSMISSION, Clock, Transcript
from ptekiln.hardware.remote import Remote

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 30
_LOAD_SECONDS = 120  # erasing a large flash is slow
_THUMB_STATE = 1 << 24
_USUAL_XPSR = 25
_QEMUS_CLOCK = Clock("counts", "SysTick under QEMU, which follows the host's time")


def execute(launch: Launch, remote: Remote) -> Ending:
    with _connect(remote) as connection:
        try:
            return replace(_Session(launch, connection).run(), place=str(remote))
        except (ConnectionError, TimeoutError) as error:
            what = "stopped answering" if isinstance(error, TimeoutError) else "dropped the connection"
            raise KilnError(
                f"the GDB server at {remote} {what}, so nothing was checked",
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
    def __init__(self, launch: Launch, connection: socket.socket) -> None:
        self._launch, self._connection = launch, connection
        self._cpu = GdbRemote(connection)
        connection.settimeout(_LOAD_SECONDS)
        self._memory, self._monitor = GdbMemory(self._cpu), GdbMonitor(self._cpu)
        self._caches = GdbCaches(self._memory)
        self._flush = launch.symbol("kiln_console_flush") & ~1
        self._console, self._fetched = bytearray(), list[list[bytes]]()

    def run(self) -> Ending:
        damage, kind = self._load(), self._set_breakpoint()
        log.info("running on the board")
        self._connection.settimeout(_ANSWER_SECONDS)
        ending = self._follow(kind)
        self._read_console()
        self._cpu.request(f"z{kind},{self._flush:x},2")
        console = self._console.partition(END_OF_TRANSMISSION)[0].decode(errors="replace")
        return replace(
            ending,
            console=console,
            npu_invocations=Transcript(console).npu_invocations,
            damage=damage,
            fetched=self._fetched,
            clock=_QEMUS_CLOCK if self._monitor.is_qemu else Clock(),
        )

    def _load(self) -> list[str]:
        """Returns where the program in memory is not the one that was built."""
        launch, program = self._launch, self._launch.program_span
        contents = [*launch.image.loads, *([(program.start, launch.loaded.read_bytes())] if launch.loaded else [])]
        in_ram = [
            (launch.symbol("kiln_inputs"), launch.request(print_outputs=False)),
            (launch.symbol("kiln_console"), bytes(4)),
        ]
        self._cpu.request("?")
        self._reset()
        log.info("loading through the GDB server")
        self._memory.load(contents)
        if self._memory.has_flash:  # whose programming has run code on the CPU
            self._reset()
        self._memory.load(in_ram)
        self._cpu.set_register(SP, launch.symbol("kiln_stack_top"))
        self._cpu.set_register(PC, launch.image.header.entry & ~1)
        self._cpu.set_register(self._cpu.register_numbers.get("xpsr", _USUAL_XPSR), _THUMB_STATE)
        self._cpu.step()  # until the CPU has moved, pyOCD answers a read from its own copy of what was written
        for address, data in (*contents, *in_ram):
            if self._memory.read(address, len(data)) != data:
                problem = f"the {len(data):,} bytes that were loaded at {address:#010x} do not read back"
                raise KilnError(problem, MEMORY_ADVICE)
        return describe_damage(launch.program_in_image, launch)

    def _reset(self) -> None:
        self._monitor.reset_and_halt()
        self._caches.turn_off()

    def _set_breakpoint(self) -> int:
        """In hardware if it can, since the code may be in flash. Returns the kind."""
        self._monitor.remove_old_breakpoints()
        if self._cpu.request(f"Z1,{self._flush:x},2") == "OK":
            return 1
        self._cpu.command(f"Z0,{self._flush:x},2", "set a breakpoint")
        return 0

    def _follow(self, kind: int) -> Ending:
        """Returns only how the CPU came to stop for good."""
        deadline, ending = time.monotonic() + self._launch.timeout, Ending("", 0)
        while END_OF_TRANSMISSION not in self._console:
            self._cpu.resume()
            if (stop := self._cpu.wait_for_stop(deadline)) is None:
                self._halt()
                return replace(ending, timed_out=True, pc=self._cpu.register(PC))
            if stop[:1] not in ("S", "T"):
                raise ConnectionResetError
            if (pc := self._cpu.register(PC)) == self._launch.symbol("kiln_fault_handler") & ~1:
                continue  # pyOCD catches a fault, which the firmware describes better
            if pc != self._flush:
                place = self._launch.image.locate(pc)
                return replace(ending, crash=f"the CPU stopped at PC {place}, with signal {int(stop[1:3], 16)}")
            self._read_console()
            self._read_outputs()
            self._cpu.request(f"z{kind},{self._flush:x},2")
            self._cpu.step()
            self._cpu.request(f"Z{kind},{self._flush:x},2")
        return ending

    def _halt(self) -> None:
        self._cpu.interrupt()
        if self._cpu.wait_for_stop(time.monotonic() + _ANSWER_SECONDS) is None:
            raise TimeoutError

    def _read(self, address: int, size: int) -> bytes:
        """As the CPU sees it."""
        self._caches.flush(address, size)
        return self._memory.read(address, size)

    def _read_console(self) -> None:
        """It empties the buffer itself, because an interrupt can bring the CPU to one breakpoint twice."""
        start, size = self._launch.image.objects["kiln_console"]
        length = int.from_bytes(self._read(start, 4), "little")
        self._console += self._read(start + 4, min(length, size - 4))
        self._memory.write(start, bytes(4))  # its line has just left the cache

    def _read_outputs(self) -> None:
        text = self._console[self._console.rfind(b"I call ") :].rpartition(b"\n")[0].decode(errors="replace")
        for reported in Transcript(text).outputs:
            is_new = self._console.count(b"I call ") > len(self._fetched)
            if is_new and len(reported) == len(self._launch.requirements.outputs):
                self._fetched.append([self._read(address, size) for address, size, _ in reported])
