"""The commands of docs/accuracy.md, on the digits example, against PyTorch and against the firmware on QEMU."""

import csv
import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from project import ROOT, Project

GUIDE = (ROOT / "docs/accuracy.md").read_text().replace("\\\n", "")
DATA = ["calibration=data/calibration.npy", "dataset=data/test.npy", "labels=data/labels.npy"]
HEALTHY, UNBALANCED = ["model=digits.py", *DATA], ["model=digits.py", "weights=data/unbalanced.pt", *DATA]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("guide") / "mes chiffres é")
    ignored = shutil.ignore_patterns("data", "build", "SConstruct")
    shutil.copytree(ROOT / "examples/digits", project.folder, dirs_exist_ok=True, ignore=ignored)
    for script in re.findall(r"^\$ python (.*)", GUIDE, re.MULTILINE):
        subprocess.run([sys.executable, script], cwd=project.folder, check=True)
    return project


@pytest.fixture(scope="module")
def steps(project):
    """The result of each of the guide's commands, with the lines that the guide shows for it."""
    variables = dict(re.findall(r'^\$ (\w+)="(.*)"', GUIDE, re.MULTILINE))
    steps = []
    for command, shown in re.findall(r"^\$ ptekiln (.*)\n((?:[^$`].*\n)*)", GUIDE, re.MULTILINE):
        result = project.call(*shlex.split(re.sub(r"\$(\w+)", lambda name: variables[name[1]], command)))
        steps.append((result, shown))
    return steps


def float_scores(project, weights):
    model = runpy.run_path(project.folder / "digits.py")["ModelUnderTest"]
    model.load_state_dict(torch.load(project.folder / "data" / weights))
    with torch.no_grad():
        return model(torch.from_numpy(np.load(project.folder / "data/test.npy"))).numpy()


def test_each_command_ends_as_the_guide_shows(steps):
    assert len(steps) >= 5
    for result, shown in steps:
        assert (result.status != 0) == ("error:" in shown) and "Traceback" not in result.output, result.output
        for line in re.findall(r"^  (?:faithful|accurate)  [A-Z]+|<- chosen|^error: [a-z ]+", shown, re.MULTILINE):
            assert line in result.output, result.output


def test_the_figures_are_those_of_the_firmware_and_of_pytorch(project):
    result = project.build(*UNBALANCED, "run=1", "input=data/test.npy")
    on_device, in_float = result.outputs()[0].reshape(-1, 10), float_scores(project, "unbalanced.pt")
    labels, found = np.load(project.folder / "data/labels.npy"), result.build["evaluation"]
    assert found["samples"] == 360 and found["accuracy"] == np.mean(on_device.argmax(1) == labels) < 0.94
    assert found["float_accuracy"] == np.mean(in_float.argmax(1) == labels) > 0.95
    assert found["agreement"] == np.mean(on_device.argmax(1) == in_float.argmax(1))
    snr = 20 * np.log10(np.linalg.norm(in_float) / np.linalg.norm(on_device - in_float))
    assert found["outputs"][0]["snr_db"] == pytest.approx(snr, abs=0.01)
    assert [verdict["state"] for verdict in result.build["verdicts"].values()] == ["pass", "warning"]


def test_the_worst_layer_is_named_with_its_current_line(project):
    def worst():
        result = project.build(*UNBALANCED)
        with result.artifact("layer_errors").open() as file:
            row = next(csv.DictReader(file))
        assert row["source"] == result.build["evaluation"]["layers"][0]["source"] and row["module"] == "stem"
        return (project.folder / "digits.py").read_text().splitlines()[int(row["source"].partition(":")[2]) - 1], result

    assert "self.stem(" in worst()[0]
    project.edit("digits.py", "import torch\n", "import torch\n\n\n")
    line, result = worst()
    assert "self.stem(" in line and not result.lowerings


def test_a_healthy_model_gets_no_warning(project):
    result = project.build(*HEALTHY)
    assert result.build["verdicts"]["accurate"]["state"] == "pass"
    assert result.build["warnings"] == [] and "warning" not in result.output


def test_a_later_call_still_warns_everywhere(project):
    project.build(*UNBALANCED)
    again = project.build(*UNBALANCED, "report=1")
    warning, collapse = again.build["warnings"]
    assert "collapse" in collapse and collapse in again.output
    assert "EVALUATE" not in again.build["stages_run"] and "quantization costs" in warning and warning in again.output
    page = again.artifact("report").read_text()
    assert warning in page and "accurate: warning" in page and 'aria-label="Error by layer"' in page


def test_the_saved_remedy_builds_and_is_as_good_as_float(project, steps):
    project.build(*UNBALANCED, "tune=accuracy")
    (search,) = json.loads((project.folder / "summary.json").read_text())["tuning"]
    default, winner = (next(one for one in search["candidates"] if one[key]) for key in ("is_default", "chosen"))
    assert winner["evaluation"]["samples"] + winner["held_out"]["samples"] == 360
    assert winner["cycles"] <= 1.1 * default["cycles"]
    built = project.build(f"configs={search['configuration']}").build
    assert built["vela_estimate"]["cycles"] == winner["cycles"]
    assert built["evaluation"]["accuracy"] >= built["evaluation"]["float_accuracy"] - 0.01


@pytest.mark.parametrize("gate", ["min_accuracy=95%", "max_accuracy_drop=1%", "min_snr=20dB", "baseline=good.json"])
def test_a_model_that_fails_a_gate_is_not_published(project, gate):
    project.build(*HEALTHY, "summary=good.json")
    variables = [gate, *(["max_growth=50%"] if "baseline" in gate else []), "library=net"]
    refused = project.refuse("-k", *UNBALANCED, *variables, "output=refused", "report=failed.html")
    assert not (project.folder / "refused").exists() and refused.build["evaluation"]["accuracy"] < 0.94
    assert ": fail</span>" in (project.folder / "failed.html").read_text()
    assert project.build(*HEALTHY, *variables, "output=passed").build["verdicts"]["accurate"]["state"] == "pass"
    assert (project.folder / "passed/libnet.a").exists()


def test_a_compiled_program_has_an_accuracy_and_nothing_of_float(project):
    built = project.build(*HEALTHY)
    shutil.copy(built.artifact("pte"), project.folder / "shipped.pte")
    for name in ("test", "labels"):
        np.save(project.folder / f"few_{name}.npy", np.load(project.folder / f"data/{name}.npy")[:40])
    few = ["dataset=few_test.npy", "labels=few_labels.npy"]
    result = project.build("model=shipped.pte", *few)
    assert result.build["evaluation"]["accuracy"] == project.build(*HEALTHY, *few).build["evaluation"]["accuracy"]
    assert "float_accuracy" not in result.build["evaluation"] and "in float" not in result.output
    assert "holds no float model" in project.refuse("model=shipped.pte", *few, "min_snr=20dB").output
