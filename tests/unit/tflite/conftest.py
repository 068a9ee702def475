import pytest

from direct_host import DirectHost


@pytest.fixture(scope="session")
def direct(tmp_path_factory):
    return DirectHost(tmp_path_factory.mktemp("direct"))
