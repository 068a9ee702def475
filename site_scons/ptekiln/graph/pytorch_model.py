"""A model that comes as PyTorch code or a saved module. It is exported and lowered, and PyTorch is its oracle."""

import platform
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from SCons.Node.FS import Base, File

from ptekiln import stages
from ptekiln.base.errors import KilnError
from ptekiln.base.patterns import matching_files
from ptekiln.engine.arguments import awaits, computed, discovers, reads, untracked, writes
from ptekiln.engine.declaration import declare, scons
from ptekiln.engine.freshness.versions import code_version, package_version
from ptekiln.engine.workspace import Workspace
from ptekiln.graph.datasets import dataset_arguments
from ptekiln.graph.paths import path_of, source_entry, source_file, variant
from ptekiln.graph.programs import assembled, checked
from ptekiln.graph.records import Description, Lowered, Measured, Model, Program
from ptekiln.graph.tensors import require_small, tensor_files, tensor_sources
from ptekiln.hardware.targets import FLOAT, Target
from ptekiln.options import repair_names
from ptekiln.options.conditions import Condition
from ptekiln.options.parsers import INTEGERS
from ptekiln.options.precision import IN_FLOAT, Precision
from ptekiln.options.table import LoweringOptions, ModelOptions, ProgramOptions
from ptekiln.tensors.forms import Literal

_WEIGHT_SUFFIXES = (".pt", ".pth", ".safetensors", ".ckpt", ".bin", ".tar")


class PyTorchModel:
    has_oracle = True

    def capture(self, name: str, source: File | str, options: ModelOptions, workspace: Workspace) -> Model:
        options.use({Condition.QUANTIZED: False})  # until a program of it is
        weights = _weights_file(options.weights) if isinstance(options.weights, Path) else options.weights
        examples = [
            item if isinstance(item, Literal) else reads(tensor_files("model_input", item)[0])
            for item in options.model_input
        ]
        depends = [source_entry(path) for path in options.depends]
        differences: list[object] = [isinstance(options.model, Path) and source]
        differences += [*_each("depends", options.depends), *_each("model_input", options.model_input)]
        for_any_weights = variant(workspace.root.Dir("captured"), name, differences)
        last_export = for_any_weights.File(".last_export.zip")
        differences.insert(1, weights)
        folder = variant(workspace.root.Dir("captured"), name, differences)
        *digests, names_digest = (folder.File(f"{part}.digest") for part in ("graph", "weights", "inputs", "names"))
        exported, description = folder.File("exported.pt2"), Description.within(folder)
        declare(
            workspace,
            name,
            stages.CAPTURE(
                source=source if isinstance(source, str) else reads(source),
                model_input=examples,
                depends=untracked([path_of(entry) for entry in depends]),
                weights=reads(weights) if isinstance(weights, File) else weights,
                digests=writes([*digests, names_digest]),
                exported=writes(exported),
                provenance=writes(description.provenance),
                input_names=writes(description.input_names),
                input_specs=writes(description.input_specs),
                preprocessing=writes(description.preprocessing),
                discovered=discovers(folder.File("discovered.json")),
                last_export=untracked(path_of(last_export)),
                tools=computed(_capture_tools),
            ),
            also_reads=[file for entry in depends for file in _files_in(entry)],
        )
        scons().Clean(exported, last_export)
        differences += _each("calibration", options.calibration)
        model = Model(
            name, self, options, workspace, source, exported, digests, names_digest, description, (*differences,)
        )
        return replace(model, calibration=tensor_sources(model, "calibration", options.calibration))

    def compile(self, model: Model, options: ProgramOptions) -> Program:
        target = options.target
        options = options.having(quantize=number_format(options.quantize, target))
        in_lower = tuple(name for name in repair_names.IN_LOWER if name in options.skip_repairs)
        lowering = LoweringOptions(options.settings).having(skip_repairs=in_lower)
        if lowering.quantize != FLOAT:
            _require_formats(lowering.precision, target)
        changed = lowering.differences(LoweringOptions.of(quantize=target.number_formats[0]))
        differences = [*model.differences, *(f"{name}={value}" for name, value in changed.items())]
        program = assembled(model, _lowered(model, target, lowering, differences), options, differences)
        if options.check:
            return checked(program)
        scons().Requires(program.pte, program.lowered.reference)  # or a later run=1 would have to finish LOWER
        return program

    def reference(self, program: Program, inputs: Sequence[list[File]]) -> File:
        model, lowered = program.model, program.lowered
        folder = variant(lowered.program.dir, "input", [file for source in inputs for file in source])
        (reference,) = declare(
            model.workspace,
            f"{model.name} reference",
            stages.RUN_MODEL_ON_HOST(
                lowered=reads(lowered.program),
                findings=reads(lowered.findings),
                tensors=reads(inputs),
                input_names=reads(model.description.input_names),
                exported=awaits(model.captured),
                reference=writes(folder.File("reference.npz")),
            ),
            also_reads=model.digests,
        )
        return reference

    def measure(self, program: Program) -> Measured:
        """On the lowered program, whose numbers CHECK holds the NPU to. So every NPU of a family shares it."""
        model, lowered, target = program.model, program.lowered, program.compiled_for
        dataset, labels = program.options.dataset, program.options.labels
        folder = variant(lowered.program.dir, "evaluation", [*dataset, labels])
        assert lowered.options
        digests = lowering_digests(model, target, lowered.options)
        figures, *_ = declare(
            model.workspace,
            f"{model.name} {target.family}",
            stages.EVALUATE(
                lowered=reads(lowered.program),
                reference=reads(lowered.reference),
                findings=reads(lowered.findings),
                exported=awaits(model.captured),
                figures=writes(folder.File("figures.json")),
                **dataset_arguments(model, dataset, labels, folder),
            ),
            also_reads=digests,
        )
        layers, *_ = declare(
            model.workspace,
            f"{model.name} layers",
            stages.RANK_LAYERS(
                exported=awaits(model.captured),
                findings=reads(lowered.findings),
                calibration=reads(model.calibration),
                family=target.family,
                options=lowered.options,
                layers=writes(folder.Dir("layers").File("layers.json")),
                **dataset_arguments(model, dataset, labels, folder.Dir("layers")),
            ),
            also_reads=digests,
            after=[figures],  # so that a mistake in the data is told once
        )
        return Measured(figures, layers)

    def require_source(self, model: Model, options: Sequence[str]) -> None:
        """It has one."""


