"""The table of options: one parser for every source, errors that name their option, and none that is ignored."""

import json
import pickle
import re
from pathlib import Path

import pytest

from project import ROOT
from ptekiln.base.errors import KilnError
from ptekiln.cli import reference, run_sh
from ptekiln.cli.help import help_text, show_help
from ptekiln.cli.variables import read_variables
from ptekiln.graph.paths import Script
from ptekiln.options import table
from ptekiln.options.conditions import Condition
from ptekiln.options.option import Option, Setting, idle_warnings
from ptekiln.options.sources import Typed, Written
from ptekiln.tuning.configuration import read_configuration

# As released. More may come, and none may go.
RELEASED_VARIABLES = """
    model target run weights model_input calibration depends delegate quantize qdq_fusion_op io layout fallback
    skip_repairs aot_arm_compiler_flags system_config memory_mode config vela_flags check bundleio board pte_placement
    select_ops_list kernels runtime executorch_prefix specify_ethosu_scratch toolchain scratch_dir extra_build_flags
    build_type launcher library sources sections driver cc cflags compile elf map scratch executor remote input outputs
    output_max_element_count expected_output atol rtol benchmark profile pmu_trace etdump etdump_values etdump_buffer
    etdump_log timeout model_explorer visualize_tosa visualize_pte perf_overlay max_flash max_ram max_cycles baseline
    max_growth report depfile tune vary max_sram max_latency configs build_dir output cache worker scheduler watch
    summary
"""
RELEASED_FLAGS = """
    --aot_arm_compiler_flags --build_type --config --extra_build_flags --memory_mode --model_input --output
    --pte_placement --select_ops_list --system_config --target --toolchain --bundleio --etdump --model_explorer
    --perf_overlay --qdq_fusion_op --specify_ethosu_scratch --visualize_pte --visualize_tosa --build-dir --build_only
    --et_build_root --model_name --no_delegate --no_quantize --portable_kernels --scratch-dir
"""
RELEASED_KEYS = """
    model weights model_input calibration depends target quantize io layout delegate fallback qdq_fusion_op config
    system_config memory_mode vela_flags skip_repairs board build_type benchmark
"""
RELEASED_KEYWORDS = {
    table.ModelOptions: "weights model_input calibration depends build_dir cache worker scheduler",
    table.ProgramOptions: """target system_config memory_mode config vela_flags delegate quantize qdq_fusion_op io
        layout fallback skip_repairs bundleio check""",
    table.FirmwareOptions: """board pte_placement select_ops_list kernels runtime executorch_prefix toolchain
        scratch_dir build_type extra_build_flags launcher benchmark etdump etdump_values etdump_buffer""",
    table.AnyRunOptions: """executor remote input outputs output_max_element_count expected_output atol rtol benchmark
        profile timeout board target build_dir""",
    table.LibraryOptions: "name sections driver kernels cc cflags compile",
    table.InterfaceOptions: "name sections driver kernels",
    table.CMakeOptions: "name toolchain_file options targets outputs depends build_dir",
    table.ElfOptions: "board target map scratch build_dir",
    table.BudgetOptions: "max_flash max_ram max_cycles baseline max_growth",
    table.ProfileOptions: "etdump etdump_log pmu_trace output",
    table.SearchOptions: "tune vary max_sram max_ram with_runner max_latency max_cycles board name output",
    table.ConfigsOptions: "run output defaults",
    table.ExplorerOptions: "model_explorer visualize_tosa visualize_pte perf_overlay",
    table.SummaryOptions: "summary report",
}


def typed(**values):
    return read_variables(values.items(), Path.cwd())


def test_every_released_name_is_still_taken():
    assert set(RELEASED_VARIABLES.split()) <= table.VARIABLES.keys()
    assert set(RELEASED_FLAGS.split()) <= run_sh.RUN_SH_FLAGS.keys()
    assert set(RELEASED_KEYS.split()) <= table.KEYS.keys()
    for record, keywords in RELEASED_KEYWORDS.items():
        assert set(keywords.split()) <= record.rows.keys()


