"""The shortcuts change no byte of what LOWER writes."""

import gc
import importlib.metadata
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ptekiln.base.errors import KilnError
from ptekiln.frontend.upstream import shortcuts

ROOT = Path(__file__).parents[2]
MODELS = {path.stem: path for folder in ("tests/models", "models") for path in sorted((ROOT / folder).glob("*.py"))}
del MODELS["branches"]  # CAPTURE refuses it
FLOWS = {
    "u55": {"family": "ethos-u55", "quantize": "int8", "delegate": True},
    "u85": {"family": "ethos-u85", "quantize": "int8", "delegate": True},
    "a16w8": {"family": "ethos-u55", "quantize": "a16w8", "delegate": True},
    "tosa-fp": {"family": "TOSA-1.0+FP", "quantize": "0", "delegate": True},
    "vgf": {"family": "vgf", "quantize": "int8", "delegate": True},
    "cpu": {"family": "ethos-u55", "quantize": "int8", "delegate": False},
    "float": {"family": "ethos-u55", "quantize": "0", "delegate": False},
}
QUICK = [
    ("batch_norms", "u55"),
    ("split_graph", "u85"),
    ("channels_last_kernels", "tosa-fp"),
    ("in_place", "cpu"),
    ("stateful_stream", "cpu"),
    ("integer_inputs", "float"),
    ("shared_constants", "float"),
    ("view_chain", "float"),
]
CASES = [
    pytest.param(model, flow, marks=[] if (model, flow) in QUICK else [pytest.mark.slow])
    for model in MODELS
    for flow in FLOWS
]


@pytest.fixture(scope="module")
def lower_both_ways(tmp_path_factory):
    """This file run as a program: TOSA depends on the hash seed, which only a new interpreter can fix."""
    environment = os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": str(ROOT / "site_scons")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-P", __file__, tmp_path_factory.mktemp("captured")]
    with subprocess.Popen(command, env=environment, text=True, **pipes) as server:

        def request(model, flow, folder):
            """What each side wrote. That is only the file `error` if it refused."""
            sides = [folder / "stock", folder / "short"]
            print(json.dumps([model, flow, list(map(str, sides))]), file=server.stdin, flush=True)
            assert json.loads(server.stdout.readline()) == [0, 0]
            return [{path.name: path.read_bytes() for path in side.rglob("*") if path.is_file()} for side in sides]

        yield request


@pytest.mark.parametrize(("model", "flow"), CASES)
def test_results_equal_the_stock_flows(lower_both_ways, model, flow, tmp_path):
    stock, short = lower_both_ways(model, flow, tmp_path)
    assert stock.get("error") is None
    assert {"lowered.pte", "pytorch_outputs.npz", "findings.json"} <= stock.keys()
    assert stock.keys() == short.keys()
    assert [name for name in stock if stock[name] != short[name]] == []


def test_the_pinned_releases_are_the_verified_ones(monkeypatch):
    monkeypatch.delenv("PTEKILN_STOCK_LOWERING", raising=False)
    assert shortcuts.enabled(), "see docs/internals/lowering.md on moving to other releases"


def test_the_environment_switches_them_off(monkeypatch):
    monkeypatch.setenv("PTEKILN_STOCK_LOWERING", "1")
    before = patchable()
    with shortcuts.applied():
        assert patchable() == before


def test_another_release_switches_them_off(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: shortcuts.VERIFIED_WITH[name] + "1")
    before = patchable()
    with shortcuts.applied():
        assert patchable() == before


def test_an_error_leaves_no_patch_behind():
    before = patchable()
    with pytest.raises(ZeroDivisionError), shortcuts.applied():
        assert patchable() != before
        raise ZeroDivisionError
    assert patchable() == before


def test_deferred_code_follows_edits_and_outlives_the_shortcuts():
    import torch

    with shortcuts.applied():
        module = torch.fx.symbolic_trace(lambda x: torch.neg(x))
        assert module(torch.tensor(-2)) == 2
        module.graph.find_nodes(op="call_function", target=torch.neg)[0].target = torch.square
        module.recompile()
    assert "square" in module.code
    assert module(torch.tensor(-2)) == 4


