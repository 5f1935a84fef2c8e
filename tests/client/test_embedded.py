import signal
import subprocess
import sys

import psutil
import pytest
from numpy.testing import assert_allclose

from rankone_client import Client, Unavailable, embedded_server
from tests.client.samples import BOARD, BOARD_ANSWER
from tests.server.running import until


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_serves_on_loopback_warns_and_stops_on_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("RANKONE_TOKEN_FILE", str(tmp_path / "for another server"))
    (tmp_path / "broken.bif").write_text("network {")
    heard = []
    with pytest.raises(ZeroDivisionError):
        with embedded_server("--models", tmp_path, notify=heard.append) as server:
            with Client(server.target) as client:
                assert_allclose(client.infer_grid(BOARD).probabilities, BOARD_ANSWER)
            assert server.target.startswith("127.0.0.1:")
            raise ZeroDivisionError
    assert not psutil.pid_exists(server.pid)
    assert any("broken" in message for message in heard)


def test_a_failed_start_says_why():
    with pytest.raises(Unavailable, match="lots"), embedded_server("--max-memory", "lots"):
        pass


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_command_takes_its_server_with_it(number, tmp_path):
    command = [sys.executable, "-m", "rankone_client.cli", "replay", "--games", "1000"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as replay:
        try:
            assert any(line.startswith("Replaying") for line in replay.stderr)
            (server,) = psutil.Process(replay.pid).children()
            replay.send_signal(number)
            assert "Traceback" not in replay.stderr.read()
        finally:
            replay.kill()
    until(lambda: has_ended(server))
    assert not (tmp_path / "replay.csv").exists()
