"""Whether an image can work on a board. Each of these faults links without a word, and then hangs or gives garbage."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ptekiln.base import files
from ptekiln.base.errors import KilnError
from ptekiln.base.units import count, format_size
from ptekiln.firmware import image_files
from ptekiln.firmware.image import Image, Span
from ptekiln.firmware.interrupt_check import can_follow_calls, interrupt_problem
from ptekiln.firmware.link_map import LinkMap
from ptekiln.firmware.processor import processor_problems, require_arm
from ptekiln.firmware.slot import slots_in
from ptekiln.firmware.streams import Stream, find_streams
from ptekiln.hardware.board import Board
from ptekiln.hardware.targets import ALIGNMENT

log = logging.getLogger(__name__)

_PROGRAM_IDENTIFIERS = (b"ET12", b"BP08")
# Ours, ExecuTorch's, the ML evaluation kit's and CMSIS's.
_MODEL_SECTIONS = (".rodata.kiln_model", "network_model_sec", "nn_model", "nn_model_ext_flash", "ethos_model")
_MODEL_ENDINGS = ("pte", "constants")  # of a library's symbol, on lite and on direct
_CACHE_LINE = 32
_CPUS_WITH_CACHES = ("cortex-m7", "cortex-m52", "cortex-m55", "cortex-m85")


def check_elf(
    *,
    elf: Path,
    link_map: Path | None,
    board: Board,
    npus: Sequence[str],
    scratch: Sequence[str],
    result: Path,
    conversions: Sequence[Path],
    binaries: Path,
) -> str:
    """The stage behind `env.CheckElf`."""
    image = Image.read(elf)
    unchecked = check_image(image, board, LinkMap.read(link_map) if link_map else None, scratch, npus)
    for reason in unchecked:
        log.warning("not checked: %s", reason)
    for warning in shared_cache_lines(image, board, scratch):
        log.warning(warning)
    image_files.convert(elf, image, board, None, *conversions, binaries)
    streams = find_streams(image)
    files.write_json(result, {"streams": [stream._asdict() for stream in streams], "unchecked": unchecked})
    by_npu = Counter(stream.target for stream in streams)
    counts = (f"{count(number, 'command stream')} for {npu}" for npu, number in by_npu.items())
    return ", ".join([f"fits {board.name}", *counts])


def check_image(
    image: Image, board: Board, link_map: LinkMap | None, scratch: Sequence[str] = (), npus: Sequence[str] = ()
) -> list[str]:
    """Reports all faults at once. Returns what it could not check. `npus` are the chip's, the board's own first."""
    require_arm(image)
    npus = npus or ([board.npu_target] if board.npu_target else [])
    streams, pools, slots = find_streams(image), _scratch_buffers(image, scratch), _slots(image)
    problems = [
        *processor_problems(image, board),
        *_section_problems(image, board, link_map),
        *_absent_models(image, link_map),
        *_program_problems(image, board, streams),
        *_scratch_problems(image, pools, board, streams, slots),
        *_npu_problems(npus, {*(stream.target for stream in streams), *slots.values()}),
    ]
    unchecked = [] if link_map else ["orphan sections, for want of the linker's map: give map="]
    if (streams or slots) and not pools:
        unchecked.append("the NPU's scratch, which is no model library's own: name its symbol with scratch=")
    if (has_driver := "ethosu_invoke_v3" in image.functions) and not (streams or slots):
        unchecked.append("the model, because the image has the NPU's driver and no command stream")
    if (streams or has_driver) and can_follow_calls(image):
        others = sorted({stream.target for stream in streams} & set(npus[1:]))
        uses_own = not others or any(stream.target == npus[0] for stream in streams)
        problems += filter(None, [interrupt_problem(image, board.npu_irq if uses_own else None, others)])
    elif streams:
        unchecked.append("the NPU's interrupt, because the driver has no symbols left, as after strip or LTO")
    if problems:
        lines = (line for problem in problems for line in problem.splitlines())
        raise KilnError(f"{image.name} cannot work on {board.name}:", *lines)
    return unchecked


def shared_cache_lines(image: Image, board: Board, scratch: Sequence[str]) -> Iterator[str]:
    """No fault, since the cache may be off, or may leave that memory out."""
    has_cache = board.cpu.partition("+")[0] in _CPUS_WITH_CACHES
    for name, span in _scratch_buffers(image, scratch).items():
        if has_cache and (span.start % _CACHE_LINE or span.size % _CACHE_LINE):
            yield (
                f"the scratch {name} ({span}) shares a cache line with what lies beside it, "
                "so with the data cache on, either can be corrupted\n"
                f"  align it to {_CACHE_LINE} bytes, and make its size a multiple of {_CACHE_LINE}"
            )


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


def _absent_models(image: Image, link_map: LinkMap | None) -> Iterator[str]:
    """A model is known by a library's symbols, or by the name of its section. Any other buffer may be filled later."""
    for name, section in image.sections.items():
        if section.data or not (held := [symbol for symbol, span in image.variables if span.start in section.span]):
            continue
        ours = [symbol for symbol in held if _library_of(symbol, image)]
        inputs = {name, *(link_map.inputs(name) if link_map else ())}
        for what in ours or [f"in {known}" for known in _MODEL_SECTIONS if known in inputs]:
            yield (
                f"the model {what} has no bytes in the image, because {name} is a section that is not loaded\n"
                f"  remove NOLOAD from {name} in the linker script, or place the model's section elsewhere"
            )


