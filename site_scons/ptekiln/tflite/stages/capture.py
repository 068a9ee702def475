"""IMPORT: read the file, refuse what no target could run, and describe it as CAPTURE does a PyTorch model."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from ptekiln.base import files
from ptekiln.base.units import count
from ptekiln.options.weights import Provenance
from ptekiln.tflite.importer import require_quantized
from ptekiln.tflite.model import Operator, Tensor
from ptekiln.tflite.reader import read_file


def node_of(operator: Operator) -> str:
    return f"op{operator.index}"


def capture(
    *,
    source: Path,
    copy: Path,
    nodes: Path,
    provenance: Path,
    input_names: Path,
    input_specs: Path,
    preprocessing: Path,
    pixel_ranges: Path,
) -> str:
    model = read_file(source)
    require_quantized(model, files.short_path(source))
    files.write(copy, source.read_bytes())
    files.write_json(nodes, list(map(_described, model.operators)))
    files.write_json(provenance, asdict(Provenance("the file's")))
    files.write_json(input_names, [tensor.name for tensor in model.inputs])
    files.write_json(input_specs, [asdict(tensor.spec.as_given) for tensor in model.inputs])
    files.write(preprocessing, "")
    files.write_json(pixel_ranges, [_pixel_range(model.grid_of(tensor)) for tensor in model.inputs])
    ends = " to ".join(", ".join(str(tensor.spec) for tensor in side) for side in (model.inputs, model.outputs))
    return f"{count(len(model.operators), 'operator')}{', compiled by Vela' if model.is_compiled else ''}; {ends}"


def _pixel_range(grid: Tensor) -> list[float] | None:
    """Calibration has spread the input's levels from black to white, however the pictures were scaled in training."""
    if not grid.spec.quantization or grid.dtype not in ("int8", "uint8"):
        return None
    levels = np.iinfo(grid.dtype)
    return [(level - grid.zero_point) * grid.scale for level in (levels.min, levels.max)]


def _described(operator: Operator) -> dict[str, object]:
    """The converter joins the names of all that it has fused. The last is the layer's own."""
    module = operator.outputs[0].title.rpartition(";")[2]
    line = {"module": module, "place": f"operator {operator.index}", "text": operator.kind}
    return {"name": node_of(operator), "target": f"tflite.{operator.kind}", "metadata": line}
