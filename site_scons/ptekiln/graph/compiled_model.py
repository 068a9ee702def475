"""A model that comes as a `.pte` or a `.bpte`. It is taken as it is, and its oracle is the host's run of it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from SCons.Node.FS import File

from ptekiln import stages
from ptekiln.base.errors import KilnError
from ptekiln.engine.arguments import reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.engine.workspace import Workspace
from ptekiln.graph.boards import instructions_for
from ptekiln.graph.datasets import dataset_arguments
from ptekiln.graph.paths import path_of, variant
from ptekiln.graph.programs import find_vela, program_folder, settled_by
from ptekiln.graph.pytorch_model import number_format
from ptekiln.graph.records import Description, Lowered, Measured, Model, Program
from ptekiln.hardware.targets import Target
from ptekiln.options import repair_names
from ptekiln.options.conditions import Condition
from ptekiln.options.table import LoweringOptions, ModelOptions, ProgramOptions, WorkspaceOptions

_STORED_FLAG = re.compile(rb"(--accelerator-config|--system-config|--memory-mode|--arena-cache-size)=([\w.-]+)")


class CompiledModel:
    has_oracle = False

    def capture(self, name: str, source: File | str, options: ModelOptions, workspace: Workspace) -> Model:
        assert isinstance(source, File)
        options.use({Condition.QUANTIZED: False})  # until a program of it is
        of_the_source = options.without(ModelOptions.model, *WorkspaceOptions.rows.values())
        _refuse_changes(name, list(of_the_source.differences(ModelOptions.of())))
        folder = variant(workspace.root.Dir("captured"), name, [source])
        copy, description = folder.File(f"given{path_of(source).suffix.lower()}"), Description.within(folder)
        declare(
            workspace,
            name,
            stages.CAPTURE_COMPILED(
                source=reads(source),
                copy=writes(copy),
                provenance=writes(description.provenance),
                input_names=writes(description.input_names),
                input_specs=writes(description.input_specs),
                preprocessing=writes(description.preprocessing),
            ),
        )
        return Model(name, self, options, workspace, source, copy, [copy], copy, description, (source,))

    def compile(self, model: Model, options: ProgramOptions) -> Program:
        target, stored = options.target, _stored_flags(model)
        options = options.having(quantize=number_format(options.quantize, target))
        _refuse_changes(model.name, _changes_asked_for(options))
        if stored.get("--accelerator-config") == target.name:
            options = options.having(
                system_config=options.system_config or stored.get("--system-config"),
                memory_mode=options.memory_mode or stored.get("--memory-mode"),
            )
        vela = find_vela(options)
        if vela and (cache_size := stored.get("--arena-cache-size", "")).isdecimal():  # which overrules the mode's
            vela = vela._replace(settings=replace(vela.settings, cache_size=int(cache_size)))

        folder = program_folder(model, options, vela, model.differences)
        bundle = folder.File("model.bpte") if model.captured.name.endswith(".bpte") else None
        pte, requirements, findings, *_ = declare(
            model.workspace,
            f"{model.name} {target.name}",
            stages.ADOPT_COMPILED(
                source=reads(model.captured),
                target=target,
                vela=vela.settings if vela else None,
                instructions=instructions_for(options),
                program=writes(folder.File("model.pte")),
                requirements=writes(folder.File("requirements.json")),
                findings=writes(folder.File("findings.json")),
                bundled=writes(bundle),
            ),
        )
        lowered = Lowered(pte, _run_on_host(model, target, requirements, []), findings)
        return Program(model, pte, settled_by(vela, options), lowered, requirements, vela, bpte=bundle)

    def reference(self, program: Program, inputs: Sequence[list[File]]) -> File:
        return _run_on_host(program.model, program.compiled_for, program.requirements, inputs)

    def measure(self, program: Program) -> Measured:
        return measure_compiled(program)

    def require_source(self, model: Model, options: Sequence[str]) -> None:
        _refuse_changes(model.name, ["tune"])


def _refuse_changes(name: str, options: Sequence[str]) -> None:
    if options:
        raise KilnError(
            f"{name} is already compiled, so {' and '.join(options)} cannot change it",
            "leave that out, or give the PyTorch model; input= gives a run its tensors",
            option=options[0],
        )


def measure_compiled(program: Program) -> Measured:
    """With no float model to compare with."""
    dataset, labels = program.options.dataset, program.options.labels
    folder = variant(program.pte.dir, "evaluation", [*dataset, labels])
    figures, *_ = declare(
        program.workspace,
        program.subject,
        stages.EVALUATE_COMPILED(
            program=reads(program.pte),
            requirements=reads(program.requirements),
            target=program.compiled_for,
            figures=writes(folder.File("figures.json")),
            **dataset_arguments(program.model, dataset, labels, folder),
        ),
    )
    return Measured(figures)


def _changes_asked_for(options: ProgramOptions) -> list[str]:
    in_lower = tuple(name for name in options.skip_repairs if name in repair_names.IN_LOWER)
    asked = LoweringOptions(options.settings).having(skip_repairs=in_lower)
    changes = list(asked.differences(LoweringOptions.of(quantize=options.target.number_formats[0])))
    return [*changes, "vela_flags"] if options.vela_flags else changes


def _stored_flags(model: Model) -> dict[str, str]:
    """A program holds Vela's flags as text. The layout rests on them, so they are read as the graph is declared."""
    assert isinstance(model.source, File)
    path = path_of(model.source)
    data = path.read_bytes() if path.is_file() else b""  # another builder may have yet to make it
    return {flag.decode(): value.decode() for flag, value in reversed(_STORED_FLAG.findall(data))}


def _run_on_host(model: Model, target: Target, requirements: File, inputs: Sequence[list[File]]) -> File:
    """Without inputs, it runs the bundle's cases, or else on ones."""
    folder = variant(requirements.dir, "input", [file for source in inputs for file in source])
    (reference,) = declare(
        model.workspace,
        f"{model.name} reference",
        stages.RUN_COMPILED_ON_HOST(
            source=reads(model.captured),
            requirements=reads(requirements),
            tensors=reads(inputs),
            target=target,
            reference=writes(folder.File("reference.npz")),
        ),
    )
    return reference
