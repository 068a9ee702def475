"""Open a data set: its samples in batches, and their labels."""

import contextlib
import functools
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple, Unpack

from ptekiln.base import files
from ptekiln.base.errors import concerning
from ptekiln.frontend.capture.preprocessing import models_preprocessing
from ptekiln.frontend.capture.tensor_reader import TensorReader
from ptekiln.tensors.arrays import Array
from ptekiln.tensors.dataset_files import DatasetArguments, Source
from ptekiln.tensors.forms import Literal, is_preprocessed
from ptekiln.tensors.label_files import SampleFiles
from ptekiln.tensors.labelling import find_labels, split_labels
from ptekiln.tensors.spec import TensorSpec
from ptekiln.tensors.stored import Group
from ptekiln.tensors.streams import SampleStream, outline, placed

log = logging.getLogger(__name__)

_OPEN_FILES = 4  # that stay read, so that a large one serves many batches
_FILES_BETWEEN_REPORTS = 500


@dataclass(frozen=True)
class Dataset:
    _samples: SampleStream
    labels: Array | None  # int64, one for each sample
    classes: list[str] | None  # by number
    labelling: str  # where the labels came from and how they were numbered, for the user; empty without labels
    has_given_labels: bool = False  # and not ones that were only found with the samples

    def __len__(self) -> int:
        return len(self._samples)

    def batches(self, size: int, indices: Sequence[int] | Array | None = None) -> Iterator[list[Array]]:
        """An array for each input, with the samples on a new first axis. Rising `indices` are read fastest."""
        return self._samples.batches(size, indices)


class _File(NamedTuple):
    item: Path | Literal
    name: str
    position: int  # of its source


@contextlib.contextmanager
def open_dataset(specs: Sequence[TensorSpec], **data: Unpack[DatasetArguments]) -> Iterator[Dataset]:
    """`specs` are the inputs as the user gives them. What had to be done to the files is warned of at the end."""
    code = data["dataset_preprocessing"], data["dataset_model"], data["dataset_discovered"]
    pixel_ranges = files.read_json(path) if (path := data["dataset_pixel_ranges"]) else ()
    with models_preprocessing(*code) as preprocess:
        reader = TensorReader(specs, preprocess, for_dataset=True, pixel_ranges=pixel_ranges)
        with concerning("dataset"):
            dataset = _indexed(reader, data)
        yield dataset
    reader.adjustments.warn("dataset")


def _indexed(reader: TensorReader, data: DatasetArguments) -> Dataset:
    """Finds out how many samples each file holds, and their labels, and keeps none of their values."""
    sources, names = data["dataset_sources"], files.read_json(data["dataset_input_names"])
    found = [
        _File(item, name, position)
        for position, (source, paths) in enumerate(zip(sources, data["dataset_paths"], strict=True))
        for item, name in zip(_items(source, paths), source.names, strict=True)
    ]

    @functools.lru_cache(_OPEN_FILES)
    def read(number: int) -> list[Group]:
        return placed(reader.read(*found[number]), number)

    outlines: list[list[Group]] = [[] for _ in sources]
    beside: dict[tuple[int, int], Group] = {}
    first_decoded: dict[int, Group] = {}  # in each source; it stands for the others, so that each is decoded once
    for number, (item, _, position) in enumerate(found):
        if number % _FILES_BETWEEN_REPORTS == 0:
            log.info("looking at file %d of %d", number + 1, len(found))
        if is_preprocessed(item):
            if position not in first_decoded:
                first_decoded[position], _ = split_labels(read(number)[0], reader.specs, names)
            outlines[position].append(outline(first_decoded[position], number))
            continue
        for row, group in enumerate(read(number)):
            tensors, labels = split_labels(group, reader.specs, names)
            outlines[position].append(outline(tensors, number))
            beside[number, row] = [stored._replace(array=stored.array.copy()) for stored in labels]

    samples = SampleStream(outlines, read, reader.specs, names)
    lengths = samples.lengths()
    path = data["dataset_labels"]
    is_given = bool(path) and not data["dataset_holds_labels"]
    result = find_labels(
        path,
        is_given,
        _sample_files(sources, found, lengths),
        [(beside.get(group, []), length) for group, length in lengths.items()],
    )
    return Dataset(samples, *result, is_given) if result else Dataset(samples, None, None, "")


def _items(source: Source, paths: Sequence[Path]) -> Sequence[Path | Literal]:
    if source.literal:
        return [source.literal]
    return paths


def _sample_files(sources: Sequence[Source], found: Sequence[_File], lengths: Counter[tuple[int, int]]) -> SampleFiles:
    in_file: Counter[int] = Counter()
    for (number, _), length in lengths.items():
        in_file[number] += length
    used = [found[number] for number in in_file]
    names, positions = [file.name for file in used], [file.position for file in used]
    if not all(sources[position].class_folders for position in positions):
        return SampleFiles(names, positions, list(in_file.values()), [], [])
    folders = [sources[file.position].class_of(file.name) for file in used]
    classes = {PurePath(folder).name for position in set(positions) for folder in sources[position].class_folders}
    return SampleFiles(names, positions, list(in_file.values()), folders, sorted(classes))
