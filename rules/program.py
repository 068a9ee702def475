"""`env.Pte`: a model lowered, compiled for one target, and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln.program import vgf
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.lowering import Lowered, declare_lowering
from ptekiln.rules.model import Model
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.stage import graph, stage
from ptekiln.target import ARM_CONFIG, DEFAULT_TARGET, VGF, HostTarget, Target, find_target
from ptekiln.vela_settings import VelaSettings, arm_config_path, resolve_settings


@dataclass(frozen=True)
class Program(Nodes):
    model: Model
    target: str
    pte: File
    _target: Target | HostTarget
    _needs: File
    _lowered: Lowered
    _vela: VelaSettings | None = None
    vela_tables: File | None = None
    bpte: File | None = None
    check: File | None = None

    def main_files(self) -> list[File]:
        return [self._runnable, *self._gates]

    @property
    def _runnable(self) -> File:
        return self.bpte or self.pte

    @property
    def _gates(self) -> list[File]:
        """The checks that must pass before anything is made of it."""
        return [self.check] if self.check else []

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
    bundleio: bool | int | str = False,
    check: bool | int | str = True,
) -> Program:
    model, chosen = arguments.record("Pte", model, Model, "Model"), find_target(target)
    lowered = declare_lowering(model, chosen, delegate=delegate, quantize=quantize, qdq_fusion_op=qdq_fusion_op)
    if isinstance(chosen, Target):
        if str(config) == ARM_CONFIG:
            ini, ini_name = graph().fs.File(str(arm_config_path())), ARM_CONFIG
        else:
            ini = arguments.settings_file("config", config)
            ini_name = ini.name  # the program stores it, and must not depend on the folder
        vela = resolve_settings(chosen, Path(ini.abspath), ini_name, system_config, memory_mode, vela_flags)
        choices = [*[ini] * (ini_name != ARM_CONFIG), *(flag for flag in vela.flags if flag not in chosen.vela_flags)]
        program = _for_npu(lowered, chosen, ini, vela, _folder(lowered, chosen, choices))
    else:
        program = _for_host(lowered, chosen, _folder(lowered, chosen, []))
    if arguments.boolean("check", check):
        program = _checked(program)
    return _bundled(program) if arguments.boolean("bundleio", bundleio) else program


def _folder(lowered: Lowered, target: Target | HostTarget, choices: Sequence[object]) -> Dir:
    model = lowered.model
    return model._workspace.root.Dir(target.name).Dir(arguments.variant(model.name, [*lowered.choices, *choices]))


def _for_npu(lowered: Lowered, target: Target, ini: File, vela: VelaSettings, folder: Dir) -> Program:
    model = lowered.model
    streams, tables = stage(
        model._workspace,
        "VELA",
        f"{model.name} {target.name}",
        "program.vela:compile_partitions",
        inputs={"lowered": lowered.program, "config": ini},
        settings={"flags": vela.flags},
        outputs={"streams": folder.File("streams.zip"), "tables": folder.File("vela.json")},
        packages=["ethos-u-vela"],
    )
    settings = {"target": target.name, "flags": vela.flags}
    program = _assembled(lowered, target, folder, "assemble", {"streams": streams}, settings)
    return replace(program, _vela=vela, vela_tables=tables)


def _for_host(lowered: Lowered, target: HostTarget, folder: Dir) -> Program:
    if target != VGF:
        return _assembled(lowered, target, folder, "keep_tosa", {}, {})
    vgf.package_folder("model_converter")  # refuses now, and not after the lowering
    return _assembled(lowered, target, folder, "convert_to_vgf", {}, {}, ["ai-ml-sdk-model-converter"])


def _assembled(
    lowered: Lowered,
    target: Target | HostTarget,
    folder: Dir,
    function: str,
    inputs: dict[str, object],
    settings: dict[str, Any],
    packages: Sequence[str] = (),
) -> Program:
    pte, needs = stage(
        lowered.model._workspace,
        "PTE",
        f"{lowered.model.name} {target.name}",
        f"program.assemble:{function}",
        inputs={"lowered": lowered.program, **inputs},
        settings=settings,
        outputs={"program": folder.File("model.pte"), "needs": folder.File("needs.json")},
        packages=["executorch", *packages],
    )
    return Program(lowered.model, target.name, pte, target, needs, lowered)


def _checked(program: Program) -> Program:
    (result,) = stage(
        program.model._workspace,
        "CHECK",
        program._subject,
        "execution.check:check",
        inputs={"program": program.pte, "needs": program._needs, "reference": program._lowered.reference},
        settings={"target": program._target},
        outputs={"result": program.pte.dir.File("check.json")},
    )
    return replace(program, check=result)


def _bundled(program: Program) -> Program:
    folder = program.pte.dir.Dir("bundled")
    bpte, needs = stage(
        program.model._workspace,
        "BUNDLE",
        program._subject,
        "program.bundle:bundle",
        inputs={"program": program.pte, "program_needs": program._needs, "reference": program._lowered.reference},
        outputs={"bundled": folder.File("model.bpte"), "needs": folder.File("needs.json")},
    )
    return replace(program, bpte=bpte, _needs=needs)
