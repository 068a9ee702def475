"""What the DSL's calls return. Users may rely on the fields that the docs list; the others are for the rules."""

from collections import UserList
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from SCons.Node.FS import Dir, File

from ptekiln.base.errors import KilnError
from ptekiln.engine.workspace import Workspace
from ptekiln.firmware.layout import Layout
from ptekiln.graph.destinations import Document
from ptekiln.hardware.board import Board
from ptekiln.hardware.targets import Npu, Target
from ptekiln.hardware.vela_settings import VelaSettings
from ptekiln.options.table import FirmwareOptions, LoweringOptions, ModelOptions, ProgramOptions

Kind = TypeVar("Kind")


class Nodes(UserList[File]):
    """SCons flattens a UserList, so `Default`, `Alias` and `Depends` take a record as its main files.

    Records also compare and print as those files.
    """

    def main_files(self) -> list[File]:
        raise NotImplementedError

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.data))

    def __semi_deepcopy__(self) -> "Nodes":
        """For `Append` and `Clone`, which would otherwise construct one from a list."""
        return self

    @property
    def data(self) -> list[File]:  # type: ignore[override]
        return self.main_files()


def require_record(call: str, value: object, kind: type[Kind], maker: str) -> Kind:
    if not isinstance(value, kind):
        raise KilnError(f"{call}() takes what {maker}() returns, not a {type(value).__name__}")
    return value


class ModelForm(Protocol):
    """A form in which models come: how one reaches a program, and what that program's outputs are compared with."""

    has_oracle: bool  # something other than the program itself says what it should compute

    def capture(self, name: str, source: File | str, options: ModelOptions, workspace: Workspace) -> "Model": ...

    def compile(self, model: "Model", options: ProgramOptions) -> "Program": ...

    def reference(self, program: "Program", inputs: Sequence[list[File]]) -> File:
        """What the program should answer to these inputs."""

    def measure(self, program: "Program") -> "Measured":
        """The program on its data set."""

    def require_source(self, model: "Model", options: Sequence[str]) -> None:
        """Refuse those of a search's options that cannot change a model of this form."""


class Description(NamedTuple):
    """What CAPTURE tells of a model in any form."""

    provenance: File
    input_names: File
    input_specs: File
    preprocessing: File

    @classmethod
    def within(cls, folder: Dir) -> "Description":
        names = ("weights.json", "input_names.json", "input_specs.json", "preprocessing.digest")
        return cls(*map(folder.File, names))


@dataclass(frozen=True, eq=False, repr=False)
class Model(Nodes):
    name: str
    form: ModelForm
    options: ModelOptions
    workspace: Workspace
    source: File | str  # or the name under which ExecuTorch makes it
    captured: File  # the exported program, or the copy of a compiled one
    digests: list[File]
    names_digest: File
    description: Description
    differences: tuple[object, ...]  # from the defaults, for the names of folders
    calibration: Sequence[list[File]] = ()
    pixel_ranges: File | None = None  # what black and white come to in each input, if the model's file tells

    def main_files(self) -> list[File]:
        return self.digests


@dataclass(frozen=True)
class Lowered:
    program: File  # with each partition's TOSA as its payload
    reference: File
    findings: File
    tosa: Dir | None = None  # none for a program that came compiled, and no options either
    options: LoweringOptions | None = None


class Measured(NamedTuple):
    figures: File
    layers: File | None = None  # the error of each, by captured node


class Evaluated(NamedTuple):
    result: File  # an `Evaluation`, with its layers' modules and lines
    csv: File
    verdict: File


class Vela(NamedTuple):
    npu: Npu
    ini: File
    settings: VelaSettings


@dataclass(frozen=True, eq=False, repr=False)
class Program(Nodes):
    model: Model
    pte: File
    options: ProgramOptions  # with what the target and Vela's file settle, so that they declare it again
    lowered: Lowered
    requirements: File
    vela: Vela | None = None
    vela_tables: File | None = None
    bpte: File | None = None
    check: File | None = None
    fallback_check: File | None = None
    evaluation: Evaluated | None = None
    fit_check: File | None = None
    update: File | None = None  # with that check

    def main_files(self) -> list[File]:
        return [self.runnable, *self.gates, *([self.update] if self.update else [])]

    @property
    def target(self) -> str:
        return self.compiled_for.name

    @property
    def compiled_for(self) -> Target:
        return self.options.target

    @property
    def ports(self) -> tuple[str, ...]:
        """The NPU's, for the weights, scratch and fast scratch."""
        return self.vela.settings.ports if self.vela else ()

    @property
    def runnable(self) -> File:
        return self.bpte or self.pte

    @property
    def gates(self) -> list[File]:
        """The checks that must pass before anything is made of it."""
        accuracy = self.evaluation.verdict if self.evaluation else None
        return [gate for gate in (self.fallback_check, self.check, accuracy, self.fit_check) if gate]

    @property
    def subject(self) -> str:
        return f"{self.model.name} {self.target}"

    @property
    def workspace(self) -> Workspace:
        return self.model.workspace


