"""What CHECK and RUN conclude, as their files and the summary have it."""

from msgspec import Struct


class Accuracy(Struct, frozen=True, omit_defaults=True):
    error: float  # the largest error, as a share of its output's largest magnitude; the worst of all outputs
    top_class: int | None  # for a first output that is one row of scores
    float_top_class: int | None
    snr_db: float | None = None  # the lowest of the outputs that are real numbers


class CheckResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    values_compared: int
    unchecked: list[str]  # the reasons
    accuracy: Accuracy | None = None  # none for a model that came quantized
    levels: dict[str, float]  # the error of the quantized graph, and of the lowered program


class Timing(Struct, frozen=True):
    iterations: int
    unit: str
    origin: str
    min: int | float
    median: int | float
    mean: float
    max: int | float
    stddev: float


class RunResult(Struct, kw_only=True, omit_defaults=True):
    executor: str
    target: str | None = None  # for an image of the user's: the NPU that was simulated
    passed: bool
    npu_invocations: int
    verdict: str
    accuracy: Accuracy | None = None
    counters: dict[str, int] | None = None
    peak_stack: int | None = None
    benchmark: Timing | None = None
    # Paths, which only the summary has.
    outputs: str | None = None
    log: str | None = None
    benchmark_json: str | None = None

    @property
    def instructions(self) -> int | None:
        """Of one inference, if QEMU has counted them."""
        return int(self.benchmark.median) if self.benchmark and self.benchmark.unit == "instructions" else None
