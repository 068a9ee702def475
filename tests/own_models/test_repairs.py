"""Each repair gives a model that matches PyTorch. Without it, the build fails and names the stage."""

import runpy

import numpy as np
import pytest
import torch

from project import ROOT, Project
from sweeps import slow

MODEL = """
import torch
from torch import nn
from torch.nn import functional as F

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        {layers}

    def forward(self, x):
        {forward}

torch.manual_seed(0)
ModelUnderTest = Net().eval()
ModelInputs = ({example},)
"""
IMAGE = "torch.randn(1, 4, 8, 8)"
CONV = "self.conv = nn.Conv2d(4, 4, 3, padding=1)"
NORMS = f"{CONV}; self.a, self.b = nn.BatchNorm2d(4), nn.BatchNorm2d(4); self.a.running_var.fill_(9)"
LOWERING, QUANTIZER, STREAM = "lowering changed output", "quantizer changed output", "the command stream and the TOSA"
UNRUNNABLE = "the simulator cannot run partition"


def net(forward, layers=CONV, example=IMAGE):
    return MODEL.format(layers=layers, forward=forward, example=example)


def stored(name):
    return (ROOT / f"tests/models/{name}.py").read_text()


def case(repair, source, symptom, target="ethos-u55-128", *, quick=False):
    return pytest.param(repair, source, symptom, target, id=repair, marks=() if quick else pytest.mark.slow)


FUSED_QKV = net(
    "t = self.qkv(x).view(1, 6, 3, 2, 8).permute(2, 0, 3, 1, 4); return (t[0] @ t[1].mT).softmax(3) @ t[2]",
    "self.qkv = nn.Linear(16, 48)",
    "torch.randn(1, 6, 16)",
)
WRONG_WITHOUT = [
    case("fused_relu", stored("relu_cat"), LOWERING, quick=True),
    case("fused_relu", stored("tiny_unet"), LOWERING),
    case("sliced_matmul", stored("sliced_matmul"), STREAM, quick=True),
    case("sliced_matmul", FUSED_QKV, STREAM),
    case("sliced_matmul", FUSED_QKV, STREAM, "ethos-u85-256"),
    case("initial_state", stored("stateful_stream"), LOWERING, quick=True),
    case("transposed_table", net("return self.conv(x).sigmoid()"), UNRUNNABLE, "ethos-u55-32", quick=True),
    case("transposed_table", net("return self.conv(x).tanh()"), UNRUNNABLE, "ethos-u55-64"),
    case("in_place_write", net("y = self.conv(x); y[:, :2] += x[:, 2:]; return y"), QUANTIZER),
    case("shared_batch_norm", net("return self.a(self.conv(x)) + self.b(self.conv(-x))", NORMS), QUANTIZER),
    case(
        "int64_state",
        net(
            "self.calls.copy_(self.calls + 1); return x * self.calls", "self.register_buffer('calls', torch.tensor(1))"
        ),
        QUANTIZER,
    ),
    case("right_shift", net("return x >> 2", "pass", "torch.arange(-30, 30, dtype=torch.int32)"), "error: "),
    case("hardtanh_bounds", net("return F.hardtanh(x, -1, 1)"), "cannot lower the model"),
    case("sliced_window", net("return F.conv2d(x[:, 2:], self.conv.weight[:, :2], None, 1, 3, 3)"), STREAM),
    case("pooled_table", net("return F.avg_pool2d(self.conv(self.conv(x).tanh()), 2)"), "cannot lower the model"),
    case("split", net("a, b = self.conv(x).chunk(2, 1); return F.avg_pool2d(a, 5, 4), b.tanh()"), "partition wrongly"),
    case("clamped_concatenation", net("return torch.cat([self.conv(x).relu(), x], 3)"), STREAM),
    case("reshaped_minimum", net("return x.amin(1)", "pass", "torch.randn(2, 6, 10)"), STREAM),
    case("pass_through", net("return self.conv(x), x.clone()"), "error: "),
]
ON_THE_CPU_WITHOUT = [
    ("relu6", net("return self.conv(F.relu6(self.conv(9 * x)))")),
    ("pool1d", net("return F.avg_pool1d(F.max_pool1d(self.conv(x)[0], 2), 2)")),
    ("transpose_alias", net("return self.conv(self.conv(x).mT.movedim(2, 3))")),
    ("fused_relu", net("return torch.cat([F.hardtanh(self.conv(x), 0, 6), 9 * x], 1)")),
    ("global_pool", net("return F.avg_pool2d(self.conv(x), 8)")),
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("repairs"))


