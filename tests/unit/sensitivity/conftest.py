import numpy as np
import pytest
import torch

from ptekiln.frontend.quantize.preparation import prepare
from ptekiln.frontend.upstream import shortcuts
from ptekiln.options.table import LoweringOptions


@pytest.fixture
def prepared(tmp_path):
    """Quantizes a model on a stack of samples for each input. The captured model is `model.pt2` in `tmp_path`."""

    def quantize(model, *stacks, **options):
        examples = tuple(stack[:1].clone() for stack in stacks)
        torch.export.save(torch.export.export(model, examples), tmp_path / "model.pt2")
        calibration = [[tmp_path / f"{index}.npy"] for index in range(len(stacks))]
        for (path,), stack in zip(calibration, stacks, strict=True):
            np.save(path, stack.numpy())
        lowering = LoweringOptions.of(**{"quantize": "int8", **options})
        with shortcuts.applied():
            return prepare(tmp_path / "model.pt2", calibration, "ethos-u55", lowering)

    torch.manual_seed(0)
    return quantize
