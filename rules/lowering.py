"""LOWER's node, and the host's run of what it made on the user's own inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from SCons.Node.FS import Dir, File

from ptekiln import repair_names
from ptekiln.errors import KilnError, choose
from ptekiln.rules import arguments
from ptekiln.rules.model import Model
from ptekiln.rules.stage import stage
from ptekiln.target import FLOAT, HostTarget, Target

_PACKAGES = ["torch", "torchao", "executorch", "tosa-tools"]

IO_TYPES = ("float", "int8")
LAYOUTS = ("nchw", "nhwc")


@dataclass(frozen=True)
class Lowered:
    model: Model
    program: File  # with each partition's TOSA as its payload
    reference: File
    findings: File
    tosa: Dir | None  # none for a program that came compiled
    delegate: bool
    choices: tuple[object, ...]  # all that differs from the defaults so far
    settings: Mapping[str, object] | None = None  # LOWER's, unless the program came compiled


def lowering_settings(
    target: Target | HostTarget,
    *,
    delegate: object = True,
    quantize: object = None,
    qdq_fusion_op: object = False,
    io: str = IO_TYPES[0],
    layout: str = LAYOUTS[0],
    skip_repairs: Sequence[str] = (),
) -> dict[str, object]:
    return {
        "delegate": arguments.boolean("delegate", delegate),
        "quantize": _number_format(quantize, target),
        "qdq_fusion_op": arguments.boolean("qdq_fusion_op", qdq_fusion_op),
        "io": choose("io", io, IO_TYPES),
        "layout": choose("layout", layout, LAYOUTS),
        "skip_repairs": tuple(name for name in repair_names.IN_LOWER if name in skip_repairs),
    }


def declare_lowering(model: Model, target: Target | HostTarget, settings: Mapping[str, object]) -> Lowered:
    defaults = lowering_settings(target)
    choices = (*model._choices, *(f"{name}={value}" for name, value in settings.items() if value != defaults[name]))
    folder = model._workspace.root.Dir("lowered").Dir(target.family).Dir(arguments.variant(model.name, choices))
    tosa, settings = folder.Dir("tosa"), {"family": target.family, **settings}
    program, reference, findings = stage(
        model._workspace,
        "LOWER",
        f"{model.name} {target.family}",
        "frontend.lower:lower",
        inputs={"calibration": model._calibration},
        also_reads=_digests(model, holds_names=isinstance(target, HostTarget)),
        untracked={"exported": model._exported},
        settings=settings,
        outputs={
            "lowered": folder.File("lowered.pte"),
            "reference": folder.File("reference.npz"),
            "findings": folder.File("findings.json"),
            "tosa": tosa,
        },
        packages=_PACKAGES,
    )
    return Lowered(model, program, reference, findings, tosa, bool(settings["delegate"]), choices, settings)


def declare_recorded_lowering(lowered: Lowered) -> File:
    """ExecuTorch's record of the same lowering, without the source's lines."""
    model, settings = lowered.model, lowered.settings
    assert settings
    (record,) = stage(
        model._workspace,
        "ETRECORD",
        f"{model.name} {settings['family']}",
        "frontend.etrecord:record_lowering",
        inputs={"calibration": model._calibration, "lowered": lowered.program},
        also_reads=_digests(model, holds_names=True),
        untracked={"exported": model._exported},
        settings=settings,
        outputs={"record": lowered.program.dir.Dir("recorded").File("record.zip")},
        packages=_PACKAGES,
    )
    return record


def _digests(model: Model, *, holds_names: bool) -> list[File]:
    binds_by_name = any(file.suffix.lower() == ".npz" for source in model._calibration for file in source)
    return [*model._digests, *[model._input_names] * binds_by_name, *[model._names_digest] * holds_names]


def declare_reference(lowered: Lowered, sources: Sequence[list[File]]) -> File:
    """What the model should answer to these inputs."""
    model = lowered.model
    folder = lowered.program.dir.Dir(arguments.variant("input", [file for source in sources for file in source]))
    (reference,) = stage(
        model._workspace,
        "RUN",
        f"{model.name} reference",
        "frontend.host_run:compute_reference",
        inputs={
            "lowered": lowered.program,
            "findings": lowered.findings,
            "tensors": list(sources),
            "input_names": model._input_names,
        },
        also_reads=model._digests,
        untracked={"exported": model._exported},
        outputs={"reference": folder.File("reference.npz")},
        packages=_PACKAGES,
    )
    return reference


def _number_format(value: object, target: Target | HostTarget) -> str:
    if value is None:
        return target.number_formats[0]
    try:
        wanted = arguments.boolean("quantize", value)
    except KilnError:
        chosen = choose("quantize", str(value), Target.number_formats)
    else:
        chosen = next((name for name in target.number_formats if name != FLOAT), "int8") if wanted else FLOAT
    if chosen not in target.number_formats:
        raise KilnError(
            f"{target.name} cannot take quantize={chosen}",
            f"choose from: {', '.join(target.number_formats)}, or another target",
        )
    return chosen
