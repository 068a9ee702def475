"""`env.Run`: firmware executed and judged, on every call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from SCons.Node.FS import File

from ptekiln.errors import KilnError
from ptekiln.execution.routes import parse_routes
from ptekiln.programs import QEMU
from ptekiln.rules import arguments
from ptekiln.rules.action import action_of
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.lowering import declare_reference
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.stage import stage
from ptekiln.rules.tensors import tensor_sources

DEFAULT_TIMEOUT = 120


@dataclass(frozen=True)
class Run(Nodes):
    firmware: Firmware
    verdict: File
    outputs: File
    log: File

    def main_files(self) -> list[File]:
        return [self.verdict]


def declare_run(
    env: Any,
    firmware: Firmware,
    *,
    input: PathLike | Sequence[PathLike] | None = None,
    outputs: str | Sequence[str] | None = None,
    timeout: float | str = DEFAULT_TIMEOUT,
) -> Run:
    firmware = arguments.record("Run", firmware, Firmware, "Firmware")
    program, workspace = firmware.program, firmware.program.model._workspace
    tensors = [file for source in tensor_sources(program.model, "input", input) for file in source]
    items = [str(item) for item in arguments.listed(outputs)]
    routes = None if outputs is None else parse_routes(items or [""], arguments.location("."))
    if not firmware._board.qemu:
        raise KilnError(f"{firmware._board.name} cannot be run here: its board file has no qemu key")
    limit = arguments.seconds("timeout", timeout)

    reference = declare_reference(program._lowered, tensors) if tensors else program._lowered.reference
    choices: list[object] = [*tensors, *(part for route in routes or () for part in (route.action, route.path))]
    choices += [limit] if limit != DEFAULT_TIMEOUT else []
    choices += [firmware.elf] if action_of(firmware.elf) is not action_of(firmware.map) else []  # the user's own image
    folder = firmware.map.dir.Dir(arguments.variant("run", choices))
    result = Run(firmware, folder.File("verdict.json"), folder.File("outputs.npz"), folder.File("uart.log"))
    stage(
        workspace,
        "RUN",
        program._subject,
        "execution.run:run",
        inputs={"elf": firmware.elf, "program": program.pte, "needs": program._needs, "reference": reference},
        settings={"board": firmware._board, "target": program._target, "routes": routes, "timeout": limit},
        untracked={"emulator": QEMU.find()},
        outputs={"verdict": result.verdict, "outputs": result.outputs, "console": result.log},
        always=True,
    )
    return result
