"""What the server gives Model Explorer's web app, against the TOSA, the program and Vela's own totals."""

import json
import re
import urllib.error
from collections import Counter

import numpy as np
import psutil
import pytest
import tosa.Op
from tosa.TosaGraph import TosaGraph

from project import Project, wait_until
from ptekiln.explorer.overlay import add_figures

OPERATORS = {number: name for name, number in vars(tosa.Op.Op).items() if name.isupper()}
NO_FIRMWARE = """
    import ptekiln

    env = Environment(tools=[ptekiln.generate])
    program = env.Pte(env.Model(ARGUMENTS["model"]), io=ARGUMENTS.get("io", "float"))
    Alias("explore", env.ModelExplorer(program, visualize_pte=True))
    Default(program)
    env.Summary(program, summary="summary.json")
"""


def operators_in(path):
    block = TosaGraph.GetRootAs(path.read_bytes()).Regions(0).Blocks(0)
    return Counter(OPERATORS[block.Operators(index).Op()] for index in range(block.OperatorsLength()))


def labels(graph):
    return Counter(node["label"] for node in graph["nodes"] if not node["label"].startswith("Graph"))


def attributes(node):
    return {item["key"]: item["value"] for item in node["attrs"]}


def total(overlay, graph):
    assert overlay[graph["id"]]["results"].keys() <= {node["id"] for node in graph["nodes"]}
    return sum(result["value"] for result in overlay[graph["id"]]["results"].values())


def velas_totals(result, index):
    tables = json.loads(result.artifact("vela_tables", index).read_text())
    return [partition["summary"]["cycles_total"] for partition in tables["partitions"]]


def test_every_partition_of_every_build_is_served_with_its_cycles(project):
    flags = ["--model_name=cnn.py,split.py", "--bundleio", "--model_explorer", "--visualize_tosa", "--perf_overlay"]
    with project.serving(*flags) as served:
        result, models = served.result, served.models()
        assert list(models) == ["cnn ethos-u55-128", "split ethos-u55-128"]
        assert all(build["run"]["passed"] for build in result.builds)
        for index, (graphs, overlay) in enumerate(models.values()):
            partitions = [project.folder / path for path in result.builds[index]["artifacts"]["tosa"]]
            assert list(map(labels, graphs)) == list(map(operators_in, partitions))
            assert [total(overlay, graph) for graph in graphs] == velas_totals(result, index)
            assert overlay == json.loads(result.artifact("explorer_overlay", index).read_text())

        (graph,), overlay = models["cnn ethos-u55-128"]
        first, second = (attributes(node) for node in graph["nodes"] if node["label"] == "CONV2D")
        assert (first["module"], first["MACs"]) == ("0", f"{10 * 10 * 8 * 3 * 3 * 3:,} (Vela estimate)")
        assert (second["module"], second["MACs"]) == ("2", f"{8 * 8 * 4 * 8 * 3 * 3:,} (Vela estimate)")
        assert overlay[graph["id"]]["name"] == "cycles (Vela estimate)"

        # The server has let go of the build folder, and the files are rebuilt like any other.
        graph_file = result.artifact("explorer_graph")
        before = graph_file.read_bytes()
        graph_file.write_text("{}")
        with project.serving("model=cnn.py", "bundleio=1", "model_explorer=1", "perf_overlay=1") as again:
            assert again.result.stages == ["GRAPH"] and graph_file.read_bytes() == before


def test_the_server_is_on_loopback_and_gives_only_the_app_and_the_graphs(project):
    with project.serving("model=cnn.py", "model_explorer=1") as served:
        port = int(re.fullmatch(r"http://127\.0\.0\.1:(\d+)/", served.url)[1])
        listeners = (link for child in psutil.Process().children() for link in child.net_connections())
        assert [link.laddr.ip for link in listeners if link.status == "LISTEN" and link.laddr.port == port] == [
            "127.0.0.1"
        ]
        page = served.get("").read().decode()
        assert served.get(re.search(r'src="(main[^"]+)"', page)[1]).status == 200
        assert not re.search(r"(url\(|href=\")https?:", page)
        for path, headers, status in [
            (f"api/v1/read_text_file?path={served.result.folder.parent}/cache", {}, 404),
            ("api/v1/load_graphs_json?graph_index=1", {}, 404),
            ("api/v1/load_graphs_json?graph_index=0", {"Host": "another.invalid"}, 403),
        ]:
            with pytest.raises(urllib.error.HTTPError) as refusal:
                served.get(path, **headers)
            assert refusal.value.code == status


