"""What a model can be compiled for: a processor, and perhaps an accelerator beside it."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from ptekiln.base.errors import choose

ARM_CONFIG = "Arm/vela.ini"
ALIGNMENT = 16  # which the NPU requires of the model, of each planned buffer and of scratch
FLOAT = "0"  # as a value of `quantize`
NUMBER_FORMATS = ("int8", "a16w8", "a8w4", FLOAT)


Instructions = Literal["plain", "dsp", "helium"]  # the best that a core has for int8


class Processor(Enum):
    CORTEX_M = auto()  # on a board, which says which one
    HOST = auto()


@dataclass(frozen=True)
class Npu:
    family: str
    macs: int
    system_config: str
    memory_mode: str

    @property
    def name(self) -> str:
        return f"{self.family}-{self.macs}"

    @property
    def vela_flags(self) -> list[str]:
        return self.flags_for(ARM_CONFIG, self.system_config, self.memory_mode)

    def flags_for(self, config: str, system_config: str, memory_mode: str) -> list[str]:
        """In ExecuTorch's order, because a .pte stores them as text."""
        return [
            f"--accelerator-config={self.name}",
            f"--config={config}",
            "--output-format=raw",
            f"--system-config={system_config}",
            f"--memory-mode={memory_mode}",
        ]


@dataclass(frozen=True)
class HostBackend:
    """Software that takes an accelerator's place."""

    title: str
    is_exact: bool  # whether it gives the very bits of the TOSA reference model


@dataclass(frozen=True)
class Target:
    name: str
    processor: Processor
    accelerator: Npu | HostBackend | None
    number_formats: tuple[str, ...] = NUMBER_FORMATS  # the default comes first

    @property
    def is_core(self) -> bool:
        """Whether a Cortex-M of that name runs the whole model."""
        return self.name in CORES

    @property
    def npu(self) -> Npu | None:
        return self.accelerator if isinstance(self.accelerator, Npu) else None

    @property
    def family(self) -> str:
        """Targets of one family share a lowering."""
        return self.npu.family if self.npu else f"cortex-m-{instructions_of(self.name)}" if self.is_core else self.name

    @property
    def runs_on_board(self) -> bool:
        return self.processor is Processor.CORTEX_M


_FAMILIES = [
    ("ethos-u55", (32, 64, 128, 256), "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    ("ethos-u65", (256, 512), "Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    ("ethos-u85", (128, 256, 512, 1024, 2048), "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"),
]
NPUS = {f"{family}-{macs}": Npu(family, macs, *defaults) for family, sizes, *defaults in _FAMILIES for macs in sizes}
TYPICAL_NPUS = {NPUS[name].family: NPUS[name] for name in ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256")}
# Each with a board that QEMU has, and that can run its code.
CORES = {
    "cortex-m0plus": "mps2-an385",
    "cortex-m3": "mps2-an385",
    "cortex-m4": "mps2-an386",
    "cortex-m7": "mps2-an500",
    "cortex-m33": "mps2-an505",
    "cortex-m55": "corstone-300",
    "cortex-m85": "corstone-300",
}
TOSA_MODEL = HostBackend("the TOSA reference model", is_exact=True)
VULKAN = HostBackend("the Vulkan emulation layer", is_exact=False)

TARGETS = {
    target.name: target
    for target in (
        *(Target(name, Processor.CORTEX_M, npu) for name, npu in NPUS.items()),
        *(Target(name, Processor.CORTEX_M, None, ("int8", FLOAT)) for name in CORES),
        Target("TOSA-1.0+INT", Processor.HOST, TOSA_MODEL, ("int8", FLOAT)),
        Target("TOSA-1.0+FP", Processor.HOST, TOSA_MODEL, (FLOAT,)),
        Target("TOSA-1.0+INT+int16", Processor.HOST, TOSA_MODEL, ("a16w8", "int8", FLOAT)),
        Target("vgf", Processor.HOST, VULKAN),
    )
}
DEFAULT_TARGET = "ethos-u55-128"


def find_target(name: str) -> Target:
    return TARGETS[choose("target", name, TARGETS)]


def npu_with_config(register: int) -> str | None:
    """A command stream names its NPU by the value of its CONFIG register."""
    product, macs = register >> 28, 1 << (register & 0xF)
    return name if product < len(_FAMILIES) and (name := f"{_FAMILIES[product][0]}-{macs}") in NPUS else None


def first_of(family: str) -> Target:
    return next(target for target in TARGETS.values() if target.family == family)


def instructions_of(cpu: str) -> Instructions:
    """For a value of -mcpu."""
    core, *options = cpu.split("+")
    if "nodsp" in options or core in ("cortex-m0", "cortex-m0plus", "cortex-m1", "cortex-m3", "cortex-m23"):
        return "plain"
    return "dsp" if "nomve" in options or core in ("cortex-m4", "cortex-m7", "cortex-m33", "cortex-m35p") else "helium"
