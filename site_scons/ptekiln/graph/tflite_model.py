"""A model that comes as a `.tflite`, plain or compiled by Vela. It is quantized, and TFLite Micro is its oracle."""

from collections.abc import Sequence
from dataclasses import replace

from SCons.Node.FS import File

from ptekiln import stages
from ptekiln.base.errors import KilnError
from ptekiln.base.files import short_path
from ptekiln.engine.arguments import reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.engine.workspace import Workspace
from ptekiln.graph.boards import instructions_for
from ptekiln.graph.compiled_model import measure_compiled
from ptekiln.graph.paths import path_of, variant
from ptekiln.graph.programs import find_vela, program_folder, settled_by
from ptekiln.graph.records import Description, Lowered, Measured, Model, Program, Vela
from ptekiln.options.conditions import Condition
from ptekiln.options.table import LoweringOptions, ModelOptions, ProgramOptions, WorkspaceOptions

_COMPILED_MARKS = (b"\7\0\0\0ethos-u\0", b"COP1")  # the custom operator's name, and its command stream


class TfliteModel:
    has_oracle = True

    def capture(self, name: str, source: File | str, options: ModelOptions, workspace: Workspace) -> Model:
        assert isinstance(source, File)
        options.without(ModelOptions.model, *WorkspaceOptions.rows.values()).skip(Condition.NOT_TFLITE)
        options = options.only(ModelOptions.model, *WorkspaceOptions.rows.values())
        options.use()
        folder = variant(workspace.root.Dir("captured"), name, [source])
        copy, nodes, description = folder.File("given.tflite"), folder.File("nodes.json"), Description.within(folder)
        pixel_ranges = folder.File("pixel_ranges.json")
        declare(
            workspace,
            name,
            stages.IMPORT(
                source=reads(source),
                copy=writes(copy),
                nodes=writes(nodes),
                provenance=writes(description.provenance),
                input_names=writes(description.input_names),
                input_specs=writes(description.input_specs),
                preprocessing=writes(description.preprocessing),
                pixel_ranges=writes(pixel_ranges),
            ),
        )
        model = Model(name, self, options, workspace, source, nodes, [copy], copy, description, (source,))
        return replace(model, pixel_ranges=pixel_ranges)

    def compile(self, model: Model, options: ProgramOptions) -> Program:
        target, (source,), is_compiled = options.target, model.digests, _is_compiled(model)
        if not target.runs_on_board:
            problem = f"a .tflite is built for an Ethos-U or a Cortex-M, and not for {target.name}"
            raise KilnError(problem, "choose one of those", option="target")
        LoweringOptions(options.settings).skip(Condition.NOT_TFLITE)
        options = options.without(*LoweringOptions.rows.values())
        if is_compiled:
            options.only(ProgramOptions.vela_flags).skip(Condition.FROM_SOURCE)
            options = options.without(ProgramOptions.vela_flags)
        vela = find_vela(options)
        folder = program_folder(model, options, vela, model.differences)
        compiled, tables = _through_vela(model, options, vela) if vela and not is_compiled else (source, None)
        names = ("model.pte", "requirements.json", "findings.json", "check.json")
        pte, requirements, findings, result = map(folder.File, names)
        subject, name = f"{model.name} {target.name}", short_path(path_of(_source(model)))
        declare(
            model.workspace,
            subject,
            stages.ASSEMBLE_TFLITE(
                name=name,
                source=reads(source),
                compiled=reads(compiled),
                target=target,
                settings=vela.settings if vela else None,
                instructions=instructions_for(options),
                program=writes(pte),
                requirements=writes(requirements),
                findings=writes(findings),
            ),
        )
        lowered = Lowered(source, pte, findings)  # whose reference needs the program
        program = Program(model, pte, settled_by(vela, options), lowered, requirements, vela, tables)
        program = replace(program, lowered=replace(lowered, reference=self.reference(program, [])))
        if not options.check:
            return program
        declare(
            model.workspace,
            subject,
            stages.CHECK_TFLITE(
                name=name,
                source=reads(source),
                compiled=reads(compiled),
                program=reads(pte),
                requirements=reads(requirements),
                accelerator=target.npu,
                result=writes(result),
            ),
        )
        return replace(program, check=result)

    def reference(self, program: Program, inputs: Sequence[list[File]]) -> File:
        model, folder = program.model, variant(program.pte.dir, "input", [file for source in inputs for file in source])
        (reference,) = declare(
            model.workspace,
            f"{model.name} reference",
            stages.RUN_TFLITE_ON_HOST(
                source=reads(model.digests[0]),
                program=reads(program.pte),
                requirements=reads(program.requirements),
                accelerator=program.compiled_for.npu,
                tensors=reads(inputs),
                input_names=reads(model.description.input_names),
                reference=writes(folder.File("reference.npz")),
            ),
        )
        return reference

    def measure(self, program: Program) -> Measured:
        return measure_compiled(program)

    def require_source(self, model: Model, options: Sequence[str]) -> None:
        """Vela's settings can change. Those of the quantizer and of the ends cannot."""
        if _is_compiled(model):
            problem = f"Vela has compiled {model.name} already, so tune cannot change it"
            raise KilnError(problem, "give the file from before Vela", option="tune")
        if fixed := [option for option in options if option != "tune"]:
            problem = f"{model.name} is a .tflite, whose scales and ends {' and '.join(fixed)} cannot change"
            raise KilnError(problem, "leave that out, or convert the model again", option=fixed[0].partition("=")[0])


def _source(model: Model) -> File:
    assert isinstance(model.source, File)
    return model.source


def _is_compiled(model: Model) -> bool:
    """That decides which stages there are, so it is read as the graph is declared."""
    path = path_of(_source(model))
    data = path.read_bytes() if path.is_file() else b""  # another builder may have yet to make it
    return all(mark in data for mark in _COMPILED_MARKS)


def _through_vela(model: Model, options: ProgramOptions, vela: Vela) -> list[File]:
    folder = program_folder(model, options, vela, model.differences)
    return declare(
        model.workspace,
        f"{model.name} {options.target.name}",
        stages.COMPILE_TFLITE(
            source=reads(model.digests[0]),
            config=reads(vela.ini),
            flags=vela.settings.flags,
            compiled=writes(folder.File("compiled.tflite")),
            tables=writes(folder.File("vela.json")),
        ),
    )
