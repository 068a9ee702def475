"""Quantities as they are printed, and as users write them."""

import re
from collections.abc import Mapping

from ptekiln.base.errors import KilnError

KIB = 1024
MIB = 1024 * KIB

_BYTES = {"": 1, "b": 1} | dict.fromkeys(("k", "kb", "kib"), KIB) | dict.fromkeys(("m", "mb", "mib"), MIB)
_QUANTITY = re.compile(r"\s*([0-9]{1,3}(?:,[0-9]{3})+(?![.,])|[0-9]{0,15}\.?[0-9]{1,15})\s*(%|[^\W\d]*)\s*")


def format_size(size: int) -> str:
    if size == 0 or (size < 10 * KIB and size % KIB):
        return f"{size:,} B"
    if size >= 10 * MIB:
        return f"{size / MIB:,.1f}".removesuffix(".0") + " MiB"
    return f"{size / KIB:,.0f} KiB"


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.3f} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.2f} us"


def format_share(share: float) -> str:
    """As users write a limit."""
    return f"{100 * share:.6f}".rstrip("0").rstrip(".") + "%"


def read_size(variable: str, given: object) -> int:
    return int(read_quantity(variable, given, _BYTES, "a size such as 512KiB"))


def read_count(variable: str, given: object) -> int:
    return int(read_quantity(variable, given, {"": 1}, "a number"))


def read_quantity(variable: str, given: object, units: Mapping[str, float], wanted: str) -> float:
    match = _QUANTITY.fullmatch(str(given).casefold())  # which also makes a Greek letter of the micro sign
    if not match or match[2] not in units:
        raise KilnError(f"{variable} cannot be '{given}'", f"give {wanted}")
    return float(match[1].replace(",", "")) * units[match[2]]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def align(size: int, boundary: int) -> int:
    return -(-size // boundary) * boundary
