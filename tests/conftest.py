import os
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
        os.environ.update(XDG_RUNTIME_DIR=folder, CI="0", PTEKILN_WORKER_IDLE="60")
        yield
        stop_workers(folder)
