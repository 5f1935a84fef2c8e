import pytest

from tests.server.running import running_server


@pytest.fixture(scope="session")
def server():
    """A server with the default options, shared by all tests."""
    with running_server() as running:
        yield running


@pytest.fixture(scope="session")
def target(server):
    """The "host:port" of the shared server."""
    return server.target
