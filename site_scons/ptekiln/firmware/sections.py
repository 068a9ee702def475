"""The linker sections of a model library, with the names that SDKs' linker scripts expect."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ptekiln.errors import KilnError, choose


class Sections(NamedTuple):
    model: str
    arena: str
    scratch: str
    fast_scratch: str


_EXECUTORCH = Sections("network_model_sec", ".bss.tensor_arena", ".bss.tensor_arena", ".bss.ethosu_scratch")
_ACTIVATIONS = ".bss.NoInit.activation_buf_sram"
_MLEK = Sections("nn_model", _ACTIVATIONS, _ACTIVATIONS, ".bss.NoInit.ethos_u_cache")
PRESETS = {
    "plain": Sections(".rodata.kiln_model", ".bss.kiln_arena", ".bss.kiln_scratch", ".bss.kiln_fast_scratch"),
    "executorch": _EXECUTORCH,
    "mlek": _MLEK,
    "alif": _MLEK,
    "cmsis": Sections("ethos_model", "ethos_arena", "ethos_arena", "ethos_cache"),
}
DEFAULT_PRESET = "plain"


def parse_sections(given: str | Mapping[str, str]) -> Sections:
    """A preset, names such as `model=.qspi`, or both with commas between."""
    items = [f"{key}={name}" for key, name in given.items()] if isinstance(given, Mapping) else str(given).split(",")
    preset, names = DEFAULT_PRESET, {}
    for key, is_name, name in (item.strip().partition("=") for item in items if item.strip()):
        if not is_name:
            preset = choose("sections preset", key, PRESETS)
        elif re.fullmatch(r"[A-Za-z_.][\w.]*", name.strip(), re.ASCII):
            names[choose("key of sections", key, Sections._fields)] = name.strip()
        else:
            raise KilnError(f"sections: {key} cannot be '{name}'", "use letters, digits, underscores and dots")
    return PRESETS[preset]._replace(**names)
