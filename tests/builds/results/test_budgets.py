"""Limits and baselines fail a build, and name what grew."""

import json
import subprocess

import pytest

from project import TWO_LAYER_CNN, Project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("budgets"))
    project.write("cnn.py", TWO_LAYER_CNN)
    return project


@pytest.fixture(scope="module")
def first(project):
    result = project.build("model=cnn.py")
    saved = (project.folder / "summary.json").read_text()
    (project.folder / "base line.json").write_bytes(saved.replace("\n", "\r\n").encode("utf-8-sig"))
    return result


def test_a_limit_holds_to_the_byte(project, first):
    listing = subprocess.check_output(["arm-none-eabi-size", "-A", first.artifact("elf")], text=True)
    sizes = {row[0]: int(row[1]) for row in map(str.split, listing.splitlines()) if row and row[0].startswith(".")}
    flash = sum(sizes.get(name, 0) for name in (".text", ".ARM.exidx", ".data", ".model"))
    ram = sum(sizes.get(name, 0) for name in (".data", ".bss", ".stack", ".arena", ".scratch"))
    limits = {"flash": flash, "ram": ram, "cycles": first.build["vela_estimate"]["cycles"]}

    result = project.build("model=cnn.py", *(f"max_{name}={limit}" for name, limit in limits.items()))
    assert result.stages == ["BUDGET"] and result.build["within_budget"]
    result = project.refuse("model=cnn.py", *(f"max_{name}={limit - 1}" for name, limit in limits.items()))
    assert result.output.count("which is 1 B over") == 2 and "which is 1 over max_cycles" in result.output
    assert "NPU scratch" in result.output and "FAIL: over its budget" in result.line("  budget")


def test_a_search_is_advised_only_if_the_scratch_could_make_up_for_the_excess(project, first):
    ram = first.build["footprint"]["ram"]
    without_scratch = sum(ram.values()) - ram["NPU scratch"]
    assert "tune=sram" in project.refuse("model=cnn.py", f"max_ram={without_scratch + 1}").output
    output = project.refuse("model=cnn.py", f"max_ram={without_scratch}").output
    assert "tune=sram" not in output and "the test firmware's data and stack" in output
    assert "test firmware" not in project.refuse("model=cnn.py", "max_ram=1").output


def test_a_baseline_names_what_grew(project, first):
    project.build("model=cnn.py", "baseline=base line.json")
    project.edit("cnn.py", "Conv2d(8, 4, 3)", "Conv2d(8, 40, 3)")
    output = project.refuse("model=cnn.py", "baseline=base line.json").output
    grown = [line.partition(" grew from")[0].strip() for line in output.splitlines() if " grew from " in line]
    assert [part for part in grown if part != "code"] == [  # whose constants have the sizes
        *("flash", "program", "RAM", "tensor arena", "NPU scratch", "NPU cycles (Vela's estimate)")
    ]
    project.build("model=cnn.py", "baseline=base line.json", "max_growth=900%")


def test_a_library_is_compared_by_the_models_own_parts(project, first):
    output = project.refuse("model=cnn.py", "sources=cnn", "baseline=base line.json", "max_growth=5%").output
    was = first.build["footprint"]["flash"]["program"]
    assert f"flash grew from {was:,} B" in output
    alone = project.build("model=cnn.py", "sources=cnn").build["footprint"]["flash"]["program"]
    (project.folder / "summary.json").rename(project.folder / "alone.json")
    project.build("model=cnn.py", "baseline=alone.json")
    project.build("model=cnn.py", "sources=cnn", "run=1", f"max_flash={alone}")


def test_a_summary_without_a_footprint_is_a_baseline_too(project, first):
    regions = {name: {"used": 2**30, "size": 2**30} for name in first.build["memory"]} | {
        "sram": {"used": 16, "size": 0}
    }
    build = {"model": "cnn", "target": "ethos-u55-128", "memory": regions, "vela_estimate": {"cycles": 10**9}}
    project.write("old.json", json.dumps({"format": 1, "builds": [build]}))
    output = project.refuse("model=cnn.py", "baseline=old.json").output
    assert output.count("grew") == 1 and "sram grew from 16 B to" in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is no summary of a build: Expecting"),
        ("[1]", "is no summary of a build"),
        ('{"format": 2}', "has format 2, and this version reads format 1"),
        (
            '{"format": 1, "builds": [{"model": "a", "target": "b"}]}',
            "no figures for cnn on ethos-u55-128\n  it has: a",
        ),
    ],
)
def test_a_bad_baseline(project, first, text, message):
    project.write("bad.json", text)
    assert message in project.refuse("model=cnn.py", "baseline=bad.json").output
