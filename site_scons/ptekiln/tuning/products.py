"""OUTPUT for a configuration: copies of its artifacts, named after it."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ptekiln import files
from ptekiln.freshness.fingerprints import fingerprint
from ptekiln.units import count


def copy_products(
    *, artifacts: Sequence[Path], array: Path, names: Sequence[str], folder: Path, discovered: Path
) -> str:
    """The copies count as discovered, so one that is edited or deleted is made again."""
    for source, name in zip([*artifacts, array], names, strict=True):
        files.write(folder / name, source.read_bytes())
        shutil.copymode(source, folder / name)
    files.write_json(discovered, {str(folder / name): fingerprint(str(folder / name)) for name in names})
    return f"{count(len(names), 'file')} in {files.short_path(folder)}"
