"""One build of the summary, as a short table."""

from collections.abc import Iterator, Mapping
from typing import Any

from ptekiln.units import count, format_size

_Build = Mapping[str, Any]


def describe(build: _Build) -> str:
    title = f"{build['model']} on {build['target']}, {build['board']}: {build['artifacts']['elf']}"
    return "\n".join([title, *(f"  {heading:<9} {text}" for heading, text in _rows(build))])


def _rows(build: _Build) -> Iterator[tuple[str, str]]:
    for name, region in build.get("memory", {}).items():
        used, size = region["used"], region["size"]
        yield name, f"{format_size(used):>9} of {format_size(size):>9}  {used / size:4.0%}"
    estimate = build["vela_estimate"]
    yield "NPU", f"{count(estimate['npu_operations'], 'operation')} in {count(build['npu_partitions'], 'partition')}"
    yield "CPU", ", ".join(name.partition("::")[2].removesuffix(".out") for name in build["cpu_operators"]) or "nothing"
    if build["npu_partitions"]:
        yield "cycles", f"{estimate['cycles']:,} on the NPU, {estimate['seconds'] * 1000:,.3f} ms (Vela's estimate)"
    if reason := build["weights"]["fallback_reason"]:
        yield "weights", f"seeded, because {reason}"
    if accuracy := build.get("run", build.get("check", {})).get("accuracy"):
        yield "accuracy", _accuracy(accuracy, build["weights"]["untrained"])
    yield "verdict", _verdict(build)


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
