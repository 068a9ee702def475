"""How many stages can run at once."""

import contextlib
import math
import os
from pathlib import Path

from ptekiln.base.cores import usable_cores
from ptekiln.base.units import MIB

CLUSTER_JOBS = 32

_FOR_A_STAGE = 2048 * MIB  # lowering MobileNetV2 peaks at 600 MiB, and a model ten times its size at 1,300 MiB
_CONTAINER = Path("/sys/fs/cgroup")


def local_jobs() -> int:
    return jobs_within(_cores(), _memory())


def jobs_within(cores: int, memory: int) -> int:
    return max(1, min(cores, memory // _FOR_A_STAGE))


def _cores() -> int:
    cores = usable_cores()
    with contextlib.suppress(OSError, ValueError):  # it says "max" where there is no quota
        quota, period = map(int, (_CONTAINER / "cpu.max").read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


def _memory() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):  # it says "max" where there is none
            limits.append(int((_CONTAINER / name).read_text()))
    return min(limits)
