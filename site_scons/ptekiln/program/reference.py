"""One inference on the host, at each level of the flow: what the checks compare with."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ptekiln.arrays import Array, write_npz


class Exchange(NamedTuple):
    """What one partition was given and what the TOSA reference model made of it, in memory order."""

    inputs: list[Array]
    outputs: list[Array]


@dataclass(frozen=True)
class Reference:
    inputs: list[Array]
    float_outputs: list[Array]  # of the PyTorch model as written
    lowered_outputs: list[Array]  # of the program, with each partition run by the TOSA reference model
    quantized_outputs: list[Array] = field(default_factory=list)  # of the quantized PyTorch graph
    exchanges: list[Exchange] = field(default_factory=list)  # by partition

    def save(self, path: Path) -> None:
        groups = {
            "input": self.inputs,
            "float": self.float_outputs,
            "lowered": self.lowered_outputs,
            "quantized": self.quantized_outputs,
        }
        for index, exchange in enumerate(self.exchanges):
            groups |= {f"partition{index}.input": exchange.inputs, f"partition{index}.output": exchange.outputs}
        write_npz(path, {f"{name}{n}": array for name, group in groups.items() for n, array in enumerate(group)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:

            def group(name: str) -> list[Array]:
                keys = (f"{name}{n}" for n in itertools.count())
                return [saved[key] for key in itertools.takewhile(lambda key: key in saved, keys)]

            exchanges = (
                Exchange(group(f"partition{n}.input"), group(f"partition{n}.output")) for n in itertools.count()
            )
            present = list(itertools.takewhile(lambda exchange: exchange.outputs, exchanges))
            return cls(group("input"), group("float"), group("lowered"), group("quantized"), present)
