"""Finds the simulator for a target. This is the only shared module that knows the families by name."""

from typing import Protocol

from ptekiln.npu.commands import Interpreter
from ptekiln.npu.errors import NpuError
from ptekiln.npu.identity import Config, Id
from ptekiln.npu.memory import Memory
from ptekiln.npu.u55 import VARIANTS as U55_VARIANTS
from ptekiln.target import Target


class Npu(Protocol):
    """One family at one MAC count."""

    @property
    def id(self) -> Id: ...

    @property
    def config(self) -> Config: ...

    def interpreter(self, memory: Memory) -> Interpreter: ...


NPUS: dict[str, Npu] = {npu.config.target_name: npu for npu in U55_VARIANTS}


def find_npu(target: Target) -> Npu:
    if target.name not in NPUS:
        raise NpuError(f"there is no simulator for {target.name}", f"choose from: {', '.join(NPUS)}")
    return NPUS[target.name]
