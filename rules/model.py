"""`env.Model`: a PyTorch model, captured."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from SCons.Node.FS import File

from ptekiln.errors import KilnError, choose
from ptekiln.files import PACKAGE, short_path, walk
from ptekiln.freshness.cache import Cache
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.workspace import Workspace, require_build_folder, require_folder, worker_by_default
from ptekiln.weights_source import named_source

TENSOR_SUFFIXES = (".npy", ".npz")
_WEIGHT_SUFFIXES = (".pt", ".pth", ".safetensors")


@dataclass(frozen=True)
class Model(Nodes):
    name: str
    _digests: list[File]
    _names_digest: File
    _exported: File
    _provenance: File
    _input_names: File
    _calibration: list[list[File]]
    _workspace: Workspace
    _choices: tuple[object, ...]

    def main_files(self) -> list[File]:
        return self._digests


def builtin_models() -> list[str]:
    return sorted(path.stem for path in (PACKAGE / "models").glob("*.py"))


def declare_model(
    env: Any,
    model: PathLike,
    *,
    weights: PathLike | None = None,
    calibration: PathLike | Sequence[PathLike] | None = None,
    depends: PathLike | Sequence[PathLike] | None = None,
    build_dir: PathLike = "build",
    cache: PathLike | None = None,
    worker: bool | int | str | None = None,
) -> Model:
    choices: list[object] = []
    if isinstance(model, str) and arguments.is_bare_name(model):
        source = arguments.shipped("models", f"{_builtin(model)}.py")
    else:
        source = arguments.source_file("model", model, [".py"])
        choices.append(source)
    name = arguments.plain_name(Path(source.name).stem)

    named = named_source(weights) if isinstance(weights, str) else None
    weights_file = arguments.source_file("weights", weights, _WEIGHT_SUFFIXES) if weights and not named else None
    choices += filter(None, [named, weights_file])
    declared = [file for entry in arguments.listed(depends) for file in _files_in(entry)]
    choices += _as_choices("depends", depends)

    workspace = _workspace(build_dir, cache, worker)
    folder = workspace.root.Dir("captured").Dir(arguments.variant(name, choices))
    *digests, names_digest, exported, provenance, input_names, _ = stage(
        workspace,
        "CAPTURE",
        name,
        "frontend.capture:capture",
        inputs={"source": source} | ({"weights": weights_file} if weights_file else {}),
        also_reads=declared,
        settings={} if weights_file else {"weights": named},
        outputs={
            "digests": [folder.File(f"{part}.digest") for part in ("graph", "weights", "inputs", "names")],
            "exported": folder.File("exported.pt2"),
            "provenance": folder.File("weights.json"),
            "input_names": folder.File("input_names.json"),
            "discovered": folder.File("discovered.json"),
        },
        packages=["torch", "numpy"],
    )
    samples = [_samples(entry) for entry in arguments.listed(calibration)]
    choices += _as_choices("calibration", calibration)
    return Model(name, digests, names_digest, exported, provenance, input_names, samples, workspace, tuple(choices))


def _builtin(name: str) -> str:
    try:
        return choose("model", name, builtin_models())
    except KilnError as error:
        raise KilnError(str(error), "or give a .py file that defines ModelUnderTest and ModelInputs") from None


def _workspace(build_dir: PathLike, cache: PathLike | None, worker: object) -> Workspace:
    root = arguments.location(build_dir, is_source=False)
    require_build_folder(root)
    if cache:
        require_folder("cache", arguments.location(cache))
    return Workspace(
        graph().fs.Dir(str(root)),
        Cache(arguments.location(cache)) if cache else None,
        worker_by_default() if worker is None else arguments.boolean("worker", worker),
    )


def _as_choices(variable: str, given: PathLike | Sequence[PathLike] | None) -> list[object]:
    return [choice for entry in arguments.listed(given) for choice in (variable, arguments.location(entry))]


def _files_in(entry: PathLike) -> list[File]:
    folder = arguments.location(entry)
    paths: Sequence[PathLike] = [path for path in walk(folder) if path.is_file()] if folder.is_dir() else [entry]
    return [arguments.source_file("depends", path) for path in paths]


def _samples(entry: PathLike) -> list[File]:
    folder = arguments.location(entry)
    if not folder.is_dir():
        return [arguments.source_file("calibration", entry, TENSOR_SUFFIXES)]
    # A leading dot marks what a file manager or an editor left behind.
    paths = [p for p in sorted(folder.iterdir()) if p.suffix.lower() in TENSOR_SUFFIXES and not p.name.startswith(".")]
    if not paths:
        raise KilnError(f"calibration: {short_path(folder)} holds no {' or '.join(TENSOR_SUFFIXES)} file")
    return [arguments.source_file("calibration", path, TENSOR_SUFFIXES) for path in paths]
