"""Tensors in any of their forms, as files that a stage reads with NumPy alone."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from SCons.Node.FS import File

from ptekiln import stages
from ptekiln.base.console import console
from ptekiln.base.errors import concerning
from ptekiln.base.files import short_path
from ptekiln.engine.arguments import awaits, discovers, reads, untracked, writes
from ptekiln.engine.declaration import declare
from ptekiln.graph.paths import path_of, source_file, variant
from ptekiln.graph.records import Model
from ptekiln.tensors.folders import Listing, describe_skipped, list_folder
from ptekiln.tensors.forms import (
    MAX_FILES,
    PLAIN_SUFFIXES,
    SUFFIXES,
    TENSOR_SUFFIXES,
    Literal,
    is_preprocessed,
    require_size,
)


def tensor_sources(model: Model, option: str, given: Iterable[Path | Literal]) -> list[list[File]]:
    """For each item, the files that `samples.read_calibration` takes as one source."""
    sources = []
    for position, item in enumerate(given):
        found = [] if isinstance(item, Literal) else tensor_files(option, item)
        is_plain = found and all(Path(file.name).suffix.lower() in PLAIN_SUFFIXES for file in found)
        sources.append(found if is_plain else [_convert(model, option, position, item, found)])
    return sources


def tensor_files(option: str, place: Path) -> list[File]:
    """A folder's files, those in its subfolders among them, come in the order of their names."""
    suffixes = TENSOR_SUFFIXES if option == "expected_output" else SUFFIXES  # the others are read in an input's shape
    with concerning(option):
        paths = [place / name for name in listed(option, place, MAX_FILES).samples] if place.is_dir() else [place]
        found = [source_file(option, path, suffixes) for path in paths]
    require_small(option, place, found)
    return found


@functools.cache  # several stages and targets may ask for one folder
def listed(option: str, folder: Path, limit: int) -> Listing:
    listing = list_folder(option, folder, limit)
    if listing.skipped:
        console.warning(describe_skipped(option, folder, listing))
    return listing


def require_small(option: str, place: Path, found: Sequence[File], limit: int | None = None) -> None:
    """Here, because a stage hashes its files before it starts."""
    sizes = (path_of(file).stat().st_size for file in found if not file.has_builder())
    with concerning(option):
        require_size(f"{option}: {short_path(place)}", sum(sizes), limit)


def models_code(model: Model) -> Path | str:
    """As an argument of a stage that calls ModelPreprocess. The digest of the preprocessing stands for its bytes."""
    return awaits(model.source) if isinstance(model.source, File) else untracked(model.source)


def _convert(model: Model, option: str, position: int, item: Path | Literal, found: list[File]) -> File:
    paths = list(map(path_of, found))
    if isinstance(item, Literal):
        names = [item.name]
    else:
        names = [short_path(path, item.parent) if item.is_dir() else path.name for path in paths]
    folder = variant(model.captured.dir, option, [str(position), item])
    runs_models_code = any(map(is_preprocessed, paths))
    stage = stages.CONVERT_CALIBRATION if option == "calibration" else stages.CONVERT_TENSORS
    converted, *_ = declare(
        model.workspace,
        f"{model.name} {option}",
        stage(
            variable=option,
            position=position,
            paths=reads(found),
            names=tuple(names),
            literal=item if isinstance(item, Literal) else None,
            input_specs=reads(model.description.input_specs),
            preprocessing=reads(model.description.preprocessing) if runs_models_code else None,
            pixel_ranges=reads(model.pixel_ranges),
            model=models_code(model) if runs_models_code else "",
            converted=writes(folder.File("samples.npz")),
            discovered=discovers(folder.File("discovered.json")) if runs_models_code else None,
        ),
    )
    return converted
