import pytest


@pytest.fixture
def stub(server):
    return server.stub
