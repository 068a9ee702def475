"""configs=, through the command line."""

import csv
import json
import re
import subprocess

import numpy as np
import pytest

from project import ROOT, Project
from ptekiln.program import pte
from ptekiln.program.payload import Payload

SIZES = '"m": 4, "n": 8, "k": 16'


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("configs"))
    project.write("set/plain.json", f"{{{SIZES}}}")
    project.write("set/$(touch x) é.JSON", f'\ufeff{{{SIZES},\r\n"target": "ETHOS-U55-32", "benchmark": "2"}}\r\n')
    return project, project.build("configs=set", "run=1")


def table(project):
    with (project.folder / "build/configs/results.csv").open(newline="") as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def stage_lines(result):
    return [line for line in result.output.splitlines() if re.match(r"[A-Z]+ .* \d+\.\d s ", line)]


def test_each_file_becomes_products_named_after_it(built):
    project, result = built
    assert [build["name"] for build in result.builds] == ["touch_x_e", "plain"]
    folder = project.folder / "build/configs/plain"
    names = ["libplain.a", "plain.elf", "plain.h", "plain.pte", "plain_main.c", "plain_pte.c"]
    assert sorted(path.name for path in folder.glob("[!.]*")) == names
    program = (folder / "plain.pte").read_bytes()
    array = "".join(re.findall(r"^\s*(\d+(?:,\d+)*,?)$", (folder / "plain_pte.c").read_text(), re.MULTILINE))
    assert bytes(map(int, array.strip(",").split(","))) == program
    assert Payload.unpack(pte.read(program).payloads[0]).commands in (folder / "plain.elf").read_bytes()
    symbols = subprocess.run(["arm-none-eabi-nm", folder / "libplain.a"], capture_output=True, text=True).stdout
    assert " T plain_run" in symbols


def test_equal_sizes_share_one_lowering(built):
    assert len(built[1].lowerings) == 1


def test_the_table_has_each_figure_with_its_origin(built):
    project, result = built
    rows = table(project)
    for build, iterations in zip(result.builds, ("2", "3"), strict=True):
        row, timing = rows[build["name"]], build["run"]["benchmark"]
        assert (row["verdict"], row["target"], row["benchmark_iterations"]) == ("PASS", build["target"], iterations)
        assert int(row["vela_estimate_npu_cycles"]) == build["vela_estimate"]["cycles"] > 0
        assert (float(row["benchmark_median"]), row["benchmark_unit"]) == (timing["median"], "instructions")
        assert re.search(rf"^{row['name']} .* {timing['median']:,.0f} +PASS$", result.output, re.MULTILINE)
    assert "[1] Vela's estimate" in result.output
    assert "QEMU" in next(line for line in result.output.splitlines() if line.startswith("[2]"))


def test_a_matmul_multiplies(built):
    project, _ = built
    random = np.random.default_rng(0)
    lhs, rhs = (random.uniform(-1, 1, shape).astype(np.float32) for shape in [(4, 16), (16, 8)])
    np.save(project.folder / "lhs.npy", lhs)
    np.save(project.folder / "rhs.npy", rhs)
    (product,) = project.build("configs=set/plain.json", "run=1", "input=lhs.npy,rhs.npy").outputs()
    np.testing.assert_allclose(product, lhs @ rhs, atol=0.2)  # two steps of the result's quantization


def test_a_budget_applies_to_each(built):
    project, result = built
    slow, fast = (build["vela_estimate"]["cycles"] for build in result.builds)
    output = project.refuse("configs=set", "-k", f"max_cycles={(slow + fast) // 2}").output
    assert "touch_x_e: matmul_m4_n8_k16 on ethos-u55-32 is over its budget" in output
    assert [row["verdict"] for row in table(project).values()] == ["BUDGET failed", "built"]


