"""The keywords of `env.Firmware` that ask for an ETDump."""

from collections.abc import Sequence

from ptekiln.errors import KilnError
from ptekiln.profiling.trace_plan import BUFFER_LIMIT, EVERY_NAME, Tracing, value_names
from ptekiln.rules import arguments
from ptekiln.units import format_size, read_size

Names = bool | int | str | Sequence[str]


def read_tracing(etdump: object, values: Names, buffer: int | str | None) -> Tracing | None:
    names, size = _names(values), None if buffer is None else _size(buffer)
    if arguments.boolean("etdump", etdump):
        return Tracing(names, size)
    if names or size is not None:
        raise KilnError("etdump_values and etdump_buffer are settings of an ETDump", "add etdump=1, or leave them out")
    return None


def _names(values: Names) -> tuple[str, ...]:
    given = [str(name) for name in arguments.listed(values)]
    try:
        return (EVERY_NAME,) * arguments.boolean("etdump_values", "".join(given) or "0")
    except KilnError:
        return value_names(given)


def _size(given: int | str) -> int:
    if not (size := read_size("etdump_buffer", given)) or size > BUFFER_LIMIT:
        raise KilnError(
            f"etdump_buffer cannot be '{given}'",
            f"give bytes, or a size such as 64KiB, up to {format_size(BUFFER_LIMIT)}",
        )
    return size
