"""The place that a library keeps for later models, and whether a model fits one that has shipped.

A library describes its slot in a string that is linked into the firmware. So the file that shipped is all that a user
has to keep, and nothing can fall out of step with it.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from ptekiln.base import files, typed_json
from ptekiln.base.errors import KilnError, concerning
from ptekiln.base.units import MIB
from ptekiln.firmware.update_image import FORMAT, Contract, needed_room
from ptekiln.program.requirements import Requirements

_MARK = "ptekiln slot "
_DESCRIPTION = re.compile(_MARK.encode() + rb"(\d{1,9}) (\{[ -~]*\})\0")
_LARGEST_FIRMWARE = 1024 * MIB


class Slot(Struct, frozen=True):
    name: str
    contract: Contract
    room: dict[str, int]  # by the parts of `reserve`. An image may have no limit
    operators: tuple[str, ...]

    @property
    def description(self) -> str:
        return f"{_MARK}{FORMAT} {msgspec.json.encode(self).decode()}"


def check_fit(
    *, firmware: Path, program: Path, requirements: Path, target: str, ports: Sequence[str], result: Path
) -> str:
    """With several slots, the model must fit one. Otherwise the nearest is the one to tell of."""
    needs, name = Requirements.load(requirements), files.short_path(firmware)
    wanted = Slot("", Contract.of(target, ports, needs), needed_room(needs, program), tuple(needs.operators))
    slot = min(read_slots(firmware), key=lambda slot: _distance(wanted, slot))
    if misfits := list(_misfits(wanted, slot)):
        advice = "change the model or its options to match, or ship new firmware with it"
        raise KilnError(f"the model does not fit {slot.name} in {name}", *misfits, advice, option="fits")
    typed_json.save(result, slot)
    shares = (f"{wanted.room[part] / room:.0%} of its {_title(part)}" for part, room in slot.room.items() if room)
    return ", ".join([f"fits {slot.name} in {name}", *shares])


@concerning("fits")
def read_slots(firmware: Path) -> list[Slot]:
    name = files.short_path(firmware)
    if not (slots := slots_in(files.require_small(firmware, _LARGEST_FIRMWARE).read_bytes(), name)):
        raise KilnError(
            f"{name} takes no updates",
            "give the ELF, raw binary or library of firmware whose model was built with library= and pte_placement=",
        )
    return slots


def slots_in(firmware: bytes, name: str) -> list[Slot]:
    found = _DESCRIPTION.findall(firmware)
    if other := next((int(number) for number, _ in found if int(number) != FORMAT), None):
        problem = f"{name} takes images of format {other}, and this version writes format {FORMAT}"
        raise KilnError(problem, "use the version of ptekiln that built it")
    try:
        return [msgspec.json.decode(text, type=Slot) for _, text in found]
    except (msgspec.DecodeError, RecursionError) as error:
        raise KilnError(f"{name} is damaged: {error}", "give the file as it was built") from None


def _distance(wanted: Slot, slot: Slot) -> tuple[bool, int]:
    has_other_ends = (wanted.contract.inputs, wanted.contract.outputs) != (slot.contract.inputs, slot.contract.outputs)
    return has_other_ends, len(list(_misfits(wanted, slot)))


def _misfits(wanted: Slot, slot: Slot) -> Iterator[str]:
    ours, theirs = wanted.contract, slot.contract
    if ours.npu != theirs.npu:
        yield f"it is for {ours.npu}, and the firmware for {theirs.npu}"
    elif ours.ports != theirs.ports:
        yield f"its memory_mode uses the ports {', '.join(ours.ports)}, and the firmware's {', '.join(theirs.ports)}"
    for side, given, taken in [("input", ours.inputs, theirs.inputs), ("output", ours.outputs, theirs.outputs)]:
        for number, (new, old) in enumerate(itertools.zip_longest(given, taken, fillvalue="absent")):
            if new != old:
                yield f"its {side} {number} is {new}, and the firmware's is {old}"
    for part, size in wanted.room.items():
        if size > (room := slot.room.get(part, size)):
            yield f"its {_title(part)} takes {size:,} B, and the firmware has {room:,} B ({size - room:,} B over)"
    if missing := sorted(set(wanted.operators) - set(slot.operators)):
        yield f"the firmware has no kernel for {', '.join(missing)}"


def _title(part: str) -> str:
    return part.replace("_", " ")
