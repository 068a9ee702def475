"""The `ptekiln` command: SCons on our own SConstruct, from any folder."""

import gc
import sys

import SCons.Script

from ptekiln.files import PACKAGE


def main() -> None:
    gc.freeze()  # what was just imported is no garbage, and looking through it again slows a no-op
    sys.argv[1:1] = ["-Q", "--no-site-dir", "-f", str(PACKAGE / "SConstruct")]
    SCons.Script.main()
