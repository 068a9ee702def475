"""A `.tflite` on every NPU and core, and in every memory mode."""

import pytest

from project import Project
from ptekiln.hardware.targets import CORES, NPUS
from small_tflite import small_lstm, small_tflite


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tflite"))
    (project.folder / "net.tflite").write_bytes(small_tflite())
    (project.folder / "lstm.tflite").write_bytes(small_lstm())
    return project


@pytest.mark.parametrize("target", [*NPUS, *CORES])
def test_every_target(project, target):
    output = project.build("model=net.tflite,lstm.tflite", f"target={target}", "run=1").output
    assert output.count("equal to TFLite Micro") == 2


@pytest.mark.parametrize("mode", ["Sram_Only", "Shared_Sram", "Dedicated_Sram_384KB"])
def test_every_memory_mode_with_two_partitions(project, mode):
    variables = ["target=ethos-u85-256", f"memory_mode={mode}", "vela_flags=--ignore-ops=MAX_POOL_2D", "run=1"]
    assert "equal to TFLite Micro" in project.build("model=net.tflite", *variables).output
