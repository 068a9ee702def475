"""A `.tflite` on the one path. The expected bytes come from TFLite Micro, called here and not through the product."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from project import ROOT
from small_tflite import INPUT_SHAPE, Writer, small_lstm, small_tflite
from unit.tflite.comparison import in_tflite_micro
from users_tree import Tree

NET = "model=net.tflite"
INPUT_GRID, OUTPUT_GRIDS = (0.02, 3), [(0.1, -20), (1 / 256, -128)]
LEVELS = np.random.default_rng(1).integers(-128, 128, INPUT_SHAPE, np.int8)
SPLIT = "vela_flags=--ignore-ops=MAX_POOL_2D"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Tree(tmp_path_factory.mktemp("tflite"))
    (project.folder / "net.tflite").write_bytes(small_tflite())
    np.save(project.folder / "x.npy", (LEVELS.astype(np.float32) - INPUT_GRID[1]) * INPUT_GRID[0])
    return project


def assert_equals_tflite_micro(result, index=0):
    expected = in_tflite_micro(small_tflite(), [[LEVELS]], 2)
    for floats, levels, (scale, zero_point) in zip(result.outputs(index), expected, OUTPUT_GRIDS, strict=True):
        np.testing.assert_array_equal(np.round(floats / scale) + zero_point, levels)


def compiled_by_vela(project, npu):
    flags = [f"--accelerator-config={npu}", f"--output-dir={npu}", "--config=Arm/vela.ini", "--memory-mode=Shared_Sram"]
    command = [sys.executable, "-m", "ethosu.vela", "net.tflite", *flags, "--system-config=Ethos_U55_High_End_Embedded"]
    subprocess.run(command, cwd=project.folder, check=True, capture_output=True)
    return f"model={npu}/net_vela.tflite"


def test_npus_and_cores_give_tflite_micros_bytes(project):
    targets = ["ethos-u55-128", "ethos-u65-256", "ethos-u85-256", "cortex-m4", "cortex-m55"]
    result = project.build(NET, f"target={','.join(targets)}", "input=x.npy", "run=1")
    assert result.output.count("values equal to TFLite Micro") == len(targets) and "warning" not in result.output
    for index, build in enumerate(result.builds):
        assert_equals_tflite_micro(result, index)
        assert build["runtime"] == "direct" and not build["fallbacks"]


@pytest.mark.parametrize("runtime", ["direct", "lite"])
def test_what_vela_leaves_runs_between_its_partitions(project, runtime):
    result = project.build(NET, SPLIT, f"runtime={runtime}", "input=x.npy", "run=1")
    assert_equals_tflite_micro(result)
    (fallback,) = result.build["fallbacks"]
    assert (fallback["source"], fallback["code"]) == ("operator 1", "MAX_POOL_2D")
    assert "in 2 partitions" in result.output
    assert "1 operator would run on the CPU" in project.refuse(NET, SPLIT, "fallback=error").output


def test_no_stage_imports_torch(project):
    project.write("no_torch/torch.py", "raise ImportError('torch was imported')")
    blocked = Tree(project.folder / "blocked", shares_cache=False)
    blocked.environment["PYTHONPATH"] += f":{project.folder}/no_torch"
    shutil.copy(project.folder / "net.tflite", blocked.folder)
    assert "equals TFLite Micro" in blocked.build(NET, "sources=net", "worker=0").line("CHECK")


def test_without_its_wheel_the_build_says_unchecked(project):
    project.write("no_wheel/sitecustomize.py", "import sys\nsys.modules['tflite_micro'] = None")
    lacking = Tree(project.folder / "lacking", shares_cache=False)
    lacking.environment["PYTHONPATH"] += f":{project.folder}/no_wheel"
    shutil.copy(project.folder / "net.tflite", lacking.folder)
    output = lacking.build(NET, "sources=net", "worker=0").output
    assert "unchecked: TFLite Micro is not installed" in output


def test_a_file_that_vela_compiled_runs_on_its_own_npu_only(project):
    model = compiled_by_vela(project, "ethos-u55-64")
    result = project.build(model, "target=ethos-u55-64", "input=x.npy", "run=1")
    assert_equals_tflite_micro(result)
    assert "unchecked against TFLite Micro" in result.output
    assert "was compiled for ethos-u55-64, and target is ethos-u55-128" in project.refuse(model).output
    assert "is compiled for an Ethos-U, and cortex-m4 has none" in project.refuse(model, "target=cortex-m4").output
    assert "give the file from before Vela" in project.refuse(model, "target=ethos-u55-64", "tune=sram").output


def test_an_lstm_keeps_its_state(project):
    (project.folder / "lstm.tflite").write_bytes(small_lstm())
    output = project.build("model=lstm.tflite", "target=ethos-u55-128,cortex-m4", "run=1").output
    assert output.count("of 4 calls equal to TFLite Micro") == 2


def test_a_pictures_bytes_are_the_inputs_levels(project):
    Image.fromarray((LEVELS[0].astype(int) + 128).astype(np.uint8)).save(project.folder / "x.png")
    assert_equals_tflite_micro(project.build(NET, "input=x.png", "run=1"))


def test_a_library_keeps_the_files_ends(project):
    project.build(NET, "library=net", "output=out")
    header = (project.folder / "out/net.h").read_text()
    assert '#define NET_INPUT0_NAME "tensor0"' in header and "typedef int8_t net_input0_t;" in header
    assert "#define NET_INPUT0_SHAPE {1, 12, 12, 3}" in header and "#define NET_INPUT0_ZERO_POINT (3)" in header


def test_a_retrained_file_fits_a_shipped_library(project):
    shipped = project.build(NET, "library=slot", "pte_placement=0x70100000", "reserve=25%").artifact("library")
    (project.folder / "retrained.tflite").write_bytes(small_tflite(seed=1))
    assert project.build("model=retrained.tflite", f"fits={shipped}").artifact("update").stat().st_size


def test_the_profile_and_the_report_name_its_operators(project):
    result = project.build(NET, "profile=1", "report=1", "max_cycles=1000000")
    rows = list(csv.DictReader(result.artifact("layers_csv").read_text(encoding="utf-8-sig").splitlines()))
    assert {row["source"] for row in rows} >= {f"operator {number}" for number in range(4)}
    assert "tensor4" in result.artifact("report").read_text() and result.build["within_budget"]


def test_a_search_and_its_configuration(project):
    searched = project.build(NET, "tune=sram", "vary=memory_mode", "output=tuned")
    assert "the program equals TFLite Micro" in searched.output
    (configuration,) = project.folder.glob("tuned/*.json")
    assert json.loads(configuration.read_text())["model"].endswith("net.tflite")
    output = project.build("configs=tuned", "run=1").output
    assert "PASS" in output and "warning" not in output


def test_accuracy_on_pictures(project):
    writer = Writer()
    source = writer.tensor((1, 2, 2, 1), 1.0, -128)  # as for a model that was trained on 0 to 255
    shape = writer.constant(np.array([1, 4], np.int32), [])
    scores = writer.operator("RESHAPE", None, {}, [source, shape], writer.tensor((1, 4), 1.0, -128))
    (project.folder / "brighter.tflite").write_bytes(writer.finish([source], [scores]))
    for side, pixels in enumerate([[[90, 60], [60, 60]], [[60, 90], [60, 60]]]):
        (project.folder / f"sides/{side}").mkdir(parents=True)
        Image.fromarray(np.array(pixels, np.uint8)).save(project.folder / f"sides/{side}/a.png")
    result = project.build("model=brighter.tflite", "target=cortex-m4", "dataset=sides")
    assert result.build["evaluation"]["accuracy"] == 1


def test_a_variable_that_cannot_apply_says_so(project):
    output = project.build(NET, "weights=seeded", "calibration=x.npy", "quantize=a16w8", "check=0").output
    assert "so weights, calibration and quantize will not be used" in output and output.count("warning") == 1
    assert "tune=accuracy cannot change" in project.refuse(NET, "tune=accuracy", "dataset=x.npy").output
    assert "vary=io cannot change" in project.refuse(NET, "tune=sram", "vary=io").output
    assert "not for TOSA" in project.refuse(NET, "target=TOSA-1.0+INT").output


def test_check_names_the_first_tensor_that_differs(project, tmp_path):
    edited = Tree(tmp_path, shutil.copytree(ROOT / "site_scons", tmp_path / "package"), shares_cache=False)
    edited.edit("package/ptekiln/tflite/operators/windows.py", "source.scale * step /", "source.scale * step * 1.1 /")
    output = edited.refuse(f"model={project.folder}/net.tflite", "target=cortex-m4", "sources=net", "worker=0").output
    assert "first on the result of CONV_2D (operator 0, which writes tensor3)" in output
