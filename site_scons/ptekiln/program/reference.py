"""Inferences on the host, at each level of the flow: what the checks compare with."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ptekiln.tensors.arrays import Array, write_npz


class Exchange(NamedTuple):
    """What one partition was given and what the TOSA reference model made of it, in memory order."""

    inputs: list[Array]
    outputs: list[Array]


@dataclass(frozen=True)
class Reference:
    """One call of the model. `inputs` and `lowered_outputs` are what the device holds: integers under io=int8."""

    inputs: list[Array]
    float_outputs: list[Array]  # of the PyTorch model as written
    lowered_outputs: list[Array]  # of the program, with each partition run by the TOSA reference model
    quantized_outputs: list[Array] = field(default_factory=list)  # of the quantized PyTorch graph
    exchanges: list[Exchange] = field(default_factory=list)  # by partition
    unrounded_outputs: list[Array] = field(default_factory=list)  # of the quantizer's graph, before it rounds
    rounding_errors: list[Array] = field(default_factory=list)  # a bound for each output, where one was needed
    executorch_outputs: list[Array] = field(default_factory=list)  # where its runtime may break ties differently
    oracle: str = ""  # what gave `lowered_outputs`, if that is not the usual


def save_references(path: Path, calls: Sequence[Reference]) -> None:
    """The calls are in order, and each starts from the state that the one before left."""
    arrays = {
        f"call{number}.{name}{index}": array
        for number, call in enumerate(calls)
        for name, group in _groups(call)
        for index, array in enumerate(group)
    }
    write_npz(path, arrays)


def load_references(path: Path) -> list[Reference]:
    with np.load(path) as archive:
        saved = dict(archive)
    calls = (_load_call(saved, f"call{number}.") for number in itertools.count())
    return list(itertools.takewhile(lambda call: call.lowered_outputs or call.float_outputs, calls))


def _groups(call: Reference) -> Iterator[tuple[str, list[Array]]]:
    yield "input", call.inputs
    yield "float", call.float_outputs
    yield "lowered", call.lowered_outputs
    yield "quantized", call.quantized_outputs
    yield "unrounded", call.unrounded_outputs
    yield "rounding", call.rounding_errors
    yield "executorch", call.executorch_outputs
    yield "oracle", [np.array(call.oracle)] if call.oracle else []
    for index, exchange in enumerate(call.exchanges):
        yield f"partition{index}.input", exchange.inputs
        yield f"partition{index}.output", exchange.outputs


def _load_call(saved: Mapping[str, Array], prefix: str) -> Reference:
    def group(name: str) -> list[Array]:
        keys = (f"{prefix}{name}{index}" for index in itertools.count())
        return [saved[key] for key in itertools.takewhile(saved.__contains__, keys)]

    exchanges = (Exchange(group(f"partition{n}.input"), group(f"partition{n}.output")) for n in itertools.count())
    present = list(itertools.takewhile(lambda exchange: exchange.outputs, exchanges))
    levels = group("float"), group("lowered"), group("quantized")
    others = group("unrounded"), group("rounding"), group("executorch")
    return Reference(group("input"), *levels, present, *others, oracle="".join(map(str, group("oracle"))))
