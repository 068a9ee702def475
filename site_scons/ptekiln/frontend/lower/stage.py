"""LOWER: quantize, partition and lower to TOSA."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ptekiln.base import files
from ptekiln.base.units import count
from ptekiln.frontend.diagnosis.lowering import lower_soundly
from ptekiln.frontend.diagnosis.quantizer import Recipe, quantize_soundly
from ptekiln.frontend.diagnosis.repairs import with_skipped_repairs
from ptekiln.frontend.lower import arm_backend
from ptekiln.frontend.sensitivity.collapses import find_collapses
from ptekiln.frontend.upstream import shortcuts
from ptekiln.hardware.targets import Target, first_of
from ptekiln.options import repair_names
from ptekiln.options.table import LoweringOptions
from ptekiln.program import pte
from ptekiln.program.fallback import AT_HOME
from ptekiln.program.findings import CpuOperator, Findings
from ptekiln.program.reference import save_references

log = logging.getLogger(__name__)


@shortcuts.applied()
def lower(
    *,
    exported: Path,
    calibration: Sequence[Sequence[Path]],
    family: str,
    options: LoweringOptions,
    lowered: Path,
    pytorch_outputs: Path,
    findings: Path,
    tosa: Path,
) -> str:
    shortcuts.warn_of_other_releases()
    recipe, delegate = Recipe(exported, calibration, family, options), options.delegate
    ready, faults = quantize_soundly(recipe)
    program, npu, result = ready.program, ready.npu, ready.result
    collapses = find_collapses(ready)
    lowering, faults = lower_soundly(recipe, ready, faults)
    data, cpu_operators = lowering.data, lowering.cpu_operators
    graph = pte.read(data)
    target = first_of(family)
    if delegate and target.accelerator and arm_backend.needs_quantization(program, npu):
        what = "no float operator" if graph.payloads else "nothing"
        log.warning("%s runs on the NPU, which takes only integers: try quantize=int8", what)
    elif delegate and target.accelerator and not graph.payloads:
        log.warning("nothing runs on the NPU")

    save_references(pytorch_outputs, lowering.answers)
    Findings(
        ready.specs,
        result.ranges,
        ready.has_state,
        lowering.repairs,
        cpu_operators,
        lowering.tosa_origins,
        has_float_model=result.has_float_model,
        collapses=collapses,
        faults=with_skipped_repairs(recipe, faults),
        family=family,
    ).save(findings)
    files.write(lowered, data)
    for index, partition in enumerate(graph.payloads):  # for the user's own tools
        files.write(tosa / f"partition{index}.tosa", partition)
    shares = _shares(target, len(graph.payloads), cpu_operators if delegate else [])
    return f"{result.description}, {shares}{repair_names.mention(lowering.repairs)}"


def _shares(target: Target, partitions: int, cpu_operators: Sequence[CpuOperator]) -> str:
    fallbacks = sum(call.reason != AT_HOME for call in cpu_operators)
    if target.is_core:
        return count(len(cpu_operators) - fallbacks, "int8 operator") + (f", {fallbacks} in float" if fallbacks else "")
    delegated = count(partitions, "NPU partition" if target.npu else "partition")
    return delegated + (f", {count(fallbacks, 'operator')} on the CPU" if fallbacks else "")
