"""Each repair gives a model that matches PyTorch. Without it, the build fails or warns, and names the line."""

import runpy

import numpy as np
import pytest
import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from project import ROOT, Project
from ptekiln.options import repair_names
from unit.quantization import test_operators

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


def case(repair, source, symptom, target="ethos-u55-128"):
    return pytest.param(repair, source, symptom, target, id=repair)


WRONG_WITHOUT = [
    case("fused_relu", stored("relu_cat"), LOWERING),
    case("sliced_matmul", stored("sliced_matmul"), STREAM),
    case("initial_state", stored("stateful_stream"), LOWERING),
    case("transposed_table", net("return self.conv(x).sigmoid()"), UNRUNNABLE, "ethos-u55-32"),
    case("in_place_write", net("y = self.conv(x); y[:, :2] += x[:, 2:]; return y"), QUANTIZER),
    case("shared_batch_norm", net("return self.a(self.conv(x)) + self.b(self.conv(-x))", NORMS), QUANTIZER),
    case(
        "int64_state",
        net(
            "self.calls.copy_(self.calls + 1); return x * self.calls", "self.register_buffer('calls', torch.tensor(1))"
        ),
        QUANTIZER,
    ),
    case("right_shift", net("return x >> 2", "pass", "torch.arange(-30, 30, dtype=torch.int32)"), LOWERING),
    case("hardtanh_bounds", net("return F.hardtanh(x, -1, 1)"), "cannot lower the model"),
    case("sliced_window", net("return F.conv2d(x[:, 2:], self.conv.weight[:, :2], None, 1, 3, 3)"), STREAM),
    case("sliced_rescale", net("return torch.maximum(x[:, 1:3], 3 * x[:, 2:])"), STREAM),
    case("pooled_table", net("return F.avg_pool2d(self.conv(self.conv(x).tanh()), 2)"), "cannot lower the model"),
    case("split", net("a, b = self.conv(x).chunk(2, 1); return F.avg_pool2d(a, 4), b.tanh()"), "partition wrongly"),
    case("clamped_concatenation", net("return torch.cat([self.conv(x).relu(), x], 3)"), STREAM),
    case("reshaped_minimum", net("return x.amin(1)", "pass", "torch.randn(2, 6, 10)"), STREAM),
    case("transposed_output", net("y = self.conv(x); return y, self.conv(y)"), "Vela kept 1 of the 2"),
    case("lost_output", net("y = x @ x.mT; return self.conv(y + y), y"), "Vela kept 1 of the 2", "ethos-u85-256"),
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
    assert any(wanted.nan_to_num().any() for wanted in expected), "two sides of zeros or NaN agree on nothing"
    for actual, wanted in zip(result.outputs(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted.detach(), rtol=0, atol=0.04 * wanted.abs().max().item())


@pytest.mark.parametrize(("repair", "source", "symptom", "target"), WRONG_WITHOUT)
def test_a_miscompile_is_repaired_and_otherwise_caught(project, repair, source, symptom, target):
    project.write("net.py", source)
    result = project.build("model=net.py", f"target={target}", "run=1")
    assert repair in result.build["repairs"]
    assert_matches_pytorch(result)
    backup = ",lost_output" if repair == "transposed_output" else ""
    without = project.call("model=net.py", f"target={target}", f"skip_repairs={repair}{backup}")
    assert symptom in without.output and f"leave {repair} out of skip_repairs" in without.output
    assert ("moved to the CPU: " in without.output) == (without.status == 0)
    assert without.status or without.build["check"]["accuracy"]["error"] < 0.04


@pytest.mark.parametrize(
    ("repair", "source"),
    ON_THE_CPU_WITHOUT,
    ids=[name for name, _ in ON_THE_CPU_WITHOUT],
)
def test_a_rewrite_keeps_the_model_on_the_npu(project, repair, source):
    project.write("net.py", source)
    result = project.build("model=net.py", "fallback=error", "run=1")
    assert repair in result.build["repairs"] and result.build["npu_partitions"] == 1
    assert_matches_pytorch(result)
    assert "would run on the CPU" in project.refuse("model=net.py", "fallback=error", f"skip_repairs={repair}").output


ATTENTION = "self.qkv = nn.Linear(16, 48); self.register_buffer('later', torch.ones(6, 6).triu(1).bool())"
MASKED = "(q @ k.mT / 4).masked_fill(self.later, -1e9).softmax(-1) @ v"


def test_a_mask_leaves_the_scores_their_precision(project, masked=MASKED):
    project.write(
        "net.py", net(f"q, k, v = self.qkv(x).chunk(3, 2); return {masked}", ATTENTION, "torch.randn(1, 6, 16)")
    )
    assert_matches_pytorch(project.build("model=net.py", "target=ethos-u85-256", "run=1"))
    without = project.call("model=net.py", "target=ethos-u85-256", "skip_repairs=attention_mask")
    if without.status:  # an infinite mask cannot be quantized at all
        assert "error: " in without.output and "Traceback" not in without.output and "LOWER" in without.stages
    else:
        assert without.build["check"]["accuracy"]["error"] > 0.08


def test_a_mask_that_is_also_an_output_is_left_alone(project):
    project.write("net.py", net("y = x.masked_fill(x < 0, -1e4); return y.softmax(1), y"))
    assert "attention_mask" not in project.build("model=net.py", "target=ethos-u85-256").build["repairs"]


def test_the_name_of_a_retired_repair_is_accepted_and_warns_once(project):
    result = project.build("model=qlinear", "target=ethos-u55-128,ethos-u55-64", "skip_repairs=batched_activation")
    assert result.output.count("warning: skip_repairs=batched_activation has no effect: Vela 5.2") == 1


def test_check_can_be_turned_off(project):
    project.write("net.py", stored("sliced_matmul"))
    assert "built and not checked" in project.build("model=net.py", "skip_repairs=sliced_matmul", "check=0").output


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_program_from_another_quantizer_is_delegated(project, per_channel):
    definitions = runpy.run_path(project.write("net.py", net("return self.conv(x).relu()")))
    model, inputs = definitions["ModelUnderTest"], definitions["ModelInputs"]
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=per_channel)
    quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
    observed = prepare_pt2e(torch.export.export(model, inputs).module(check_guards=False), quantizer)
    observed(*inputs)
    torch.export.save(torch.export.export(convert_pt2e(observed), inputs), project.folder / "net.pt2")

    result = project.build("model=net.pt2", "fallback=error", "run=1")
    assert "already quantized" in result.line("LOWER") and "unmarked_quantization" in result.build["repairs"]
    assert_matches_pytorch(result)
    assert "LOWER" in project.refuse("model=net.pt2", "fallback=error", "skip_repairs=unmarked_quantization").stages
    assert "LOWER" in project.refuse("model=net.pt2", "fallback=error", "skip_repairs=float_bias").stages


def test_every_repair_has_a_test():
    tabled = {case.id for case in WRONG_WITHOUT} | {name for name, _ in ON_THE_CPU_WITHOUT}
    in_test_vela_defects = {"transposed_constant", "nested_concatenation", "chained_tables", "transposed_concatenation"}
    in_test_16_bits = {
        "int16_scale",
        "bias_overflow",
        "log_softmax",
        "forked_accumulator",
        "int16_transposed_convolution",
    }
    tested = {*in_test_16_bits, *tabled, "attention_mask", "unmarked_quantization", *in_test_vela_defects}
    tested |= {"float_bias", "unfolded_batch_norm", "idle_dropout"}  # the last two in test_trained_files.py
    tested |= {case.values[0] for case in test_operators.CASES} | {"joined_state"}
    tested |= {repair for repair, *_ in test_operators.VELA_CASES} | {"int16_cumsum", "scatter_type"}
    tested |= {"exact_integers", "integer_types", "int64_result"}  # in test_integers.py
    tested |= {"byte_input", "integer_kernels"}  # in test_pixels.py and test_cortex_m.py
    assert tested == {*repair_names.IN_LOWER, *repair_names.IN_VELA}
