"""The `ptekiln` command: SCons on our own SConstruct, from any folder."""

import atexit
import contextlib
import gc
import os
import sys

_RARELY = 500_000  # objects between collections


def main() -> None:
    """Most of a no-op is importing, so the imports come after the collector is told to keep out of it."""
    gc.set_threshold(_RARELY)
    from ptekiln.base.files import PACKAGE

    integration = (PACKAGE / "integration").resolve()
    places = {"--cmake-dir": str(integration), "--make-fragment": str(integration / "ptekiln.mk").replace(" ", r"\ ")}
    if place := places.get(" ".join(sys.argv[1:])):
        print(place)
        return
    if sys.argv[1:] == ["help", "init"]:
        sys.argv[1:] = ["init", "-h"]
    if sys.argv[1:2] == ["init"]:
        from ptekiln.cli.init import init

        sys.exit(init(sys.argv[2:]))
    if sys.argv[1:2] == ["help"]:
        sys.argv[1:] = ["-h", *(topic.lstrip("-").partition("=")[0] for topic in sys.argv[2:])]
    if sys.argv[1:] == ["--version"]:  # SCons then adds its own
        import importlib.metadata

        print(f"ptekiln {importlib.metadata.version('ptekiln')}", flush=True)
    statuses: list[int] = []
    atexit.register(_leave_at_once, statuses)  # first, and so after all other exit handlers
    import SCons.Script

    sys.argv[1:] = ["-Q", "--no-site-dir", "-f", str(PACKAGE / "SConstruct"), *_translated(sys.argv[1:])]
    try:
        SCons.Script.main()
    except SystemExit as ending:
        if isinstance(ending.code, int):
            statuses.append(ending.code)
        raise


def _leave_at_once(statuses: list[int]) -> None:
    """Taking the graph and the modules apart would add a tenth to a no-op."""
    if statuses:
        with contextlib.suppress(BrokenPipeError):  # as under `| head`
            sys.stdout.flush()
        os._exit(statuses[0])


def _translated(arguments: list[str]) -> list[str]:
    if not any(argument.startswith("--") for argument in arguments):
        return arguments
    import SCons.Script.SConsOptions

    from ptekiln.base.console import console
    from ptekiln.base.errors import KilnError
    from ptekiln.cli import run_sh

    try:
        translation = run_sh.translate(arguments, SCons.Script.SConsOptions.Parser("")._long_opt)  # noqa: SLF001
    except KilnError as error:
        console.error(error)
        sys.exit(2)
    for warning in translation.warnings:
        console.warning(warning)
    return translation.arguments
