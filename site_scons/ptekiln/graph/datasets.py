"""A data set as the arguments of a stage. The stage reads the user's own files, with no converted copy between."""

import functools
from pathlib import Path

from SCons.Node.FS import Dir, File

from ptekiln.base.console import console
from ptekiln.base.errors import KilnError, concerning
from ptekiln.base.files import short_path
from ptekiln.base.units import count
from ptekiln.engine.arguments import discovers, reads
from ptekiln.graph.paths import path_of, source_file
from ptekiln.graph.records import Model
from ptekiln.graph.tensors import listed, models_code, require_small
from ptekiln.options.parsers import Tensors
from ptekiln.tensors.dataset_files import DatasetArguments, Source
from ptekiln.tensors.folders import class_folders
from ptekiln.tensors.forms import (
    LABEL_SUFFIXES,
    MAX_DATASET_BYTES,
    MAX_DATASET_FILES,
    SUFFIXES,
    Literal,
    is_preprocessed,
)
from ptekiln.tensors.naming import is_part

_OPTION = "dataset"


def dataset_arguments(model: Model, dataset: Tensors, labels: Path | None, folder: Dir) -> DatasetArguments:
    """For a stage that calls `open_dataset`. `folder` holds that stage's outputs, and no other such stage's."""
    with concerning(_OPTION):
        own_labels = _labels_within(dataset[0]) if not labels and len(dataset) == 1 else None
        labels = labels or own_labels
        sources = tuple(_source(item, has_labels=bool(labels)) for item in dataset)
        nodes = [_files(item, source) for item, source in zip(dataset, sources, strict=True)]
    runs_models_code = any(is_preprocessed(path_of(file)) for files in nodes for file in files)
    return DatasetArguments(
        dataset_sources=sources,
        dataset_paths=reads(nodes),
        dataset_labels=reads(source_file("labels", labels, LABEL_SUFFIXES)) if labels else None,
        dataset_holds_labels=bool(own_labels),
        dataset_input_names=reads(model.description.input_names),
        dataset_pixel_ranges=reads(model.pixel_ranges),
        dataset_preprocessing=reads(model.description.preprocessing) if runs_models_code else None,
        dataset_model=models_code(model) if runs_models_code else None,
        dataset_discovered=discovers(folder.File("dataset_discovered.json")) if runs_models_code else None,
    )


def _labels_within(item: Path | Literal) -> Path | None:
    if isinstance(item, Path) and item.is_dir() and (name := listed(_OPTION, item, MAX_DATASET_FILES).labels):
        return item / name
    return None


@functools.cache  # so that it warns once, however many stages ask
def _source(item: Path | Literal, *, has_labels: bool) -> Source:
    if isinstance(item, Literal):
        return Source(item.name, literal=item)
    if not item.is_dir():
        return Source(item.name)
    listing = listed(_OPTION, item, MAX_DATASET_FILES)
    folders, outside = class_folders(listing)
    if has_labels:
        return Source(item.name, tuple(listing.samples), () if outside else tuple(folders))
    if len(parts := [name for name in folders if is_part(Path(name).name)]) > 1:
        raise KilnError(
            f"{_OPTION}: {short_path(item)} holds {' and '.join(parts)}, which are parts of a data set and not classes",
            f"give one of them: {_OPTION}={short_path(item / parts[0])}",
        )
    if outside:
        console.warning(
            f"{_OPTION}: skipped {count(len(outside), 'file')} in {short_path(item)}, such as {outside[0]}\n"
            "  a sample that lies in no class folder has no label"
        )
    skipped = set(outside)
    return Source(item.name, tuple(name for name in listing.samples if name not in skipped), tuple(folders))


@functools.cache
def _files(item: Path | Literal, source: Source) -> list[File]:
    if isinstance(item, Literal):
        return []
    found = [source_file(_OPTION, item / name) for name in source.files] or [source_file(_OPTION, item, SUFFIXES)]
    require_small(_OPTION, item, found, MAX_DATASET_BYTES)
    return found
