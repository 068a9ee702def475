"""The `ptekiln` command: SCons on our own SConstruct, from any folder."""

import gc
import sys

import SCons.Script
import SCons.Script.SConsOptions

from ptekiln import run_sh
from ptekiln.console import console
from ptekiln.errors import KilnError
from ptekiln.files import PACKAGE

_INTEGRATION = (PACKAGE / "integration").resolve()
_PLACES = {"--cmake-dir": str(_INTEGRATION), "--make-fragment": str(_INTEGRATION / "ptekiln.mk").replace(" ", r"\ ")}


def main() -> None:
    if place := _PLACES.get(" ".join(sys.argv[1:])):
        print(place)
        return
    gc.freeze()  # what was just imported is no garbage, and looking through it again slows a no-op
    sys.argv[1:] = ["-Q", "--no-site-dir", "-f", str(PACKAGE / "SConstruct"), *_translated(sys.argv[1:])]
    SCons.Script.main()


def _translated(arguments: list[str]) -> list[str]:
    if not any(argument.startswith("--") for argument in arguments):
        return arguments
    try:
        translation = run_sh.translate(arguments, SCons.Script.SConsOptions.Parser("")._long_opt)
    except KilnError as error:
        console.error(error)
        sys.exit(2)
    for warning in translation.warnings:
        console.print(f"warning: {warning}", error=True)
    return translation.arguments
