"""Read a `.tflite` with the schema's classes that Vela ships. Those trust the file, so every count is bounded first."""

import importlib
import math
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ethosu.vela.tflite.BuiltinOperator import BuiltinOperator
from ethosu.vela.tflite.BuiltinOptions import BuiltinOptions
from ethosu.vela.tflite.Model import Model as StoredModel
from ethosu.vela.tflite.TensorType import TensorType

from ptekiln.base import files
from ptekiln.base.errors import KilnError
from ptekiln.base.units import MIB, format_size
from ptekiln.tensors.arrays import Array
from ptekiln.tensors.spec import ELEMENT_TYPES
from ptekiln.tflite.model import Model, Operator, Tensor

LARGEST_FILE = 256 * MIB
LARGEST_TENSOR = 256 * MIB
MOST_ITEMS = 20_000  # tensors, or operators
MOST_AXES = 6

_IDENTIFIER = b"TFL3"
_PLAN, _PLAN_HEADER_WORDS = b"OfflineMemoryAllocation", 3
_LONGEST_NAME = 200
_NAME_FIELD = 10  # in a tensor's vtable
_WITHOUT_OUTPUTS = ("ASSIGN_VARIABLE", "CALL_ONCE")
_NO_OPTION = re.compile(r"Init|GetRootAs.*|.*(Length|IsNone|BufferHasIdentifier)")


def _names(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if not name.startswith("_")}


_KINDS, _OPTIONS, _TYPES = map(_names, (BuiltinOperator, BuiltinOptions, TensorType))


class _DamageError(Exception):
    pass


def read_file(path: Path, name: str = "") -> Model:
    return read(files.require_small(path, LARGEST_FILE).read_bytes(), name or files.short_path(path))


def read(data: bytes, name: str) -> Model:
    if data[4:8] != _IDENTIFIER:
        raise KilnError(f"{name} is not a TensorFlow Lite model", "give the file that the converter or Vela wrote")
    try:
        return _Reader(data, name).model()
    except (_DamageError, struct.error, IndexError, KeyError, ValueError, TypeError, AttributeError) as error:
        cause = f": {error}" if isinstance(error, _DamageError) else " or cut short"
        raise KilnError(f"{name} is damaged{cause}", "copy or convert it again") from None


def with_plain_names(data: bytes) -> bytes:
    """A file that `read` takes, with the names that it gives. Vela puts names into CSV and XML with no escapes."""
    graph, edited = StoredModel.GetRootAs(data).Subgraphs(0), bytearray(data)
    for stored in map(graph.Tensors, range(graph.TensorsLength())):
        if (name := _plain_name(stored).encode()) != (stored.Name() or b""):  # which fits, since no character grows
            table = stored._tab  # noqa: SLF001 - only it knows where a field lies
            start = table.Indirect(table.Pos + table.Offset(_NAME_FIELD))
            string = struct.pack(f"<I{len(name)}sx", len(name), name)
            edited[start : start + len(string)] = string
    return bytes(edited)


def _plain_name(tensor: Any) -> str:
    return re.sub(r"[^\w./:; -]", "_", (tensor.Name() or b"")[-_LONGEST_NAME:].decode(errors="replace"))


def _vector(table: Any, field: str) -> Array:
    """A view of the file's own bytes."""
    is_given = table is not None and getattr(table, f"{field}Length")()
    return np.asarray(getattr(table, f"{field}AsNumpy")() if is_given else np.zeros(0, np.uint8))


