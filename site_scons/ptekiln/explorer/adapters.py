"""A script that calls Arm's adapters: `adapters.py RESULT.json MODEL...` writes the nodes of each .tosa or .pte.

It has a process to itself, because the PTE adapter asks for another flatbuffers than the stages have.
"""

import dataclasses
import importlib
import importlib.util
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock


def main(result: Path, models: list[Path]) -> None:
    _import_only_graph_types()
    graphs = (_from_pte(model) if model.suffix == ".pte" else _from_tosa(model) for model in models)
    result.write_text(json.dumps([[dataclasses.asdict(node) for node in graph.nodes] for graph in graphs]))


def _import_only_graph_types() -> None:
    """The package's own `__init__` would import torch, IPython and Flask, which takes many times longer."""
    spec = importlib.util.find_spec("model_explorer")
    assert spec
    package = sys.modules["model_explorer"] = importlib.util.module_from_spec(spec)
    for part in ("adapter", "types"):
        module: ModuleType = importlib.import_module(f"model_explorer.{part}")
        vars(package).update({name: value for name, value in vars(module).items() if name[0].isupper()})


def _from_tosa(path: Path) -> Any:
    adapter = importlib.import_module("tosa_adapter_model_explorer.main").TosaFlatbufferAdapter()
    return adapter.convert(str(path), {})["graphs"][0]


def _from_pte(path: Path) -> Any:
    """Without its delegates. It would guess which TOSA is whose from names of files, and we know."""
    sys.modules["vgf_adapter_model_explorer.main"] = mock.Mock()  # which only a handler of delegates calls
    importlib.import_module("pte_adapter_model_explorer.builder.delegate").DELEGATE_HANDLERS.clear()
    adapter = importlib.import_module("pte_adapter_model_explorer.main").PTEAdapter()
    (program,) = adapter.convert(str(path), {})["graphCollections"]
    return next(graph for graph in program.graphs if graph.id == "forward")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
