"""Read a configuration: one flat JSON object, whose keys are named after the variables."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ptekiln.errors import KilnError, choose, describe_os_error
from ptekiln.files import read_text, short_path
from ptekiln.target import ARM_CONFIG
from ptekiln.tensor_forms import Literal
from ptekiln.tuning.matmul import MAX_ELEMENTS, MAX_PRODUCTS, MatMul
from ptekiln.weights_source import named_source

FORMAT = 1
MODEL_KEYS = ("model", "weights", "model_input", "calibration", "depends")

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"(\s*:)?')
_LONGEST_TEXT = 4000
_EXAMPLE = 'for example: {"model": "mv2"}, or {"m": 64, "n": 64, "k": 128}'


class _Object(list[tuple[str, Any]]):
    """As it was written, with any key that is repeated."""


@dataclass(frozen=True)
class Configuration:
    path: Path
    values: Mapping[str, Any]  # with absolute paths
    lines: Mapping[str, int]

    @property
    def matmul(self) -> MatMul | None:
        sizes = {key: self.values[key] for key in MatMul._fields if key in self.values}
        return MatMul(**sizes) if sizes else None

    def error(self, key: str, problem: object, *details: str) -> KilnError:
        """A key that is not in the file has the first line."""
        return KilnError(f'{short_path(self.path)}:{self.lines.get(key, 1)}: "{key}": {problem}', *details)

    def blame(self, error: KilnError, otherwise: str) -> KilnError:
        """A builder's message names the keyword that it refuses, or quotes its value."""
        what = str(error).splitlines()[0]
        keys = [key for key in self.values if key not in ("format", "description", *MatMul._fields)]
        named = [key for key in keys if re.match(rf"(unknown )?{key}\b", what) or f" {key}=" in what]
        values = {key: str(short_path(v) if isinstance(v := self.values[key], Path) else v) for key in keys}
        quoted = [key for key in keys if re.search(rf"(?<!\w){re.escape(values[key])}(?!\w)", what, re.IGNORECASE)]
        suspects = [*named, *sorted(quoted, key=lambda key: -len(values[key])), *[otherwise] * (otherwise in keys)]
        # With none, the fault may lie in the file's name, on the command line or in the machine.
        return self.error(suspects[0], error) if suspects else KilnError(f"{short_path(self.path)}: {error}")


def read_configuration(path: Path) -> Configuration:
    values: dict[str, Any] = {}
    lines: dict[str, int] = {}
    configuration, entries = Configuration(path, values, lines), list(_entries(path))
    # A later format may have keys that this one lacks, so its number is looked at first.
    for written, value, line in sorted(entries, key=lambda entry: entry[0].lower() != "format"):
        try:
            key = choose("key", written, _READERS)
        except KilnError as error:
            raise KilnError(f"{short_path(path)}:{line}: {error}") from None
        earlier, lines[key] = lines.get(key), line
        if earlier:
            raise configuration.error(key, f"line {earlier} has this key too", "remove one of them")
        try:
            if value not in (None, ""):
                values[key] = _READERS[key](value, path.parent)
        except KilnError as error:
            raise configuration.error(key, error) from None
    _require_one_model(configuration)
    return configuration


def _entries(path: Path) -> Iterator[tuple[str, Any, int]]:
    """Each key with its value and its line, which the parser does not keep."""
    name = short_path(path)
    try:
        text = read_text(path)
        top = json.loads(text, object_pairs_hook=_Object)
    except OSError as error:
        raise KilnError(describe_os_error(error)) from None
    except json.JSONDecodeError as error:
        before = [match[0].rstrip(": \t\n") for match in _STRING.finditer(text, 0, error.pos) if match[1]]
        place = f"after the key {before[-1][:60]}" if before else f"in column {error.colno}"
        advice = "JSON has double quotes, no comments, no comma after the last item, and / in paths"
        raise KilnError(f"{name}:{error.lineno}: not valid JSON {place}: {error.msg}", advice) from None
    except (RecursionError, ValueError):
        raise KilnError(f"{name}:1: it is nested too deeply, or a number is too long") from None
    if not isinstance(top, _Object):
        raise KilnError(f"{name}:1: a configuration is one JSON object", _EXAMPLE)
    keys = (match for match in _STRING.finditer(text) if match[1])
    line, position = 1, 0
    for key, value in top:
        start = next(keys).start()
        line, position = line + text.count("\n", position, start), start
        yield key[:100], value, line
        for _ in range(_keys_in(value)):
            next(keys)