def test_the_reference_page_is_the_table():
    advice = "run: python -m ptekiln.cli.reference > docs/options.md"
    assert (ROOT / "docs/options.md").read_text() == reference.reference_page() + "\n", advice


def test_the_help_has_each_variable_once_and_no_markdown():
    text = help_text("all")
    assert sorted(re.findall(r"^  (\w+)", text, re.MULTILINE)) == sorted(table.VARIABLES)
    assert "`" not in text and "](" not in text


def test_the_first_help_fits_a_screen_and_its_topics_lead_to_every_variable(capsys):
    assert show_help([]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert set(re.findall(r"(\w+)=", " ".join(lines))) <= table.VARIABLES.keys()
    groups = "\n".join(map(help_text, lines[-2].split()))
    assert set(re.findall(r"^  (\w+)", groups, re.MULTILINE)) == table.VARIABLES.keys()
    assert help_text("memory_mode").startswith("  memory_mode ") and show_help(["nothing"]) == 2


@pytest.mark.parametrize(
    ("name", "on_the_command_line", "in_python_or_json", "expected"),
    [
        ("delegate", "Off", False, False),
        ("quantize", "no", 0, "0"),
        ("quantize", "A16W8", "a16w8", "a16w8"),
        ("benchmark", "1,000", 1000, 1000),
        ("skip_repairs", "split, RELU6", ["split", "relu6"], ("split", "relu6")),
        ("vela_flags", "--a '--b=c d'", ["--a", "--b=c d"], ("--a", "--b=c d")),
        ("weights", "HF:a/b", "hf:a/b", "hf:a/b"),
    ],
)
def test_every_source_gives_the_same_value(tmp_path, name, on_the_command_line, in_python_or_json, expected):
    (tmp_path / "a.json").write_text(json.dumps({"model": "add", name: in_python_or_json}))
    settings = [
        typed(**{name: on_the_command_line})[name],
        Setting(table.VARIABLES[name], Written(name, in_python_or_json, Script.current())),
        read_configuration(tmp_path / "a.json").settings[name],
    ]
    assert [setting.value for setting in settings] == [expected] * 3


@pytest.mark.parametrize(
    "name",
    [
        *("target", "quantize", "io", "skip_repairs", "vela_flags", "pte_placement", "toolchain", "extra_build_flags"),
        *("launcher", "sections", "executor", "remote", "outputs", "atol", "benchmark", "etdump_values", "max_flash"),
        *("etdump_buffer", "max_growth", "max_latency", "report", "scheduler", "tune", "vary", "run", "cflags"),
    ],
)
def test_a_bad_value_carries_its_options_name(name):
    with pytest.raises(KilnError) as raised:
        typed(**{name: "'?"})[name].parse()
    assert raised.value.option == name


def test_a_value_is_parsed_once():
    seen = []
    setting = Setting(Option(seen.append, None, ""), Written("x", "1", Typed(Path())))
    setting.parse()
    setting.parse()
    assert len(seen) == 1


def test_an_option_that_any_call_uses_does_not_warn():
    settings = typed(calibration="a.npy", weights="seeded")
    model = table.ModelOptions(settings)
    model.use({Condition.QUANTIZED: False})
    assert idle_warnings(settings.values()) == ["in a float build, calibration will not be used"]
    model.use({Condition.QUANTIZED: True})
    assert idle_warnings(settings.values()) == []


def test_an_option_that_no_call_knows_of_still_warns():
    assert idle_warnings(typed(launcher="x", etdump="0").values()) == ["in this build, launcher will not be used"]


def test_a_stage_gets_values_and_not_their_source():
    options = table.LoweringOptions(typed(io="INT8"))
    copy = pickle.loads(pickle.dumps(options))
    assert (copy.io, copy.layout, copy["io"].written) == ("int8", "nchw", None)
    assert repr(copy) == repr(options) != repr(table.LoweringOptions.of())
