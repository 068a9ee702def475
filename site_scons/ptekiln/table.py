"""One build of the summary, as a short table."""

from collections.abc import Iterator, Mapping
from typing import Any

from ptekiln.units import count, format_size

_Build = Mapping[str, Any]


def describe(build: _Build) -> str:
    title = f"{build['model']} on {build['target']}, {build['board']}: {build['artifacts']['elf']}"
    return "\n".join([title, *(f"  {heading:<9} {text}" for heading, text in _rows(build))])


def describe_change(before: _Build, after: _Build) -> str:
    """Memory, cycles and accuracy against an earlier build of the same model and target."""
    changes = []
    for name, region in after["memory"].items():
        if growth := region["used"] - before["memory"].get(name, {"used": 0})["used"]:
            changes.append(f"{name} {'+' if growth > 0 else '-'}{format_size(abs(growth))}")
    old, new = (build["vela_estimate"]["cycles"] for build in (before, after))
    if old != new:
        changes.append(f"cycles {new - old:+,}" + (f" ({new / old - 1:+.1%})" if old else ""))
    was, now = _accuracy_figures(before), _accuracy_figures(after)
    if was and now and was["error"] != now["error"]:
        changes.append(f"largest error {was['error']:.2%} -> {now['error']:.2%}")
    return (
        f"change in {after['model']} on {after['target']}: {', '.join(changes) or 'none in memory, cycles or accuracy'}"
    )


def _rows(build: _Build) -> Iterator[tuple[str, str]]:
    for name, region in build.get("memory", {}).items():
        used, size = region["used"], region["size"]
        yield name, f"{format_size(used):>9} of {format_size(size):>9}  {used / size:4.0%}"
    estimate = build["vela_estimate"]
    yield "NPU", f"{count(estimate['npu_operations'], 'operation')} in {count(build['npu_partitions'], 'partition')}"
    yield "CPU", ", ".join(name.partition("::")[2].removesuffix(".out") for name in build["cpu_operators"]) or "nothing"
    if build["npu_partitions"]:
        yield "cycles", f"{estimate['cycles']:,} on the NPU, {estimate['seconds'] * 1000:,.3f} ms (Vela's estimate)"
        if estimate["assumes_weights_in_sram"]:
            yield "", f"it assumes the weights in SRAM, and this board keeps them in {estimate['weights_region']}"
    if reason := build["weights"]["fallback_reason"]:
        yield "weights", f"seeded, because {reason}"
    if accuracy := _accuracy_figures(build):
        yield "accuracy", _accuracy(accuracy, build["weights"]["untrained"])
    yield "verdict", _verdict(build)


def _accuracy_figures(build: _Build) -> Mapping[str, Any] | None:
    figures: Mapping[str, Any] | None = build.get("run", build.get("check", {})).get("accuracy")
    return figures


def _accuracy(figures: Mapping[str, Any], untrained: bool) -> str:
    text = f"largest error {figures['error']:.2%} against float PyTorch"
    if (top := figures["top_class"]) is not None:
        float_top = figures["float_top_class"]
        text += f"; top class {top}, {'as in float' if top == float_top else f'but {float_top} in float'}"
    return text + (" (untrained model)" if untrained else "")


def _verdict(build: _Build) -> str:
    if run := build.get("run"):
        return f"{'PASS' if run['passed'] else 'FAIL'}: {run['verdict']}"
    return f"built and {'checked' if 'check' in build else 'not checked'}; run=1 runs it"
