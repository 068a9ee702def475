"""`env.Pte`: a model lowered, compiled for one NPU, and checked."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from SCons.Node.FS import File

from ptekiln.errors import KilnError, choose
from ptekiln.rules import arguments
from ptekiln.rules.model import Model
from ptekiln.rules.stage import graph, stage
from ptekiln.target import DEFAULT_TARGET, Target, find_target

_LOWERING_PACKAGES = ["torch", "torchao", "executorch", "tosa-tools"]
# The firmware's layout and the checks rest on these, so they are not the user's to set.
_OUR_VELA_FLAGS = [
    "--accelerator-config",
    "--config",
    "--system-config",
    "--memory-mode",
    "--output-format",
    "--output-dir",
    "--cop-format",
    "--separate-io-regions",
]


@dataclass(frozen=True)
class Program:
    model: Model
    target: str
    pte: File
    vela_tables: File
    check: File | None
    _target: Target
    _needs: File
    _lowered: File
    _reference: File
    _tosa_trace: File

    @property
    def _subject(self) -> str:
        return f"{self.model.name} {self.target}"


def declare_program(
    env: Any,
    model: Model,
    *,
    target: str = DEFAULT_TARGET,
    memory_mode: str | None = None,
    vela_flags: str | Sequence[str] = (),
    delegate: bool | int | str = True,
    quantize: bool | int | str = "int8",
    check: bool | int | str = True,
) -> Program:
    model = arguments.record("Pte", model, Model, "Model")
    npu = find_target(target)
    if memory_mode is not None:
        choose("memory_mode", memory_mode, [npu.memory_mode])
    extra_flags = _extra_vela_flags(vela_flags)
    steps = {"delegate": arguments.boolean("delegate", delegate), "quantize": _is_quantized(quantize)}
    choices = [*model._choices, *(f"{step}=0" for step, wanted in steps.items() if not wanted)]

    folder = model._build_dir.Dir("lowered").Dir(npu.family).Dir(arguments.variant(model.name, choices))
    lowered, reference, tosa_trace = stage(
        "LOWER",
        f"{model.name} {npu.family}",
        "frontend.lower:lower",
        inputs={"calibration": model._calibration},
        also_reads=[model.digest],
        untracked={"exported": model._exported},
        settings={"family": npu.family, **steps},
        outputs={
            "lowered": folder.File("lowered.pte"),
            "reference": folder.File("reference.npz"),
            "trace": folder.File("trace.json"),
        },
        packages=_LOWERING_PACKAGES,
    )
    graph().Clean(lowered, folder.Dir("tosa"))

    folder = model._build_dir.Dir(npu.name).Dir(arguments.variant(model.name, [*choices, *extra_flags]))
    subject, flags = f"{model.name} {npu.name}", (*extra_flags, *npu.vela_flags)
    streams, tables = stage(
        "VELA",
        subject,
        "program.vela:compile_partitions",
        inputs={"lowered": lowered},
        settings={"flags": flags},
        outputs={"streams": folder.File("streams.zip"), "tables": folder.File("vela.json")},
        packages=["ethos-u-vela"],
    )
    pte, needs = stage(
        "PTE",
        subject,
        "program.assemble:assemble",
        inputs={"lowered": lowered, "streams": streams},
        settings={"target": npu.name, "flags": flags},
        outputs={"program": folder.File("model.pte"), "needs": folder.File("needs.json")},
        packages=["executorch"],
    )
    result = None
    if arguments.boolean("check", check):
        (result,) = stage(
            "CHECK",
            subject,
            "execution.check:check",
            inputs={"program": pte, "reference": reference},
            settings={"target": npu},
            outputs={"result": folder.File("check.json")},
        )
    return Program(model, npu.name, pte, tables, result, npu, needs, lowered, reference, tosa_trace)


def _is_quantized(value: object) -> bool:
    try:
        return str(value).strip().lower() == "int8" or arguments.boolean("quantize", value)
    except KilnError:
        raise KilnError(f"this version does not support quantize={value}", "choose from: int8, 0") from None


def _extra_vela_flags(given: str | Sequence[str]) -> list[str]:
    try:
        flags = shlex.split(given) if isinstance(given, str) else list(given)
    except ValueError as error:
        raise KilnError(f"vela_flags cannot be {given}: {error}") from None
    for flag in flags:
        name = flag.partition("=")[0]
        if name.startswith("--") and any(ours.startswith(name) for ours in _OUR_VELA_FLAGS):  # Vela takes prefixes
            raise KilnError(f"vela_flags cannot hold {name}", "ptekiln sets it from the target")
    return flags
