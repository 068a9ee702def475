"""FIRMWARE: the runtime library and each runner, as CMake projects."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from ptekiln.base import files, typed_json
from ptekiln.base.errors import KilnError
from ptekiln.base.units import format_size
from ptekiln.firmware import image_files
from ptekiln.firmware.cmake import CMakeBuild
from ptekiln.firmware.elf_check import check_image
from ptekiln.firmware.footprint import LinkedSizes
from ptekiln.firmware.image import Image
from ptekiln.firmware.link_map import LinkMap
from ptekiln.firmware.probe import Probe
from ptekiln.hardware.board import Board

log = logging.getLogger(__name__)

_NO_ROOM = "give that region more room in the board file, raise pte_placement if it is there, or build for Release"


class Tools(TypedDict):
    project: Path  # its CMakeLists.txt
    toolchain: Path | None  # none for the host
    depends: Sequence[Path]
    compiler: Path
    cxx_compiler: Path | None  # for ExecuTorch's runtime
    probe: Probe
    build_type: str
    launcher: str | None
    definitions: Mapping[str, str]
    user_definitions: Mapping[str, str]


def build_runtime(*, library: Path, **tools: Unpack[Tools]) -> str:
    build = _build(tools, [], library.parent)
    build.run()
    build.take(library.name, library)
    runtime = "the adapter to ExecuTorch" if tools["cxx_compiler"] else "the runtimes, the CPU's kernels"
    return f"{runtime}, the runner" + (", the NPU driver and start-up code" if tools["toolchain"] else "")


def link_firmware(
    *,
    parts: Sequence[Path],
    board: Board | None,
    elf: Path,
    link_map: Path,
    sizes: Path,
    conversions: Sequence[Path] = (),
    binaries: Path | None = None,
    **tools: Unpack[Tools],
) -> str:
    build = _build(tools, parts, elf.parent)
    try:
        build.run()
    except KilnError as error:
        if "overflowed by" not in str(error):
            raise
        raise KilnError(str(error), *_largest_parts(build.folder / link_map.name, str(error)), _NO_ROOM) from None
    if ignored := [name for name in tools["user_definitions"] if name in build.unused_options]:
        log.warning("nothing in this build reads %s, from extra_build_flags", ", ".join(ignored))
    for product in (elf, link_map):
        build.take(product.name, product)
    image = Image.read(elf)
    if board and binaries:
        check_image(image, board, LinkMap.read(link_map))
        image_files.convert(elf, image, board, tools["compiler"], *conversions, binaries)
    sections = {name: section.size for name, section in image.sections.items()}
    linked = LinkedSizes(
        regions={region.name: image.bytes_used(region) for region in (board.regions if board else ())},
        code=sum(sections.get(name, 0) for name in (".vectors", ".text", ".ARM.exidx", ".data")),
        data=sections.get(".data", 0) + sections.get(".bss", 0),
    )
    typed_json.save(sizes, linked)
    return f"{format_size(sections['.text'])} of code"


def _largest_parts(link_map: Path, complaint: str) -> list[str]:
    """The linker writes its map even when it fails."""
    parts = LinkMap.read(link_map).largest_in_regions() if link_map.exists() else {}
    return [
        f"the largest in {region}: {', '.join(f'{name} {format_size(size)}' for name, size in largest)}"
        for region, largest in parts.items()
        if f"region `{region}' overflowed" in complaint
    ]


def _build(tools: Tools, parts: Sequence[Path], folder: Path) -> CMakeBuild:
    options = {
        "CMAKE_BUILD_TYPE": tools["build_type"],
        "CMAKE_C_COMPILER": tools["compiler"],
        "CMAKE_C_COMPILER_LAUNCHER": tools["launcher"] or "",
        "KILN_SOURCES": ";".join(part.name for part in parts if part.suffix in (".c", ".cpp", ".S")),
        **_cxx_options(tools),
        **_known_compiler(tools),
        **tools["definitions"],
        **tools["user_definitions"],
    }
    compilers = (files.digest(path) for path in (tools["compiler"], tools["cxx_compiler"]) if path)
    version = " ".join([tools["probe"].fingerprint, *compilers])
    project, watched = tools["project"], [tools["project"], *tools["depends"]]
    return CMakeBuild(project, tools["toolchain"], options, folder / "cmake", watched, parts, version, is_sealed=True)


def _cxx_options(tools: Tools) -> dict[str, object]:
    if not tools["cxx_compiler"]:
        return {}
    return {"CMAKE_CXX_COMPILER": tools["cxx_compiler"], "CMAKE_CXX_COMPILER_LAUNCHER": tools["launcher"] or ""}


def _known_compiler(tools: Tools) -> dict[str, object]:
    """So that CMake need not try it out for each link."""
    known = {"ID": "GNU", "VERSION": tools["probe"].version, "ID_RUN": "ON", "FORCED": "ON"}
    languages = ("C", "ASM") if tools["toolchain"] else ()
    return {f"CMAKE_{language}_COMPILER_{key}": value for language in languages for key, value in known.items()}
