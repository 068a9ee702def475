"""Which runtime a library or our runner gets. The options settle part of that, and the compiled program the rest."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from ptekiln.base.errors import KilnError

if TYPE_CHECKING:
    from ptekiln.options.table import FirmwareOptions

DIRECT, LITE, EXECUTORCH = RUNTIMES = ("direct", "lite", "executorch")
LOADED_LATER = "pte_placement loads the program later"
OWN_KERNELS = "kernels= has kernels for lite"


class Runtime(NamedTuple):
    name: str
    reason: str = ""  # why it is not direct, unless it was asked for

    def __str__(self) -> str:
        return f"{self.name}, because {self.reason}" if self.reason else self.name


class RuntimeRequest(NamedTuple):
    asked: str | None
    obstacle: str = ""  # an option that direct cannot serve

    @property
    def may_be_direct(self) -> bool:
        return self.settle("").name == DIRECT

    def settle(self, programs_obstacle: str) -> Runtime:
        obstacle = self.obstacle or programs_obstacle
        if self.asked == DIRECT and obstacle:
            problem = f"runtime=direct cannot serve this build, because {obstacle}"
            raise KilnError(problem, "leave runtime out, and the build takes lite", option="runtime")
        if self.asked:
            return Runtime(self.asked)
        return Runtime(LITE, obstacle) if obstacle else Runtime(DIRECT)


def obstacles_among(options: "FirmwareOptions") -> dict[str, object]:
    """Those that are known before there is a program."""
    return {
        LOADED_LATER: options.pte_placement is not None,
        "etdump=1 records the interpreter's events": options.etdump,
        OWN_KERNELS: options.kernels,
        "select_ops_list names kernels for lite": any(options.select_ops_list),
        "extra_build_flags sets the size of a pool": options.extra_build_flags.pool_sizes,
    }


def request(asked: str | None, obstacles: Mapping[str, object]) -> RuntimeRequest:
    """`obstacles` says for each reason against direct whether it holds."""
    wanted = RuntimeRequest(asked, next((reason for reason, holds in obstacles.items() if holds), ""))
    wanted.settle("")  # refuses now, and not after the lowering
    return wanted
