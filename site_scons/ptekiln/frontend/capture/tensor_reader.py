"""Read tensors in any of their forms. Torch is imported only for the forms that need it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ptekiln.base.files import short_path
from ptekiln.frontend.capture.preprocessing import Preprocess, preprocessed, sound_arguments
from ptekiln.tensors.adjustments import Adjustments
from ptekiln.tensors.arrays import Array
from ptekiln.tensors.audio import fitted_sound, open_sound
from ptekiln.tensors.forms import MAX_DATASET_BYTES, TABLE_SUFFIXES, TORCH_SUFFIXES, Literal, is_audio, is_image
from ptekiln.tensors.images import default_preprocessing, open_image
from ptekiln.tensors.naming import names_labels
from ptekiln.tensors.spec import TensorSpec
from ptekiln.tensors.stored import Group, Stored, read_groups
from ptekiln.tensors.table_samples import read_table_samples
from ptekiln.tensors.tables import Table


@dataclass(frozen=True)
class TensorReader:
    specs: Sequence[TensorSpec]  # none for a model that has no example inputs
    preprocess: Preprocess | None
    for_dataset: bool = False  # which keeps its labels, and may be larger
    pixel_ranges: Sequence[Sequence[float] | None] = ()  # of each input, if not from 0 to 1
    adjustments: Adjustments = field(default_factory=Adjustments)

    def read(self, source: Path | Literal, name: str, position: int) -> list[Group]:
        """`position` is the source's among those of its variable, and says which input it is for."""
        if isinstance(source, Literal):
            return [[Stored(name, _from_literal(source))]]
        spec = self.specs[min(position, len(self.specs) - 1)] if self.specs else None
        if is_image(source):
            return [self._image(source, name, spec, position)]
        if is_audio(source):
            return [self._sound(source, name, spec)]
        if source.suffix.lower() in TABLE_SUFFIXES:
            samples, labels = read_table_samples(Table(source, name), spec, self.adjustments)
            return [[samples, labels] if labels and self.for_dataset else [samples]]
        if source.suffix.lower() in TORCH_SUFFIXES:
            return self._torch_file(source, name)
        groups = read_groups(source, MAX_DATASET_BYTES if self.for_dataset else None)
        path = short_path(source)
        return [[one._replace(origin=name + one.origin.removeprefix(path)) for one in group] for group in groups]

    def _image(self, path: Path, name: str, spec: TensorSpec | None, position: int) -> Group:
        image = open_image(path)
        if self.preprocess:
            return preprocessed(self.preprocess, name, image)
        pixel_range = self.pixel_ranges[min(position, len(self.specs) - 1)] if self.pixel_ranges else None
        return [Stored(name, default_preprocessing(image, spec, name, pixel_range))]

    def _sound(self, path: Path, name: str, spec: TensorSpec | None) -> Group:
        sound = open_sound(path, name)
        if not self.preprocess:
            return [Stored(name, fitted_sound(sound, spec, name, self.adjustments))]
        if len(arguments := sound_arguments(self.preprocess, sound)) == 1:
            self.adjustments.note_sample_rate(sound.rate, name)
        return preprocessed(self.preprocess, name, *arguments)

    def _torch_file(self, path: Path, name: str) -> list[Group]:
        from ptekiln.frontend.capture.torch_files import read_tensors, tensors_in

        data = read_tensors(path, name)
        if self.for_dataset:
            data = _with_labels_as_arrays(data)
        whole = tensors_in(data, name)
        if len(whole) != len(self.specs) and isinstance(data, list | tuple) and _all_containers(data):  # of samples
            return [tensors_in(sample, f"{name}[{index}]") for index, sample in enumerate(data)]
        return [whole]


def _from_literal(literal: Literal) -> Array:
    with np.errstate(over="ignore"):  # an infinity is refused later, with its place
        values = np.array(literal.values, literal.dtype)
    return np.full(literal.shape, values[0]) if values.size == 1 else values.reshape(literal.shape)


def _all_containers(items: Iterable[object]) -> bool:
    return all(isinstance(item, list | tuple | Mapping) for item in items)


def _with_labels_as_arrays(data: object) -> object:
    """Labels are often plain numbers or names: under a key such as `label`, or last in a pair."""
    if isinstance(data, Mapping):
        return {
            key: np.array(item) if names_labels(str(key)) and _is_plain(item) else item for key, item in data.items()
        }
    if not isinstance(data, list | tuple) or len(data) < 2:
        return data
    if _is_plain(data[-1]):
        return [*data[:-1], np.array(data[-1])]
    return [_with_labels_as_arrays(item) for item in data]


def _is_plain(item: object) -> bool:
    values = item if isinstance(item, list | tuple) else [item]
    return bool(values) and all(isinstance(value, int | str | np.integer) for value in values)
