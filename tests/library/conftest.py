import pytest

from rankone_client import Client
from rankone_kernels import Engine
from tests.client.samples import Awaited


@pytest.fixture(params=["engine", "client", "asyncio client"])
def asker(request):
    """Each of the three, so that one test covers all."""
    if request.param == "engine":
        made = Engine(max_memory="4GB")
    else:
        made = (Client if request.param == "client" else Awaited)(request.getfixturevalue("target"))
    with made as asker:
        yield asker
