"""The NPU's command streams in an image, whichever runtime it has."""

import re
from typing import NamedTuple

from ptekiln.firmware.image import Image
from ptekiln.hardware.targets import npu_with_config

# A driver payload begins with its format, and an action that names the NPU by its CONFIG register.
_PAYLOAD = re.compile(rb"COP1\x01...(....)", re.DOTALL)


class Stream(NamedTuple):
    address: int
    target: str


def find_streams(image: Image) -> list[Stream]:
    found = []
    for section in image.sections.values():
        for match in _PAYLOAD.finditer(section.data):
            if name := npu_with_config(int.from_bytes(match[1], "little")):
                found.append(Stream(section.start + match.start(), name))
    return found
