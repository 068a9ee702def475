"""tune=, through the command line. The oracle for its figures is a plain build with the same flags."""

import json
import shutil

import pytest

from project import NO_CACHE, Project
from ptekiln.hardware.board import builtin_board

# Wide enough in the middle that Vela can trade SRAM for cycles by cascading.
NET = """
    import torch
    from torch import nn

    ModelUnderTest = nn.Sequential(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 4, 3)).eval()
    ModelInputs = (torch.randn(1, 3, 32, 32),)
"""
MODEL = ("model=my nets/net.py", "weights=seeded", "calibration=1x3x32x32xf32=1.5")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("search"))
    project.write("my nets/net.py", NET)
    return project


@pytest.fixture(scope="module")
def smallest(project):
    result = project.build(*MODEL, "tune=sram", "run=1", "output=kept", "report=1")
    return result, search_of(result)


def search_of(result):
    (search,) = json.loads((result.folder / "summary.json").read_text())["tuning"]
    return search


def marked(search, mark):
    (candidate,) = (candidate for candidate in search["candidates"] if candidate[mark])
    return candidate


def compiled(result):
    return sum(line.startswith("VELA ") for line in result.output.splitlines())


def test_the_winner_takes_the_least_sram_and_runs(smallest):
    result, search = smallest
    winner, default = marked(search, "chosen"), marked(search, "is_default")
    assert winner["sram"] == min(candidate["sram"] for candidate in search["candidates"]) < default["sram"] / 2
    assert result.build["memory"]["sram"]["used"] == winner["sram"]  # as the linker counts it
    assert result.build["check"]["values_compared"] == 4 * 28 * 28
    assert result.build["run"]["passed"]
    assert sum(line.startswith("LOWER     net ethos-u55") for line in result.lowerings) == 1
    assert f"{winner['cycles']:,}" in next(line for line in result.output.splitlines() if line.endswith("<- chosen"))


def test_the_default_candidate_is_the_plain_build(project, smallest):
    default, plain = marked(smallest[1], "is_default"), project.build(*MODEL).build
    assert (default["sram"], default["cycles"]) == (plain["memory"]["sram"]["used"], plain["vela_estimate"]["cycles"])


def test_the_front_is_what_nothing_beats(smallest):
    points = {(candidate["sram"], candidate["cycles"]) for candidate in smallest[1]["candidates"]}
    unbeaten = [p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)]
    assert sorted((c["sram"], c["cycles"]) for c in smallest[1]["candidates"] if c["on_front"]) == sorted(unbeaten)


def test_the_configuration_rebuilds_the_winner_in_another_checkout(project, smallest, tmp_path):
    _, search = smallest
    for folder in ("kept", "my nets"):
        shutil.copytree(project.folder / folder, tmp_path / folder)
    assert str(project.folder) not in (tmp_path / search["configuration"]).read_text()
    rebuilt = Project(tmp_path).build("configs=kept", NO_CACHE)
    assert rebuilt.artifact("pte").read_bytes() == (project.folder / search["pte"]).read_bytes()


def test_another_goal_compiles_nothing_and_a_lost_candidate_only_itself(project, smallest):
    result = project.build(*MODEL, "tune=cycles")
    search = search_of(result)
    assert compiled(result) == 0
    assert marked(search, "chosen")["cycles"] == min(candidate["cycles"] for candidate in search["candidates"])
    (lost,) = project.folder.glob("build/ethos-u55-128/*/candidates*/step-3")
    shutil.rmtree(lost)
    resumed = project.build(*MODEL, "tune=cycles")
    assert (compiled(resumed), resumed.stages) == (1, ["VELA"])


def test_a_budget_bounds_the_winner(project, smallest):
    least, default = (marked(smallest[1], mark)["sram"] for mark in ("chosen", "is_default"))
    budget = (least + default) // 2048
    result = project.build(*MODEL, "tune=cycles", f"max_sram={budget} KiB")
    within = [candidate for candidate in search_of(result)["candidates"] if candidate["sram"] <= budget * 1024]
    assert marked(search_of(result), "chosen")["cycles"] == min(candidate["cycles"] for candidate in within)
    assert result.build["memory"]["sram"]["used"] <= budget * 1024
    assert compiled(result) == 1


