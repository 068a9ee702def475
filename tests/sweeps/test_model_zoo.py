"""Every model in every flow."""

import itertools

import pytest

from builds.integration.test_runtimes import side_by_side
from builds.own_models import test_model_zoo as usual
from users_tree import Tree

MODELS = [
    *("attention_block", "audio_frontend", "autoencoder", "big_mean", "bilinear_resize", "channels_last"),
    *("embedding_intent", "imu_conv1d", "kws_dscnn", "lstm_forecast", "mask_where", "mbv3_block", "relu_cat"),
    *("sliced_matmul", "softmax_argmax", "stateful_stream", "tiny_resnet", "tiny_unet"),
]
EXECUTORCHS_MODELS = ["ds_cnn", "resnet8", "mobilenet_v1_025", "deep_autoencoder", "lstm", "Conv1D"]

project = usual.project


@pytest.mark.parametrize(("name", "flow"), [c for c in itertools.product(MODELS, usual.FLOWS) if c not in usual.QUICK])
def test_a_model_matches_pytorch(project, name, flow):
    usual.test_a_model_matches_pytorch(project, name, flow)


@pytest.mark.parametrize("flow", ["u55", "u85", "float"])
@pytest.mark.parametrize("name", EXECUTORCHS_MODELS)
def test_a_model_by_name_runs(project, name, flow):
    usual.test_a_model_by_name_runs(project, name, flow)


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("name", MODELS)
def test_generated_code_gives_lites_bytes(tmp_path, name, target):
    build = side_by_side(Tree(tmp_path), name, f"target={target}")
    assert build["runtime"] == "direct" or build["runtime_reason"].startswith(("the CPU runs", "the CPU casts"))
