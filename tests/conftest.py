import os
import shutil
import tempfile
from pathlib import Path

import pytest

import project

TESTS = Path(__file__).parent
# A file runs in one process. One of these, started last, would keep the other processes waiting.
FIRST = [
    "unit/test_shortcuts.py",
    "sweeps",
    "builds/own_models/test_repairs.py",
    "builds/rebuilds/test_what_runs.py",
    "builds/cluster",
    "builds/integration/test_examples.py",
    "builds/integration/test_tutorial.py",
    "builds/tuning",
    "builds/profiling",
    "builds/test_suite.py",
    "builds",
]


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the long sweeps")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # xdist's processes inherit the environment
        folder = Path(tempfile.mkdtemp(prefix="kiln"))  # pytest's own folders are too deep for a socket
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
        config.add_cleanup(lambda: project.stop_workers(folder))
        use_private_workers(folder)
        compile_each_source_once(folder / "ccache")
    project.ENVIRONMENT.update(os.environ)


def use_private_workers(folder):
    """Builds use a warm worker even under CI, and never the one that serves the user's own builds."""
    os.environ.update(XDG_RUNTIME_DIR=str(folder), CI="0", PTEKILN_WORKER_IDLE="600")


def compile_each_source_once(folder):
    """For builds that do without the shared cache, or miss it. Those of reproducibility turn this off too."""
    folder.mkdir()
    os.environ["CCACHE_PATH"] = plain = os.environ["PATH"]
    if ccache := shutil.which("ccache"):
        for compiler in ("arm-none-eabi-gcc", "cc"):
            (folder / compiler).symlink_to(ccache)
    os.environ.update(PATH=f"{folder}{os.pathsep}{plain}", CCACHE_DIR=str(folder / "objects"), CCACHE_NOHASHDIR="1")


@pytest.hookimpl(tryfirst=True)  # before -m selects by marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.is_relative_to(TESTS / "sweeps"):
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("slow") and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip(reason="a long sweep: run ./sconsw test --slow"))
    ranks = {path: rank(path) for path in {item.path for item in items}}
    items.sort(key=lambda item: ranks[item.path])


def rank(path):
    return next((place for place, name in enumerate(FIRST) if path.is_relative_to(TESTS / name)), len(FIRST))
