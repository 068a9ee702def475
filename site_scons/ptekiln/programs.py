"""The programs that pip cannot install."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ptekiln.errors import KilnError


@dataclass(frozen=True)
class Program:
    name: str
    purpose: str
    apt_packages: str
    elsewhere: str

    @property
    def install_advice(self) -> str:
        return (
            f"on Debian or Ubuntu, run: sudo apt-get install {self.apt_packages}; elsewhere, install {self.elsewhere}"
        )

    def find(self) -> Path:
        if found := shutil.which(self.name):
            return Path(found).absolute()
        raise KilnError(f"{self.name} is not on PATH, and is needed to {self.purpose}", self.install_advice)


COMPILER = Program(
    "arm-none-eabi-gcc",
    "compile the firmware",
    "gcc-arm-none-eabi libnewlib-arm-none-eabi",
    "the Arm GNU Toolchain 12 or newer",
)
QEMU = Program("qemu-system-arm", "run the firmware", "qemu-system-arm", "QEMU 7.2 or newer")