def test_each_delegate_call_of_the_program_leads_to_its_own_partition(project):
    with project.serving("model=split.py", "model_explorer=1", "visualize_pte=1", "perf_overlay=1") as served:
        ((whole, *partitions), overlay), *_ = served.models().values()
    calls = [node for node in whole["nodes"] if node["label"] == "EthosUBackend"]
    by_id = {graph["id"]: graph for graph in partitions}
    reached = [labels(by_id[node["subgraphIds"][0]]) for node in calls]
    assert [(found["CONV2D"], found["ADD"]) for found in reached] == [(2, 0), (1, 0), (1, 1)]  # as forward() has them
    assert labels(whole)["aten::atan2"] == labels(whole)["cortex_m::quantized_activation"] == 1
    assert [overlay[whole["id"]]["results"][node["id"]]["value"] for node in calls] == velas_totals(served.result, 0)


def test_a_data_set_adds_an_overlay_of_each_layers_error(project):
    np.save(project.folder / "data.npy", np.random.default_rng(0).normal(size=(4, 3, 8, 8)).astype(np.float32))
    variables = ["model=split.py", "dataset=data.npy", "model_explorer=1", "visualize_pte=1", "perf_overlay=1"]
    with project.serving(*variables) as served:
        ((whole, *partitions), errors), *_ = served.models("SNR").values()
        (_, cycles), *_ = served.models("cycles").values()
    assert [total(cycles, graph) for graph in partitions] == velas_totals(served.result, 0)
    assert errors == json.loads(served.result.artifact("explorer_error_overlay").read_text())

    def shown(graph, label):
        results = errors[graph["id"]]["results"]
        return [(attributes(node), results[node["id"]]["value"]) for node in graph["nodes"] if node["label"] == label]

    layers = served.result.build["evaluation"]["layers"]
    listed = {layer["module"]: round(layer["snr_db"], 1) for layer in layers if layer["operator"] == "conv2d"}
    drawn = {about["module"]: value for graph in partitions for about, value in shown(graph, "CONV2D")}
    assert drawn == listed and len(drawn) == 4
    worst = [min(result["value"] for result in errors[graph["id"]]["results"].values()) for graph in partitions]
    assert sorted(value for _, value in shown(whole, "EthosUBackend")) == sorted(worst)


def test_a_layer_on_the_cpu_has_its_error_too(project):
    np.save(project.folder / "images.npy", np.random.default_rng(0).normal(size=(4, 3, 12, 12)).astype(np.float32))
    result = project.build("model=cnn.py", "dataset=images.npy", "delegate=0", "visualize_pte=1")
    (whole,) = json.loads(result.artifact("explorer_graph").read_text())["graphs"]
    convolutions = [attributes(node) for node in whole["nodes"] if node["label"] == "aten::convolution"]
    listed = {layer["module"]: layer["snr_db"] for layer in result.build["evaluation"]["layers"]}
    assert [about["SNR"].split()[0] for about in convolutions] == [f"{listed[module]:.1f}" for module in "02"]


def test_without_model_explorer_the_graph_is_only_built(project):
    result = project.build("model=cnn.py", "visualize_tosa=1")
    assert "Model Explorer is at" not in result.output and "explorer_overlay" not in result.build["artifacts"]
    assert labels(json.loads(result.artifact("explorer_graph").read_text())["graphs"][0])["CONV2D"] == 2
    assert project.build("model=cnn.py", "visualize_tosa=1").stages == []


def test_a_failed_build_serves_nothing(project):
    result = project.refuse("-k", "model=cnn.py,split.py", "fallback=error", "model_explorer=1")
    assert "explorer_graph" in result.builds[0]["artifacts"] and "Model Explorer is at" not in result.output


def test_programs_without_tosa(project):
    compiled = project.build("model=cnn.py").artifact("pte")
    (project.folder / "given.pte").write_bytes(compiled.read_bytes())
    with project.serving("model=given.pte", "model_explorer=1", "perf_overlay=1") as served:
        ((whole,), overlay), *_ = served.models().values()
    assert labels(whole)["EthosUBackend"] == 1 and overlay is None
    assert "use visualize_pte=1" in project.refuse("model=given.pte", "visualize_tosa=1").output
    on_cpu = ["model=add", "delegate=0", "model_explorer=1"]
    assert "no TOSA to show" in project.refuse(*on_cpu, "visualize_tosa=1").output
    with project.serving(*on_cpu) as served:
        assert "aten::add" in labels(served.models()["add ethos-u55-128"][0][0])


