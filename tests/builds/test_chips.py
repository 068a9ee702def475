"""A chip by its name: does the model fit, how fast is it, and is it right? No chip has run these."""

import json
import subprocess

import pytest

from project import TWO_LAYER_CNN, Project
from ptekiln.firmware.image import Image

# Scratch holds the input and the output, of 1.1 MiB each: more than the Corstone's SRAM, and less than the chip's.
WIDE = """
    import torch

    ModelUnderTest = torch.nn.Conv2d(16, 16, 1).eval()
    ModelInputs = (torch.randn(1, 16, 256, 280),)
"""
# The Corstone's own map and peripherals, but no emulator: so the runtime library is one that other tests have built.
UNEMULATED = """
    format = 1
    cpu = "cortex-m55"
    stack = "16 KiB"
    npu = { target = "ethos-u55-128", base = 0x4810_2000, irq = 56 }
    uart = { base = 0x4930_3000 }
    startup = "clocks é.c"

    [regions]
    rom = { origin = 0x0100_0000, size = "1 MiB", holds = ["code", "model"], npu_port = "axi1" }
    ram = { origin = 0x0400_0000, size = "3 MiB", holds = ["data", "stack", "scratch"], npu_port = "axi0" }
    psram = { origin = 0x0800_0000, size = "8 MiB", holds = ["arena", "inputs"] }
"""
# Start-up has yet to give `marker` its value, so the run's log shows which came first.
CLOCKS = """
    #include "platform/platform.h"

    static volatile uint32_t marker = 7;
    static volatile uint32_t *const seen = (uint32_t *)0x11000000u;

    void kiln_board_init(void) {
        *seen = marker == 7 ? 2 : 1;
    }

    static __attribute__((constructor)) void report(void) {
        kiln_print("I the hook wrote %u\\n", *seen);
    }
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("chips"))
    project.write("cnn.py", TWO_LAYER_CNN)
    project.write("boards/clocks é.c", CLOCKS)
    project.write("boards/unemulated.toml", UNEMULATED)
    return project


@pytest.fixture(scope="module")
def on_himax(project):
    return project.build("model=cnn.py", "board=himax-we2", "run=1", "sources=cnn")


def test_one_word_gives_the_chips_npu_timing_and_memory(on_himax):
    build = on_himax.build
    assert (build["target"], build["system_config"]) == ("ethos-u55-64", "WE2_SRAM_Flash")
    assert build["vela_estimate"]["cycles"] / build["vela_estimate"]["seconds"] == pytest.approx(400e6, rel=0.01)
    assert build["memory"]["sram"]["size"] == 0x20_0000 - 0x1_F000
    image = Image.read(on_himax.artifact("elf"))
    assert image.addresses["kiln_net_constants"] == 0x3A20_0000
    scratch = image.sections[".scratch"]
    assert scratch.start % 32 == scratch.size % 32 == 0
    assert 'section(".bss.NoInit")' in (on_himax.artifact("sources") / "cnn.h").read_text()


def test_the_same_program_runs_on_the_corstone_and_says_so(on_himax):
    build = on_himax.build
    assert build["run"]["passed"] and (build["board"], build["ran_on"]) == ("himax-we2", "corstone-300")
    assert "on corstone-300" in on_himax.line("RUN")
    assert "ran on    corstone-300, which stands in for himax-we2" in on_himax.output
    assert "(on corstone-300, not on himax-we2)" in on_himax.output
    ran = Image.read(on_himax.artifact("elf").parent / "corstone-300/firmware.elf")
    linked = Image.read(on_himax.artifact("elf"))
    assert len({image.bytes_at(*image.objects["kiln_net_constants"]) for image in (ran, linked)}) == 1


def test_a_search_saves_a_configuration_for_the_chip(project, on_himax):
    project.build("model=cnn.py", "board=himax-we2", "tune=sram", "output=tuned")
    (saved,) = (project.folder / "tuned").glob("*.json")
    keys = json.loads(saved.read_text())
    assert keys["board"] == "himax-we2" and "config" not in keys
    result = project.build("configs=tuned", "run=1")
    assert (result.build["system_config"], result.build["ran_on"]) == ("WE2_SRAM_Flash", "corstone-300")
    assert "PASS on corstone-300, a stand-in" in result.output


def test_in_the_dsl_a_program_hands_its_board_on(tmp_path, on_himax):
    project = Project(tmp_path)
    project.write("cnn.py", TWO_LAYER_CNN)
    project.write("soft.toml", 'extends = "himax-we2"\ncpu = "cortex-m33"\nfloat_abi = "softfp"')
    project.write(
        "SConstruct",
        """
        import ptekiln

        env = Environment(tools=[ptekiln.generate])
        model = env.Model("cnn.py", cache=ARGUMENTS["cache"])
        program = env.Pte(model, board="himax-we2")
        print(program.target, env.Firmware(program).elf.dir.name)
        env.Firmware(env.Pte(model, target="ethos-u55-64"), board="himax-we2")

        from ptekiln.engine.action import action_of

        print(*action_of(env.ModelLibrary(env.Pte(model, board="soft.toml")).library).arguments["flags"])
        """,
    )
    output = project.build("-n").output
    assert "ethos-u55-64 himax-we2" in output
    assert "-mcpu=cortex-m33 -mthumb -mfloat-abi=softfp" in output
    assert output.count("warning: the program is not compiled with the Vela settings of himax-we2") == 1


def test_a_program_that_fits_the_board_but_not_the_corstones_sram(project):
    project.write("wide.py", WIDE)
    result = project.build("model=wide.py", "io=int8", "layout=nhwc", "board=boards/unemulated.toml", "run=1")
    assert result.build["memory"]["ram"]["parts"]["NPU scratch"] > 2 * 2**20
    assert result.build["run"]["passed"]
    assert "the hook" not in (project.folder / result.build["run"]["log"]).read_text()  # whose registers are the chip's


def test_what_does_not_fit_the_board_does_not_run(project):
    project.write("boards/small.toml", UNEMULATED.replace('"8 MiB"', '"1 KiB"'))
    result = project.refuse("model=cnn.py", "board=boards/small.toml", "run=1", "-k")
    assert "does not fit ethos-u55-128 on small: psram" in result.output and "run" not in result.build


def test_a_gdb_server_gets_the_boards_own_image(project):
    output = project.build("-n", "model=cnn.py", "board=himax-we2", "run=1", "remote=127.0.0.1:1").output
    assert "RUN" in output and "corstone" not in output


def test_an_fvps_corstone_stands_in_too(project):
    project.write("scratch/FVP-corstone/models/Linux64_GCC-9.3/FVP_Corstone_SSE-300_Ethos-U55", "").chmod(0o755)
    result = project.build("-n", "model=cnn.py", "board=himax-we2", "run=1", "executor=fvp", "scratch_dir=scratch")
    assert "on corstone-300" in result.line("RUN")


def test_the_boards_hook_runs_before_memory_is_set_up(project):
    project.write("boards/hooked.toml", 'extends = "corstone-300"\nstartup = "clocks é.c"')
    build = project.build("model=cnn.py", "board=boards/hooked.toml", "run=1").build
    assert "the hook wrote 1" in (project.folder / build["run"]["log"]).read_text() and "ran_on" not in build


def test_an_image_with_the_empty_dynsym_that_nuvotons_script_leaves(project):
    project.write("app.c", "void start(void) {}")
    project.write(
        "app.ld", "ENTRY(start) SECTIONS { .text 0x100000 : { *(.text) } .dynsym : { . = ALIGN(8); at = .; } }"
    )
    link = ["arm-none-eabi-gcc", "-mcpu=cortex-m55", "-nostdlib", "-Tapp.ld", "app.c", "-o", "app.elf"]
    subprocess.run(link, cwd=project.folder, check=True)
    assert "fits nuvoton-m55m1" in project.build("elf=app.elf", "board=nuvoton-m55m1").output
