"""`env.Model`: a PyTorch model, captured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln import model_forms
from ptekiln.errors import KilnError, choose
from ptekiln.files import walk
from ptekiln.freshness.cache import Cache
from ptekiln.rules import arguments, tensors
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.nodes import Nodes
from ptekiln.rules.scheduler import checked_address
from ptekiln.rules.stage import graph, stage
from ptekiln.rules.workspace import Workspace, require_build_folder, require_folder, worker_by_default
from ptekiln.tensor_forms import Literal
from ptekiln.weights_source import named_source

_WEIGHT_SUFFIXES = (".pt", ".pth", ".safetensors", ".ckpt", ".bin", ".tar")


@dataclass(frozen=True)
class Model(Nodes):
    name: str
    _source: File | str
    _digests: list[File]
    _names_digest: File
    _exported: File
    _provenance: File
    _input_names: File
    _input_specs: File
    _preprocessing: File
    _calibration: list[list[File]]
    _workspace: Workspace
    _choices: tuple[object, ...]
    _keywords: Mapping[str, object] = field(default_factory=dict)  # those that declare it again, from any folder

    def main_files(self) -> list[File]:
        return self._digests

    @property
    def _is_compiled(self) -> bool:
        return Path(self._exported.name).suffix in model_forms.COMPILED


def declare_model(
    env: Any,
    model: PathLike,
    *,
    weights: PathLike | None = None,
    model_input: tensors.Tensors = None,
    calibration: tensors.Tensors = None,
    depends: PathLike | Sequence[PathLike] | None = None,
    build_dir: PathLike = "build",
    cache: PathLike | None = None,
    worker: bool | int | str | None = None,
    scheduler: str | None = None,
) -> Model:
    choices: list[object] = []
    if isinstance(model, str) and arguments.is_bare_name(model):
        source = _named(model)
    else:
        if isinstance(model, str | Path):
            model_forms.refuse_foreign(Path(model))
        source = _file("model", model, model_forms.SUFFIXES)
        choices.append(source)
    name = source if isinstance(source, str) else arguments.plain_name(Path(source.name).stem)
    workspace = _workspace(build_dir, cache, worker, scheduler)
    if not isinstance(source, str) and Path(source.name).suffix.lower() in model_forms.COMPILED:
        given = {"weights": weights, "model_input": model_input, "calibration": calibration, "depends": depends}
        refuse_for_compiled(name, [variable for variable, value in given.items() if value])
        return _compiled(name, source, workspace)

    named = named_source(weights) if isinstance(weights, str) else None
    weights_file = _file("weights", weights, _WEIGHT_SUFFIXES) if weights and not named else None
    choices += filter(None, [named, weights_file])
    declared = [file for entry in arguments.listed(depends) for file in _files_in(entry)]
    choices += _as_choices("depends", depends)
    examples = [
        item if isinstance(item, Literal) else tensors.files_of("model_input", item)[0]
        for item in tensors.items(model_input)
    ]
    choices += tensors.as_choices("model_input", model_input)

    folder = workspace.root.Dir("captured").Dir(arguments.variant(name, choices))
    *digests, names_digest, exported, provenance, input_names, input_specs, preprocessing, _ = stage(
        workspace,
        "CAPTURE",
        name,
        "frontend.capture:capture",
        inputs={"source": source, "model_input": examples, "depends": declared}
        | ({"weights": weights_file} if weights_file else {}),
        settings={} if weights_file else {"weights": named},
        outputs={
            "digests": [folder.File(f"{part}.digest") for part in ("graph", "weights", "inputs", "names")],
            "exported": folder.File("exported.pt2"),
            **_descriptions(folder),
            "discovered": folder.File("discovered.json"),
        },
        packages=["torch", "numpy", "pillow", "executorch"],
    )
    choices += tensors.as_choices("calibration", calibration)
    captured = (digests, names_digest, exported, provenance, input_names, input_specs, preprocessing)
    keywords = {
        "model": name if isinstance(source, str) or source not in choices else Path(source.abspath),
        "weights": Path(weights_file.abspath) if weights_file else named,
        "model_input": tensors.as_choices("model_input", model_input)[1::2],
        "calibration": tensors.as_choices("calibration", calibration)[1::2],
        "depends": _as_choices("depends", depends)[1::2],
    }
    result = Model(name, source, *captured, [], workspace, tuple(choices), keywords)
    return replace(result, _calibration=tensors.tensor_sources(result, "calibration", calibration))


def refuse_for_compiled(name: str, variables: Sequence[str]) -> None:
    if variables:
        raise KilnError(
            f"{name} is already compiled, so {' and '.join(variables)} cannot change it",
            "leave that out, or give the PyTorch model; input= gives a run its tensors",
        )


def _compiled(name: str, source: File, workspace: Workspace) -> Model:
    folder = workspace.root.Dir("captured").Dir(arguments.variant(name, [source]))
    copy, provenance, input_names, input_specs, preprocessing = stage(
        workspace,
        "CAPTURE",
        name,
        "program.prebuilt:capture",
        inputs={"source": source},
        outputs={"copy": folder.File(f"given{Path(source.name).suffix.lower()}"), **_descriptions(folder)},
        packages=["executorch"],
    )
    return Model(
        name, source, [copy], copy, copy, provenance, input_names, input_specs, preprocessing, [], workspace, (source,)
    )


def _descriptions(folder: Dir) -> dict[str, File]:
    return {
        "provenance": folder.File("weights.json"),
        "input_names": folder.File("input_names.json"),
        "input_specs": folder.File("input_specs.json"),
        "preprocessing": folder.File("preprocessing.digest"),
    }


def _named(name: str) -> File | str:
    """Our own file, or the name under which ExecuTorch makes the model."""
    names = model_forms.builtin_models()
    try:
        chosen = choose("model", name, names if name.lower() in names else names + model_forms.executorch_models())
    except KilnError as error:
        raise KilnError(str(error), f"or give a file ending in {', '.join(model_forms.SUFFIXES)}") from None
    return arguments.shipped("models", f"{chosen}.py") if chosen in names else chosen


def _file(variable: str, name: PathLike, suffixes: Sequence[str]) -> File:
    file = arguments.source_file(variable, name, suffixes)
    tensors.require_small(variable, Path(file.abspath), [file])
    return file


def _workspace(build_dir: PathLike, cache: PathLike | None, worker: object, scheduler: object) -> Workspace:
    root = arguments.location(build_dir, is_source=False)
    require_build_folder(root)
    if cache:
        require_folder("cache", arguments.location(cache))
    return Workspace(
        graph().fs.Dir(str(root)),
        Cache(arguments.location(cache)) if cache else None,
        worker_by_default() if worker is None else arguments.boolean("worker", worker),
        checked_address(scheduler) if scheduler else None,
    )


def _as_choices(variable: str, given: PathLike | Sequence[PathLike] | None) -> list[object]:
    return [choice for entry in arguments.listed(given) for choice in (variable, arguments.location(entry))]


def _files_in(entry: PathLike) -> list[File]:
    folder = arguments.location(entry)
    paths: Sequence[PathLike] = [path for path in walk(folder) if path.is_file()] if folder.is_dir() else [entry]
    return [arguments.source_file("depends", path) for path in paths]
