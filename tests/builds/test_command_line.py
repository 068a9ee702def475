"""The command and the DSL before anything is built: refusals, help and dry runs."""

import shutil

import numpy as np
import pytest

from project import TWO_LAYER_CNN, Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("tagret=ethos-u55-128", "unknown variable 'tagret'; did you mean 'target'?"),
        ("--modle_name=add", "unknown flag '--modle_name'; did you mean '--model_name'?"),
        ("pte_placement=0x31000000", "would overlap the scratch in sram"),
    ],
)
def test_the_command_refuses_a_variable_a_flag_and_a_rules_keyword(project, argument, message):
    """tests/unit/test_refusals.py has the others."""
    result = project.refuse(argument)
    assert result.status == 2 and result.output.startswith("error: ") and message in result.output
    assert not list(project.folder.iterdir())


def test_a_missing_compiler_says_what_to_install(project):
    project.environment["PATH"] = ""
    assert "apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi" in project.refuse("model=add").output


def test_help_lists_the_variables_with_defaults(project):
    assert "(default: ethos-u55-128)" in project.build("-h").output
    assert "max_flash" in project.build("-h", "budgets").output


def test_a_typo_gets_the_nearest_name_and_no_long_list(project):
    for argument in ("tagret=cortex-m4", "target=cortex-m44", "--modle_name=add", "zzz=1"):
        assert len(project.refuse(argument).output) < 160


def test_a_bare_word_is_told_from_a_variable(project):
    output = project.call("-n", "model=add", "run", "net.py").output
    assert "did you mean 'run=1'?" in output and "write model=net.py" in output


def test_a_missing_emulator_says_what_to_install_before_anything_is_built(project, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    (programs / "arm-none-eabi-gcc").symlink_to(shutil.which("arm-none-eabi-gcc"))
    project.environment["PATH"] = str(programs)
    output = project.refuse("model=add", "run=1").output
    assert "apt-get install qemu-system-arm" in output and "CAPTURE" not in output


def test_it_builds_without_the_calls_that_only_linux_has(tmp_path):
    project = Project(tmp_path, shares_cache=False)
    project.write("site/sitecustomize.py", "import os\ndel os.sched_getaffinity, os.memfd_create, os.O_PATH, os.waitid")
    project.environment["PYTHONPATH"] += f":{tmp_path}/site"
    project.write("net.py", TWO_LAYER_CNN)
    np.save(tmp_path / "set.npy", np.random.default_rng(0).normal(size=(4, 3, 12, 12)).astype(np.float32))
    assert project.build("model=net.py", "sources=net", "dataset=set.npy").build["evaluation"]["samples"] == 4
    assert "only Linux can follow what a model reads" in project.build("model=net.py", "sources=net").line("CAPTURE")


def test_a_dry_run_lists_the_stages_and_writes_nothing(project):
    output = project.build("-n", "model=ADD", "target=Ethos-U55-64", "run=Yes", "check=off").output
    labels = ["CAPTURE", "LOWER", "LOWER", "VELA", "PTE", "EMBED", "CODEGEN", "FIRMWARE", "FIRMWARE", "RUN"]
    assert [line.split()[0] for line in output.splitlines()] == labels
    assert not (project.folder / "build").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('env.Model("add", wieghts="seeded")', "did you mean 'weights'?"),
        ("env.Model()", "missing a required argument: 'model'"),
        ('env.Pte("add")', "Pte() takes what Model() returns, not a str"),
        ('env.Firmware(env.Pte(env.Model("add")), board="corstone-3000")', "did you mean 'corstone-300'?"),
    ],
)
def test_the_dsl_checks_its_keywords_at_the_call(project, call, message):
    project.write("SConstruct", f"import ptekiln\nenv = Environment(tools=[ptekiln.generate])\n{call}\n")
    output = project.refuse().output
    assert message in output and "SConstruct:3: " in output


def test_declaring_imports_nothing_heavy(project):
    sconstruct = """
        import sys
        import ptekiln

        env = Environment(tools=[ptekiln.generate])
        env.Run(env.Firmware(env.Pte(env.Model("mv2"))))
        print("heavy:", [name for name in ("torch", "numpy", "flatbuffers", "jinja2") if name in sys.modules])
    """
    project.write("SConstruct", sconstruct)
    assert "heavy: []" in project.build("-n").output


def test_appended_outputs_come_in_the_order_of_the_builds(project):
    result = project.build("model=qlinear,add,qadd", "run=1", "outputs=+all.npy")
    with (project.folder / "all.npy").open("rb") as file:
        for index in range(3):
            assert np.array_equal(np.load(file), result.outputs(index)[0])
