"""A build is a program, and may go on to its firmware and a run of that."""

from typing import TypeAlias

from ptekiln.rules import arguments
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.program import Program
from ptekiln.rules.run import Run

Build: TypeAlias = Program | Firmware | Run


def parts_of(builder: str, build: object) -> tuple[Program, Firmware | None, Run | None]:
    if isinstance(build, Run):
        return build.firmware.program, build.firmware, build
    if isinstance(build, Firmware):
        return build.program, build, None
    return arguments.record(builder, build, Program, "Pte(), Firmware() or Run"), None, None
