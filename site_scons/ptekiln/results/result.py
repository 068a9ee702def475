"""What a build came to. The summary file is these records as JSON; the table, report and budgets read the same ones.

A field is None, and left out of the file, if the stage that gives it did not succeed or was not asked for.
"""

from typing import Any

from msgspec import Struct

from ptekiln.accuracy.evaluation import Evaluation
from ptekiln.base.verdict import Verdict
from ptekiln.execution.verdicts import Accuracy, CheckResult, RunResult
from ptekiln.firmware.footprint import Footprint, RegionUse
from ptekiln.options.weights import Provenance
from ptekiln.profiling.hot_spots import HotSpots
from ptekiln.program.estimates import Estimate
from ptekiln.program.fallback import Fallback
from ptekiln.tuning.search_result import SearchResult

FORMAT = 1


class Artifacts(Struct, omit_defaults=True):
    """Paths, relative to where the command was typed."""

    pte: str | None = None
    bpte: str | None = None
    vela_tables: str | None = None
    header: str | None = None
    elf: str | None = None
    map: str | None = None
    hex: str | None = None
    listing: str | None = None
    bin: list[str] | None = None
    library: str | None = None
    sources: str | None = None
    update: str | None = None
    tosa: list[str] | None = None
    explorer_graph: str | None = None
    explorer_overlay: str | None = None
    explorer_error_overlay: str | None = None
    etdump: str | None = None
    debug_buffer: str | None = None
    etrecord: str | None = None
    operators: str | None = None
    layers: str | None = None
    trace: str | None = None
    layers_csv: str | None = None
    layer_errors: str | None = None
    report: str | None = None


class Figures(Struct, kw_only=True, omit_defaults=True):
    """The part that a budget limits. It is all that is read from a baseline."""

    name: str | None = None  # of a configuration
    model: str
    target: str | None
    footprint: Footprint | None = None
    memory: dict[str, RegionUse] | None = None  # once our firmware is linked
    vela_estimate: Estimate | None = None
    instructions: int | None = None  # the CPU's, for one inference
    evaluation: Evaluation | None = None

    @property
    def title(self) -> str:
        title = f"{self.model} on {self.target}"
        return f"{self.name}: {title}" if self.name else title


class Verdicts(Struct, frozen=True):
    faithful: Verdict  # whether the device computes what the compiler's reference does
    accurate: Verdict  # whether the model still does its job


class BuildResult(Figures, kw_only=True, omit_defaults=True):
    board: str
    stages_run: list[str]
    stages_cached: list[str]
    stage_seconds: dict[str, float]
    artifacts: Artifacts
    weights: Provenance | None = None
    runtime: str | None = None  # of the library or the sources, if there are any
    runtime_reason: str | None = None  # why that is not direct
    runners_runtime: str | None = None  # with its reason, if our firmware has another
    npu_partitions: int | None = None
    cpu_operators: list[str] | None = None
    fallbacks: list[Fallback] | None = None
    repairs: list[str] | None = None
    system_config: str | None = None
    memory_mode: str | None = None
    check: CheckResult | None = None
    pte_placement: str | None = None
    stand_ins: list[str] | None = None
    within_budget: bool | None = None
    profile: HotSpots | None = None
    run: RunResult | None = None
    ran_on: str | None = None  # the Corstone that stood in for the board, if one did
    warnings: list[str] | None = None
    verdicts: Verdicts | None = None

    @property
    def accuracy(self) -> Accuracy | None:
        """As the last stage that compared with float found it."""
        return self.run.accuracy if self.run else self.check.accuracy if self.check else None


class Summary(Struct, omit_defaults=True):
    format: int
    builds: list[BuildResult]
    tuning: list[SearchResult] = []
    configurations: list[dict[str, Any]] = []  # the rows of results.csv, whose columns vary with the NPU's counters