def assert_matches_pytorch(result):
    definitions = runpy.run_path(result.folder / "net.py")
    expected = torch.utils._pytree.tree_leaves(definitions["ModelUnderTest"](*definitions["ModelInputs"]))
    for actual, wanted in zip(result.outputs(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted.detach(), rtol=0, atol=0.04 * wanted.abs().max().item())


@pytest.mark.parametrize(("repair", "source", "symptom", "target"), WRONG_WITHOUT)
def test_a_miscompile_is_repaired_and_otherwise_caught(project, repair, source, symptom, target):
    project.write("net.py", source)
    result = project.build("model=net.py", f"target={target}", "run=1")
    assert repair in result.build["repairs"]
    assert_matches_pytorch(result)
    assert symptom in project.refuse("model=net.py", f"target={target}", f"skip_repairs={repair}").output


@pytest.mark.parametrize(
    ("repair", "source"),
    [ON_THE_CPU_WITHOUT[0], *(pytest.param(*other, marks=pytest.mark.slow) for other in ON_THE_CPU_WITHOUT[1:])],
    ids=[name for name, _ in ON_THE_CPU_WITHOUT],
)
def test_a_rewrite_keeps_the_model_on_the_npu(project, repair, source):
    project.write("net.py", source)
    result = project.build("model=net.py", "fallback=error", "run=1")
    assert repair in result.build["repairs"] and result.build["npu_partitions"] == 1
    assert_matches_pytorch(result)
    assert "would run on the CPU" in project.refuse("model=net.py", "fallback=error", f"skip_repairs={repair}").output


ATTENTION = "self.qkv = nn.Linear(16, 48); self.register_buffer('later', torch.ones(6, 6).triu(1).bool())"
MASKED = [
    "(q @ k.mT / 4).masked_fill(self.later, -1e9).softmax(-1) @ v",
    "F.scaled_dot_product_attention(q, k, v, is_causal=True)",
    "F.scaled_dot_product_attention(q, k, v, ~self.later)",
    "(q @ k.mT / 4 + torch.full((6, 6), -torch.inf).triu(1)).softmax(-1) @ v",
    "(q @ k.mT / 4 + self.later.float() * -10000).softmax(-1) @ v",
    "torch.where(self.later, torch.finfo(torch.float32).min, q @ k.mT / 4).softmax(-1) @ v",
]


@pytest.mark.parametrize("masked", [MASKED[0], *slow(*MASKED[1:])])
def test_a_mask_leaves_the_scores_their_precision(project, masked):
    project.write(
        "net.py", net(f"q, k, v = self.qkv(x).chunk(3, 2); return {masked}", ATTENTION, "torch.randn(1, 6, 16)")
    )
    assert_matches_pytorch(project.build("model=net.py", "target=ethos-u85-256", "run=1"))
    without = project.call("model=net.py", "target=ethos-u85-256", "skip_repairs=attention_mask")
    assert without.status or without.build["check"]["accuracy"]["error"] > 0.08


@pytest.mark.slow
def test_a_mask_that_is_also_an_output_is_left_alone(project):
    project.write("net.py", net("y = x.masked_fill(x < 0, -1e4); return y.softmax(1), y"))
    assert "attention_mask" not in project.build("model=net.py", "target=ethos-u85-256").build["repairs"]


def test_check_can_be_turned_off(project):
    project.write("net.py", stored("relu_cat"))
    assert "built and not checked" in project.build("model=net.py", "skip_repairs=fused_relu", "check=0").output


@pytest.mark.slow
@pytest.mark.parametrize("per_channel", [False, True])
def test_a_program_from_another_quantizer_is_delegated(project, per_channel):
    project.write("net.py", net("return self.conv(x).relu()"))
    project.python(
        """
        import sys
        import torch
        from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
        from net import ModelInputs, ModelUnderTest

        config = xnnpack.get_symmetric_quantization_config(is_per_channel=sys.argv[1] == "True")
        quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
        observed = prepare_pt2e(torch.export.export(ModelUnderTest, ModelInputs).module(check_guards=False), quantizer)
        observed(*ModelInputs)
        torch.export.save(torch.export.export(convert_pt2e(observed), ModelInputs), "net.pt2")
        """,
        per_channel,
    )
    result = project.build("model=net.pt2", "fallback=error", "run=1")
    assert "already quantized" in result.line("LOWER") and "unmarked_quantization" in result.build["repairs"]
    assert_matches_pytorch(result)
    assert project.call("model=net.pt2", "fallback=error", "skip_repairs=unmarked_quantization").status
