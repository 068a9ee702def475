"""Tensors from the user's `.npy` and `.npz` files, fitted to the model's inputs."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ptekiln.arrays import Array
from ptekiln.errors import KilnError
from ptekiln.files import short_path
from ptekiln.tensor_spec import TensorSpec
from ptekiln.units import count

_NUMPY_MAGICS = (b"\x93NUMPY", b"PK")


class _Named(NamedTuple):
    origin: str
    array: Array


def read_inputs(paths: Sequence[Path], specs: Sequence[TensorSpec], names: Sequence[str] = ()) -> list[Array]:
    """One array for each input."""
    arrays = [named for path in paths for named in _read(path, names)]
    if len(arrays) != len(specs):
        raise _wrong_count("input", len(arrays), specs)
    inputs = []
    for index, (named, spec) in enumerate(zip(arrays, specs, strict=True)):
        stack = _as_stack(named, spec, index)
        if len(stack) != 1:
            raise KilnError(f"{named.origin} holds {len(stack)} samples of {spec}, and a run takes one")
        inputs.append(_convert(named.origin, stack[0], spec))
    return inputs


def read_calibration(
    sources: Sequence[Sequence[Path]], specs: Sequence[TensorSpec], names: Sequence[str] = ()
) -> list[list[Array]]:
    """Samples, each with an array for every input. A source is one file, or the files of one folder."""
    columns: list[list[_Named]] = [[] for _ in specs]
    by_source = [[_read(path, names) for path in source] for source in sources]
    for source_index, source in enumerate(by_source):
        for arrays in source:
            if len(specs) == 1:
                columns[0] += arrays
            elif len(arrays) == len(specs):
                for column, named in zip(columns, arrays, strict=True):
                    column.append(named)
            elif len(sources) == len(specs):
                columns[source_index] += arrays
            else:
                raise _wrong_count("calibration", max(len(sources), len(arrays)), specs)
    samples = [
        [_convert(named.origin, sample, spec) for named in column for sample in _as_stack(named, spec, index)]
        for index, (column, spec) in enumerate(zip(columns, specs, strict=True))
    ]
    lengths = [len(column) for column in samples]
    if 0 in lengths or len(set(lengths)) > 1:
        raise KilnError(
            f"calibration holds {', '.join(map(str, lengths))} samples for the model's {count(len(specs), 'input')}",
            "give each input the same number of samples, and at least one",
        )
    return [list(sample) for sample in zip(*samples, strict=True)]


def _read(path: Path, input_names: Sequence[str]) -> list[_Named]:
    """Arrays that are named after the model's arguments come in their order, and any others in the file's."""
    name = short_path(path)
    with path.open("rb") as file:
        if not file.read(6).startswith(_NUMPY_MAGICS):
            raise KilnError(f"{name} is not a NumPy file", "save the tensor with numpy.save")
    try:
        loaded = np.load(path, mmap_mode="r")  # mapped, so that a huge file of the wrong shape is refused at once
        if isinstance(loaded, np.ndarray):
            return [_Named(name, loaded)]
        with loaded:
            keys = input_names if sorted(input_names) == sorted(loaded.files) else loaded.files
            return [_Named(f"{name}[{key}]", np.asarray(loaded[key])) for key in keys]
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise KilnError(f"cannot read {name}: {error}", "save a plain numeric array with numpy.save") from None


def _as_stack(named: _Named, spec: TensorSpec, index: int) -> Array:
    """Samples along a new first axis. A sample may lack the input's batch axis of one."""
    shape = named.array.shape
    sample_shapes = [spec.shape, spec.shape[1:]] if spec.shape[:1] == (1,) else [spec.shape]
    if shape in sample_shapes:
        return named.array.reshape(1, *spec.shape)
    if shape[1:] in sample_shapes:
        return named.array.reshape(shape[0], *spec.shape)
    permuted = len(spec.shape) == 4 and shape[-3:] == (*spec.shape[2:], spec.shape[1])
    raise KilnError(
        f"{named.origin} has shape {list(shape)}, and input {index} is {spec}",
        "move the channels first: numpy.moveaxis(array, -1, -3)" if permuted else "save it in the input's shape",
    )


def _convert(origin: str, array: Array, spec: TensorSpec) -> Array:
    if array.dtype.kind not in "biuf":
        raise KilnError(f"{origin} holds {array.dtype} values, and the input is {spec}", "save a real, numeric array")
    with np.errstate(all="ignore"):
        converted = np.array(array, dtype=spec.dtype, order="C")
    if converted.dtype.kind == "f":
        bad, problem = ~np.isfinite(converted), "NaN or infinite"
    else:
        bad, problem = converted != array, f"not representable as {spec.dtype}"
    if bad.any():
        first = np.argwhere(bad)[0].tolist()
        raise KilnError(
            f"{origin}: {np.count_nonzero(bad):,} of {count(array.size, 'value')} are {problem}",
            f"the first is {array[tuple(first)]} at {first}; correct the data",
        )
    return converted


def _wrong_count(variable: str, given: int, specs: Sequence[TensorSpec]) -> KilnError:
    return KilnError(
        f"{variable} gives {count(given, 'tensor')}, and the model takes {len(specs)}: {', '.join(map(str, specs))}",
        f"name one file for each input, in order: {variable}=a.npy,b.npy",
    )
