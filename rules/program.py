"""`env.Pte`: a model lowered, compiled for one NPU, and checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from SCons.Node.FS import File

from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.lowering import Lowered, declare_lowering
from ptekiln.rules.model import Model
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.stage import graph, stage
from ptekiln.target import ARM_CONFIG, DEFAULT_TARGET, Target, find_target
from ptekiln.vela_settings import VelaSettings, arm_config_path, resolve_settings


@dataclass(frozen=True)
class Program(Nodes):
    model: Model
    target: str
    pte: File
    vela_tables: File
    check: File | None
    _target: Target
    _vela: VelaSettings
    _needs: File
    _lowered: Lowered

    def main_files(self) -> list[File]:
        return [self.pte, self.check] if self.check else [self.pte]

    @property
    def _subject(self) -> str:
        return f"{self.model.name} {self.target}"


def declare_program(
    env: Any,
    model: Model,
    *,
    target: str = DEFAULT_TARGET,
    system_config: str | None = None,
    memory_mode: str | None = None,
    config: PathLike = ARM_CONFIG,
    vela_flags: str | Sequence[str] = (),
    delegate: bool | int | str = True,
    quantize: bool | int | str | None = None,
    qdq_fusion_op: bool | int | str = False,
    check: bool | int | str = True,
) -> Program:
    model = arguments.record("Pte", model, Model, "Model")
    npu, workspace = find_target(target), model._workspace
    assert isinstance(npu, Target)
    lowering = declare_lowering(model, npu, delegate=delegate, quantize=quantize, qdq_fusion_op=qdq_fusion_op)
    choices, lowered, reference = list(lowering.choices), lowering.program, lowering.reference

    if str(config) == ARM_CONFIG:
        ini, ini_name = graph().fs.File(str(arm_config_path())), ARM_CONFIG
    else:
        ini = arguments.settings_file("config", config)
        ini_name = ini.name  # the program stores it, and must not depend on the folder
        choices.append(ini)
    vela = resolve_settings(npu, Path(ini.abspath), ini_name, system_config, memory_mode, vela_flags)
    choices += [flag for flag in vela.flags if flag not in npu.vela_flags]
    folder = workspace.root.Dir(npu.name).Dir(arguments.variant(model.name, choices))
    subject = f"{model.name} {npu.name}"
    streams, tables = stage(
        workspace,
        "VELA",
        subject,
        "program.vela:compile_partitions",
        inputs={"lowered": lowered, "config": ini},
        settings={"flags": vela.flags},
        outputs={"streams": folder.File("streams.zip"), "tables": folder.File("vela.json")},
        packages=["ethos-u-vela"],
    )
    pte, needs = stage(
        workspace,
        "PTE",
        subject,
        "program.assemble:assemble",
        inputs={"lowered": lowered, "streams": streams},
        settings={"target": npu.name, "flags": vela.flags},
        outputs={"program": folder.File("model.pte"), "needs": folder.File("needs.json")},
        packages=["executorch"],
    )
    result = None
    if arguments.boolean("check", check):
        (result,) = stage(
            workspace,
            "CHECK",
            subject,
            "execution.check:check",
            inputs={"program": pte, "reference": reference},
            settings={"target": npu},
            outputs={"result": folder.File("check.json")},
        )
    return Program(model, npu.name, pte, tables, result, npu, vela, needs, lowering)
