"""FIRMWARE, for the user's own firmware: lite and a model as a static library, from the user's compiler."""

import logging
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from ptekiln.base import files
from ptekiln.base.cores import usable_cores
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count, format_size

log = logging.getLogger(__name__)

# A fused multiply-add would round differently from the checked reference.
_OUR_FLAGS = ("-std=gnu99", "-ffp-contract=off", "-fno-math-errno", "-ffunction-sections", "-fdata-sections")
_SOURCES = (files.PACKAGE / "runner_src").resolve()
_SMALL_KERNELS = ("quantize.c", "levels.c")  # all that a model on the NPU links, and their loops are assembly


class _Member(NamedTuple):
    defined: set[str]
    undefined: set[str]
    code: int  # with its constants


def compile_runtime(*, compiler: Sequence[str], flags: Sequence[str], sources: Sequence[Path], objects: Path) -> str:
    """All models for one compiler share these."""
    units = [source for source in sources if source.suffix == ".c"]
    files.write_archive(objects, _compile(compiler, flags, units, "kiln_"))
    return f"the runtimes and the CPU's kernels, with {shlex.join([Path(compiler[-1]).name, *flags])}"


def build_library(
    *,
    compiler: Sequence[str],
    flags: Sequence[str],
    sources: Sequence[Path],
    runtime: Path,
    driver: bool,
    library: Path,
) -> str:
    """It holds as much of the runtime as its model needs. The linker takes each part once, however many hold it."""
    own = _compile(compiler, flags, [source for source in sources if source.suffix == ".c"], "", sources)
    available = files.read_archive(runtime)
    if not driver:  # or the linker might take ours in place of the vendor's
        del available["kiln_ethosu_driver.o"]
    with tempfile.TemporaryDirectory(prefix="ptekiln-") as name:
        folder, members = Path(name), {}
        for member, data in (own | available).items():
            (folder / member).write_bytes(data)
            members[member] = _read_member(folder / member)
        chosen = _closure(members, [*own, *["kiln_ethosu_driver.o"] * driver])
        _call([_archiver(compiler), "rcsD", "library.a", *chosen], folder)
        files.write(library, (folder / "library.a").read_bytes())
    code = sum(members[member].code for member in chosen if not member.endswith("_pte.o"))
    return f"{library.name}, {format_size(code)} of code in {count(len(chosen), 'object')}"


def _compile(
    compiler: Sequence[str], flags: Sequence[str], units: Sequence[Path], prefix: str, beside: Sequence[Path] = ()
) -> dict[str, bytes]:
    """What lies `beside` them is copied into one folder, so that no path of the build's reaches an object."""
    with tempfile.TemporaryDirectory(prefix="ptekiln-") as name, ThreadPoolExecutor(usable_cores()) as pool:
        folder = Path(name)
        for path in beside:
            shutil.copyfile(path, folder / path.name)
        common = [*compiler, *flags, *_OUR_FLAGS, f"-I{_SOURCES}", f"-ffile-prefix-map={_SOURCES}=runner_src"]

        def compile_one(unit: Path) -> tuple[str, bytes]:
            member, is_hot = f"{prefix}{unit.stem}.o", unit.parent.name == "kernels" and unit.name not in _SMALL_KERNELS
            log.info("compiling %s", unit.name)
            level = "-O2" if is_hot else "-Os"
            source = f"./{unit.name}" if beside else str(unit)
            _call([*common, f"-ffile-prefix-map={folder}=.", level, "-c", source, "-o", f"./{member}"], folder)
            return member, (folder / member).read_bytes()

        return dict(pool.map(compile_one, units))


def _read_member(path: Path) -> _Member:
    with path.open("rb") as file:
        sections = list(ELFFile(file).iter_sections())
        tables = (section for section in sections if isinstance(section, SymbolTableSection))
        symbols = [s for table in tables for s in table.iter_symbols() if s["st_info"]["bind"] != "STB_LOCAL"]
    undefined = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
    read_only = (s for s in sections if s["sh_flags"] & (SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_WRITE) == SH_FLAGS.SHF_ALLOC)
    return _Member({symbol.name for symbol in symbols} - undefined, undefined, sum(s["sh_size"] for s in read_only))


def _closure(members: Mapping[str, _Member], roots: Sequence[str]) -> list[str]:
    definers = {symbol: name for name, member in reversed(list(members.items())) for symbol in member.defined}
    chosen = list(roots)
    for name in chosen:  # which grows
        chosen += sorted({definers[symbol] for symbol in members[name].undefined & definers.keys()} - set(chosen))
    return chosen


def _archiver(compiler: Sequence[str]) -> str:
    """The compiler's own. Any ar will do for Clang, since the objects are ELF."""
    named = _call([*compiler, "-print-prog-name=ar"], Path.cwd()).strip()
    if not (found := shutil.which(named) or shutil.which("llvm-ar")):
        raise KilnError(f"there is no archiver for {compiler[-1]}", "put ar or llvm-ar on PATH")
    return found


def _call(command: Sequence[str], folder: Path) -> str:
    environment = os.environ | {"PWD": str(folder)}  # which goes into debug information
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, errors="replace")
    print(f"$ {shlex.join(command)}\n{result.stderr}", end="")
    if result.returncode:
        lines = result.stderr.splitlines()
        raise KilnError(f"{Path(command[0]).name} failed", *([line for line in lines if "rror" in line] or lines)[:5])
    return result.stdout
