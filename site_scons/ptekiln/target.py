"""What a model can be compiled for: an NPU configuration, or a format that runs on the host."""

from dataclasses import dataclass
from typing import ClassVar

from ptekiln.errors import KilnError, choose

ARM_CONFIG = "Arm/vela.ini"
FLOAT = "0"  # as a value of `quantize`


@dataclass(frozen=True)
class Target:
    family: str
    macs: int
    system_config: str
    memory_mode: str
    number_formats: ClassVar = ("int8", "a16w8", FLOAT)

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
class HostTarget:
    name: str
    number_formats: tuple[str, ...]  # the default comes first

    @property
    def family(self) -> str:
        return self.name


_FAMILIES = [
    ("ethos-u55", (32, 64, 128, 256), "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    ("ethos-u65", (256, 512), "Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    ("ethos-u85", (128, 256, 512, 1024, 2048), "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"),
]
TARGETS = {
    f"{family}-{macs}": Target(family, macs, *defaults) for family, sizes, *defaults in _FAMILIES for macs in sizes
}
VGF = HostTarget("vgf", ("int8", "a16w8", FLOAT))
HOST_TARGETS = {
    target.name: target
    for target in (
        HostTarget("TOSA-1.0+INT", ("int8", FLOAT)),
        HostTarget("TOSA-1.0+FP", (FLOAT,)),
        HostTarget("TOSA-1.0+INT+int16", ("a16w8", "int8", FLOAT)),
        VGF,
    )
}
DEFAULT_TARGET = "ethos-u55-128"


def find_target(name: str) -> Target | HostTarget:
    if name.strip().lower().startswith("cortex-m"):
        raise KilnError(
            f"there is no CMSIS-NN backend for target '{name}'",
            "to run a model on the Cortex-M alone, leave the target and use delegate=0",
        )
    targets: dict[str, Target | HostTarget] = {**TARGETS, **HOST_TARGETS}
    return targets[choose("target", name, targets)]
