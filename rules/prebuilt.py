"""A model that comes as a `.pte` or a `.bpte`. It is taken as it is, and run on the host for a reference."""

import re
from collections.abc import Sequence
from pathlib import Path

from SCons.Node.FS import Dir, File

from ptekiln.rules import arguments
from ptekiln.rules.lowering import Lowered
from ptekiln.rules.model import Model
from ptekiln.rules.stage import stage
from ptekiln.target import HostTarget, Target
from ptekiln.vela_settings import VelaSettings

_STORED_FLAG = re.compile(rb"(--accelerator-config|--system-config|--memory-mode|--arena-cache-size)=([\w.-]+)")


def stored_flags(model: Model) -> dict[str, str]:
    """A program holds Vela's flags as text. The layout rests on them, so they are read as the graph is declared."""
    path = Path(model._source.abspath) if isinstance(model._source, File) else None
    data = path.read_bytes() if path and path.is_file() else b""  # another builder may have yet to make it
    return {flag.decode(): value.decode() for flag, value in reversed(_STORED_FLAG.findall(data))}


def declare_adoption(
    model: Model, target: Target | HostTarget, vela: VelaSettings | None, folder: Dir
) -> tuple[Lowered, File, File | None]:
    """Returns the program, its needs, and the bundle if it is one."""
    is_bundle = Path(model._exported.name).suffix == ".bpte"
    program, needs, findings, *bundle = stage(
        model._workspace,
        "PTE",
        f"{model.name} {target.name}",
        "program.prebuilt:adopt",
        inputs={"source": model._exported},
        settings={"target": target, "vela": vela},
        outputs={
            "program": folder.File("model.pte"),
            "needs": folder.File("needs.json"),
            "findings": folder.File("findings.json"),
        }
        | ({"bundled": folder.File("model.bpte")} if is_bundle else {}),
        packages=["executorch"],
    )
    reference = declare_reference(model, target, needs, [])
    return Lowered(model, program, reference, findings, None, True, model._choices), needs, next(iter(bundle), None)


def declare_reference(model: Model, target: Target | HostTarget, needs: File, sources: Sequence[list[File]]) -> File:
    """Without sources, it is for the bundle's cases, or else for inputs of ones."""
    folder = needs.dir.Dir(arguments.variant("input", [file for source in sources for file in source]))
    (reference,) = stage(
        model._workspace,
        "RUN",
        f"{model.name} reference",
        "frontend.host_run:run_compiled",
        inputs={"source": model._exported, "needs": needs, "tensors": list(sources)},
        settings={"target": target},
        outputs={"reference": folder.File("reference.npz")},
        packages=["torch", "executorch", "tosa-tools"],
    )
    return reference
