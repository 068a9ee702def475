"""Answer the firmware's kiln_clock with QEMU's count of instructions.

SysTick would not do: QEMU moves the guest's time on to its next timer whenever the CPU is stopped for the NPU.
"""

import json
import socket
from typing import Any

from ptekiln.execution.executors.gdb_remote import LR, PC, GdbRemote
from ptekiln.firmware.protocol import Clock

CLOCK = Clock("instructions", "QEMU's count, in which the NPU takes none")
CLOCK_ALONE = Clock("instructions", "QEMU's count, not cycles")


class InstructionCounter:
    def __init__(self, monitor: socket.socket, cpu: GdbRemote, function: int) -> None:
        self._monitor, self._cpu = monitor.makefile("rwb"), cpu
        self._execute("qmp_capabilities")
        cpu.command(f"Z0,{function & ~1:x},2", "set a breakpoint")

    def serve_call(self) -> None:
        high, low = divmod(self._execute("query-replay")["icount"], 2**32)
        for register, value in {0: low, 1: high, PC: self._cpu.register(LR) & ~1}.items():
            self._cpu.set_register(register, value)

    def _execute(self, command: str) -> Any:
        self._monitor.write(json.dumps({"execute": command}).encode())
        self._monitor.flush()
        for line in self._monitor:  # events come between the answers
            if "return" in (message := json.loads(line)):
                return message["return"]
            if "error" in message:
                raise RuntimeError(f"QEMU answered {command} with {message}")
        raise ConnectionResetError
