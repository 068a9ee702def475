"""One build's result, as a short table."""

from collections.abc import Iterator

from ptekiln.accuracy.evaluation import Evaluation, LayerError
from ptekiln.accuracy.wording import decibels, describe_output
from ptekiln.base.columns import aligned
from ptekiln.base.units import count, format_seconds, format_size
from ptekiln.execution.verdicts import RunResult
from ptekiln.hardware.targets import CORES
from ptekiln.options.runtimes import Runtime
from ptekiln.profiling.figures import label
from ptekiln.profiling.hot_spots import HotSpots, SlowLayer, SlowOperator
from ptekiln.program.fallback import SELF_EVIDENT, describe_fallbacks
from ptekiln.results.result import Artifacts, BuildResult

_Rows = Iterator[tuple[str, str]]
_WORST_LAYERS = 3


def describe(build: BuildResult) -> str:
    made = build.artifacts
    place = f", {build.board}: {made.elf}" if made.elf else f": {made.library or made.sources or made.bpte or made.pte}"
    return "\n".join([build.title + place, *(f"  {heading:<9} {text}" for heading, text in _rows(build))])


def describe_change(before: BuildResult, after: BuildResult) -> str:
    """Memory, cycles and accuracy against an earlier build of the same model and target."""
    changes, earlier = [], {name: region.used for name, region in (before.memory or {}).items()}
    for name, region in after.memory.items() if after.memory and earlier else ():
        if growth := region.used - earlier.get(name, 0):
            changes.append(f"{name} {'+' if growth > 0 else '-'}{format_size(abs(growth))}")
    old, new = (build.vela_estimate.cycles if build.vela_estimate else 0 for build in (before, after))
    if old != new:
        changes.append(f"cycles {new - old:+,}" + (f" ({new / old - 1:+.1%})" if old else ""))
    was, now = _accuracy_figures(before), _accuracy_figures(after)
    changes += [f"{name} {was[name]} -> {text}" for name, text in now.items() if was.get(name, text) != text]
    return f"change in {after.title}: {', '.join(changes) or 'none in memory, cycles or accuracy'}"


def _accuracy_figures(build: BuildResult) -> dict[str, str]:
    if not (evaluation := build.evaluation):
        snr = build.accuracy.snr_db if build.accuracy else None
        return {} if snr is None else {"SNR on the example": decibels(snr)}
    shares = {"accuracy": evaluation.accuracy, "in float": evaluation.float_accuracy, "agreement": evaluation.agreement}
    figures = {name: f"{share:.1%}" for name, share in shares.items() if share is not None}
    return figures if evaluation.lowest_snr is None else figures | {"SNR": decibels(evaluation.lowest_snr)}


def _rows(build: BuildResult) -> _Rows:
    yield from _memory_rows(build)
    yield from _program_rows(build)
    if build.ran_on:
        yield "ran on", f"{build.ran_on}, which stands in for {build.board}; the memory above is {build.board}'s"
    if build.run:
        yield from _run_rows(build.run)
    if build.profile:
        yield from _profile_rows(build.profile, build.artifacts)
    for reason in build.check.unchecked if build.check else ():
        yield "check", reason
    if build.weights and build.weights.fallback_reason:
        yield "weights", f"seeded, because {build.weights.fallback_reason}"
    if build.evaluation:
        yield from _evaluation_rows(build.evaluation, build.artifacts)
    if build.within_budget is False:
        yield "budget", "FAIL: over its budget"
    if build.verdicts:
        yield "faithful", build.verdicts.faithful.text
        yield "accurate", build.verdicts.accurate.text


def _memory_rows(build: BuildResult) -> _Rows:
    for name, region in (build.memory or {}).items():
        yield name, f"{format_size(region.used):>9} of {format_size(region.size):>9}  {region.used / region.size:4.0%}"
    if build.footprint and (build.system_config or build.target in CORES) and not build.memory:
        for name, parts in build.footprint.by_memory().items():
            yield name, ", ".join(f"{part} {format_size(size)}" for part, size in parts.items())
    for note in build.stand_ins or ():
        yield "", note
    if build.pte_placement and build.pte_placement.startswith("0x"):
        yield "program", f"load {build.artifacts.bpte or build.artifacts.pte} at {build.pte_placement}"
    if build.artifacts.update:
        yield "update", build.artifacts.update


