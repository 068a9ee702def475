"""A data set as a stage is given it. The rules import this, so it needs no NumPy."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from ptekiln.tensors.forms import Literal


@dataclass(frozen=True)
class Source:
    """One item of `dataset=`. It enters a stage's record, so a file that is moved or renamed makes the stage stale."""

    name: str
    files: tuple[str, ...] = ()  # a folder's, each by its path within the folder
    class_folders: tuple[str, ...] = ()  # likewise, and with the empty ones, which take a number too
    literal: Literal | None = None

    @property
    def names(self) -> list[str]:
        """What messages call each of its files."""
        return [f"{self.name}/{file}" for file in self.files] or [self.name]

    def class_of(self, name: str) -> str:
        """The name of the class folder that holds one of `names`."""
        return name.split("/")[1 + self.class_folders[0].count("/")]


class DatasetArguments(TypedDict):
    dataset_sources: tuple[Source, ...]
    dataset_paths: list[list[Path]]  # for each source
    dataset_labels: Path | None
    dataset_holds_labels: bool  # that file was found in the folder, and not given
    dataset_input_names: Path
    dataset_pixel_ranges: Path | None
    # These three are None unless the model's ModelPreprocess, if it has one, would run.
    dataset_preprocessing: Path | None
    dataset_model: Path | str | None
    dataset_discovered: Path | None
