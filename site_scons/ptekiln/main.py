"""The `ptekiln` command: SCons on our own SConstruct, from any folder."""

import os
import sys

from ptekiln.files import PACKAGE


def main() -> None:
    scons = [sys.executable, "-P", "-m", "SCons", "-Q", "--no-site-dir", "-f", str(PACKAGE / "SConstruct")]
    os.execv(sys.executable, [*scons, *sys.argv[1:]])
