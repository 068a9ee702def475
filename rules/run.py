"""`env.Run`: firmware executed and judged, on every call."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from SCons.Node.FS import File

from ptekiln.execution.routes import parse_routes
from ptekiln.programs import QEMU
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.firmware import Firmware
from ptekiln.rules.model import TENSOR_SUFFIXES
from ptekiln.rules.stage import stage

DEFAULT_TIMEOUT = 120


class Run(NamedTuple):
    """A tuple, so that `Alias` and `Default` take it as it is."""

    verdict: File
    outputs: File
    log: File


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
    names = [name.removeprefix("@") if isinstance(name, str) else name for name in arguments.listed(input)]
    tensors = [arguments.source_file("input", name, TENSOR_SUFFIXES) for name in names]
    items = [str(item) for item in arguments.listed(outputs)]
    routes = None if outputs is None else parse_routes(items, arguments.location("."))
    limit = arguments.seconds("timeout", timeout)

    reference = program._reference
    if tensors:
        (reference,) = stage(
            workspace,
            "RUN",
            f"{program.model.name} host",
            "frontend.host_run:compute_reference",
            inputs={"lowered": program._lowered, "tensors": tensors},
            also_reads=program.model._digests,
            untracked={"exported": program.model._exported},
            outputs={"reference": program._lowered.dir.Dir(arguments.variant("input", tensors)).File("reference.npz")},
            packages=["torch", "tosa-tools"],
        )

    choices = [*tensors, *items, *([limit] if limit != DEFAULT_TIMEOUT else [])]
    folder = firmware.elf.dir.Dir(arguments.variant("run", choices))
    result = Run(folder.File("verdict.json"), folder.File("outputs.npz"), folder.File("uart.log"))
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
    result.verdict.attributes.ptekiln_firmware = firmware
    return result