def number_format(wanted: str, target: Target) -> str:
    formats = target.number_formats
    if wanted == INTEGERS:
        wanted = next((name for name in formats if name != FLOAT), "int8")
    if wanted and wanted not in formats:
        advice = f"choose from: {', '.join(formats)}, or another target"
        raise KilnError(f"{target.name} cannot take quantize={wanted}", advice, option="quantize")
    return wanted or formats[0]


def declare_recorded_lowering(program: Program, options: LoweringOptions) -> File:
    """ExecuTorch's record of the same lowering, without the source's lines."""
    model, family, lowered = program.model, program.compiled_for.family, program.lowered.program
    (record,) = declare(
        model.workspace,
        f"{model.name} {family}",
        stages.RECORD_LOWERING(
            calibration=reads(model.calibration),
            lowered=reads(lowered),
            findings=reads(program.lowered.findings),
            exported=awaits(model.captured),
            family=family,
            options=options,
            record=writes(lowered.dir.Dir("recorded").File("record.zip")),
        ),
        also_reads=_digests(model, holds_names=True),
    )
    return record


def _require_formats(precision: Sequence[Precision], target: Target) -> None:
    formats = [IN_FLOAT if name == FLOAT else name for name in target.number_formats]
    for entry in precision:
        if entry.number_format not in formats:
            advice = f"choose from: {', '.join(formats)}, or another target"
            raise KilnError(f"{target.name} cannot take precision={entry}", advice, option="precision")


def _lowered(model: Model, target: Target, options: LoweringOptions, differences: Sequence[object]) -> Lowered:
    folder = variant(model.workspace.root.Dir("lowered").Dir(target.family), model.name, differences)
    digests = lowering_digests(model, target, options)
    program, pytorch_outputs, findings = declare(
        model.workspace,
        f"{model.name} {target.family}",
        stages.LOWER(
            calibration=reads(model.calibration),
            exported=awaits(model.captured),
            family=target.family,
            options=options,
            lowered=writes(folder.File("lowered.pte")),
            pytorch_outputs=writes(folder.File("pytorch_outputs.npz")),
            findings=writes(folder.File("findings.json")),
            tosa=writes(folder.Dir("tosa")),
        ),
        also_reads=digests,
    )
    (reference,) = declare(
        model.workspace,
        f"{model.name} reference",
        stages.RUN_LOWERED(
            lowered=reads(program),
            pytorch_outputs=reads(pytorch_outputs),
            exported=awaits(model.captured),
            reference=writes(folder.File("reference.npz")),
        ),
        also_reads=digests,
    )
    return Lowered(program, reference, findings, folder.Dir("tosa"), options)


def lowering_digests(model: Model, target: Target, options: LoweringOptions) -> list[File]:
    """What a stage that quantizes the model depends on, in place of the exported program."""
    return _digests(model, holds_names=not target.npu or bool(options.precision))


def _digests(model: Model, *, holds_names: bool) -> list[File]:
    """They stand for the exported program, whose bytes change with every comment."""
    digests = list(model.digests)
    binds_by_name = any(file.name.lower().endswith(".npz") for source in model.calibration for file in source)
    if binds_by_name:
        digests.append(model.description.input_names)
    if holds_names:
        digests.append(model.names_digest)
    return digests


def _capture_tools() -> str:
    """CAPTURE's last export outlives its record, so it needs the record's versions."""
    return " ".join([code_version(), platform.python_version(), *map(package_version, stages.CAPTURE.packages)])


def _weights_file(path: Path) -> File:
    file = source_file("weights", path, _WEIGHT_SUFFIXES)
    require_small("weights", path_of(file), [file])
    return file


def _each(option: str, items: Sequence[object]) -> list[object]:
    return [word for item in items for word in (option, item)]


def _files_in(entry: Base) -> list[File]:
    paths = [path_of(entry)] if entry.has_explicit_builder() else matching_files(path_of(entry))
    return [source_file("depends", path) for path in paths]