@pytest.mark.parametrize("product", [("runtime=lite",), ("runtime=lite", "library=net")])
def test_the_winner_keeps_to_max_ram(project, smallest, product):
    fastest = project.build(*MODEL, "tune=cycles", *product)
    limit = sum(fastest.build["footprint"]["ram"].values()) - 1
    within = project.build(*MODEL, "tune=cycles", *product, f"max_ram={limit}")
    assert sum(within.build["footprint"]["ram"].values()) <= limit


def test_max_ram_counts_what_generated_code_takes(project, smallest):
    """Lite's arena would not fit."""
    fastest = project.build(*MODEL, "tune=cycles", "library=net").build
    limit = sum(fastest["footprint"]["ram"].values())
    within = project.build(*MODEL, "tune=cycles", "library=net", f"max_ram={limit}").build
    assert within["runtime"] == "direct" and within["vela_estimate"] == fastest["vela_estimate"]


def test_other_memory_never_wins_as_sram(project):
    """The board keeps the program in DDR, whatever Sram_Only lets Vela assume."""
    result = project.build("model=qlinear", "tune=cycles", "vary=memory_mode", "report=1")
    search = search_of(result)
    assert min(search["candidates"], key=lambda c: c["cycles"])["changes"] == {"memory_mode": "Sram_Only"}
    assert marked(search, "chosen")["changes"] == {}
    assert "<h1>Settings for qlinear</h1>" in (project.folder / "build/report.html").read_text()


def test_limits_out_of_reach_fail_with_the_nearest(project, smallest):
    result = project.refuse(*MODEL, "tune=sram", "max_cycles=100")
    fastest = min(candidate["cycles"] for candidate in smallest[1]["candidates"])
    assert f"{fastest - 100:,} over max_cycles" in result.output
    assert not any(candidate["chosen"] or candidate["fits"] for candidate in search_of(result)["candidates"])
    assert "configuration" not in search_of(result)


def test_a_model_that_does_not_fit_its_board_is_made_to(project, smallest):
    size = marked(smallest[1], "is_default")["sram"] * 3 // 4 // 1024
    project.write("small.toml", builtin_board("corstone-300").read_text().replace('"2 MiB"', f'"{size} KiB"'))
    assert "does not fit" in project.refuse(*MODEL, "board=small.toml").output
    result = project.build(*MODEL, "board=small.toml", "tune=cycles")
    assert not marked(search_of(result), "is_default")["fits"]
    assert result.build["memory"]["sram"]["size"] == size * 1024


def test_the_smallest_npu_that_meets_a_latency(project, smallest):
    seconds = min(candidate["seconds"] for candidate in smallest[1]["candidates"])
    targets = "target=ethos-u55-128,ethos-u55-32"
    for factor, expected in [(1.01, "ethos-u55-128"), (100, "ethos-u55-32")]:
        result = project.build(*MODEL, "tune=sram", targets, f"max_latency={seconds * factor * 1000:.6f}ms")
        search = search_of(result)
        assert f"the smallest NPU within the limits is {expected}" in result.output
        assert marked(search, "chosen")["seconds"] <= seconds * factor
        assert json.loads((project.folder / search["configuration"]).read_text())["target"] == expected


def test_varied_settings_reach_the_configuration(project, varied=("io", "layout")):
    search = search_of(project.build(*MODEL, "tune=cycles", f"vary={','.join(varied)}"))
    winner = marked(search, "chosen")
    assert winner["changes"]["layout"] == "nhwc"  # which spares the NPU two transposes
    assert len({str(candidate["changes"]) for candidate in search["candidates"]}) == 2 ** len(varied)
    rebuilt = project.build(f"configs={search['configuration']}", NO_CACHE)
    assert rebuilt.artifact("pte").read_bytes() == (project.folder / search["pte"]).read_bytes()


def test_a_winner_with_a_larger_cache_than_its_modes_runs_as_a_given_program(project):
    project.write("wide.py", NET.replace("3, 32, 32", "3, 160, 160"))
    result = project.build("model=wide.py", "target=ethos-u85-256", "tune=cycles")
    assert result.build["memory"]["sram"]["used"] > 384 * 1024
    project.build(f"model={result.artifact('pte')}", "target=ethos-u85-256", "run=1")


def test_a_latency_is_refused_for_a_model_that_stays_on_the_cpu(project):
    output = project.refuse("model=add", "tune=sram", "quantize=0", "max_latency=1ms").output
    assert "nothing of add runs on the NPU" in output