class _Reader:
    def __init__(self, data: bytes, name: str) -> None:
        self._stored, self._name = StoredModel.GetRootAs(data), name
        self._graph = self._stored.Subgraphs(0)
        self._numbers_left = len(data)  # tables can share a list, so a small file could stand for countless numbers

    def model(self) -> Model:
        offsets = dict(enumerate(self._plan().tolist()))
        tensors = [self._tensor(*item, offsets.get(item[0], -1)) for item in self._each(self._graph, "Tensors")]

        def named(table: Any, field: str) -> tuple[Any, ...]:
            indices = self._numbers(table, field).tolist()
            if not all(-1 <= index < len(tensors) for index in indices):
                raise _DamageError("it names a tensor that it lacks")
            return tuple(None if index == -1 else tensors[index] for index in indices)

        operators = tuple(
            Operator(index, self._kind(one), named(one, "Inputs"), named(one, "Outputs"), self._options(one))
            for index, one in self._each(self._graph, "Operators")
        )
        self._refuse_resources(operators)
        model = Model(operators, named(self._graph, "Inputs"), named(self._graph, "Outputs"))
        if not all(side and all(side) for side in (model.inputs, model.outputs, *(one.outputs for one in operators))):
            raise _DamageError("it lacks an input or an output")
        return model

    def _refuse_resources(self, operators: tuple[Operator, ...]) -> None:
        """Here, because every later step takes an operator to have an output."""
        for kind in _WITHOUT_OUTPUTS:
            if found := next((operator for operator in operators if operator.kind == kind), None):
                problem = f"{self._name} has resource variables, which cannot run here"
                advice = "convert it with each variable as an input and an output, and carry them from run to run"
                raise KilnError(f"{problem}: {kind} (operator {found.index}) has no kernel", advice)

    def _each(self, table: Any, field: str) -> Iterator[tuple[int, Any]]:
        if (length := getattr(table, f"{field}Length")()) > MOST_ITEMS:
            problem = f"{self._name} has {length:,} {field.lower()}, and the limit is {MOST_ITEMS:,}"
            raise KilnError(problem, "if the model is not that large, the file is damaged")
        return enumerate(map(getattr(table, field), range(length)))

    def _numbers(self, table: Any, field: str) -> Array:
        numbers = _vector(table, field)
        self._numbers_left -= len(numbers)
        if self._numbers_left < 0:
            raise _DamageError("its lists are longer than the file")
        return numbers

    def _bytes(self, buffer: int) -> Array:
        if not 0 <= buffer < self._stored.BuffersLength():
            raise _DamageError(f"it has no buffer {buffer}")
        return _vector(self._stored.Buffers(buffer), "Data")

    def _plan(self) -> Array:
        found = [entry.Buffer() for _, entry in self._each(self._stored, "Metadata") if entry.Name() == _PLAN]
        return np.frombuffer(self._bytes(found[0]).tobytes() if found else b"", "<i4")[_PLAN_HEADER_WORDS:][:MOST_ITEMS]

    def _tensor(self, index: int, stored: Any, offset: int) -> Tensor:
        name = _plain_name(stored)
        dtype, shape = _TYPES[stored.Type()].lower(), tuple(self._numbers(stored, "Shape")[: MOST_AXES + 1].tolist())
        title = f"{self._name}: {name or f'tensor {index}'}"
        if -1 in shape or -1 in self._numbers(stored, "ShapeSignature")[1:]:  # an open batch has a size of 1
            raise KilnError(f"{title} has a dynamic shape", "convert the model with a fixed shape for each input")
        size = math.prod(shape) * (ELEMENT_TYPES[dtype].size if dtype in ELEMENT_TYPES else 1)
        if len(shape) > MOST_AXES or min(shape, default=0) < 0 or size > LARGEST_TENSOR:
            limits = f"at most {MOST_AXES} axes and {format_size(LARGEST_TENSOR)}"
            raise KilnError(f"{title} has the shape {list(shape)}", f"a tensor may have {limits}")
        raw, data = self._bytes(stored.Buffer()), None
        if raw.size and dtype in ELEMENT_TYPES:
            if raw.size != size:
                raise _DamageError(f"{name} has {raw.size:,} bytes for the shape {list(shape)}")
            data = raw.view(dtype).reshape(shape)
        scales, zero_points = (self._numbers(stored.Quantization(), field) for field in ("Scale", "ZeroPoint"))
        is_plausible = len(scales) in (0, 1, *shape) and len(zero_points) in (0, 1, len(scales))
        if not (is_plausible and np.isfinite(scales).all() and (scales >= 0).all()):
            raise _DamageError(f"the scales of {name} are not positive, or do not fit its shape")
        quantization = tuple(scales.tolist()), tuple(zero_points.tolist())
        return Tensor(index, name, dtype, shape, *quantization, data, bool(stored.IsVariable()), offset)

    def _kind(self, operator: Any) -> str:
        if operator.OpcodeIndex() >= self._stored.OperatorCodesLength():
            raise _DamageError("an operator has no kind")
        code = self._stored.OperatorCodes(operator.OpcodeIndex())
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        if number == BuiltinOperator.CUSTOM:
            return re.sub(r"[^\w-]", "_", (code.CustomCode() or b"")[:_LONGEST_NAME].decode(errors="replace"))
        return _KINDS.get(number, f"builtin operator {number}")

    @staticmethod
    def _options(operator: Any) -> dict[str, Any]:
        if not (operator.BuiltinOptionsType() in _OPTIONS.keys() - {0} and (table := operator.BuiltinOptions())):
            return {}
        kind = _OPTIONS[operator.BuiltinOptionsType()]
        stored = getattr(importlib.import_module(f"ethosu.vela.tflite.{kind}"), kind)()
        stored.Init(table.Bytes, table.Pos)
        fields = {name for name in vars(type(stored)) if not (name.startswith("_") or _NO_OPTION.fullmatch(name))}
        return {
            re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field.removesuffix("AsNumpy")).lower(): getattr(stored, field)()
            for field in fields
            if f"{field}AsNumpy" not in fields
        }
