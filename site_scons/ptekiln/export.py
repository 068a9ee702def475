"""OUTPUT: copy one build's final artifacts into the user's folder."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ptekiln import files
from ptekiln.freshness.fingerprints import fingerprint
from ptekiln.units import count


def copy_out(*, artifacts: Sequence[Path], tosa: Path | None, folder: Path, stem: str, discovered: Path) -> str:
    """Under the names that ExecuTorch's scripts give.

    The copies count as discovered, so one that is edited or deleted is made again, and `-c` leaves them alone.
    """
    sources = {f"{stem}{path.suffix}": path for path in artifacts}
    partitions = sorted(tosa.glob("*.tosa")) if tosa else []
    sources |= {f"{stem}.tosa" if len(partitions) == 1 else f"{stem}_{path.name}": path for path in partitions}
    for name, source in sources.items():
        files.write(folder / name, source.read_bytes())
        shutil.copymode(source, folder / name)
    files.write_json(discovered, {str(folder / name): fingerprint(str(folder / name)) for name in sources})
    return f"{count(len(sources), 'file')} as {files.short_path(folder / stem)}.*"


def publish(*, artifacts: Sequence[Path], sources: Path | None, folder: Path, discovered: Path) -> str:
    """For another build to read, so a file that is the same keeps its date."""
    paths = [*artifacts, *(sorted(sources.iterdir()) if sources else [])]
    for path in paths:
        files.write_if_changed(folder / path.name, path.read_bytes())
    files.write_json(discovered, {str(folder / path.name): fingerprint(str(folder / path.name)) for path in paths})
    return f"{count(len(paths), 'file')} in {files.short_path(folder)}"
