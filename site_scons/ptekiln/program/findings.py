"""What LOWER learned about a model that its program does not hold."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from ptekiln import files
from ptekiln.tensor_spec import TensorSpec


class CpuOperator(NamedTuple):
    operator: str  # as in "aten::add.out"
    node: str | None  # of the captured graph
    reason: str


@dataclass(frozen=True)
class Findings:
    inputs: list[TensorSpec]  # as the user gives them: in float even under io=int8
    ranges: list[list[float] | None]  # the lowest and highest calibrated value of each input that is quantized
    has_state: bool
    repairs: list[str]
    cpu_operators: list[CpuOperator]  # one for each call, other than quantize and dequantize
    tosa_origins: list[dict[str, str]] = field(default_factory=list)  # for each partition, a tensor's captured node

    def save(self, path: Path) -> None:
        files.write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = files.read_json(path)
        fields["inputs"] = [TensorSpec.from_json(spec) for spec in fields["inputs"]]
        fields["cpu_operators"] = [CpuOperator(*call) for call in fields["cpu_operators"]]
        return cls(**fields)
