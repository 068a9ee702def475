"""Failures that the user can act on. Any other exception is a bug, and keeps its traceback."""

import contextlib
import difflib
import errno
import re
from collections.abc import Iterable, Iterator

_FEW = 12  # choices, which are worth listing beside the nearest
_OVERLONG = re.compile(r"^(.{600}).{1000,}(.{400})$", re.MULTILINE)  # a line that quotes a huge value


class KilnError(Exception):
    """The first line says what failed; the lines after it give the numbers and the next step."""

    def __init__(self, what: str, *details: str, option: str | None = None) -> None:
        super().__init__(_OVERLONG.sub(r"\1 ... \2", "\n  ".join([what, *details])))
        self.option = option  # whose value is at fault


@contextlib.contextmanager
def concerning(option: str) -> Iterator[None]:
    """An error in the block is about this option, unless it names another."""
    try:
        yield
    except KilnError as error:
        error.option = error.option or option
        raise


def choose(kind: str, given: str, choices: Iterable[str], listed_by: str = "") -> str:
    """The choice that `given` names, whatever its letter case. `listed_by` is a command that shows a long list."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    wanted = given.strip().lower()
    if wanted in by_lower_case:
        return by_lower_case[wanted]
    nearest = difflib.get_close_matches(wanted[:200], by_lower_case, n=1)
    hint = f"; did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    problem = f"unknown {kind} '{given}'{hint}"
    if listed_by:
        raise KilnError(problem, f"{listed_by} lists them")
    if nearest and len(by_lower_case) > _FEW:
        raise KilnError(problem)
    raise KilnError(problem, f"choose from: {', '.join(by_lower_case.values())}")


def describe_os_error(error: OSError) -> str:
    """A full disk or a missing permission is the user's to mend, so it reads like a `KilnError`."""
    advice = "\n  free some space, and build again" if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    return (f"{error.filename}: " if error.filename else "") + (error.strerror or str(error)) + advice


def summarize(error: BaseException) -> str:
    """Another library's exception in one line. Its traceback goes to the stage's log."""
    first_line = next((line for line in str(error).splitlines() if line.strip()), "")
    return f"{type(error).__name__}: {first_line[:300]}"