def _program_rows(build: BuildResult) -> _Rows:
    estimate, partitions = build.vela_estimate, count(build.npu_partitions or 0, "partition")
    if estimate:
        yield "NPU", f"{count(estimate.npu_operations, 'operation')} in {partitions}"
    elif build.target not in CORES:
        yield "delegated", partitions
    operators = (name.partition("::")[2].removesuffix(".out") for name in build.cpu_operators or ())
    yield (
        "CPU",
        ", ".join(dict.fromkeys(name.removeprefix("quantized_").removesuffix("_nhwc") for name in operators))
        or "nothing",
    )
    for line in describe_fallbacks([call for call in build.fallbacks or () if call.reason not in SELF_EVIDENT]):
        yield "", line
    if build.runtime:
        yield "runtime", str(Runtime(build.runtime, build.runtime_reason or ""))
    if build.runners_runtime:
        yield "", f"our firmware has {build.runners_runtime}"
    if build.repairs:
        yield "repaired", ", ".join(build.repairs)
    if estimate and build.npu_partitions:
        yield "cycles", f"{estimate.cycles:,} on the NPU, {format_seconds(estimate.seconds)} (Vela's estimate)"
        yield "", f"for {build.system_config}, {build.memory_mode}"


def _run_rows(run: RunResult) -> _Rows:
    if run.counters:
        yield "counters", ", ".join(f"{name} {value:,}" for name, value in run.counters.items()) + " (the NPU's PMU)"
    if run.peak_stack:
        yield "stack", f"{format_size(run.peak_stack)} at its peak"
    if timing := run.benchmark:
        statistics = (
            f"min {timing.min:,.0f}, median {timing.median:,.0f}, mean {timing.mean:,.0f}, max {timing.max:,.0f}"
        )
        yield "benchmark", f"{statistics} {timing.unit}; deviation {timing.stddev / (timing.mean or 1):.1%}"
        yield "", f"{count(timing.iterations, 'iteration')} after a warm-up ({timing.origin})"
        yield "", run.benchmark_json or ""


def _evaluation_rows(evaluation: Evaluation, made: Artifacts) -> _Rows:
    if evaluation.accuracy is not None and evaluation.agreement is not None:
        yield "classes", f"the same as float's on {evaluation.agreement:.1%} of the samples"
    for index, output in enumerate(evaluation.outputs):
        if text := describe_output(output):
            yield f"output{index}", text
    if evaluation.layers:
        rows = [["SNR", "layer", "range", "step", ""], *map(_layer_row, evaluation.layers[:_WORST_LAYERS])]
        yield "error", f"by layer, the worst first; all {len(evaluation.layers)} are in {made.layer_errors}"
        yield from (("", line) for line in aligned(rows, "><<><"))


def _layer_row(layer: LayerError) -> list[str]:
    name = " ".join(dict.fromkeys((layer.operator, layer.module or layer.node)))  # a node may have its operator's name
    span = f"{layer.low:.3g} to {layer.high:.3g}"
    return [decibels(layer.snr_db), name, span, "float" if layer.scale is None else f"{layer.scale:.3g}", layer.source]


def _profile_rows(profile: HotSpots, made: Artifacts) -> _Rows:
    if profile.layers:
        yield "layers", f"the longest on the NPU, in cycles ({profile.layers_origin})"
        yield from (("", _hot_spot(layer, layer.cycles)) for layer in profile.layers)
    if profile.operators:
        yield "operators", f"the longest of a run, in {profile.unit} ({profile.origin})"
        yield from (("", _hot_spot(operator, operator.time)) for operator in profile.operators)
    if profile.lost_events:
        yield "overflow", f"the ETDump lacks {count(profile.lost_events, 'event')}"
    paths = {
        "etdump": made.etdump,
        "etrecord": made.etrecord,
        "csv": made.layers_csv if profile.layers or (profile.operators and not made.etdump) else None,
        "trace": made.trace if profile.layers or profile.operators else None,
    }
    yield from ((heading, path) for heading, path in paths.items() if path)


def _hot_spot(spot: SlowLayer | SlowOperator, figure: float) -> str:
    return f"{figure:>11,} {spot.share:4.0%}  {label(spot.operator, spot.module, spot.source)}"
