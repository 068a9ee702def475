"""What a linked ELF holds, and where."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from ptekiln.errors import KilnError
from ptekiln.files import short_path
from ptekiln.firmware.board import Region


class Span(NamedTuple):
    start: int
    size: int


@dataclass(frozen=True)
class Image:
    objects: dict[str, Span]
    functions: dict[str, Span]
    addresses: dict[str, int]  # of all symbols, the linker script's among them
    sections: dict[str, Span]  # those that take memory
    loads: tuple[Span, ...]  # where the file's bytes go, which for initialized data is not where they end up

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                elf = ELFFile(file)
                tables = [section for section in elf.iter_sections() if isinstance(section, SymbolTableSection)]
                symbols = [symbol for table in tables for symbol in table.iter_symbols()]
                objects, functions = (
                    # The lowest bit of a function's address marks it as Thumb code.
                    {s.name: Span(s["st_value"] & mask, s["st_size"]) for s in symbols if s["st_info"]["type"] == kind}
                    for kind, mask in (("STT_OBJECT", ~0), ("STT_FUNC", ~1))
                )
                allocated = (s for s in elf.iter_sections() if s["sh_flags"] & SH_FLAGS.SHF_ALLOC)
                sections = {s.name: Span(s["sh_addr"], s["sh_size"]) for s in allocated}
                loads = tuple(Span(s["p_paddr"], s["p_filesz"]) for s in elf.iter_segments("PT_LOAD"))
        except ELFError as error:
            raise KilnError(f"{short_path(path)} is not a whole ELF file: {error}") from None
        return cls(objects, functions, {s.name: s["st_value"] for s in symbols}, sections, loads)

    def bytes_used(self, region: Region) -> int:
        ends = [start + size for start, size in (*self.sections.values(), *self.loads) if size and start in region]
        return max(ends, default=region.origin) - region.origin

    def locate(self, address: int) -> str:
        for name, (start, size) in self.functions.items():
            if start <= address < start + size:
                return f"{address:#010x} ({name}+{address - start:#x})"
        return f"{address:#010x}"