@dataclass(frozen=True, eq=False, repr=False)
class Firmware(Nodes):
    program: Program
    header: File | None  # if the program is in the ELF
    loaded: File | None  # otherwise, the file to load beside it
    elf: File
    map: File
    hex: File | None  # none for the host, nor the next two
    listing: File | None
    bin: Dir | None
    options: FirmwareOptions
    board: Board | None  # none for the host, and no layout either
    layout: Layout | None
    runner_plan: File
    linked_sizes: File

    def main_files(self) -> list[File]:
        return [self.elf]


@dataclass(frozen=True, eq=False, repr=False)
class Run(Nodes):
    firmware: Firmware
    verdict: File
    outputs: File
    log: File
    benchmark: File | None
    pmu_trace: File | None  # from an FVP, when profiling
    executor: str

    def main_files(self) -> list[File]:
        return [self.verdict]


@dataclass(frozen=True, eq=False, repr=False)
class ModelLibrary(Nodes):
    program: Program
    name: str
    header: File
    include_dir: Dir
    library: File | None  # none if the user's build compiles it
    published: list[File]
    plan: File
    update: File | None  # if it holds no model

    def main_files(self) -> list[File]:
        if not self.library:
            return self.published
        return [self.library, self.update] if self.update else [self.library]


@dataclass(frozen=True, eq=False, repr=False)
class ModelSources(Nodes):
    program: Program
    name: str
    folder: Dir
    listing: File
    plan: File
    update: File | None  # likewise

    def main_files(self) -> list[File]:
        return [self.listing]


@dataclass(frozen=True, eq=False, repr=False)
class Elf(Nodes):
    elf: File
    board: Board
    workspace: Workspace
    folder: Dir
    npus: tuple[str, ...]  # those that the user named, the board's own first
    sources: tuple[File, ...]  # the user's files that describe it
    check: File | None = None  # and the rest, once it is checked
    hex: File | None = None
    listing: File | None = None
    bin: Dir | None = None

    def main_files(self) -> list[File]:
        return [self.check or self.elf]


@dataclass(frozen=True, eq=False, repr=False)
class ImageRun(Nodes):
    image: Elf
    verdict: File
    log: File
    dumps: list[File]
    executor: str

    def main_files(self) -> list[File]:
        return [self.verdict]


@dataclass(frozen=True, eq=False, repr=False)
class Budget(Nodes):
    result: File

    def main_files(self) -> list[File]:
        return [self.result]


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Nodes):
    layers: File
    csv: File
    trace: File
    etrecord: File | None = None
    etdump: File | None = None
    debug_buffer: File | None = None
    operators: File | None = None
    copies: File | None = None

    def main_files(self) -> list[File]:
        """The last ones, which need all the others."""
        if self.copies:
            return [self.copies]
        return [self.trace, self.etrecord] if self.etrecord and not self.etdump else [self.trace]


@dataclass(frozen=True, eq=False, repr=False)
class View(Nodes):
    graph: File
    overlay: File | None
    error_overlay: File | None

    def main_files(self) -> list[File]:
        return [self.graph]


@dataclass(frozen=True, eq=False, repr=False)
class Search(Nodes):
    pte: File
    result: File
    configuration: Path
    program: Program | None  # unless its target, its memory mode or its ends are known only after the search
    saved: File
    start: Program

    def main_files(self) -> list[File]:
        return [self.saved, *(self.program or ())]


class Build(NamedTuple):
    """A program, and what was made of it."""

    program: Program
    firmware: Firmware | None = None
    run: Run | None = None
    library: ModelLibrary | None = None
    sources: ModelSources | None = None
    name: str | None = None

    @property
    def nodes(self) -> list[File]:
        return [node for record in self if isinstance(record, Nodes) for node in record]


@dataclass(frozen=True, eq=False, repr=False)
class Configured(Nodes):
    folder: Path
    build: Build
    products: list[Path]
    last: list[File]  # the record of the copies, and any budget

    def main_files(self) -> list[File]:
        return [*self.last, *(self.build.run or ())]


@dataclass(frozen=True, eq=False, repr=False)
class Configurations(Nodes):
    builds: Mapping[str, Configured]  # by name
    folder: Path
    results: Document
    refused: Mapping[Path, KilnError]
    failure: list[File]

    def main_files(self) -> list[File]:
        return [*(node for build in self.builds.values() for node in build), *self.failure]
