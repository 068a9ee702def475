"""What a linked ELF holds, and where."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import ARMAttributesSection, SymbolTableSection

from ptekiln.errors import KilnError
from ptekiln.files import short_path
from ptekiln.firmware.board import Region


class Span(NamedTuple):
    start: int
    size: int

    def __contains__(self, address: Any) -> bool:
        return bool(self.start <= address < self.start + self.size)


class Section(NamedTuple):
    start: int
    size: int
    data: bytes  # empty if the file holds none for it
    load: int  # where those bytes go, which for initialized data is not where they end up


class Header(NamedTuple):
    bits: int
    is_little_endian: bool
    machine: int
    is_executable: bool
    entry: int
    attributes: dict[str, Any]  # Arm's, by names such as TAG_CPU_ARCH


@dataclass(frozen=True)
class Image:
    name: str
    header: Header
    objects: dict[str, Span]
    functions: dict[str, Span]
    addresses: dict[str, int]  # of all symbols, the linker script's among them
    sections: dict[str, Section]  # those that take memory
    exported: frozenset[str]  # the symbols that are not local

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
                addresses = {symbol.name: symbol["st_value"] for symbol in symbols}
                exported = frozenset(s.name for s in symbols if s["st_info"]["bind"] != "STB_LOCAL")
                return cls(short_path(path), _header(elf), objects, functions, addresses, _sections(elf), exported)
        except ELFError as error:
            raise KilnError(f"{short_path(path)} is not a whole ELF file: {error}") from None

    @property
    def loads(self) -> list[tuple[int, bytes]]:
        """What a loader writes, in the order of the addresses."""
        return sorted((section.load, section.data) for section in self.sections.values() if section.data)

    @property
    def vector_table(self) -> int | None:
        """It begins with the stack's top and the entry point, and is aligned to at least 128 bytes."""
        entry = struct.pack("<I", self.header.entry & 0xFFFFFFFF | 1)
        for section in self.sections.values():
            for offset in range(-section.start % 128, len(section.data), 128):
                if section.data[offset + 4 : offset + 8] == entry:
                    return section.start + offset
        names = ("__Vectors", "__VECTOR_TABLE", "_vector_table", "g_pfnVectors")  # if the entry is not the reset's
        sections = (section.start for name, section in self.sections.items() if "vector" in name.lower())
        return next((self.addresses[name] for name in names if name in self.addresses), next(sections, None))

    def bytes_at(self, address: int, size: int) -> bytes:
        """As many of them as the file holds."""
        holders = (section for section in self.sections.values() if address in Span(section.start, len(section.data)))
        return next((section.data[address - section.start :][:size] for section in holders), b"")

    def word_at(self, address: int) -> int:
        return int.from_bytes(self.bytes_at(address, 4), "little")

    def bytes_used(self, region: Region) -> int:
        spans = (span for s in self.sections.values() for span in ((s.start, s.size), (s.load, len(s.data))))
        ends = [start + size for start, size in spans if size and start in region]
        return max(ends, default=region.origin) - region.origin

    def locate(self, address: int) -> str:
        for name, span in self.functions.items():
            if address in span:
                return f"{address:#010x} ({name}+{address - span.start:#x})"
        return f"{address:#010x}"


def _header(elf: ELFFile) -> Header:
    attributes = {
        attribute.tag: attribute.value
        for section in elf.iter_sections()
        if isinstance(section, ARMAttributesSection)
        for vendor in section.iter_subsections("aeabi")
        for scope in vendor.iter_subsubsections()
        for attribute in scope.iter_attributes()
    }
    elf.stream.seek(18)  # pyelftools gives the machine's name, and not its number
    machine = int.from_bytes(elf.stream.read(2), "little" if elf.little_endian else "big")
    return Header(elf.elfclass, elf.little_endian, machine, elf["e_type"] == "ET_EXEC", elf["e_entry"], attributes)


def _sections(elf: ELFFile) -> dict[str, Section]:
    segments, found = list(elf.iter_segments("PT_LOAD")), {}
    for section in elf.iter_sections():
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"]:
            start, offset = section["sh_addr"], section["sh_offset"]
            data = b"" if section["sh_type"] == "SHT_NOBITS" else section.data()
            holders = (s for s in segments if data and offset in Span(s["p_offset"], s["p_filesz"]))
            load = next((s["p_paddr"] + offset - s["p_offset"] for s in holders), start)
            found[section.name] = Section(start, section["sh_size"], data, load)
    return found
