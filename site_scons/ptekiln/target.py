"""The NPU configurations that a model can be compiled for."""

from dataclasses import dataclass

from ptekiln.errors import KilnError, choose

ARM_CONFIG = "Arm/vela.ini"


@dataclass(frozen=True)
class Target:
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


_FAMILIES = [
    ("ethos-u55", (32, 64, 128, 256), "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    ("ethos-u65", (256, 512), "Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    ("ethos-u85", (128, 256, 512, 1024, 2048), "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"),
]
TARGETS = {
    f"{family}-{macs}": Target(family, macs, *defaults) for family, sizes, *defaults in _FAMILIES for macs in sizes
}
DEFAULT_TARGET = "ethos-u55-128"


def find_target(name: str) -> Target:
    if name.strip().lower().startswith(("ethos-u65-", "ethos-u85-", "tosa-", "vgf")):
        raise KilnError(f"this version does not support target '{name}'", f"choose from: {', '.join(TARGETS)}")
    return TARGETS[choose("target", name, TARGETS)]