def test_the_signature_index_follows_edits():
    from torch.export.graph_signature import ExportGraphSignature, InputKind, InputSpec, TensorArgument

    with shortcuts.applied():
        signature = ExportGraphSignature([InputSpec(InputKind.BUFFER, TensorArgument("a"), "x", True)], [])
        assert signature.inputs_to_buffers == {"a": "x"}
        signature.input_specs[0].arg.name = "b"
        assert signature.inputs_to_buffers == {"b": "x"}
        signature.input_specs[0].persistent = False
        assert signature.non_persistent_buffers == ("x",)
        signature.input_specs.pop()
        assert signature.inputs_to_buffers == {}


def test_only_the_changing_nodes_are_exported_again(monkeypatch):
    """Falling back to the stock code every time would pass the comparisons too."""
    import torch

    from ptekiln.frontend.upstream.shortcuts import decomposition

    stock, seen = decomposition._stock, []

    def spy(program, table):
        seen.extend(node.name for node in program.graph.nodes if node.op == "call_function")
        return stock(program, table)

    monkeypatch.setattr(decomposition, "_stock", spy)
    layers = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Conv2d(1, 1, 1), torch.nn.ReLU())
    program = torch.export.export(layers, (torch.ones(1, 1, 2, 2),))
    with shortcuts.applied():
        program.run_decompositions(torch.export.default_decompositions())
    assert seen == ["conv2d"]


@pytest.mark.parametrize("size", [3000, 100_000, 1_000_000])
@pytest.mark.parametrize("shape", ["abs", "exp", "relu", "round", "tan"])
def test_the_histogram_search_finds_the_stock_range(shape, size):
    import torch
    from torchao.quantization.pt2e.observer import HistogramObserver

    observer = HistogramObserver()
    for batch in torch.randn(2, size, generator=torch.Generator().manual_seed(0)):
        observer(getattr(batch, shape)())
    with shortcuts.applied():
        found = observer._non_linear_param_search()
    assert found == observer._non_linear_param_search()


def patchable():
    """Some of what the shortcuts replace."""
    from executorch.exir.pass_base import ExportPass
    from torch.export import ExportedProgram
    from torch.export.graph_signature import InputSpec
    from torch.fx import GraphModule, Interpreter

    methods = GraphModule.recompile, Interpreter.call_function, ExportPass._fx, ExportedProgram.run_decompositions
    return *methods, InputSpec.__setattr__, gc.get_threshold()


def serve(captured):
    """Each step runs in a fork, so that neither side finds torch's caches filled by the other."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the libraries print
    gc.disable()  # the imports make no garbage
    from ptekiln.frontend.capture.stage import capture
    from ptekiln.frontend.lower.stage import lower
    from ptekiln.options.table import LoweringOptions

    def export(model, folder):
        outputs = {name: folder / name for name in ("provenance", "input_names", "discovered")}
        outputs["digests"] = [folder / name for name in ("graph", "weights", "inputs", "names")]
        capture(source=MODELS[model], weights="seeded", exported=folder / "model.pt2", **outputs)

    def lower_into(side, exported, family, **options):
        os.environ["PTEKILN_STOCK_LOWERING"] = "1" if side.name == "stock" else "0"
        gc.set_threshold(1_000_000)  # frequent collections would only slow the stock side down
        gc.enable()
        side.mkdir()
        try:
            lower(
                exported=exported,
                calibration=[],
                family=family,
                options=LoweringOptions.of(**options),
                lowered=side / "lowered.pte",
                pytorch_outputs=side / "pytorch_outputs.npz",
                findings=side / "findings.json",
                tosa=side / "tosa",
            )
        except KilnError as error:
            (side / "error").write_text(str(error))

    def forked(function, *args, **kwargs):
        process = multiprocessing.get_context("fork").Process(target=function, args=args, kwargs=kwargs)
        process.start()
        process.join()
        return process.exitcode

    os.environ.pop("PTEKILN_STOCK_LOWERING", None)
    shortcuts.warm_up()  # it only imports, which both sides would otherwise do in every case
    gc.freeze()
    for line in sys.stdin:
        model, flow, sides = json.loads(line)
        if not (exported := captured / model / "model.pt2").exists():
            forked(export, model, exported.parent)
        statuses = [forked(lower_into, Path(side), exported, **FLOWS[flow]) for side in sides]
        print(json.dumps(statuses), file=replies, flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
