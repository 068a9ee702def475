"""A camera's bytes, from the command line to the device."""

import runpy

import numpy as np
import pytest
import torch
from PIL import Image

from project import ROOT, Project

CAMERA = ROOT / "tests/models/camera.py"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("camera"))
    project.write("floats.py", CAMERA.read_text().replace(", dtype=torch.uint8)", ").float()"))
    frames = np.random.default_rng(0).integers(0, 256, (4, 3, 96, 96), np.uint8)
    np.save(project.folder / "frames.npy", frames)
    Image.fromarray(frames[0].transpose(1, 2, 0)).save(project.folder / "frame.png")
    return project


@pytest.mark.parametrize("variables", [[f"model={CAMERA}"], ["model=floats.py", "io=uint8", "layout=nhwc"]])
def test_the_cpu_does_not_touch_the_pixels(project, variables):
    samples = ["input=frame.png", "calibration=frames.npy", "dataset=frames.npy"]
    result = project.build(*variables, *samples, "benchmark=1")
    expected = runpy.run_path(CAMERA)["ModelUnderTest"](torch.from_numpy(np.load(project.folder / "frames.npy")[:1]))
    np.testing.assert_allclose(result.outputs()[0], expected.detach(), atol=0.06 * expected.abs().max().item())
    assert result.build["run"]["benchmark"]["min"] < 2000 and "warning" not in result.output
    assert "typedef uint8_t model_input0_t" in result.artifact("header").read_text()
