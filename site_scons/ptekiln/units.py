"""Quantities as they are printed."""

KIB = 1024
MIB = 1024 * KIB


def format_size(size: int) -> str:
    if size == 0 or (size < 10 * KIB and size % KIB):
        return f"{size:,} B"
    if size >= 10 * MIB:
        return f"{size / MIB:,.1f}".removesuffix(".0") + " MiB"
    return f"{size / KIB:,.0f} KiB"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def align(size: int, boundary: int) -> int:
    return -(-size // boundary) * boundary
