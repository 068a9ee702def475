"""PROFILE's nodes: where a program's time and memory go."""

from dataclasses import dataclass

from SCons.Node.FS import File

from ptekiln.rules import arguments
from ptekiln.rules.lowering import declare_recorded_lowering
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.program import Program
from ptekiln.rules.stage import stage


@dataclass(frozen=True)
class Layers(Nodes):
    layers: File
    csv: File
    trace: File

    def main_files(self) -> list[File]:
        return [self.layers, self.csv, self.trace]


def declare_layers(program: Program, pmu_trace: File | None = None) -> Layers:
    """The exported model is tracked here, unlike in LOWER, so that modules and lines are always the current ones."""
    folder = program.pte.dir.Dir(arguments.variant("layers", [pmu_trace] if pmu_trace else []))
    layers, csv, trace = stage(
        program.model._workspace,
        "PROFILE",
        program._subject,
        "profiling.layers:write_layers",
        inputs={
            "program": program.pte,
            "tables": program.vela_tables,
            "findings": program._lowered.findings,
            "exported": program.model._exported,
            "pmu_trace": pmu_trace,
        },
        settings={"subject": program._subject},
        outputs={
            "layers": folder.File("layers.json"),
            "table": folder.File("layers.csv"),
            "trace": folder.File("trace.json"),
        },
    )
    return Layers(layers, csv, trace)


def _declare_etrecord(program: Program) -> list[File]:
    """Returns the record, and each instruction's place in the source. Every NPU of a family shares them."""
    lowered = program._lowered
    folder = lowered.program.dir.Dir("etrecord")
    return stage(
        program.model._workspace,
        "ETRECORD",
        f"{program.model.name} sources",
        "profiling.etrecord:add_sources",
        inputs={"record": declare_recorded_lowering(lowered), "exported": program.model._exported},
        outputs={"etrecord": folder.File("model.etrecord"), "instructions": folder.File("instructions.json")},
    )
