"""Turn images, PyTorch files and literals into an `.npz`, so that later stages need only NumPy to read them.

Torch is imported only for the forms that need it.
"""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ptekiln import files
from ptekiln.errors import KilnError
from ptekiln.images import default_preprocessing, open_image
from ptekiln.tensor_files import Group, Stored, read_groups, write_groups
from ptekiln.tensor_forms import TORCH_SUFFIXES, Literal, is_image, require_size
from ptekiln.tensor_spec import TensorSpec
from ptekiln.units import count

log = logging.getLogger(__name__)

Preprocess = Callable[..., object]


def convert(
    *,
    variable: str,
    position: int,
    paths: Sequence[Path],
    names: Sequence[str],
    literal: Literal | None,
    input_specs: Path,
    preprocessing: Path | None = None,
    model: Path | str = "",
    converted: Path,
    discovered: Path | None = None,
) -> str:
    """`position` is this source's among the variable's. `names` stand for the paths in later messages."""
    specs = [TensorSpec.from_json(fields) for fields in files.read_json(input_specs)]
    sources: Sequence[Path | Literal] = [literal] if literal else paths

    def write(preprocess: Preprocess | None) -> None:
        groups: list[Group] = []
        size = 0
        for number, (source, name) in enumerate(zip(sources, names, strict=True), start=1):
            log.info("converting %s", name)
            groups += (new := read_source(source, name, position, specs, preprocess))
            size += sum(stored.array.nbytes for group in new for stored in group)
            all_alike = number == 1 and all(map(is_image, sources))  # so the first tells what they will come to
            require_size(f"{variable}, converted,", size * len(sources) if all_alike else size)
        write_groups(converted, groups)

    what = literal.name if literal else count(len(paths), "file")
    if discovered and preprocessing and preprocessing.read_text():
        _with_models_preprocessing(model, discovered, write)
        return f"{what}, through ModelPreprocess"
    write(None)
    if discovered:
        files.write_json(discovered, {})
    return f"{what}, with the default preprocessing for images" if preprocessing else what


def read_source(
    source: Path | Literal, name: str, position: int, specs: Sequence[TensorSpec], preprocess: Preprocess | None
) -> list[Group]:
    if isinstance(source, Literal):
        with np.errstate(over="ignore"):  # an infinity is refused later, with its place
            values = np.array(source.values, source.dtype)
        return [[Stored(name, np.full(source.shape, values[0]) if values.size == 1 else values.reshape(source.shape))]]
    if is_image(source) and preprocess:
        return [_preprocessed(source, name, preprocess)]
    if is_image(source):
        spec = specs[min(position, len(specs) - 1)] if specs else None
        return [[Stored(name, default_preprocessing(open_image(source), spec, name))]]
    if source.suffix.lower() in TORCH_SUFFIXES:
        return _torch_groups(source, name, len(specs))
    return [[_renamed(stored, source, name) for stored in group] for group in read_groups(source)]


def _renamed(stored: Stored, path: Path, name: str) -> Stored:
    return stored._replace(origin=name + stored.origin.removeprefix(files.short_path(path)))


def _torch_groups(path: Path, name: str, inputs: int) -> list[Group]:
    from ptekiln.frontend.torch_files import read_tensors, tensors_in

    data = read_tensors(path, name)
    whole = tensors_in(data, name)
    if len(whole) != inputs and isinstance(data, list | tuple) and _all_containers(data):  # a list of samples
        return [tensors_in(sample, f"{name}[{index}]") for index, sample in enumerate(data)]
    return [whole]


def _all_containers(items: Iterable[object]) -> bool:
    return all(isinstance(item, list | tuple | Mapping) for item in items)


def _preprocessed(path: Path, name: str, preprocess: Preprocess) -> Group:
    from ptekiln.frontend.torch_files import tensors_in
    from ptekiln.frontend.user_code import blamed_on_model, repeatable_randomness

    image = open_image(path)
    with blamed_on_model(f"ModelPreprocess failed on {name}"), repeatable_randomness():
        result = preprocess(image)
    if not (group := tensors_in(result, f"ModelPreprocess({name})")):
        raise KilnError(f"ModelPreprocess returned a {type(result).__name__}", "return a tensor or a NumPy array")
    return [stored._replace(array=stored.array.copy()) for stored in group]  # it may reuse its buffer


def _with_models_preprocessing(model: Path | str, discovered: Path, use: Callable[[Preprocess], None]) -> None:
    """CAPTURE's digest stands for what loading the model reads. The function may read more when it is called."""
    import torch

    from ptekiln.frontend.dependencies import Dependencies
    from ptekiln.frontend.model_source import load_model

    torch.set_num_threads(1)  # the thread count changes the order of float sums
    dependencies = Dependencies()
    preprocess = load_model(model).preprocess
    assert preprocess

    def watched(image: object) -> object:
        with dependencies.watching():
            return preprocess(image)

    try:
        with dependencies.watching_installed_packages():
            use(watched)
    finally:
        files.write_json(discovered, dependencies.fingerprints())
