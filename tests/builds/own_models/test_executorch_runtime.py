"""`runtime=executorch`. On the host it is the wheel's runtime. For a board, only our side is compiled."""

import re
import subprocess

import numpy as np
import pytest

from builds.own_models.test_fallbacks import DISTANCES
from project import ROOT, TWO_LAYER_CNN, Project
from ptekiln.base.files import package_folder
from ptekiln.firmware.executorch_kernels import known_kernels

WHEEL = package_folder("executorch")
ON_HOST = ["runtime=executorch", "executor=host", "run=1"]
# In place of an installation for a Cortex-M: the wheel's headers, and libraries with nothing in them.
STAND_IN_PACKAGE = """
    add_library(executorch INTERFACE IMPORTED)
    target_link_options(executorch INTERFACE
      "-L${CMAKE_CURRENT_LIST_DIR}" LINKER:--unresolved-symbols=ignore-all LINKER:--emit-relocs
    )
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("executorch"))
    project.write("cnn.py", TWO_LAYER_CNN)
    project.write("distances.py", DISTANCES)
    return project


def test_our_npu_backend_runs_in_it(project):
    result = project.build("model=cnn.py", *ON_HOST)
    assert "1 simulated NPU invocation" in result.output and "equal to the TOSA reference" in result.output
    (runner,) = project.folder.glob("build/*/cnn*/host*/*/firmware.elf")
    assert "libexecutorch.so" in subprocess.check_output(["readelf", "-d", runner], text=True)
    assert np.array_equal(result.outputs()[0], project.build("model=cnn.py", "run=1").outputs()[0])


def test_it_has_a_kernel_that_lite_lacks(project):
    (distances,) = project.build("model=distances.py", "delegate=0", "quantize=0", *ON_HOST).outputs()
    np.testing.assert_allclose(distances, np.sqrt([[2, 61], [25, 2]]), rtol=1e-6)


def test_each_runtime_is_held_to_its_own_order_of_equal_scores(project):
    project.write(
        "ties.py",
        """
        import torch
        class Best(torch.nn.Module):
            def forward(self, scores):
                return scores.topk(5).indices
        ModelUnderTest, ModelInputs = Best(), (torch.arange(144.0) % 3,)
        """,
    )
    options = ["model=ties.py", "delegate=0", "quantize=0"]
    assert project.build(*options, "executor=host", "run=1").outputs()[0].tolist() == [2, 5, 8, 11, 14]
    assert set(project.build(*options, *ON_HOST).outputs()[0] % 3) == {2}


def test_state_starts_again_after_a_bundles_cases(project):
    np.save(project.folder / "x.npy", np.random.default_rng(0).uniform(-1, 1, (3, 1, 4, 2)))
    result = project.build(f"model={ROOT}/tests/models/stateful_stream.py", "bundleio=1", "input=x.npy", *ON_HOST)
    assert "of 7 calls" in result.build["run"]["verdict"]


def test_it_has_our_cortex_m_kernels(project):
    assert project.build("model=cnn.py", "qdq_fusion_op=1", *ON_HOST).build["run"]["passed"]


@pytest.fixture(scope="module")
def prefix(project):
    package = project.write("my prefix/lib/cmake/ExecuTorch/executorch-config.cmake", STAND_IN_PACKAGE).parent
    for library in ("libstdc++.a", "libstdc++_nano.a"):
        (package / library).write_text("!<arch>\n")
    (project.folder / "my prefix/include").symlink_to(WHEEL / "include")
    return ["runtime=executorch", "executorch_prefix=my prefix"]


def functions(*listing):
    """By name alone: a board's integer types are spelt differently."""
    symbols = subprocess.check_output(listing, text=True)
    return set(re.findall(r" \w ((?:torch|executorch)::[\w:~]+)", symbols))


def called_for_a_board(result):
    return functions("arm-none-eabi-nm", "--demangle", "--undefined-only", result.artifact("elf"))


def in_the_wheel():
    return functions("nm", "--demangle", "--dynamic", "--defined-only", *WHEEL.glob("lib/libexecutorch*.so"))


def test_for_a_board_it_registers_only_the_models_kernels(project, prefix):
    result = project.build("model=cnn.py", "select_ops_list=aten::topk,aten::_cdist_forward", *prefix)
    called = called_for_a_board(result)
    kernels = {name.rpartition("::")[2] for name in called if "::native::" in name}
    assert kernels == {"quantize_per_tensor_out", "dequantize_per_tensor_out", "topk_values", "_cdist_forward_out"}
    assert "executorch::runtime::register_backend" in called and called <= in_the_wheel()
    assert "kiln_quantize" not in result.artifact("map").read_text()


def test_every_kernel_can_be_registered(project, prefix):
    operators = list(known_kernels())
    result = project.build("model=cnn.py", "qdq_fusion_op=1", f"select_ops_list={','.join(operators)}", *prefix)
    assert len(called_for_a_board(result)) > 200
