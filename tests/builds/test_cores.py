"""A Cortex-M with no NPU, from the command line to QEMU's MPS2 machines."""

import csv
import runpy
import subprocess

import numpy as np
import pytest
import torch

from project import ROOT
from ptekiln.hardware.targets import CORES
from users_tree import Tree

MODEL = ROOT / "tests/models/tiny_resnet.py"
NET = [f"model={MODEL}", "io=int8", "layout=nhwc"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Tree(tmp_path_factory.mktemp("cores"))


@pytest.fixture(scope="module")
def on_m4(project):
    return project.build(*NET, "target=cortex-m4", "profile=1", "report=1")


def test_every_core_gives_the_same_bytes(project, on_m4):
    result = project.build(*NET, f"target={','.join(CORES)}", "benchmark=1")
    assert len(result.lowerings) <= 2 and "warning" not in result.output  # one for each set of instructions
    assert all(np.array_equal(result.outputs(index)[0], on_m4.outputs()[0]) for index in range(len(CORES)))
    counts = {build["target"].removeprefix("cortex-"): build["instructions"] for build in result.builds}
    assert counts["m0plus"] > counts["m3"] > 1.5 * counts["m4"] > 3 * counts["m55"]
    assert "the code is for a cortex-m0plus, and mps2-an385 has a cortex-m3" in result.output


def test_they_are_pytorchs_within_quantization(on_m4):
    definitions = runpy.run_path(MODEL)
    with torch.no_grad():
        expected = definitions["ModelUnderTest"](*definitions["ModelInputs"]).numpy()
    np.testing.assert_allclose(on_m4.outputs()[0], expected, atol=0.06 * np.abs(expected).max())
    assert (on_m4.build["board"], on_m4.build["runtime"], on_m4.build["fallbacks"]) == ("mps2-an386", "direct", [])


def test_the_profile_counts_each_layer(on_m4):
    rows = list(csv.DictReader(on_m4.artifact("layers_csv").read_text(encoding="utf-8-sig").splitlines()))
    counts = [int(row["instructions (QEMU's count, not cycles)"]) for row in rows]
    assert sum(counts) == pytest.approx(on_m4.build["instructions"], rel=0.01)
    convolutions = [row for row in rows if "conv" in row["kernel"]]
    assert convolutions and all(row["module"] and "tiny_resnet.py:" in row["source"] for row in convolutions)
    assert "Instructions<small>QEMU" in on_m4.artifact("report").read_text()


def test_lite_runs_the_same_program_and_traces_it(project, on_m4):
    traced = project.build(*NET, "target=cortex-m4", "etdump=1", "run=1")
    assert traced.build["runtime"] == "lite" and traced.products()["pte"] == on_m4.products()["pte"]
    assert np.array_equal(traced.outputs()[0], on_m4.outputs()[0])
    slowest = traced.build["profile"]["operators"][0]
    assert "conv2d" in slowest["operator"] and slowest["module"] and traced.build["profile"]["unit"] == "instructions"


def test_so_does_executorchs_runtime(project, on_m4):
    result = project.build(*NET, "target=cortex-m4", "runtime=executorch", "board=host", "run=1")
    assert np.array_equal(result.outputs()[0], on_m4.outputs()[0])


def test_a_budget_of_instructions(project, on_m4):
    limit = on_m4.build["instructions"]
    assert project.build(*NET, "target=cortex-m4", f"max_instructions={limit}").build["within_budget"]
    output = project.refuse(*NET, "target=cortex-m4", f"max_instructions={limit - 1}").output
    assert f"instructions (QEMU's count): {limit:,}, which is 1 over max_instructions" in output


def test_its_library_needs_no_driver(project, on_m4):
    library = project.build(*NET, "board=mps2-an386", "library=net").artifact("library")
    symbols = subprocess.check_output(["arm-none-eabi-nm", library], text=True)
    assert "net_run" in symbols and "ethosu" not in symbols


def test_a_program_that_executorch_lowered_itself_runs(project):
    project.python((ROOT / "tests/stock_cortex_m.py").read_text(), MODEL, "stock.pte", "x.npy", "y.npy")
    result = project.build("model=stock.pte", "target=cortex-m55", "run=1", "input=x.npy")
    expected = np.load(project.folder / "y.npy")
    np.testing.assert_allclose(result.outputs()[0], expected, atol=0.03 * np.abs(expected).max())


def test_accuracy_on_a_data_set(project):
    definitions = runpy.run_path(MODEL)
    samples = torch.randn(24, *definitions["ModelInputs"][0].shape[1:], generator=torch.Generator().manual_seed(0))
    np.save(project.folder / "set.npy", samples.numpy())
    data = [f"model={MODEL}", "target=cortex-m4", "calibration=set.npy", "dataset=set.npy"]
    evaluation = project.build(*data, "min_snr=25dB").build["evaluation"]
    assert evaluation["samples"] == 24 and len(evaluation["layers"]) > 3
    assert "<- chosen" in project.build(*data, "tune=accuracy", "min_snr=25dB").output


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (["board=mps2-an385", "target=cortex-m4"], "mps2-an385 has a cortex-m3, which cannot run code for a cortex-m4"),
        (["board=mps2-an386", "target=ethos-u55-64"], "mps2-an386 has no NPU"),
        (["target=cortex-m4", "quantize=a16w8"], "cortex-m4 cannot take quantize=a16w8"),
        (["target=cortex-m55", "executor=fvp", "run=1"], "executor=fvp is for Ethos-U targets"),
        (["target=cortex-m4", "tune=sram"], "tune searches Vela's settings"),
    ],
)
def test_refusals(project, variables, message):
    assert message in project.refuse("model=add", *variables).output
