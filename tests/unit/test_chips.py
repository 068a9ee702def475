"""The chips that we name, and the keys of a board file that bring a chip's settings."""

from dataclasses import replace

import pytest

from in_process import refusal
from project import ROOT
from ptekiln.firmware.layout import lay_out
from ptekiln.graph.boards import default_target, find_board
from ptekiln.graph.programs import find_vela
from ptekiln.hardware.board import builtin_boards
from ptekiln.hardware.stand_in import standing_in
from ptekiln.hardware.targets import ARM_CONFIG, TARGETS
from ptekiln.options.table import ProgramOptions
from variables import parsed

# The NPU, the memory mode, and the regions of the program and of scratch.
CHIPS = {
    "alif-e7": ("ethos-u55-256", "Shared_Sram", "mram", "sram1"),
    "himax-we2": ("ethos-u55-64", "Shared_Sram", "flash", "sram"),
    "infineon-pse84": ("ethos-u55-128", "Sram_Only", "socmem", "socmem"),
    "nuvoton-m55m1": ("ethos-u55-256", "Shared_Sram", "flash", "sram"),
    "renesas-ra8p1": ("ethos-u55-256", "Sram_Only", "mram", "sram"),
}
USERS_INI = """
[System_Config.Ethos_U55_High_End_Embedded]
axi1_port=OffChipFlash
[Memory_Mode.Shared_Sram]
const_mem_area=Axi1
[Memory_Mode.Sram_Only]
"""


def vela_for(board, **options):
    return find_vela(ProgramOptions.of(board=board, **{"target": default_target(board), **options}))


def test_every_board_is_in_the_help_and_every_chip_has_its_sources_named():
    simulated = {"corstone-300", "corstone-320", "mps2-an385", "mps2-an386", "mps2-an500", "mps2-an505"}
    assert builtin_boards().keys() == {*CHIPS, *simulated}
    assert all(f"`{name}`" in ProgramOptions.board.help for name in builtin_boards())
    assert all(f"### `{name}`" in (ROOT / "docs/chips.md").read_text() for name in CHIPS)


@pytest.mark.parametrize("name", CHIPS)
def test_a_chip_brings_its_npu_and_its_memory(name):
    vela, board = vela_for(name), find_board(name).board
    homes = lay_out(board, vela.settings, None).homes
    assert (vela.npu.name, vela.settings.memory_mode, homes["model"], homes["scratch"]) == CHIPS[name]
    assert f"--config={name}.ini" in vela.settings.flags
    for mode, port in [("Shared_Sram", "axi1"), ("Sram_Only", "axi0")]:
        assert lay_out(board, vela_for(name, memory_mode=mode).settings, None).ports[0] == port


def test_the_users_own_vela_settings_win(tmp_path):
    def chosen(**options):
        flags = dict(flag.split("=") for flag in vela_for("infineon-pse84", **options).settings.flags)
        return flags["--config"], flags["--system-config"], flags["--memory-mode"]

    (tmp_path / "mine.ini").write_text(USERS_INI)
    assert chosen(config=tmp_path / "mine.ini") == ("mine.ini", "Ethos_U55_High_End_Embedded", "Sram_Only")
    assert chosen(config=ARM_CONFIG, memory_mode="Shared_Sram")[::2] == (ARM_CONFIG, "Shared_Sram")
    assert chosen(system_config="Ethos_U55_Deep_Embedded") == (ARM_CONFIG, "Ethos_U55_Deep_Embedded", "Sram_Only")


def test_a_board_file_extends_a_chip(tmp_path):
    (tmp_path / "mine.toml").write_text("""
        extends = "renesas-ra8p1"
        npu.irq = 4
        vela.memory_mode = "Shared_Sram"
        regions.ospi = { origin = 0x9000_0000, size = "64 MiB", npu_port = "axi1" }
    """)
    board, chip = find_board(tmp_path / "mine.toml").board, find_board("renesas-ra8p1").board
    assert (board.npu_irq, board.npu_base) == (4, chip.npu_base)
    assert board.regions[:-1] == chip.regions and board.regions[-1].name == "ospi"
    settings = vela_for(tmp_path / "mine.toml").settings
    assert (settings.system_config, settings.memory_mode) == ("RA8P1", "Shared_Sram")


