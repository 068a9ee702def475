import os
import shutil
import tempfile

import pytest

from project import stop_workers


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the long sweeps")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="a long sweep: run ./sconsw test --slow"))


@pytest.fixture(scope="session", autouse=True)
def private_workers():
    """Builds use a warm worker even under CI, and never the one that serves the user's own builds."""
    with tempfile.TemporaryDirectory(prefix="kiln") as folder:
        os.environ.update(XDG_RUNTIME_DIR=folder, CI="0", PTEKILN_WORKER_IDLE="600")
        yield
        stop_workers(folder)


@pytest.fixture(scope="session", autouse=True)
def compile_each_source_once(tmp_path_factory):
    """Most tests build the same runtime in a folder of their own. Those of reproducibility turn this off."""
    folder = tmp_path_factory.mktemp("ccache")
    for compiler in ("arm-none-eabi-gcc", "cc"):
        (folder / compiler).symlink_to(shutil.which("ccache"))
    shared = tmp_path_factory.getbasetemp().parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ["CCACHE_PATH"] = plain = os.environ["PATH"]
    os.environ.update(PATH=f"{folder}{os.pathsep}{plain}", CCACHE_DIR=str(shared / "objects"), CCACHE_NOHASHDIR="1")
