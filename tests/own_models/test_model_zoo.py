"""Models of the usual kinds, from the command line to the device, against PyTorch."""

import runpy

import numpy as np
import pytest
import torch

from project import ROOT, Project

MODELS = [
    *("attention_block", "audio_frontend", "autoencoder", "big_mean", "bilinear_resize", "channels_last"),
    *("embedding_intent", "imu_conv1d", "kws_dscnn", "lstm_forecast", "mask_where", "mbv3_block", "relu_cat"),
    *("sliced_matmul", "softmax_argmax", "stateful_stream", "tiny_resnet", "tiny_unet"),
]
EXECUTORCHS_MODELS = ["ds_cnn", "resnet8", "mobilenet_v1_025", "deep_autoencoder", "lstm", "Conv1D"]
FLOWS = {
    "u55": ["target=ethos-u55-128"],
    "u85": ["target=ethos-u85-256"],
    "a16w8": ["target=ethos-u85-256", "quantize=a16w8"],
    "float": ["delegate=0", "quantize=0"],
    "executorch": ["runtime=executorch", "board=host"],
}
QUICK = [("imu_conv1d", "u55"), ("embedding_intent", "u85"), ("mask_where", "float"), ("autoencoder", "a16w8")]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("zoo"))


@pytest.mark.parametrize(
    ("name", "flow"),
    [pytest.param(m, flow, marks=() if (m, flow) in QUICK else pytest.mark.slow) for m in MODELS for flow in FLOWS],
)
def test_a_model_matches_pytorch(project, name, flow):
    path = ROOT / f"tests/models/{name}.py"
    result = project.build(f"model={path}", "run=1", *FLOWS[flow])
    torch.manual_seed(0)
    definitions = runpy.run_path(path)
    expected = torch.utils._pytree.tree_leaves(definitions["ModelUnderTest"](*definitions["ModelInputs"]))
    for actual, wanted in zip(result.outputs(), expected, strict=True):
        error = (1e-4 if flow == "float" else 0.06) * wanted.float().abs().max().item()
        np.testing.assert_allclose(actual.astype(float), wanted.detach().double(), rtol=0, atol=error)


@pytest.mark.slow
@pytest.mark.parametrize("flow", ["u55", "u85", "float"])
@pytest.mark.parametrize("name", EXECUTORCHS_MODELS)
def test_a_model_by_name_runs(project, name, flow):
    run = project.build(f"model={name}", "run=1", *FLOWS[flow]).build["run"]
    assert run["passed"] and run["accuracy"]["error"] < (1e-4 if flow == "float" else 0.06)
