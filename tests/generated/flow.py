"""Take a model's source through the stages of a build in this process, up to the choice of its CPU kernels."""

import contextlib
import io
from dataclasses import dataclass

import numpy as np

from ptekiln.base import typed_json
from ptekiln.execution.check_blame import check_or_blame
from ptekiln.execution.verdicts import CheckResult
from ptekiln.firmware.kernels import select_kernels
from ptekiln.frontend.lower.stage import lower
from ptekiln.frontend.reference.stage import run_lowered
from ptekiln.hardware.targets import Npu, instructions_of
from ptekiln.hardware.vela_settings import arm_config_path
from ptekiln.options.table import LoweringOptions
from ptekiln.program import estimates
from ptekiln.program.assemble import assemble, keep_lowered
from ptekiln.program.fallback import read_fallbacks
from ptekiln.program.faults import read_avoided_faults
from ptekiln.program.findings import Findings
from ptekiln.program.reference import load_references
from ptekiln.program.requirements import Requirements
from ptekiln.program.vela_blame import compile_or_blame
from stages import Stages


@dataclass
class Outcome:
    checked: CheckResult
    warnings: list  # of operators that LOWER moved to the CPU
    fallbacks: list
    repairs: list
    calls: list
    partitions: int


def capture(folder, source):
    stages = Stages(folder)
    stages.capture(stages.write("net.py", source).name)
    return folder / "out/exported.pt2"


def build(exported, target, **options):
    """Raises what the build would print. `target` is an NPU, or a target that has none."""
    npu = target if isinstance(target, Npu) else None
    folder, options = exported.parent, LoweringOptions.of(**{"quantize": "int8", **options})
    lowered, outputs, findings, reference, streams, tables, program, requirements, result = (
        folder / name
        for name in ["lowered", "outputs", "findings", "reference.npz", "streams", "tables", "pte", "needs", "result"]
    )
    sources = {"lowered": lowered, "findings": findings, "exported": exported}
    vela = {"config": arm_config_path(), "flags": npu.vela_flags if npu else (), "skip_repairs": options.skip_repairs}
    made = {"program": program, "requirements": requirements}
    with contextlib.redirect_stdout(io.StringIO()), contextlib.chdir(folder.parent):
        lower(**sources, calibration=[], family=target.family, options=options, pytorch_outputs=outputs, tosa=folder)
        run_lowered(lowered=lowered, pytorch_outputs=outputs, exported=exported, reference=reference)
        if npu:
            compile_or_blame(**sources, **vela, streams=streams, tables=tables)
            assemble(lowered=lowered, streams=streams, target=npu.name, flags=npu.vela_flags, **made)
        else:
            keep_lowered(lowered=lowered, instructions=instructions_of(target.name), **made)
        check_or_blame(**sources, **vela, **made, reference=reference, accelerator=npu, result=result)
        select_kernels("the model", needs := Requirements.load(requirements))
        return Outcome(
            typed_json.load(result, CheckResult),
            read_avoided_faults(findings, exported),
            read_fallbacks(findings, exported),
            [*Findings.load(findings).repairs, *(estimates.repairs(tables) if npu else ())],
            load_references(reference),
            needs.partitions,
        )


def run_generated_code(exported, outcome, host):
    """After `build`, for a core. Returns whether `direct` serves the program."""
    needs = Requirements.load(exported.parent / "needs")
    if needs.obstacle_to_direct:
        return False
    outputs = host.run((exported.parent / "pte").read_bytes(), needs.instructions, [c.inputs for c in outcome.calls])
    for actual, wanted in zip(outputs, (x for call in outcome.calls for x in call.lowered_outputs), strict=True):
        np.testing.assert_array_equal(actual, wanted)
    return True
