"""Whether an image can work on a board. Each of these faults links without a word, and then hangs or gives garbage."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ptekiln import files
from ptekiln.errors import KilnError
from ptekiln.firmware import image_files
from ptekiln.firmware.board import Board
from ptekiln.firmware.image import Image, Span
from ptekiln.firmware.interrupt_check import can_follow_calls, interrupt_problem
from ptekiln.firmware.link_map import LinkMap
from ptekiln.firmware.processor import processor_problems, require_arm
from ptekiln.firmware.streams import Stream, find_streams
from ptekiln.program.needs import ALIGNMENT
from ptekiln.units import count, format_size

log = logging.getLogger(__name__)

_PROGRAM_IDENTIFIERS = (b"ET12", b"BP08")


def check_elf(
    *,
    elf: Path,
    link_map: Path | None,
    board: Board,
    scratch: Sequence[str],
    result: Path,
    conversions: Sequence[Path],
    binaries: Path,
) -> str:
    """The stage behind `env.CheckElf`."""
    image = Image.read(elf)
    unchecked = check_image(image, board, LinkMap.read(link_map) if link_map else None, scratch)
    for reason in unchecked:
        log.warning("not checked: %s", reason)
    image_files.convert(elf, image, board, None, *conversions, binaries)
    streams = find_streams(image)
    files.write_json(result, {"streams": [stream._asdict() for stream in streams], "unchecked": unchecked})
    npu = f", {count(len(streams), 'command stream')} for {streams[0].target}" if streams else ""
    return f"fits {board.name}{npu}"


def check_image(image: Image, board: Board, link_map: LinkMap | None, scratch: Sequence[str] = ()) -> list[str]:
    """Reports all faults at once. Returns what it could not check."""
    require_arm(image)
    streams, pools = find_streams(image), _scratch_buffers(image, scratch)
    problems = [
        *processor_problems(image, board),
        *_section_problems(image, board, link_map),
        *_program_problems(image, board, streams),
        *_scratch_problems(pools, board, streams),
        *_npu_problems(board, streams),
    ]
    unchecked = [] if link_map else ["orphan sections, for want of the linker's map: give map="]
    if streams and not pools:
        unchecked.append("the NPU's scratch, which is no model library's own: name its symbol with scratch=")
    if (streams or "ethosu_invoke_v3" in image.functions) and can_follow_calls(image):
        problems += filter(None, [interrupt_problem(image, board)])
    elif streams:
        unchecked.append("the NPU's interrupt, because the driver has no symbols left, as after strip or LTO")
    if problems:
        lines = (line for problem in problems for line in problem.splitlines())
        raise KilnError(f"{image.name} cannot work on {board.name}:", *lines)
    return unchecked


def _section_problems(image: Image, board: Board, link_map: LinkMap | None) -> Iterator[str]:
    if (table := image.vector_table) is not None and not board.region_of((top := image.word_at(table)) - 1):
        yield f"its stack begins at {top:#010x}, in no region of the board\n  correct the vector table's first word"
    for name, section in image.sections.items():
        if link_map and link_map.span(name) != (section.start, section.size):
            raise KilnError(f"the map is not of {image.name}: they disagree on {name}", "give the map of the same link")
        if link_map and link_map.is_orphan(name):
            yield (
                f"{name} is an orphan section: the linker script does not place it, and the linker chose "
                f"{section.start:#010x}\n  add *({name}) to an output section in the right region"
            )
        for start, size in dict.fromkeys([(section.start, section.size), (section.load, len(section.data))]):
            if size and not board.region_of(start, size):
                yield (
                    f"{name} ({format_size(size)} at {start:#010x}) lies in no one region of the board\n"
                    "  correct the linker script's MEMORY, or the board file"
                )


def _program_problems(image: Image, board: Board, streams: Sequence[Stream]) -> Iterator[str]:
    programs = {
        name: span for name, span in image.objects.items() if image.bytes_at(span.start + 4, 4) in _PROGRAM_IDENTIFIERS
    }
    for name, span in programs.items():
        uses_npu = any(stream.address in span for stream in streams)
        yield from _placement_problems(f"the model {name}", span, board, ("axi0", "axi1") if uses_npu else ())
    for stream in streams:
        if not any(stream.address in span for span in programs.values()):
            yield from _placement_problems("a command stream", Span(stream.address, 1), board, ("axi0", "axi1"))


def _scratch_buffers(image: Image, named: Sequence[str]) -> dict[str, Span]:
    owners = ["kiln", *(name.removesuffix("_pte") for name in image.objects if name.endswith("_pte"))]
    ours = (f"{owner}_{pool}" for owner in owners for pool in ("scratch", "fast_scratch"))
    found = {name: image.objects[name] for name in ours if name in image.objects}
    for name in named:
        # A static variable in a function has a number after its name, and one in C++ a mangled name.
        spelling = re.compile(rf"{re.escape(name)}(\.\d+)?|_Z\w*{len(name)}{re.escape(name)}E?")
        if not (matches := {symbol: span for symbol, span in image.objects.items() if spelling.fullmatch(symbol)}):
            alike = [symbol for symbol in image.objects if re.search("scratch|arena|pool|buf", symbol, re.IGNORECASE)]
            raise KilnError(
                f"scratch: {image.name} has no variable '{name}'", f"it has: {', '.join(alike[:10]) or 'none like it'}"
            )
        found |= matches
    return found


def _scratch_problems(pools: dict[str, Span], board: Board, streams: Sequence[Stream]) -> Iterator[str]:
    is_u55 = any(stream.target.startswith("ethos-u55") for stream in streams)  # which cannot write through AXI1
    for name, span in pools.items():
        ports = ("axi0",) if is_u55 else ("axi0", "axi1") if streams else ()
        yield from _placement_problems(f"the scratch {name}", span, board, ports)


def _placement_problems(what: str, span: Span, board: Board, ports: Sequence[str]) -> Iterator[str]:
    """The NPU must reach it through one of `ports`, if there are any."""
    if span.start % ALIGNMENT:
        yield f"{what} at {span.start:#010x} is not aligned to {ALIGNMENT} bytes\n  declare it with that alignment"
    reached = [region for region in board.regions if set(region.npu_ports) & set(ports)]
    if ports and (home := board.region_of(*span)) not in reached:
        yield (
            f"{what} is at {span.start:#010x}{f', in {home.name}' if home else ''}, out of the NPU's reach\n"
            f"  place its section in: {', '.join(map(str, reached))}"
        )


def _npu_problems(board: Board, streams: Sequence[Stream]) -> Iterator[str]:
    targets = sorted({stream.target for stream in streams})
    if board.npu_target and (others := [target for target in targets if target != board.npu_target]):
        yield (
            f"a model was compiled for {others[0]}, and the board has an {board.npu_target}\n"
            f"  build it with target={board.npu_target}"
        )
    elif len(targets) > 1:
        yield f"its models were compiled for {' and '.join(targets)}\n  build them all for the board's NPU"