def test_a_vela_file_beside_the_board_file_comes_before_ours(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "nuvoton-m55m1"')
    (tmp_path / "nuvoton-m55m1.ini").write_text(USERS_INI)
    assert vela_for(tmp_path / "mine.toml").ini.abspath == str(tmp_path / "nuvoton-m55m1.ini")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('extends = "himax-we"', "mine.toml:2: unknown board to extend: 'himax-we'; did you mean 'himax-we2'?"),
        ('vela.config = "absent.ini"', "mine.toml:2: vela: there is no file absent.ini"),
        ("vela.memory_mode = 3", "mine.toml:2: vela.memory_mode is 3; it must be text"),
        ('vela.memory_mode = "Shared_Sran"', "did you mean 'Shared_Sram'?"),
        ('sections = "himx"', "mine.toml:2: unknown sections preset 'himx'; did you mean 'himax'?"),
        ('startup = "absent.c"', "mine.toml:2: startup: there is no file absent.c"),
        ('startup = "clocks.S"', "it must be the path of a C file"),
        ('startup = "misspelt.c"', "misspelt.c must define void kiln_board_init(void)"),
        ('startup = "main.c"', "the name main.c is taken"),
    ],
)
def test_a_mistake_in_the_new_keys(tmp_path, line, message):
    first = "format = 1" if "extends" in line else 'extends = "himax-we2"'
    (tmp_path / "mine.toml").write_text(f"{first}\n{line}\n")
    (tmp_path / "misspelt.c").write_text("void kiln_init_board(void) {}")
    (tmp_path / "main.c").write_text("void kiln_board_init(void) {}")
    assert message in refusal(tmp_path, "model=add", "board=mine.toml", "sources=net")


def test_a_chips_own_image_is_not_run_on_the_corstone(tmp_path):
    (tmp_path / "app.elf").write_text("")
    output = refusal(tmp_path, "elf=app.elf", "board=alif-e7", "run=1")
    assert "alif-e7 cannot be run on QEMU" in output and "check it without run=1" in output


@pytest.mark.parametrize(
    ("preset", "target", "mode", "expected"),
    [
        ("mlek", "ethos-u55-128", "Shared_Sram", {"scratch": ".bss.NoInit.activation_buf_sram"}),
        ("mlek", "ethos-u55-128", "Shared_Sram", {"arena": ".bss.NoInit.activation_buf_dram"}),
        ("mlek", "ethos-u65-256", "Dedicated_Sram", {"scratch": ".bss.NoInit.activation_buf_dram"}),
        ("mlek", "ethos-u85-256", "Sram_Only", {"scratch": ".bss.NoInit.activation_buf_sram"}),
        ("executorch", "ethos-u55-128", "Shared_Sram", {"arena": ".bss.method_allocator_sec"}),
        ("infineon", "ethos-u55-128", "Sram_Only", {"model": ".cy_socmem_data"}),
        ("infineon", "ethos-u55-128", "Shared_Sram", {"model": ".rodata.kiln_model"}),
        ("mlek,scratch=.mine", "ethos-u65-256", "Dedicated_Sram", {"scratch": ".mine"}),
    ],
)
def test_a_preset_follows_the_memory_mode(preset, target, mode, expected):
    vela = vela_for(None, target=TARGETS[target], memory_mode=mode)
    assert expected.items() <= parsed("sections", preset).sections(vela.settings)._asdict().items()


def test_names_amend_the_boards_sections_and_a_preset_replaces_them():
    boards = find_board("himax-we2").sections
    assert parsed("sections", "model=.flash").over(boards).sections(None)[:2] == (".flash", ".bss.NoInit")
    assert parsed("sections", "plain").over(boards).sections(None).arena == ".bss.kiln_arena"


@pytest.mark.parametrize("corstone", ["corstone-300", "corstone-320"])
@pytest.mark.parametrize("name", CHIPS)
def test_a_stand_in_has_room_for_whatever_fits_the_chip(name, corstone):
    chip, usual = replace(find_board(name).board, stack_size=48 * 1024), find_board(corstone).board
    stand_in = standing_in(usual, chip)
    assert stand_in.stack_size == chip.stack_size
    for mode in ("Shared_Sram", "Sram_Only"):
        settings = vela_for(name, memory_mode=mode).settings
        ours, theirs = lay_out(stand_in, settings, None), lay_out(chip, settings, None)
        assert ours.ports == theirs.ports
        assert ours.home("vectors").origin == lay_out(usual, settings, None).home("vectors").origin
        assert all(ours.home(what).size >= theirs.home(what).size for what in theirs.homes.keys() - {"vectors"})
