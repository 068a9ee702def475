"""What stays on the CPU, what the build warns of, and kernels of the user's own."""

import numpy as np
import pytest

from project import NO_CACHE, ROOT, TWO_LAYER_CNN, Project

POOLED = """
    import torch
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.shrink = nn.Conv2d(3, 4, 1), nn.AvgPool2d(5, 4)

        def forward(self, x):
            features = self.conv(x)
            return self.shrink(features)

    ModelUnderTest = Net().eval()
    ModelInputs = (torch.randn(1, 3, 16, 16),)
"""
DISTANCES = """
    import torch

    class Net(torch.nn.Module):
        def forward(self, x):
            return torch.cdist(x, x + 1)

    ModelUnderTest = Net()
    ModelInputs = (torch.tensor([[0.0, 0.0], [4.0, 5.0]]),)
"""
DISTANCE_KERNEL = """
    #include <math.h>
    #include "runtime/call.h"

    KILN_OPERATOR(distances, "aten::_cdist_forward.out") {
        const kiln_tensor a = kiln_tensor_argument(call, 0), b = kiln_tensor_argument(call, 1), out = kiln_result(call);
        if (!kiln_check(call, a.rank == 2 && a.sizes[1] == 2, "only points in a plane")) {
            return false;
        }
        for (size_t at = 0; at < out.count; ++at) {
            const float *p = (const float *)a.data + at / b.sizes[0] * 2;
            const float *q = (const float *)b.data + at % b.sizes[0] * 2;
            ((float *)out.data)[at] = hypotf(p[0] - q[0], p[1] - q[1]);
        }
        return true;
    }
"""
IN_FLOAT = ["delegate=0", "quantize=0", "run=1"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fallbacks"))
    project.write("cnn.py", TWO_LAYER_CNN)
    project.write("distances.py", DISTANCES)
    return project


def test_an_operator_on_the_cpu_is_listed_with_its_place_reason_and_remedy(project):
    project.write("net.py", POOLED)
    result = project.build("model=net.py", "run=1")
    (entry,) = result.build["fallbacks"]
    assert entry["operator"] == "cortex_m::quantized_avg_pool2d_nhwc.out"
    assert (entry["module"], entry["source"]) == ("shrink", "net.py:11")
    assert "stride" in entry["reason"] and "U85" in entry["remedy"]
    assert "in shrink at net.py:11: return self.shrink(features)" in result.output

    project.edit("net.py", "import torch\n", "# a comment\nimport torch\n")
    refused = project.refuse("model=net.py", "fallback=error")
    assert "1 operator would run on the CPU" in refused.output and "net.py:12" in refused.output
    assert "LOWER" not in refused.stages
    assert project.build("model=net.py", "fallback=error", "target=ethos-u85-256").build["fallbacks"] == []


def test_an_embedding_is_traced_to_its_line_and_refuses_a_token_that_it_lacks(project):
    model = f"model={ROOT}/tests/models/embedding_intent.py"
    (lookup,) = (entry for entry in project.build(model).build["fallbacks"] if "index_select" in entry["operator"])
    assert lookup["source"].endswith("embedding_intent.py:14") and lookup["module"] == "table"
    assert "cannot take sample 1: IndexError" in project.refuse(model, "run=1", "input=1x6xi64=99999").output
    assert "cannot take calibration sample 1" in project.refuse(model, "calibration=1x6xi64=99999").output


def test_delegation_without_quantization_warns(project):
    output = project.build("model=cnn.py", "quantize=0", NO_CACHE).output
    assert "nothing runs on the NPU, which takes only integers" in output


def test_train_mode_and_constant_calibration_data_warn(project):
    source = TWO_LAYER_CNN.replace("nn.ReLU()", "nn.Dropout()").replace(".eval()", "").replace("randn", "ones")
    project.write("careless.py", source)
    output = project.build("model=careless.py").output
    assert "is in train mode, which changes its Dropout" in output and "input 0 is 1 throughout" in output


def test_an_input_outside_the_calibrated_range_warns(project):
    np.save(project.folder / "pixels.npy", np.linspace(0, 255, 432).reshape(3, 12, 12))
    assert "spans 0 to 255, outside the calibrated" in project.build("model=cnn.py", "run=1", "input=pixels.npy").output
    assert "warning" not in project.build("model=cnn.py", "run=1").output


def test_a_missing_kernel_names_the_ways_out(project):
    output = project.refuse("model=distances.py", *IN_FLOAT).output
    assert "lacks: aten::_cdist_forward.out" in output and "runtime=executorch" in output and "kernels=" in output


def test_a_kernel_of_ones_own_runs_and_is_checked(project):
    project.write("my kernels.c", DISTANCE_KERNEL)
    (distances,) = project.build("model=distances.py", *IN_FLOAT, "kernels=my kernels.c").outputs()
    np.testing.assert_allclose(distances, np.sqrt([[2, 61], [25, 2]]), rtol=1e-6)
    project.edit("my kernels.c", "p[1] - q[1]", "p[1] + q[1]")
    wrong = project.refuse("model=distances.py", *IN_FLOAT, "kernels=my kernels.c")
    assert "the device and PyTorch's kernels disagree on output 0" in wrong.output
