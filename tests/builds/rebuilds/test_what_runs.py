"""After each kind of change, exactly the stages that it affects run, and each says why."""

import itertools
import os
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from project import ROOT, Project, copy_package
from ptekiln.hardware.vela_settings import arm_config_path

MODEL = """
    import os
    from pathlib import Path

    import torch
    from safetensors.torch import load_file
    from torch import nn

    from sizes import WIDTH

    HERE = Path(__file__).parent

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(3, WIDTH, 3)
            self.gain = float((HERE / "gain.txt").read_text()) * float(os.environ.get("NET_GAIN", 1))
            self.gain += len(list(HERE.glob("parts/*"))) + (HERE / "optional").exists()

        def forward(self, image):
            return self.conv(image).relu() * self.gain

    ModelUnderTest = Net().eval()
    ModelUnderTest.conv.bias.data += load_file(HERE / "shift.safetensors")["shift"]
    ModelInputs = (torch.randn(1, 3, 8, 8),)
    ModelDepends = ["declared.bin"]
"""
VARIABLES = ["model=net.py", "calibration=samples", "config=vela.ini", "board=board.toml", "depends=named.bin"]
FROM_VELA = ["VELA", "PTE", "CHECK", "EMBED", "CODEGEN", "FIRMWARE"]
clean_folders = (f"build_dir=clean{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("what_runs")
    project = Project(folder, copy_package(folder / "package"), shares_cache=False)
    project.write("net.py", MODEL)
    for name, text in {
        "sizes.py": "WIDTH = 4",
        "gain.txt": "2.0",
        "parts/a": "",
        "declared.bin": "1",
        "named.bin": "1",
    }.items():
        project.write(name, text)
    save_file({"shift": torch.tensor(0.25)}, folder / "shift.safetensors")
    (folder / "samples").mkdir()
    np.save(folder / "samples/a.npy", np.random.default_rng(0).normal(size=(4, 3, 8, 8)))
    shutil.copy(arm_config_path(), folder / "vela.ini")
    shutil.copy(ROOT / "targets/corstone-300.toml", folder / "board.toml")
    return project


@pytest.fixture
def project(built):
    """Up to date, with whatever the earlier tests changed."""
    built.current = built.build(*VARIABLES)
    return built


def rebuild(project, *variables):
    result = project.build(*VARIABLES, *variables)
    assert "FIRMWARE  runtime" not in result.output
    return result


def assert_equals_a_clean_build(project, result, *variables):
    assert result.products() == project.build(*VARIABLES, *variables, next(clean_folders)).products()


def test_nothing_and_touch(project):
    assert rebuild(project).stages == []
    for path in project.folder.rglob("*"):
        if "package" not in path.parts:
            os.utime(path)
    project.write("unrelated.py", "")
    assert rebuild(project).stages == []
    assert project.call(*VARIABLES, "-q").status == 0


def test_a_comment_or_a_refactor_stops_after_capture(project):
    project.edit("net.py", "import os", "import os  # for the gain\n\n")
    assert project.call(*VARIABLES, "-q").status == 1
    assert "(net.py changed)" in project.build(*VARIABLES, "-n").line("CAPTURE")
    assert rebuild(project).stages == ["CAPTURE"]

    renamed = (
        (project.folder / "net.py").read_text().replace(".conv", ".stem").replace("image", "x").replace("Net", "Cnn")
    )
    project.write(
        "net.py", renamed.replace("return self.stem(x).relu() *", "y = self.stem(x)\n        return y.relu() *")
    )
    result = rebuild(project)
    assert result.stages == ["CAPTURE"]
    assert_equals_a_clean_build(project, result)


def test_whatever_the_model_reads(project):
    changes = [
        (lambda: project.edit("sizes.py", "4", "6"), "sizes.py changed"),
        (lambda: project.edit("gain.txt", "2.0", "3.0"), "gain.txt changed"),
        (
            lambda: save_file({"shift": torch.tensor(0.5)}, project.folder / "shift.safetensors"),
            "shift.safetensors changed",
        ),
        (lambda: project.write("parts/b", ""), "parts changed"),
        (lambda: project.write("optional", ""), "optional is new"),
        (lambda: project.environment.update(NET_GAIN="2"), "$NET_GAIN is new"),
    ]
    result = project.current
    for change, reason in changes:
        before = result.products()["pte"]
        change()
        result = rebuild(project)
        assert f"({reason})" in result.line("CAPTURE")
        assert result.stages[:2] == ["CAPTURE", "LOWER"] and result.products()["pte"] != before
    assert_equals_a_clean_build(project, result)


@pytest.mark.parametrize("name", ["declared.bin", "named.bin"])
def test_a_declared_dependency(project, name):
    project.edit(name, "1", "2")
    result = rebuild(project)
    assert result.stages == ["CAPTURE"] and f"({name} changed)" in result.output


def test_calibration_samples(project):
    before, extra = project.current.products(), project.folder / "samples/b.npy"
    for scale, reason in [(9, "b.npy was added"), (20, "b.npy changed"), (None, "b.npy was removed")]:
        np.save(extra, np.full((3, 8, 8), scale)) if scale else extra.unlink()
        result = rebuild(project)
        assert result.stages[0] == "LOWER" and f"({reason})" in result.line("LOWER")
        assert (result.products() == before) == (scale is None)


@pytest.mark.parametrize(
    "variable", ["target=ethos-u55-32", "memory_mode=sram_only", "system_config=Ethos_U55_Deep_Embedded"]
)
def test_a_vela_setting_needs_no_torch_and_going_back_nothing(project, variable):
    broken_torch = project.write("package/torch.py", "raise SystemExit('torch was imported')")
    try:
        assert rebuild(project, variable, "worker=0", "run=1").stages == [*FROM_VELA, "RUN"]
    finally:
        broken_torch.unlink()
    assert rebuild(project).stages == rebuild(project, variable).stages == []


def test_the_inis_contents(project):
    project.edit("vela.ini", "[Memory_Mode.Shared_Sram]", "; a remark\n[Memory_Mode.Shared_Sram]")
    assert rebuild(project).stages == ["VELA"]
    project.edit("vela.ini", "core_clock=500e6", "core_clock=250e6")
    result = rebuild(project)
    assert "(vela.ini changed)" in result.line("VELA")
    assert result.build["vela_estimate"]["seconds"] > 1.5 * project.current.build["vela_estimate"]["seconds"]


def test_velas_version(project):
    newer = project.write("package/ethos_u_vela-5.2.1.dist-info/METADATA", "Name: ethos-u-vela\nVersion: 5.2.1\n")
    result = rebuild(project)
    shutil.rmtree(newer.parent)
    assert result.stages == ["LOWER", "VELA", "CHECK"]
    assert "(the version of ethos-u-vela changed)" in result.line("VELA")


def test_the_board_file_and_a_template(project):
    project.edit("board.toml", "16 KiB", "32 KiB")
    result = rebuild(project, "run=1")
    assert result.stages == ["CODEGEN", "FIRMWARE", "RUN"] and result.build["memory"]["dtcm"]["used"] > 32 * 1024
    project.edit(
        "package/ptekiln/runner_src/templates/main.c.j2",
        "    return kiln_run",
        '    kiln_print("I hello\\n");\n    return kiln_run',
    )
    result = rebuild(project)
    assert result.stages == ["CODEGEN", "FIRMWARE"] and b"I hello" in result.products()["elf"]


def test_runner_sources_and_headers_there_and_back(project):
    for name, old, new in [("runner/runner.c", "I program", "I PROGRAM"), ("runtime/lite.h", "RANK 8", "RANK 9")]:
        project.edit(f"package/ptekiln/runner_src/{name}", old, new)
        result = project.build(*VARIABLES)
        assert result.stages == ["FIRMWARE"] and f"{name.partition('/')[2]} changed" in result.output
        changed = result.products()["elf"]
        project.edit(f"package/ptekiln/runner_src/{name}", new, old)
        assert project.build(*VARIABLES).products()["elf"] != changed


def test_build_type(project):
    result = project.build(*VARIABLES, "build_type=debug", "run=1")
    assert result.stages == ["FIRMWARE", "RUN"] and b".debug_info" in result.products()["elf"]
    assert rebuild(project).stages == []


def test_the_compilers_version_behind_a_wrapper(project, monkeypatch):
    real = shutil.which("arm-none-eabi-gcc")
    wrapper = f'#!/bin/sh\n[ "$1" != --version ] || echo "$RELEASE"\nexec {real} "$@"\n'
    project.write("bin/arm-none-eabi-gcc", wrapper).chmod(0o755)
    monkeypatch.setitem(project.environment, "PATH", f"{project.folder / 'bin'}:{os.environ['PATH']}")
    project.build(*VARIABLES)
    monkeypatch.setitem(project.environment, "RELEASE", "newer")
    result = project.build(*VARIABLES)
    assert result.stages == ["FIRMWARE"] and "(the version of the compiler changed)" in result.output


def test_input_outputs_and_run(project):
    np.save(project.folder / "x.npy", np.ones((3, 8, 8)))
    for variables in ([], ["input=x.npy"], ["input=x.npy", "outputs=@y.npy"]):
        assert rebuild(project, "run=1", *variables).stages == ["RUN"]
    np.save(project.folder / "x.npy", -np.ones((3, 8, 8)))
    assert not np.array_equal(rebuild(project, "run=1", "input=x.npy").outputs()[0], np.load(project.folder / "y.npy"))


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("exported.pt2", "CAPTURE"),
        ("partition0.tosa", "LOWER"),
        ("vela.json", "VELA"),
        ("model.pte", "PTE"),
        ("check.json", "CHECK"),
        ("model.h", "EMBED"),
        ("link.ld", "CODEGEN"),
        ("firmware.elf", "FIRMWARE"),
    ],
)
def test_an_artifact_deleted_or_edited(project, name, stage):
    before, elf = project.current.products(), project.current.artifact("elf")
    places = [elf.parent / name, elf.parent.parent / name, *(project.folder / "build").glob(f"[cl]*/**/{name}")]
    path = next(place for place in places if place.exists())
    for spoil, reason in [(path.unlink, "is missing"), (lambda: path.write_text("mine"), "was altered")]:
        spoil()
        result = rebuild(project)
        assert result.stages == [stage] and f"{name} {reason})" in result.output
        assert result.products() == before


def test_lost_signatures_cost_nothing(project):
    (project.folder / "build/.sconsign.dblite").unlink()
    assert rebuild(project).stages == []
    assert project.call(*VARIABLES, "-q").status == 0


def test_clean_removes_what_was_built_and_nothing_else(project):
    project.build(*VARIABLES, "build_dir=to clean", "run=1")
    project.build(*VARIABLES, "build_dir=to clean", "run=1", "-c")
    left = {path.name for path in (project.folder / "to clean").rglob("*") if path.is_file()}
    assert left <= {".ptekiln.lock", ".sconsign.dblite", ".digests.json"}
    assert rebuild(project).stages == []


def test_switching_the_shortcuts_off_lowers_again(tmp_path):
    project = Project(tmp_path)
    project.build("model=add")
    project.environment["PTEKILN_STOCK_LOWERING"] = "1"
    assert "($PTEKILN_STOCK_LOWERING changed)" in project.build("-n", "model=add").line("LOWER")
