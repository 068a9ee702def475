"""MobileNetV2 from ExecuTorch's own lowering, on every target and in every memory mode."""

import functools
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from npu.programs import compile_tosa
from ptekiln.hardware.targets import NPUS

MODEL = Path(__file__).parents[2] / "models" / "mv2.py"
CASES = {
    f"{name}-{mode}": replace(target, memory_mode=mode)
    for name, target in NPUS.items()
    for mode in (target.memory_mode, "Shared_Sram", "Sram_Only")
}


@functools.cache
def lowered(family):
    """The TOSA, with seeded weights."""
    import torch

    from lowering import lower_to_tosa, quantize_int8
    from ptekiln.frontend.lower import arm_backend
    from ptekiln.frontend.upstream import shortcuts
    from ptekiln.program import pte

    torch.manual_seed(0)
    names = runpy.run_path(str(MODEL))
    model, inputs = names["ModelUnderTest"], names["ModelInputs"]
    # Without real statistics in the batch norms, the activations fade to nothing.
    torch.optim.swa_utils.update_bn([torch.randn(2, 3, 224, 224)], model)
    spec = arm_backend.compile_spec(family)
    with shortcuts.applied():
        [tosa] = pte.read(lower_to_tosa(quantize_int8(model, inputs, spec), inputs, spec)).payloads
    return tosa


@pytest.mark.parametrize("target", CASES.values(), ids=CASES)
def test_mobilenet_v2_is_bit_exact(target):
    image = np.random.default_rng(0).normal(0, 30, (1, 3, 224, 224)).clip(-128, 127).astype(np.int8)
    program = compile_tosa(lowered(target.family), [image], target)
    program.check(program.run())
