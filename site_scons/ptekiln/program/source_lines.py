"""Where each operator of a captured model was written. Reads `torch.export`'s archive without importing torch."""

import json
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from ptekiln.base.files import short_path

MARK = re.compile(r'File "<captured>", line 1, in (\w+)')  # stands for a node's stack trace during lowering

_FRAME = re.compile(r'File "(.+)", line (\d+), in .*\n(?:(?!\s*File ") *(.*))?')
_INSTALLED = re.compile(r"/(site|dist)-packages/")
_TORCH = re.compile(r"/(site|dist)-packages/torch/|^<")


class SourceLine(NamedTuple):
    module: str  # as in named_modules(); empty for the model itself
    place: str  # FILE:LINE; empty for a model made only of torch's own layers
    text: str

    def describe(self, operator: str) -> str:
        """As in "aten::add in head at net.py:12: return x + y"."""
        module, place = self.module and f" in {self.module}", self.place and f" at {self.place}: {self.text}"
        return operator + module + place


NO_LINE = SourceLine("", "", "")


def locate(exported: Path, node: str, start: Path | None = None) -> str:
    """A captured node's operator, module and line."""
    nodes = {found["name"]: found for found in _read_nodes(exported)}
    if node not in nodes:
        return node
    namespace, _, name = nodes[node]["target"].removeprefix("torch.ops.").partition(".")
    return _line(nodes[node]["metadata"], start).describe(f"{namespace}::{name.partition('.')[0]}")


def read_source_lines(exported: Path, start: Path | None = None) -> dict[str, SourceLine]:
    """By the name of the node. Files inside `start`, or the working folder, are named relative to it."""
    return {name: _line(metadata, start) for name, metadata in read_node_metadata(exported).items()}


def read_node_metadata(exported: Path) -> dict[str, dict[str, str]]:
    return {node["name"]: node["metadata"] for node in _read_nodes(exported)}


def _read_nodes(exported: Path) -> list[dict[str, Any]]:
    if exported.suffix == ".json":  # of a model that did not come from PyTorch
        return list(json.loads(exported.read_bytes()))
    with zipfile.ZipFile(exported) as archive:
        model = json.loads(archive.read(next(name for name in archive.namelist() if name.endswith("/model.json"))))
    return list(model["graph_module"]["graph"]["nodes"])


def _line(metadata: dict[str, str], start: Path | None) -> SourceLine:
    if "place" in metadata:
        return SourceLine(**metadata)
    innermost = metadata.get("nn_module_stack", ",,").split(";")[-1]  # key, path, class
    return source_line(metadata.get("stack_trace", ""), innermost.split(",")[1], start)


def source_line(stack_trace: str, module: str = "", start: Path | None = None) -> SourceLine:
    frames = [frame for frame in _FRAME.findall(stack_trace) if not _TORCH.search(frame[0])]
    if not frames:
        return SourceLine(module, "", "")
    file, number, text = ([frame for frame in frames if not _INSTALLED.search(frame[0])] or frames)[-1]
    return SourceLine(module, f"{short_path(Path(file), start)}:{number}", text)
