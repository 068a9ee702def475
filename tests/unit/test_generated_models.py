"""A few random models build, and agree with PyTorch. tests/generated/sweep.py runs as many as one likes."""

import pytest

from generated import flow
from generated.models import model_source
from generated.sweep import SETTINGS
from ptekiln.hardware.targets import NPUS, TARGETS


def test_a_seed_gives_one_model():
    assert model_source(7) == model_source(7) != model_source(8)


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5, 7, 10, 11])
def test_a_generated_model_passes_every_check(tmp_path, seed):
    target, quantize = SETTINGS[seed % len(SETTINGS)]
    outcome = flow.build(flow.capture(tmp_path, model_source(seed)), NPUS[target], quantize=quantize)
    assert not outcome.checked.unchecked and outcome.checked.accuracy.error < 0.1


@pytest.mark.parametrize("seed", [0, 1, 2, 9])
def test_so_does_one_on_a_core(tmp_path, seed):
    outcome = flow.build(flow.capture(tmp_path, model_source(seed)), TARGETS["cortex-m4"])
    assert not outcome.warnings and outcome.checked.accuracy.error < 0.1
