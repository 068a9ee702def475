"""Targets, system configs and memory modes."""

import json

import numpy as np
import pytest

from project import TWO_LAYER_CNN, Project
from ptekiln.firmware.image import Image
from ptekiln.target import TARGETS

SRAM, DDR = 0x31, 0x70  # the top byte of their addresses
VENDOR_INI = """
; Our board
[System_Config.Our Board]
core_clock=400e6
axi0_port=Sram
axi1_port=Dram
dram_clock_scale: 0.25
[Memory_Mode.Base]
const_mem_area=Axi1
arena_mem_area=Axi1
cache_mem_area=Axi0
[Memory_Mode.Sram_Only]
inherit=Memory_Mode.Base
arena_cache_size=65536
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("memory"))
    project.write("cnn.py", TWO_LAYER_CNN)
    return project


def places(result):
    addresses = Image.read(result.artifact("elf")).addresses
    return tuple(addresses.get(name, 0) >> 24 for name in ("model_pte", "kiln_scratch", "kiln_fast_scratch"))


@pytest.mark.slow
def test_all_eleven_npus_give_the_same_outputs(project):
    result = project.build("-j2", "model=cnn.py", f"target={','.join(TARGETS)}", "run=1")
    assert len(result.builds) == 11 and result.output.count("equal to the TOSA reference") == 11
    assert all(np.array_equal(result.outputs(index)[0], result.outputs(0)[0]) for index in range(11))


@pytest.mark.parametrize(
    ("target", "mode", "expected"),
    [
        ("ethos-u55-128", "Shared_Sram", (DDR, SRAM, 0)),
        ("ethos-u55-128", "Sram_Only", (DDR, SRAM, 0)),
        ("ethos-u65-256", "Dedicated_Sram_512KB", (DDR, DDR, SRAM)),
        ("ethos-u85-256", "Dedicated_Sram_384KB", (DDR, DDR, SRAM)),
        ("ethos-u85-256", "Shared_Sram", (DDR, SRAM, 0)),
    ],
)
def test_a_memory_mode_places_each_part(project, target, mode, expected):
    result = project.build("--model_name=cnn.py", f"--target={target}", f"--memory_mode={mode}")
    assert places(result) == expected and result.build["run"]["passed"]
    assert ("ddr stands in for the SRAM" in result.output) == (mode == "Sram_Only")


def test_a_system_config_changes_the_estimate(project):
    fast, slow = (
        project.build("--model_name=cnn.py", f"--system_config=Ethos_U55_{name}_Embedded").build["vela_estimate"]
        for name in ("High_End", "Deep")
    )
    assert slow["seconds"] > 1.5 * fast["seconds"]


def test_a_vendors_file_counts_by_its_contents_and_not_its_names(project):
    (project.folder / "our sdk").mkdir()
    (project.folder / "our sdk/véla.cfg").write_bytes(VENDOR_INI.replace("\n", "\r\n").encode("utf-8-sig"))
    flags = ["--config=our sdk/véla.cfg", "--system_config=our board", "--memory_mode=Sram_Only"]
    result = project.build("--model_name=cnn.py", "--target=ethos-u65-256", *flags)
    assert places(result) == (DDR, DDR, SRAM)
    assumed = json.loads(result.products()["vela_tables"])["partitions"][0]["summary"]
    assert assumed["core_clock"] == 400e6 and assumed["dram_bandwidth"] == pytest.approx(assumed["sram_bandwidth"] / 4)


@pytest.mark.slow
def test_mobilenet_runs_on_all_eleven(project):
    result = project.build("-j2", "model=mv2", "weights=seeded", f"target={','.join(TARGETS)}", "run=1")
    assert result.output.count("PASS: all 1,000 values equal to the TOSA reference") == 11


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "system_config"),
    [
        *(("ethos-u55-256", f"Ethos_U55_{name}_Embedded") for name in ("Deep", "High_End")),
        *(("ethos-u65-512", f"Ethos_U65_{name}") for name in ("Embedded", "Mid_End", "High_End", "Client_Server")),
        *(("ethos-u85-512", f"Ethos_U85_SYS_Flash_{name}") for name in ("Low", "High")),
        *(("ethos-u85-512", f"Ethos_U85_SYS_DRAM_{name}") for name in ("Low", "Mid", "High")),
    ],
)
@pytest.mark.parametrize("mode", ["Sram_Only", "Shared_Sram", "Dedicated_Sram", "Dedicated_Sram_512KB"])
def test_every_system_config_in_every_mode(project, target, system_config, mode):
    variables = ["model=cnn.py", f"target={target}", f"system_config={system_config}", f"memory_mode={mode}", "run=1"]
    if mode.startswith("Dedicated") and system_config.endswith(("Embedded", "Flash_Low", "Flash_High")):
        assert "which the NPU cannot write" in project.refuse(*variables).output
    else:
        assert project.build(*variables).build["run"]["passed"]
