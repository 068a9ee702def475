"""What a command stream can address: numbered regions, with every access checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ptekiln.npu.errors import AccessError

Bytes = NDArray[np.uint8]


class Storage(Protocol):
    """The bytes behind a region."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    @property
    def writable(self) -> bool: ...

    def view(self, start: int, stop: int, *, write: bool) -> Bytes:
        """The bytes themselves, not a copy. The caller has checked the bounds."""


@dataclass(frozen=True)
class Region:
    """A region held in a byte array, which the NPU changes in place."""

    name: str
    data: bytearray
    writable: bool

    @property
    def size(self) -> int:
        return len(self.data)

    def view(self, start: int, stop: int, *, write: bool) -> Bytes:
        return np.frombuffer(self.data, np.uint8)[start:stop]


class Memory:
    def __init__(self, regions: Mapping[int, Storage]) -> None:
        self._regions = regions

    def access(self, what: str, region: int, start: int, size: int, *, write: bool = False) -> Bytes:
        if region not in self._regions:
            raise AccessError(f"{_describe(what, start, size, write)} of region {region}, which the NPU was not given")
        storage = self._regions[region]
        return checked_view(what, storage, start, size, write=write, label=f"region {region} ({storage.name})")


def checked_view(what: str, storage: Storage, start: int, size: int, *, write: bool = False, label: str = "") -> Bytes:
    if start < 0 or start + size > storage.size:
        problem = f"has {storage.size:,} bytes"
    elif write and not storage.writable:
        problem = "is read-only"
    else:
        return storage.view(start, start + size, write=write)
    raise AccessError(f"{_describe(what, start, size, write)} of {label or storage.name}, which {problem}")


def _describe(what: str, start: int, size: int, write: bool) -> str:
    return f"it {'writes' if write else 'reads'} {what} ({size:,} bytes) at {start:#x}..{start + size:#x}"
