"""Build one remedy with the stages of a plain build, and measure it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ptekiln.accuracy.evaluation import Evaluation
from ptekiln.accuracy.gates import Gates
from ptekiln.accuracy.judgement import excuses
from ptekiln.base.errors import KilnError
from ptekiln.base.quiet import progress_of
from ptekiln.execution.check import check
from ptekiln.firmware.footprint import program_footprint
from ptekiln.frontend.datasets import Dataset
from ptekiln.frontend.diagnosis import quantizer
from ptekiln.frontend.evaluate.layers import errors_by_layer, neighbours
from ptekiln.frontend.evaluate.measurement import compare_lowered
from ptekiln.frontend.lower.stage import lower
from ptekiln.frontend.reference.stage import run_lowered
from ptekiln.frontend.upstream import shortcuts
from ptekiln.hardware.targets import Target, instructions_of
from ptekiln.options.precision import pattern_for
from ptekiln.options.table import LoweringOptions
from ptekiln.program import estimates, pte
from ptekiln.program.assemble import assemble, keep_lowered
from ptekiln.program.fallback import AT_HOME
from ptekiln.program.findings import Findings
from ptekiln.program.requirements import Requirements
from ptekiln.program.source_lines import read_source_lines
from ptekiln.program.vela import compile_partitions
from ptekiln.tuning.accuracy.strategy import Attempt, Changes, Suspect
from ptekiln.tuning.limits import Limits
from ptekiln.tuning.sram import SramUse

log = logging.getLogger(__name__)


class Recipe(NamedTuple):
    """What every candidate starts from."""

    exported: Path
    calibration: Sequence[Sequence[Path]]
    options: LoweringOptions
    target: Target
    config: Path | None  # Vela's, if there is an NPU
    vela_flags: Sequence[str]
    skip_repairs: Sequence[str]  # of Vela's


@dataclass
class ToolWorkshop:
    recipe: Recipe
    sram: SramUse
    limits: Limits
    dataset: Dataset
    choosing: Sequence[int]  # the samples that candidates are measured on
    scratch: Path
    gates: Gates = field(default_factory=Gates)
    refusals: list[tuple[Changes, KilnError]] = field(default_factory=list)
    _folders: dict[Attempt, Path] = field(default_factory=dict)
    _layers: set[str] = field(default_factory=set)  # all that were ever ranked. One in float no longer is

    def attempt(self, changes: Changes) -> Attempt | None:
        try:
            return self.build(changes)
        except KilnError as error:
            self.refusals.append((changes, error))
            return None

    def build(self, changes: Changes) -> Attempt:
        folder = self.scratch / str(1 + len(self._folders) + len(self.refusals))
        with progress_of(f"candidate {folder.name}, {label_of(changes)}"):
            self._compile(changes, folder)
            evaluation = self._measure(folder, self.choosing)
        estimate = estimates.totals(folder / "vela.json") if self.recipe.config else None
        cycles, seconds = (estimate.cycles, estimate.seconds) if estimate else (0, 0.0)
        needs = Requirements.load(folder / "requirements.json")
        footprint, sram = program_footprint(self.sram.as_linked(needs)), self.sram.total(needs)
        known = Findings.load(folder / "findings.json")
        has_collapse = not excuses(evaluation, known.collapses, has_gates=True)
        attempt = Attempt(
            changes,
            evaluation,
            is_accurate=not (has_collapse or self.gates.misses(evaluation)),
            has_collapse=has_collapse,
            cycles=cycles,
            seconds=seconds,
            sram=sram,
            flash=sum(footprint.flash.values()),
            cpu_operators=sum(call.reason != AT_HOME for call in known.cpu_operators),
            problem=self.sram.overflow(needs, with_margin=bool(changes))
            or self.limits.exceeded_by(sram, sum(footprint.ram.values()), cycles, seconds),
        )
        self._folders[attempt] = folder
        return attempt

    def suspects(self, changes: Changes) -> list[Suspect]:
        recipe = self.recipe
        log.info("ranking the layers")
        with shortcuts.applied():
            options = recipe.options.having(**changes)
            ready, _ = quantizer.quantize_soundly(
                quantizer.Recipe(recipe.exported, recipe.calibration, recipe.target.family, options)
            )
            nodes = [layer.node for layer in errors_by_layer(ready, self.dataset, self.choosing)[0]]
        modules = {node: line.module for node, line in read_source_lines(recipe.exported).items()}
        self._layers.update(nodes)
        layers_modules = [modules.get(node, "") for node in self._layers]
        around = neighbours(recipe.exported, sorted(self._layers))

        def pattern(node: str) -> str:
            """A module's own name reads better, if the layer is all that it holds."""
            module = modules.get(node, "")
            within = sum(f"{other}.".startswith(f"{module}.") for other in layers_modules)
            return module if module and within == 1 else pattern_for(node, module)

        return [
            Suspect(pattern(node), *(list(map(pattern, side)) for side in around[node]))
            for node in nodes
            if node in around
        ]

    def measure(self, attempt: Attempt, samples: Sequence[int]) -> Evaluation:
        return self._measure(self._folders[attempt], samples)

    def check(self, attempt: Attempt) -> None:
        folder, recipe = self._folders[attempt], self.recipe
        run_lowered(
            lowered=folder / "lowered.pte",
            pytorch_outputs=folder / "pytorch_outputs.npz",
            exported=recipe.exported,
            reference=folder / "reference.npz",
        )
        check(
            program=folder / "model.pte",
            requirements=folder / "requirements.json",
            reference=folder / "reference.npz",
            accelerator=recipe.target.npu,
            result=folder / "check.json",
        )

    def program_of(self, attempt: Attempt) -> bytes:
        return (self._folders[attempt] / "model.pte").read_bytes()

    def ends_of(self, attempt: Attempt) -> str:
        """The types that the user's own code must give the program, and gets from it."""
        graph = pte.read(self.program_of(attempt))
        return " to ".join(", ".join(tensor.spec.dtype for tensor in end) for end in (graph.inputs, graph.outputs))

    def _compile(self, changes: Changes, folder: Path) -> None:
        recipe, lowered, streams = self.recipe, folder / "lowered.pte", folder / "streams.zip"
        lower(
            exported=recipe.exported,
            calibration=recipe.calibration,
            family=recipe.target.family,
            options=recipe.options.having(**changes),
            lowered=lowered,
            pytorch_outputs=folder / "pytorch_outputs.npz",
            findings=folder / "findings.json",
            tosa=folder / "tosa",
        )
        program, requirements = folder / "model.pte", folder / "requirements.json"
        if not recipe.config:
            instructions = instructions_of(recipe.target.name)
            keep_lowered(lowered=lowered, instructions=instructions, program=program, requirements=requirements)
            return
        compile_partitions(
            lowered=lowered,
            config=recipe.config,
            flags=recipe.vela_flags,
            skip_repairs=recipe.skip_repairs,
            streams=streams,
            tables=folder / "vela.json",
        )
        assemble(
            lowered=lowered,
            streams=streams,
            target=recipe.target.name,
            flags=recipe.vela_flags,
            program=program,
            requirements=requirements,
        )

    def _measure(self, folder: Path, samples: Sequence[int]) -> Evaluation:
        lowered, known = folder / "lowered.pte", Findings.load(folder / "findings.json")
        return compare_lowered(lowered, known, self.recipe.exported, self.dataset, samples).evaluation()


def as_json(changes: Changes) -> dict[str, object]:
    return {name: list(map(str, value)) if isinstance(value, tuple) else value for name, value in changes.items()}


def label_of(changes: Changes) -> str:
    """As variables of the command line."""

    def text(value: object) -> str:
        return ",".join(value) if isinstance(value, list) else str(int(value) if isinstance(value, bool) else value)

    return " ".join(f"{name}={text(value)}" for name, value in as_json(changes).items()) or "default"