def test_an_fvps_counters_replace_the_estimates(project):
    """The stand-in plays back QEMU's log, and a trace in which the nth operation takes n thousand cycles."""
    on_qemu = project.build("--model_name=cnn.py", "--bundleio")
    (partition,) = json.loads(on_qemu.artifact("vela_tables").read_text())["partitions"]
    offsets = [*(operation["offsets"][0] for operation in partition["schedule"]), partition["stream_size"]]
    events = [{"tid": "qread", "ts": 500 * n * (n + 1), "args": {"qread": at // 4}} for n, at in enumerate(offsets)]
    trace = project.write("trace.json", json.dumps({"traceEvents": events}))
    script = f"#!/bin/sh\ncp '{trace}' pmu_trace.gz\ncat '{project.folder / on_qemu.build['run']['log']}'"
    project.write("scratch/FVP-corstone/models/Linux64_GCC-9.3/FVP_Corstone_SSE-300_Ethos-U55", script).chmod(0o755)

    place = [operation["operator"] for operation in partition["schedule"]].index("Conv2D") + 1
    for source in (["executor=fvp", "--scratch-dir=scratch"], ["pmu_trace=trace.json"]):
        with project.serving(
            "--model_name=cnn.py", "--bundleio", "--model_explorer", "--perf_overlay", *source
        ) as served:
            (graph,), overlay = served.models()["cnn ethos-u55-128"]
        assert overlay[graph["id"]]["name"] == "cycles (counter)" and total(overlay, graph) == events[-1]["ts"]
        first = next(attributes(node) for node in graph["nodes"] if node["label"] == "CONV2D")
        assert first["cycles"] == f"{place},000 (counter)" and first["MACs"].endswith("(Vela estimate)")


def test_an_sconstruct_serves_only_when_the_graphs_are_asked_for(project, tmp_path):
    own = type(project)(tmp_path)
    own.environment = project.environment | {"DISPLAY": ":none", "BROWSER": str(tmp_path / "browser")}
    own.write("browser", f"#!/bin/sh\necho $1 >{tmp_path}/opened").chmod(0o755)
    own.write("SConstruct", NO_FIRMWARE)
    variables = [f"model={project.folder / 'cnn.py'}", "io=int8"]  # which gives the program more methods
    assert "GRAPH" not in own.build(*variables).output
    with own.serving(*variables, "explore") as served:
        assert [graph["id"] for graph in served.models()["cnn ethos-u55-128"][0]] == [
            "cnn ethos-u55-128",
            "cnn ethos-u55-128 partition 0",
        ]
        wait_until(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text().strip() == served.url)


def test_without_the_pte_adapter_the_tosa_is_drawn_and_nothing_is_installed(project, tmp_path):
    own = Project(project.folder)
    own.environment = project.environment | {"XDG_CACHE_HOME": str(tmp_path)}
    result = own.build("model=cnn.py", "visualize_pte=1")
    assert "drawing the TOSA of cnn" in result.output and "-m ptekiln.explorer.installation" in result.output
    assert result.artifact("explorer_graph").parent.name == "explorer-tosa" and not list(tmp_path.iterdir())
    assert "PTE adapter is not installed" in own.refuse("model=cnn.py", "visualize_pte=1", "delegate=0").output


def test_a_missing_extra_is_named(tmp_path):
    project = Project(tmp_path)
    project.write("SConstruct", "\n    import sys; sys.modules['tosa_adapter_model_explorer'] = None" + NO_FIRMWARE)
    assert "pip install '.[explorer]'" in project.refuse("model=add").output


def test_a_layer_with_no_operator_of_its_own_still_counts():
    def layer(tosa, cycles):
        names = {"operator": "Conv2D", "module": "", "source": "", "origin": "counter"}
        return {"partition": 0, "tosa": tosa, "cycles": cycles, "macs": 0, "sram": 0, **names}

    nodes = [{"id": name, "label": name, "attrs": [], "outputsMetadata": [{"id": name}]} for name in "ab"]
    graph = {"id": "g", "nodes": nodes}
    overlay, _ = add_figures([layer(["a", "b"], 5), layer(["a"], 7), layer(["gone"], 30)], [graph], None)
    assert {name: result["value"] for name, result in overlay["g"]["results"].items()} == {"a": 12, "added by Vela": 30}
    assert [attributes(node)["cycles"] for node in graph["nodes"]] == [
        "12 (counter)",
        "counted in a, which Vela fused it with",
        "30 (counter)",
    ]