def test_an_edit_rebuilds_only_that_files_products(built):
    project, _ = built
    project.edit("set/plain.json", "{", '{"description": "only words", ')
    (only,) = stage_lines(project.build("configs=set"))
    assert only.startswith("OUTPUT") and "plain.json changed" in only
    before = (project.folder / "build/configs/plain/plain.pte").read_bytes()
    project.edit("set/plain.json", "{", '{"target": "ethos-u55-64", ')
    lines = stage_lines(project.build("configs=set"))
    assert lines[0].startswith("VELA") and all("ethos-u55-64" in line for line in lines)
    assert (project.folder / "build/configs/plain/plain.pte").read_bytes() != before
    project.edit("set/plain.json", '"target": "ethos-u55-64", ', "")
    assert [line.split()[0] for line in stage_lines(project.build("configs=set"))] == ["OUTPUT"]


def test_bad_files_are_all_named_and_with_k_the_others_build(built):
    project, _ = built
    bad = {
        "target": "ethos-u55-100",
        "quantize": "int4",
        "memory_mode": "Dedicated_Sram",
        "system_config": "Ethos_U85_SYS_DRAM_Mid",
        "vela_flags": "--output-dir=/tmp",
        "calibration": "missing.npy",
        "config": "missing.ini",
        "board": "host",
        "build_type": "Release; touch x",
        "name": "stdio",
        "benchmark": 10**11,
    }
    for key, value in bad.items():
        project.write(f"mixed/bad_{key}.json", f'{{{SIZES},\n "io": "float",\n "{key}": {json.dumps(value)}}}')
    project.write("mixed/shell.json", f'{{{SIZES}, "vela_flags": "; touch x `touch x` $(touch x)"}}')
    project.write("mixed/z_good.json", f"{{{SIZES}}}")

    stopped = project.refuse("configs=mixed")
    assert stage_lines(stopped) == []
    kept_going = project.refuse("configs=mixed", "-k", "report=1")
    for result in (stopped, kept_going):
        assert all(f'bad_{key}.json:3: "{key}": ' in result.output for key in bad), result.output
    verdicts = {name: row["verdict"] for name, row in table(project).items()}
    assert verdicts == {"shell": "VELA failed", "z_good": "built"} | {f"bad_{key}.json": "bad file" for key in bad}
    assert "did you mean &#39;int8&#39;?" in (project.folder / "build/report.html").read_text()
    assert (project.folder / "build/configs/z_good/z_good.elf").exists()
    assert not list(project.folder.rglob("x"))
    (project.folder / "mixed/shell.json").unlink()
    project.refuse("configs=mixed", "-k")  # for the bad files alone


def test_products_go_when_they_are_not_asked_for_and_the_users_files_stay(tmp_path):
    project, command = Project(tmp_path), ("configs=configs", "build_dir=.")
    own = {project.write(name, f"{{{SIZES}}}") for name in ("configs/one.json", "configs/one/notes.txt")}
    project.build(*command, "bundleio=1")
    assert (tmp_path / "configs/one/one.bpte").exists()
    project.build(*command)
    assert not (tmp_path / "configs/one/one.bpte").exists()
    project.build(*command, "-c")
    assert {path for path in (tmp_path / "configs").rglob("*") if path.is_file()} == own


def test_the_examples_from_an_sconstruct(tmp_path):
    project = Project(tmp_path)
    project.write(
        "SConstruct",
        f"""
        import ptekiln
        env = Environment(tools=[ptekiln.generate])
        configurations = env.Configs("{ROOT}/examples/configs", run=1, defaults={{"target": "ethos-u55-64"}})
        search = env.Tune(env.Pte(env.Model("qlinear")), tune="sram", name="linear")
        Default(configurations, search)
        env.Summary([configurations, search], summary="summary.json")
        """,
    )
    targets = {build["name"]: build["target"] for build in project.build().builds if build["run"]["passed"]}
    assert targets == {"keywords": "ethos-u55-32", "matmul_batched": "ethos-u85-256", "matmul_small": "ethos-u55-64"}
    assert json.loads((tmp_path / "build/tuned/linear.json").read_text())["model"] == "qlinear"
