"""The node of `tune=accuracy`. Each candidate follows from the one before, so one stage tries them all."""

from SCons.Node.FS import File

from ptekiln import stages
from ptekiln.base.errors import KilnError
from ptekiln.engine.arguments import awaits, reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.graph.datasets import dataset_arguments
from ptekiln.graph.paths import variant
from ptekiln.graph.programs import gates_of, skipped_in_vela
from ptekiln.graph.pytorch_model import lowering_digests
from ptekiln.graph.records import Program
from ptekiln.hardware.board import Board
from ptekiln.hardware.targets import FLOAT
from ptekiln.tuning.limits import Limits
from ptekiln.tuning.sram import SramUse


def declare_remedy_search(
    program: Program, subject: str, board: Board, limits: Limits, *, may_be_direct: bool
) -> tuple[File, File]:
    """Returns the winner's program, and the search's result."""
    model, options, lowering, vela = program.model, program.options, program.lowered.options, program.vela
    assert lowering
    if not options.dataset:
        raise KilnError("tune=accuracy measures each remedy on a data set", "add dataset=", option="tune")
    if options.quantize == FLOAT:
        raise KilnError("a float build loses no accuracy", "leave quantize=0 out", option="quantize")
    if not vela and (limits.cycles or limits.seconds):
        raise KilnError(f"nothing estimates the cycles of a {program.target}", "leave max_cycles and max_latency out")
    gates, may_use_cpu = gates_of(options), options.fallback == "allow"
    differences = [*options.dataset, options.labels, str(gates), limits, board.name, may_use_cpu, not may_be_direct]
    folder = variant(program.pte.dir, "remedies", differences)
    pte, result, *_ = declare(
        model.workspace,
        subject,
        stages.CHOOSE_REMEDY(
            model=model.name,
            exported=awaits(model.captured),
            findings=reads(program.lowered.findings),
            calibration=reads(model.calibration),
            options=lowering,
            target=program.compiled_for,
            config=reads(vela.ini) if vela else None,
            vela_flags=vela.settings.flags if vela else (),
            skip_repairs=skipped_in_vela(options),
            sram=SramUse.on(board, vela.settings if vela else None, may_be_direct=may_be_direct),
            limits=limits,
            gates=gates,
            may_use_cpu=may_use_cpu,
            program=writes(folder.File("model.pte")),
            result=writes(folder.File("tuning.json")),
            **dataset_arguments(model, options.dataset, options.labels, folder),
        ),
        also_reads=[*lowering_digests(model, program.compiled_for, lowering), model.names_digest],
    )
    return pte, result
