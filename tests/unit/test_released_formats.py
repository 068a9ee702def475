"""What users stored with a release opens whole. That release wrote the files in tests/released, so never edit them."""

import json

import msgspec

from project import ROOT
from ptekiln.firmware.slot import slots_in
from ptekiln.hardware.board import read_board
from ptekiln.options.table import FirmwareOptions, ModelOptions, ProgramOptions
from ptekiln.results.budget import find_in_baseline
from ptekiln.results.result import Figures, Summary
from ptekiln.tuning.configuration import read_configuration

RELEASED = ROOT / "tests/released"


def test_a_board_file_of_format_1():
    board = read_board(RELEASED / "board-1.toml", "ours")
    assert (board.cpu, board.stack_size, board.secure_bit, board.fvp) == ("cortex-m55", 16_384, 0x1000_0000, "sse-300")
    assert (board.npu_base, board.npu_irq, board.timing_adapters) == (0x4810_2000, 56, (0x4810_3000, 0x4810_3200))
    assert (board.uart_base, board.qemu.name) == (0x4930_3000, "mps3-an547")
    assert [region.name for region in board.regions] == ["itcm", "bram", "dtcm", "sram", "qspi", "ddr"]
    ddr = board.regions[-1]
    assert (ddr.origin, ddr.size, ddr.npu_ports) == (0x7000_0000, 256 << 20, ("axi1", "axi0"))
    assert ddr.holds == ("model", "arena", "inputs", "scratch")


def test_a_configuration_of_format_1():
    path = RELEASED / "configuration-1.json"
    settings, written = read_configuration(path).settings, json.loads(path.read_text())
    values = ModelOptions(settings).values() | ProgramOptions(settings).values() | FirmwareOptions(settings).values()
    values |= {"target": values["target"].name, "vela_flags": list(values["vela_flags"])}
    del written["format"], written["description"]
    assert {key: values[key] for key in settings} == written


def test_a_summary_of_format_1_loses_nothing():
    written = json.loads((RELEASED / "summary-1.json").read_text())
    assert json.loads(msgspec.json.encode(msgspec.convert(written, Summary))) == written


def test_a_summary_of_format_1_is_a_baseline():
    found = find_in_baseline(RELEASED / "summary-1.json", Figures(model="qlinear", target="ethos-u55-128"))
    assert (found.footprint.flash, found.vela_estimate.cycles) == ({"code": 18_040, "program": 5_872}, 2_960)


def test_what_firmware_of_format_1_says_of_its_slot():
    (slot,) = slots_in((RELEASED / "slot-1.txt").read_bytes().strip() + b"\0", "app.elf")
    assert (slot.name, slot.contract.npu, slot.room["image"]) == ("bearing", "ethos-u55-128", 65_536)
    assert slot.contract.inputs == ("int8[1, 32], quantized",)
