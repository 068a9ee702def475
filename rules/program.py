"""`env.Pte`: a model lowered, compiled for one target, and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from SCons.Node.FS import Dir, File

from ptekiln import repair_names
from ptekiln.errors import choose
from ptekiln.program import vgf
from ptekiln.rules import arguments, prebuilt
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.lowering import IO_TYPES, LAYOUTS, Lowered, declare_lowering, lowering_settings
from ptekiln.rules.model import Model, refuse_for_compiled
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.stage import graph, stage
from ptekiln.target import ARM_CONFIG, DEFAULT_TARGET, VGF, HostTarget, Target, find_target
from ptekiln.vela_settings import VelaSettings, arm_config_path, resolve_settings

FALLBACKS = ("allow", "error")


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
    _no_fallback: File | None = None
    _compiler: "_Vela | None" = None
    _keywords: Mapping[str, Any] = field(default_factory=dict)  # those that declare it again, from any folder

    def main_files(self) -> list[File]:
        return [self._runnable, *self._gates]

    @property
    def _runnable(self) -> File:
        return self.bpte or self.pte

    @property
    def _gates(self) -> list[File]:
        """The checks that must pass before anything is made of it."""
        return list(filter(None, [self._no_fallback, self.check]))

    @property
    def _subject(self) -> str:
        return f"{self.model.name} {self.target}"


class _Vela(NamedTuple):
    ini: File
    settings: VelaSettings
    choices: list[object]
    keywords: dict[str, object]

    @classmethod
    def resolve(
        cls, target: Target, config: PathLike, system: str | None, mode: str | None, flags: str | Sequence[str]
    ) -> Self:
        is_arms = str(config) == ARM_CONFIG
        ini = graph().fs.File(str(arm_config_path())) if is_arms else arguments.settings_file("config", config)
        name = ARM_CONFIG if is_arms else ini.name  # the program stores it, and must not depend on the folder
        settings = resolve_settings(target, Path(ini.abspath), name, system, mode, flags)
        own_flags = (flag for flag in settings.flags if flag not in target.vela_flags)
        keywords: dict[str, object] = {
            "config": ARM_CONFIG if is_arms else Path(ini.abspath),
            "system_config": settings.system_config,
            "memory_mode": settings.memory_mode,
            "vela_flags": settings.flags[: -len(target.vela_flags)],
        }
        return cls(ini, settings, [*[ini] * (not is_arms), *own_flags], keywords)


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
    io: str = IO_TYPES[0],
    layout: str = LAYOUTS[0],
    fallback: str = FALLBACKS[0],
    skip_repairs: str | Sequence[str] = (),
    bundleio: bool | int | str = False,
    check: bool | int | str = True,
) -> Program:
    model, chosen = arguments.record("Pte", model, Model, "Model"), find_target(target)
    skipped = [choose("skip_repairs", str(name), repair_names.ALL) for name in arguments.listed(skip_repairs)]
    settings = lowering_settings(
        chosen,
        delegate=delegate,
        quantize=quantize,
        qdq_fusion_op=qdq_fusion_op,
        io=io,
        layout=layout,
        skip_repairs=skipped,
    )
    stored = prebuilt.stored_flags(model) if model._is_compiled else {}
    if stored.get("--accelerator-config") == chosen.name:
        system_config = system_config or stored.get("--system-config")
        memory_mode = memory_mode or stored.get("--memory-mode")
    vela = _Vela.resolve(chosen, config, system_config, memory_mode, vela_flags) if isinstance(chosen, Target) else None
    wants_check, wants_bundle = arguments.boolean("check", check), arguments.boolean("bundleio", bundleio)
    if model._is_compiled:
        changed = [name for name, default in lowering_settings(chosen).items() if settings[name] != default]
        refuse_for_compiled(model.name, [*changed, *["vela_flags"] * bool(vela_flags)])
        if vela and (cache_size := stored.get("--arena-cache-size", "")).isdecimal():  # which overrules the mode's
            vela = vela._replace(settings=replace(vela.settings, cache_size=int(cache_size)))
        program = _adopted(model, chosen, vela)
    else:
        lowered = declare_lowering(model, chosen, settings)
        program = _for_npu(lowered, chosen, vela, skipped) if vela else _for_host(lowered, chosen)
        program = _checked(program) if wants_check else program
    keywords = {"target": chosen.name, **settings, "skip_repairs": tuple(skipped), **(vela.keywords if vela else {})}
    keywords |= {"fallback": choose("fallback", fallback, FALLBACKS), "bundleio": wants_bundle, "check": wants_check}
    return finished(replace(program, _compiler=vela, _keywords=keywords))


def finished(program: Program) -> Program:
    """With the steps after CHECK that its keywords ask for."""
    if program._keywords["fallback"] == "error":
        program = _without_fallback(program)
    return _bundled(program) if program._keywords["bundleio"] and not program.bpte else program


def _folder(model: Model, target: Target | HostTarget, choices: Sequence[object]) -> Dir:
    return model._workspace.root.Dir(target.name).Dir(arguments.variant(model.name, choices))


def _adopted(model: Model, target: Target | HostTarget, vela: _Vela | None) -> Program:
    folder = _folder(model, target, [*model._choices, *(vela.choices if vela else [])])
    lowered, needs, bpte = prebuilt.declare_adoption(model, target, vela.settings if vela else None, folder)
    return Program(
        model, target.name, lowered.program, target, needs, lowered, vela.settings if vela else None, bpte=bpte
    )


def _for_npu(lowered: Lowered, target: Target | HostTarget, vela: _Vela, skip_repairs: Sequence[str]) -> Program:
    model, flags = lowered.model, vela.settings.flags
    skipped = tuple(name for name in repair_names.IN_VELA if name in skip_repairs)
    folder = _folder(model, target, [*lowered.choices, *vela.choices, *skipped])
    streams, tables = stage(
        model._workspace,
        "VELA",
        f"{model.name} {target.name}",
        "program.vela:compile_partitions",
        inputs={"lowered": lowered.program, "config": vela.ini},
        settings={"flags": flags, "skip_repairs": skipped},
        outputs={"streams": folder.File("streams.zip"), "tables": folder.File("vela.json")},
        packages=["ethos-u-vela"],
    )
    settings = {"target": target.name, "flags": flags}
    program = _assembled(lowered, target, folder, "assemble", {"streams": streams}, settings)
    return replace(program, _vela=vela.settings, vela_tables=tables)


def _for_host(lowered: Lowered, target: Target | HostTarget) -> Program:
    folder = _folder(lowered.model, target, lowered.choices)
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


def _without_fallback(program: Program) -> Program:
    (result,) = stage(
        program.model._workspace,
        "CHECK",
        f"{program._subject} fallback",
        "program.fallback:refuse_fallbacks",
        inputs={"findings": program._lowered.findings},
        untracked={"exported": program.model._exported},
        outputs={"result": program.pte.dir.File("fallback.json")},
    )
    return replace(program, _no_fallback=result)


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
