import signal

import pytest
from click.testing import CliRunner

from rankone_client import Client
from rankone_client.cli import main
from tests.client.samples import Awaited


@pytest.fixture
def client(target):
    with Client(target) as client:
        yield client


@pytest.fixture(params=[Client, Awaited], ids=["blocking", "asyncio"])
def connect(request):
    """Makes either kind of client, so that one test covers both."""
    return request.param


@pytest.fixture
def either(connect, target):
    with connect(target) as client:
        yield client


@pytest.fixture
def rankone(target, tmp_path, monkeypatch):
    """Runs a command against the shared server, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)

    def run(command, *arguments, code=0, target=target):
        words = [command, *(["--target", target] if target else []), *map(str, arguments)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    yield run
    signal.signal(signal.SIGTERM, handler)
