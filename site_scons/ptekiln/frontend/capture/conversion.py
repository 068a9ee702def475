"""Turn images, sounds, tables, PyTorch files and literals into an `.npz`, which later stages read with NumPy alone."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ptekiln.base import files
from ptekiln.base.units import count
from ptekiln.frontend.capture.preprocessing import models_preprocessing
from ptekiln.frontend.capture.tensor_reader import TensorReader
from ptekiln.tensors.forms import Literal, is_audio, is_image, is_preprocessed, require_size
from ptekiln.tensors.spec import TensorSpec
from ptekiln.tensors.stored import Group, write_groups

log = logging.getLogger(__name__)


def convert(
    *,
    variable: str,
    position: int,
    paths: Sequence[Path],
    names: Sequence[str],
    literal: Literal | None,
    input_specs: Path,
    preprocessing: Path | None = None,
    pixel_ranges: Path | None = None,
    model: Path | str = "",
    converted: Path,
    discovered: Path | None = None,
) -> str:
    """`position` is this source's among the variable's. `names` stand for the paths in later messages."""
    specs = [TensorSpec.from_json(fields) for fields in files.read_json(input_specs)]
    sources: Sequence[Path | Literal] = [literal] if literal else paths

    groups: list[Group] = []
    size = 0
    with models_preprocessing(preprocessing, model, discovered) as preprocess:
        reader = TensorReader(specs, preprocess, pixel_ranges=files.read_json(pixel_ranges) if pixel_ranges else ())
        for number, (source, name) in enumerate(zip(sources, names, strict=True), start=1):
            log.info("converting %s", name)
            groups += (new := reader.read(source, name, position))
            size += sum(stored.array.nbytes for group in new for stored in group)
            all_alike = number == 1 and all(map(is_preprocessed, sources))  # so the first tells what they will come to
            require_size(f"{variable}, converted,", size * len(sources) if all_alike else size)
    reader.adjustments.warn(variable)
    write_groups(converted, groups)

    what = literal.name if literal else count(len(paths), "file")
    if preprocess:
        return f"{what}, through ModelPreprocess"
    if any(map(is_image, sources)) and any(reader.pixel_ranges):
        return f"{what}, with each pixel's byte as the input's level"
    if any(map(is_image, sources)):
        return f"{what}, with the default preprocessing for images"
    return f"{what}, as waveforms" if any(map(is_audio, sources)) else what
