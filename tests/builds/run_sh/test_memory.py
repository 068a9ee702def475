"""Targets, system configs and memory modes."""

import json

import numpy as np
import pytest

from project import TWO_LAYER_CNN, Project
from ptekiln.firmware.image import Image
from ptekiln.hardware.targets import NPUS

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
    return tuple(addresses.get(name, 0) >> 24 for name in ("kiln_net_constants", "kiln_scratch", "kiln_fast_scratch"))


def test_all_eleven_npus_give_the_same_outputs(project):
    result = project.build("-j2", "model=cnn.py", f"target={','.join(NPUS)}", "run=1")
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


def test_an_arena_in_flash_is_refused(project):
    variables = ["target=ethos-u85-512", "system_config=Ethos_U85_SYS_Flash_Low", "memory_mode=Dedicated_Sram"]
    assert "which the NPU cannot write" in project.refuse("model=cnn.py", *variables).output
