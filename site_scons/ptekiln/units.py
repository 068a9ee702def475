"""Quantities as they are printed, and as users write them."""

import re

KIB = 1024
MIB = 1024 * KIB


def format_size(size: int) -> str:
    if size == 0 or (size < 10 * KIB and size % KIB):
        return f"{size:,} B"
    if size >= 10 * MIB:
        return f"{size / MIB:,.1f}".removesuffix(".0") + " MiB"
    return f"{size / KIB:,.0f} KiB"


def parse_size(text: str) -> int | None:
    """Bytes, from a text such as "512 KiB". None for any other."""
    match = re.fullmatch(r"\s*([0-9]{1,10}) *(B|KiB|MiB)?\s*", text)
    return int(match[1]) * {"KiB": KIB, "MiB": MIB}.get(match[2], 1) if match else None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def align(size: int, boundary: int) -> int:
    return -(-size // boundary) * boundary