def _keys_in(value: object) -> int:
    found, pending = 0, [value]
    while pending:
        if isinstance(item := pending.pop(), list | tuple):
            found += len(item) if isinstance(item, _Object) else 0
            pending += item
    return found


def _require_one_model(configuration: Configuration) -> None:
    values = configuration.values
    if not (sizes := [key for key in MatMul._fields if key in values]):
        if "model" not in values:
            raise configuration.error("model", "it is missing, and so are a matmul's sizes", _EXAMPLE)
        return
    if other := next((key for key in ("model", "weights", "model_input", "depends") if key in values), None):
        raise configuration.error(other, f'it cannot go with "{sizes[0]}", which is a size of a matmul', _EXAMPLE)
    if missing := [key for key in "mnk" if key not in values]:
        raise configuration.error(sizes[0], f"a matmul needs m, n and k, and {missing[0]} is missing", _EXAMPLE)
    if (matmul := configuration.matmul) and (matmul.elements > MAX_ELEMENTS or matmul.products > MAX_PRODUCTS):
        raise configuration.error(
            max(sizes, key=values.__getitem__),
            f"this matmul has {matmul.elements:,} elements and {matmul.products:,} products",
            f"the limits are {MAX_ELEMENTS:,} and {MAX_PRODUCTS:,}",
        )


def _refuse(value: object, wanted: str) -> KilnError:
    return KilnError(f"it is {'an object' if isinstance(value, _Object) else json.dumps(value)[:60]}", f"give {wanted}")


def _text(value: object, _folder: Path) -> str:
    """Numbers and booleans become what they would be on the command line."""
    text = str(int(value) if isinstance(value, bool) else value).strip()
    if isinstance(value, list) or not (0 < len(text) <= _LONGEST_TEXT and text.isprintable()):
        raise _refuse(value, f"one line of text, of at most {_LONGEST_TEXT:,} characters")
    return text


def _whole(least: int) -> Callable[[object, Path], int]:
    def read(value: object, _folder: Path) -> int:
        match = re.fullmatch(r"\s*\+?([0-9]{1,12})(\.0{1,2})?\s*", str(value))  # 1.000 may be a thousand
        if not match or int(match[1]) < least:
            raise _refuse(value, f"a whole number, at least {least}")
        return int(match[1])

    return read


def _format(value: object, folder: Path) -> int:
    if (number := _whole(1)(value, folder)) > FORMAT:
        raise KilnError(f"it is {number}, and this version reads format {FORMAT}", "install a later ptekiln")
    return number


def _path(value: object, folder: Path) -> Path:
    text = _text(value, folder).replace("\\", "/")  # as written on Windows
    return Path(os.path.normpath(folder / os.path.expanduser(text)))  # noqa: PTH111  (which never raises)


def _name_or_path(is_name: Callable[[str], object]) -> Callable[[object, Path], str | Path]:
    return lambda value, folder: text if is_name(text := _text(value, folder)) else _path(value, folder)


def _list_of(read: Callable[[object, Path], object]) -> Callable[[object, Path], list[object]]:
    return lambda value, folder: [read(item, folder) for item in (value if type(value) is list else [value])]


def _flags(value: object, folder: Path) -> object:
    return _list_of(_text)(value, folder) if type(value) is list else _text(value, folder)


_built_in_or_path = _name_or_path(re.compile(r"[^./\\]+").fullmatch)
_tensors = _list_of(_name_or_path(Literal.looks_like))

# Flags for the C compiler are no keys, since a build tool hands those to a shell.
_READERS: dict[str, Callable[[Any, Path], object]] = {
    "format": _format,
    "name": _text,
    "description": lambda value, _folder: value,
    "model": _built_in_or_path,
    **dict.fromkeys(MatMul._fields, _whole(1)),
    "weights": _name_or_path(named_source),
    "model_input": _tensors,
    "calibration": _tensors,
    "depends": _list_of(_path),
    **dict.fromkeys(("target", "quantize", "io", "layout", "delegate", "fallback", "qdq_fusion_op"), _text),
    "config": _name_or_path(ARM_CONFIG.__eq__),
    "system_config": _text,
    "memory_mode": _text,
    "vela_flags": _flags,
    "skip_repairs": _list_of(_text),
    "board": _built_in_or_path,
    "build_type": _text,
    "benchmark": _whole(0),
}
