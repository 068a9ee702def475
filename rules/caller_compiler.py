"""The compiler of the user's own build, as their environment or their keywords name it."""

import functools
import itertools
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ptekiln.errors import KilnError
from ptekiln.firmware.caller_flags import CORSTONE_FLAGS, shared_flags
from ptekiln.flags import split_flags
from ptekiln.freshness.fingerprints import fingerprint, of_text
from ptekiln.programs import DEFAULT_TOOLCHAIN, TOOLCHAINS
from ptekiln.rules.stage import graph


class CallerCompiler(NamedTuple):
    command: tuple[str, ...]  # the compiler comes last, after any launcher
    flags: tuple[str, ...]

    @property
    def name(self) -> str:
        return Path(self.command[-1]).name


def find_compiler(env: Any, cc: str | Sequence[str] | None, cflags: str | Sequence[str] | None) -> CallerCompiler:
    """Where the caller has no build to match, the compiler and the CPU are the Corstone's."""
    words = _words(env, "$CC") if cc is None else [str(cc)] if os.path.isfile(str(cc)) else split_flags("cc", cc)  # noqa: PTH113
    given = _words(env, "$CCFLAGS $CFLAGS $CPPFLAGS") if cflags is None else split_flags("cflags", cflags)
    programs = list(itertools.takewhile(lambda word: not word.startswith("-"), words))
    flags = shared_flags([*words[len(programs) :], *given])
    command = tuple(_located(env, program) for program in programs) or (str(TOOLCHAINS[DEFAULT_TOOLCHAIN].find()),)
    is_unsaid = not programs or (cc is not None and cflags is None and not env.get("CC"))
    if is_unsaid and "eabi" in Path(command[-1]).name and not any(f.startswith(("-mcpu=", "-march=")) for f in flags):
        flags = (*CORSTONE_FLAGS, *flags)
    return CallerCompiler(command, tuple(map(_anchored, flags)))


@functools.cache
def identify(compiler: CallerCompiler) -> str:
    """Its program, and what it makes of the flags and its C library."""
    command = [*compiler.command, *compiler.flags, "-dM", "-E", "-include", "string.h", "-x", "c", os.devnull]
    answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if answer.returncode:
        raise KilnError(
            f"{compiler.name} cannot compile with {' '.join(compiler.flags) or 'no flags'}",
            *answer.stderr.splitlines()[:3],
            "it must take GCC's flags; for any other compiler, add the folder of sources= to your project",
        )
    if "#define __arm__ " in answer.stdout and f"#define __ARM_ARCH_PROFILE {ord('M')}" not in answer.stdout:
        raise KilnError(
            f"{compiler.name} would not compile for a Cortex-M with {' '.join(compiler.flags) or 'no flags'}",
            "add your CPU's to CFLAGS or cflags=, such as -mcpu=cortex-m55 -mthumb",
        )
    return of_text(fingerprint(compiler.command[-1]) + "\n".join(sorted(answer.stdout.splitlines())))


def _words(env: Any, variables: str) -> list[str]:
    """As the compiler would get them: SCons quotes an item that has a space, and a shell then reads the line."""
    items = (str(item) for line in env.subst_list(variables) for item in line)
    return split_flags(variables, " ".join(f'"{item}"' if " " in item and '"' not in item else item for item in items))


def _located(env: Any, program: str) -> str:
    from_top = Path(graph().fs.Top.abspath, program)  # which is where SCons runs commands
    found = shutil.which(from_top) if "/" in program else env.WhereIs(program) or shutil.which(program)
    if not found:
        raise KilnError(f"there is no compiler '{program}'", "put it on PATH, or give its path as CC or cc=")
    return str(found)


def _anchored(flag: str) -> str:
    """We compile in another folder, so a path that is relative to the top must be spelled out."""
    head, equals, tail = flag.rpartition("=")
    if not equals and (prefix := next((p for p in ("-isystem", "-B") if flag.startswith(p)), "")):
        head, tail = prefix, flag.removeprefix(prefix)
    path = Path(graph().fs.Top.abspath, tail)
    return f"{head}{equals}{path}" if tail and not flag.startswith("-m") and path.exists() else flag
