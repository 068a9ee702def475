"""Register values whose bits have names."""

import inspect
from collections.abc import Callable
from typing import Generic, Self, TypeVar

from ptekiln.npu.errors import NpuError

T = TypeVar("T")


class Word:
    """A register's value. A subclass lays it out with `Field` attributes."""

    def __init__(self, value: int) -> None:
        self.value = value

    @classmethod
    def of(cls, **fields: int) -> Self:
        return cls(sum(value << inspect.getattr_static(cls, name).low for name, value in fields.items()))


class Field(Generic[T]):
    """Bits of a `Word`. They are decoded on use, because a field that an operation ignores may hold anything."""

    def __init__(self, low: int, width: int, decode: Callable[[int], T]) -> None:
        self.low = low
        self._mask = (1 << width) - 1
        self._decode = decode

    def __set_name__(self, owner: type[Word], name: str) -> None:
        self._name = f"{owner.__name__}.{name}"

    def __get__(self, word: Word, owner: type[Word]) -> T:
        bits = (word.value >> self.low) & self._mask
        try:
            return self._decode(bits)
        except ValueError:
            raise NpuError(f"{self._name} is {bits}, a reserved value") from None


def flag(bit: int) -> Field[bool]:
    return Field(bit, 1, bool)


def plus_one(bits: int) -> int:
    return bits + 1


def power_of_two(bits: int) -> int:
    return 1 << bits


def one_of(*choices: T) -> Callable[[int], T]:
    """Decodes a field that counts through `choices`."""

    def decode(bits: int) -> T:
        if bits >= len(choices):
            raise ValueError(bits)
        return choices[bits]

    return decode


def sign_extend(value: int, bits: int) -> int:
    sign = 1 << (bits - 1)
    return (value & (sign - 1)) - (value & sign)
