"""`env.Model`: a PyTorch model, captured."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from SCons.Node.FS import Dir, File

from ptekiln.errors import KilnError, choose
from ptekiln.files import PACKAGE, short_path
from ptekiln.rules import arguments
from ptekiln.rules.arguments import PathLike
from ptekiln.rules.stage import graph, stage
from ptekiln.weights_source import named_source

TENSOR_SUFFIXES = (".npy", ".npz")
_WEIGHT_SUFFIXES = (".pt", ".pth", ".safetensors")


@dataclass(frozen=True)
class Model:
    name: str
    digest: File
    _exported: File
    _provenance: File
    _calibration: list[list[File]]
    _build_dir: Dir
    _choices: tuple[object, ...]


def builtin_models() -> list[str]:
    return sorted(path.stem for path in (PACKAGE / "models").glob("*.py"))


def is_builtin_name(text: str) -> bool:
    """As opposed to a file's."""
    return not Path(text).suffix and "/" not in text


def declare_model(
    env: Any,
    model: PathLike,
    *,
    weights: PathLike | None = None,
    calibration: PathLike | Sequence[PathLike] | None = None,
    build_dir: PathLike = "build",
) -> Model:
    choices: list[object] = []
    if isinstance(model, str) and is_builtin_name(model):
        source = arguments.shipped("models", f"{_builtin(model)}.py")
    else:
        source = arguments.source_file("model", model, [".py"])
        choices.append(source)
    name = arguments.plain_name(Path(source.name).stem)

    named = named_source(weights) if isinstance(weights, str) else None
    weights_file = arguments.source_file("weights", weights, _WEIGHT_SUFFIXES) if weights and not named else None
    choices += filter(None, [named, weights_file])

    root = build_folder(build_dir)
    folder = root.Dir("captured").Dir(arguments.variant(name, choices))
    digest, exported, provenance, _ = stage(
        "CAPTURE",
        name,
        "frontend.capture:capture",
        inputs={"source": source} | ({"weights": weights_file} if weights_file else {}),
        settings={} if weights_file else {"weights": named},
        outputs={
            "digest": folder.File("digest.txt"),
            "exported": folder.File("exported.pt2"),
            "provenance": folder.File("weights.json"),
            "trace": folder.File("trace.json"),
        },
        packages=["torch", "numpy"],
    )
    sources = arguments.listed(calibration)
    choices += [f"calibration={short_path(arguments.location(source))}" for source in sources]
    return Model(name, digest, exported, provenance, [_samples(source) for source in sources], root, tuple(choices))


def _builtin(name: str) -> str:
    try:
        return choose("model", name, builtin_models())
    except KilnError as error:
        raise KilnError(str(error), "or give a .py file that defines ModelUnderTest and ModelInputs") from None


def build_folder(name: PathLike) -> Dir:
    path = Path(graph().fs.getcwd().abspath, name) if isinstance(name, str) and name[:1] not in "#~" else None
    path = path or arguments.location(name)  # unlike a source, it belongs in a variant folder if there is one
    if unusable := re.search(r'[;"\\|\n]', str(path)):
        raise KilnError(f"CMake cannot build in {path}, because of the {unusable[0]!r}", "choose another build_dir")
    if any(place.exists() and not place.is_dir() for place in (path, *path.parents)):
        raise KilnError(f"build_dir cannot be {short_path(path)}: a file is in the way")
    return graph().fs.Dir(str(path))


def _samples(source: PathLike) -> list[File]:
    folder = arguments.location(source)
    if not folder.is_dir():
        return [arguments.source_file("calibration", source, TENSOR_SUFFIXES)]
    # A leading dot marks what a file manager or an editor left behind.
    paths = [p for p in sorted(folder.iterdir()) if p.suffix.lower() in TENSOR_SUFFIXES and not p.name.startswith(".")]
    if not paths:
        raise KilnError(f"calibration: {short_path(folder)} holds no {' or '.join(TENSOR_SUFFIXES)} file")
    return [arguments.source_file("calibration", path, TENSOR_SUFFIXES) for path in paths]
