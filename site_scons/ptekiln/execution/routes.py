"""Where each of a run's outputs goes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ptekiln.errors import KilnError

GLIMPSE, PRINT_ALL = "glimpse", "print all"  # in place of a route for each output


@dataclass(frozen=True)
class Route:
    action: Literal["ignore", "print", "write", "append"]
    path: Path = Path()


def parse_routes(items: Sequence[str], folder: Path) -> tuple[Route, ...]:
    routes = tuple(_parse(item.strip(), folder) for item in items)
    for index, route in enumerate(routes):
        if route.action == "write" and any(earlier.path == route.path for earlier in routes[:index]):
            raise KilnError(f"outputs writes {route.path.name} twice", "name another file, or append with +")
    return routes


def _parse(item: str, folder: Path) -> Route:
    if item in ("", "-"):
        return Route("print" if item else "ignore")
    path = folder / Path(item[1:]).expanduser()
    if item[0] not in "@+" or path.suffix.lower() not in (".npy", ".bin"):
        raise KilnError(
            f"outputs cannot take '{item}'",
            "for each output give - to print, @FILE to write, +FILE to append, or nothing; FILE ends in .npy or .bin",
        )
    return Route("write" if item[0] == "@" else "append", path)
