"""What LOWER learned about a model that its program does not hold."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

from ptekiln.base import files
from ptekiln.tensors.spec import TensorSpec

WRONG_ON_NPU = "ExecuTorch or Vela fails on it, or computes it wrongly"


class CpuOperator(NamedTuple):
    operator: str  # as in "aten::add.out"
    node: str | None  # of the captured graph
    reason: str


class Sharing(StrEnum):
    """Why the parts of a tensor have one scale."""

    JOINED_OUTPUT = "joined output"  # a concatenation that the model returns
    JOIN = "join"
    SUM = "sum"
    LAYER = "layer"  # the channels of its result
    INPUT = "input"
    OUTPUT = "output"


@dataclass(frozen=True, kw_only=True)
class Collapse:
    """Parts of a tensor that are left with a few levels of the scale that they share with the rest."""

    sharing: Sharing
    node: str  # of the captured graph: what makes the tensor, or reads it if it is an input
    operator: str  # as in "cat"
    tensor: str  # as in "output 0"
    noun: str  # for one part, as in "channel"
    parts: list[int]
    levels: int  # of the part that has most
    low: float  # the values of those parts in calibration
    high: float
    shared_low: float
    shared_high: float
    scale: float

    @property
    def hides_in_snr(self) -> bool:
        """The large values beside it may be in the same output, whose SNR they keep high."""
        return self.sharing in (Sharing.JOINED_OUTPUT, Sharing.OUTPUT, Sharing.SUM)


@dataclass(frozen=True, kw_only=True)
class Fault:
    """An operator that a step of LOWER fails on, or gets wrong."""

    node: str | None = None  # of the captured graph
    fused_nodes: list[str] = field(default_factory=list)
    symptom: str
    is_avoided: bool = False  # by keeping the operator on the CPU
    in_float: str = ""  # its pattern for `precision`, if it is kept from the quantizer too
    mended_by: list[str] = field(default_factory=list)  # repairs that were skipped


def reasons_for_cpu(faults: Iterable[Fault]) -> dict[str, str]:
    """By captured node."""
    avoided = (fault for fault in faults if fault.is_avoided)
    return {node: WRONG_ON_NPU for fault in avoided for node in (fault.node or "", *fault.fused_nodes)}


@dataclass(frozen=True)
class Findings:
    inputs: list[TensorSpec]  # as the user gives them: in float even under io=int8
    ranges: list[list[float] | None]  # the lowest and highest calibrated value of each input that is quantized
    has_state: bool
    repairs: list[str]
    cpu_operators: list[CpuOperator]  # one for each call, other than quantize and dequantize
    tosa_origins: list[dict[str, str]] = field(default_factory=list)  # for each partition, a tensor's captured node
    has_float_model: bool = True  # if the model came quantized, its "float" outputs are those of the quantized graph
    collapses: list[Collapse] = field(default_factory=list)  # the worst first
    faults: list[Fault] = field(default_factory=list)
    family: str = ""  # of the targets that it was lowered for

    @property
    def is_for_core(self) -> bool:
        return self.family.startswith("cortex-m")

    def save(self, path: Path) -> None:
        files.write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = files.read_json(path)
        fields["inputs"] = [TensorSpec.from_json(spec) for spec in fields["inputs"]]
        fields["cpu_operators"] = [CpuOperator(*call) for call in fields["cpu_operators"]]
        fields["collapses"] = [Collapse(**collapse) for collapse in fields.get("collapses", [])]
        fields["faults"] = [Fault(**fault) for fault in fields.get("faults", [])]
        return cls(**fields)