def _library_of(symbol: str, image: Image) -> str | None:
    """The name of the model library whose program this is."""
    name, _, ending = symbol.rpartition("_")
    has_functions = any(f"{name}_{function}" in image.functions for function in ("init", "init_with_scratch"))
    return name if ending in _MODEL_ENDINGS and has_functions else None


def _program_problems(image: Image, board: Board, streams: Sequence[Stream]) -> Iterator[str]:
    programs = {
        name: span
        for name, span in image.objects.items()
        if image.bytes_at(span.start + 4, 4) in _PROGRAM_IDENTIFIERS or _library_of(name, image)
    }
    for name, span in programs.items():
        uses_npu = any(stream.address in span for stream in streams)
        yield from _placement_problems(f"the model {name}", span, board, ("axi0", "axi1") if uses_npu else ())
    for stream in streams:
        if not any(stream.address in span for span in programs.values()):
            yield from _placement_problems("a command stream", Span(stream.address, 1), board, ("axi0", "axi1"))


def _slots(image: Image) -> dict[str, str]:
    """The NPU of each library that takes its model as an update."""
    slots = (slot for section in image.sections.values() for slot in slots_in(section.data, image.name))
    return {slot.name: slot.contract.npu for slot in slots}


def _scratch_buffers(image: Image, named: Sequence[str]) -> dict[str, Span]:
    owners = ["kiln", *(name.removesuffix("_pte") for name in image.objects if name.endswith("_pte"))]
    owners += [*filter(None, (_library_of(name, image) for name in image.objects)), *_slots(image)]
    ours = (f"{owner}_{pool}" for owner in owners for pool in ("scratch", "fast_scratch"))
    found = {name: image.objects[name] for name in ours if name in image.objects}
    for name in named:
        if not (matches := dict(image.variables_called(name))):
            alike = [symbol for symbol in image.objects if re.search("scratch|arena|pool|buf", symbol, re.IGNORECASE)]
            raise KilnError(
                f"scratch: {image.name} has no variable '{name}'", f"it has: {', '.join(alike[:10]) or 'none like it'}"
            )
        found |= matches
    return found


def _scratch_problems(
    image: Image, pools: dict[str, Span], board: Board, streams: Sequence[Stream], slots: dict[str, str]
) -> Iterator[str]:
    all_npus = [*(stream.target for stream in streams), *slots.values()]
    for name, span in pools.items():
        owner = re.sub("(_fast)?_scratch$", "", name)
        models = [image.objects.get(f"{owner}_{ending}", Span(0, 0)) for ending in _MODEL_ENDINGS]
        owners = [stream.target for stream in streams if any(stream.address in model for model in models)]
        npus = [slots[owner]] if owner in slots else owners or all_npus
        is_u55 = all(npu.startswith("ethos-u55") for npu in npus)  # which cannot write through AXI1
        ports = () if not npus else ("axi0",) if is_u55 else ("axi0", "axi1")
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


def _npu_problems(npus: Sequence[str], compiled_for: set[str]) -> Iterator[str]:
    targets = sorted(compiled_for)
    if npus and (others := [target for target in targets if target not in npus]):
        yield (
            f"a model was compiled for {others[0]}, and the board has an {' and an '.join(npus)}\n"
            f"  build it with target={npus[0]}, or if the chip has both, give target={','.join([*npus, *others])}"
        )
    elif not npus and len(targets) > 1:
        yield (
            f"its models were compiled for {' and '.join(targets)}\n"
            f"  build them all for the board's NPU, or if the chip has each of them, give target={','.join(targets)}"
        )
