"""One build of the summary, as a short table."""

from collections.abc import Iterator, Mapping
from typing import Any

from ptekiln.profiling.figures import describe_profile
from ptekiln.program.fallback import SELF_EVIDENT, describe_fallbacks
from ptekiln.units import count, format_seconds, format_size

_Build = Mapping[str, Any]


def describe(build: _Build) -> str:
    artifacts = build["artifacts"]
    program = artifacts.get("bpte", artifacts["pte"])
    product = artifacts.get("library", artifacts.get("sources", program))
    place = f", {build['board']}: {artifacts['elf']}" if "elf" in artifacts else f": {product}"
    title = title_of(build) + place
    return "\n".join([title, *(f"  {heading:<9} {text}" for heading, text in _rows(build))])


def describe_change(before: _Build, after: _Build) -> str:
    """Memory, cycles and accuracy against an earlier build of the same model and target."""
    changes = []
    for name, region in after.get("memory", {}).items():
        if growth := region["used"] - before.get("memory", {}).get(name, {"used": 0})["used"]:
            changes.append(f"{name} {'+' if growth > 0 else '-'}{format_size(abs(growth))}")
    old, new = (build.get("vela_estimate", {}).get("cycles", 0) for build in (before, after))
    if old != new:
        changes.append(f"cycles {new - old:+,}" + (f" ({new / old - 1:+.1%})" if old else ""))
    was, now = _accuracy_figures(before), _accuracy_figures(after)
    if was and now and was["error"] != now["error"]:
        changes.append(f"largest error {was['error']:.2%} -> {now['error']:.2%}")
    return f"change in {title_of(after)}: {', '.join(changes) or 'none in memory, cycles or accuracy'}"


def describe_benchmark(figures: Mapping[str, Any]) -> str:
    statistics = ", ".join(f"{name} {figures[name]:,.0f}" for name in ("min", "median", "mean", "max"))
    return f"{statistics} {figures['unit']}; deviation {figures['stddev'] / (figures['mean'] or 1):.1%}"


def _rows(build: _Build) -> Iterator[tuple[str, str]]:
    for name, region in build.get("memory", {}).items():
        used, size = region["used"], region["size"]
        yield name, f"{format_size(used):>9} of {format_size(size):>9}  {used / size:4.0%}"
    if "memory" not in build and "system_config" in build:
        for name, parts in build["footprint"].items():
            yield name, ", ".join(f"{part} {format_size(size)}" for part, size in parts.items())
    for note in build.get("stand_ins", []):
        yield "", note
    if (address := build.get("pte_placement", "")).startswith("0x"):
        yield "program", f"load {build['artifacts'].get('bpte', build['artifacts']['pte'])} at {address}"
    estimate, partitions = build.get("vela_estimate"), count(build["npu_partitions"], "partition")
    if estimate:
        yield "NPU", f"{count(estimate['npu_operations'], 'operation')} in {partitions}"
    else:
        yield "delegated", partitions
    yield "CPU", ", ".join(name.partition("::")[2].removesuffix(".out") for name in build["cpu_operators"]) or "nothing"
    for line in describe_fallbacks([entry for entry in build["fallbacks"] if entry["reason"] not in SELF_EVIDENT]):
        yield "", line
    if build["repairs"]:
        yield "repaired", ", ".join(build["repairs"])
    if estimate and build["npu_partitions"]:
        yield "cycles", f"{estimate['cycles']:,} on the NPU, {format_seconds(estimate['seconds'])} (Vela's estimate)"
        yield "", f"for {build['system_config']}, {build['memory_mode']}"
    if counters := build.get("run", {}).get("counters"):
        yield "counters", ", ".join(f"{name} {value:,}" for name, value in counters.items()) + " (the NPU's PMU)"
    if peak := build.get("run", {}).get("peak_stack"):
        yield "stack", f"{format_size(peak)} at its peak"
    if figures := build.get("run", {}).get("benchmark"):
        yield "benchmark", describe_benchmark(figures)
        yield "", f"{count(figures['iterations'], 'iteration')} after a warm-up ({figures['origin']})"
        yield "", build["run"]["benchmark_json"]
    yield from describe_profile(build)
    for reason in build.get("check", {}).get("unchecked", []):
        yield "check", reason
    if reason := build["weights"]["fallback_reason"]:
        yield "weights", f"seeded, because {reason}"
    if accuracy := _accuracy_figures(build):
        yield "accuracy", _accuracy(accuracy, build["weights"]["untrained"])
    yield "verdict", verdict(build)


def _accuracy_figures(build: _Build) -> Mapping[str, Any] | None:
    figures: Mapping[str, Any] | None = build.get("run", build.get("check", {})).get("accuracy")
    return figures


def _accuracy(figures: Mapping[str, Any], untrained: bool) -> str:
    text = f"largest error {figures['error']:.2%} against float PyTorch"
    if (top := figures["top_class"]) is not None:
        float_top = figures["float_top_class"]
        text += f"; top class {top}, {'as in float' if top == float_top else f'but {float_top} in float'}"
    return text + (" (untrained model)" if untrained else "")


def title_of(build: _Build) -> str:
    """A configuration's build has a name."""
    title = f"{build['model']} on {build['target']}"
    return f"{build['name']}: {title}" if "name" in build else title


def verdict(build: _Build) -> str:
    if not build.get("within_budget", True):
        return "FAIL: over its budget"
    if run := build.get("run"):
        return f"{'PASS' if run['passed'] else 'FAIL'}: {run['verdict']}"
    state = "not checked" if "check" not in build else "partly unchecked" if build["check"]["unchecked"] else "checked"
    is_for_users = build["artifacts"].keys() & {"library", "sources", "header"} and "elf" not in build["artifacts"]
    return f"built and {state}" + "; run=1 runs it" * (not is_for_users)
