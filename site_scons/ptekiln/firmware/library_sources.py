"""EMBED, for the user's own firmware: a model's C interface, and the sources behind it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from ptekiln.base import files
from ptekiln.base.units import count
from ptekiln.firmware.model_code import InterfaceArguments, generate_code

_OUR_INCLUDE = re.compile(r'^(\s*#\s*include\s*")(?:runtime|kernels|driver)/', re.MULTILINE)
_SUFFIXES = (".h", ".c", "_scratch.c", "_pte.c")  # in the order of the texts


def generate_interface(
    *,
    sources: Sequence[Path],
    data: Path,
    copies: Sequence[Path],
    originals: Sequence[Path],
    **interface: Unpack[InterfaceArguments],
) -> str:
    """With .incbin, which compiles a large model some hundred times faster than an array."""
    code = generate_code(interface, included=data.name)
    files.write(data, code.data)
    for path, text in zip(sources, code.texts, strict=True):
        files.write(path, text)
    for copy, original in zip(copies, originals, strict=True):
        files.write(copy, _marked(original) if copy.suffix == ".h" else original.read_bytes())
    return f"{sources[0].name}; {code.note}"


def generate_folder(
    *,
    runtime_sources: Sequence[Path],
    public: Sequence[Path],
    update: Path | None,
    folder: Path,
    listing: Path,
    **interface: Unpack[InterfaceArguments],
) -> str:
    """One flat folder, so that an IDE needs no include path. Our names get a prefix, so that they meet none of its."""
    code = generate_code(interface, included=None)
    names = (interface["prefix"] + suffix for suffix in _SUFFIXES)
    texts = dict(zip(names, code.texts, strict=True))
    texts |= {path.name: _marked(path) for path in (*interface["kernel_sources"], *public)}
    texts |= {f"kiln_{path.name}": _marked(path) for path in runtime_sources}
    for name, text in texts.items():
        files.write(folder / name, _OUR_INCLUDE.sub(r"\1kiln_", text))
    written = list(texts)
    if update:
        written.append(f"{interface['prefix']}.update")
        files.write(folder / written[-1], update.read_bytes())
    files.write_json(listing, {name: files.digest(folder / name) for name in sorted(written)})
    return f"{count(len(written), 'file')}; {code.note}"


def _marked(source: Path) -> str:
    return f"/* {files.GENERATED}, as a copy; do not edit. */\n{files.read_text(source)}"
