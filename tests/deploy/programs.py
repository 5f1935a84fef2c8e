"""Running other programs, on loopback."""

import os
import socket
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RANKONE = Path(sys.executable).with_name("rankone")
# Seconds after which a test has failed. It allows for compiling the kernels on a busy machine.
PATIENCE = 900

_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run(*command, **options):
    """The output of a command that must succeed."""
    words = list(map(str, command))
    ended = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert ended.returncode == 0, f"{' '.join(words)}\n{ended.stdout}\n{ended.stderr}"
    return ended.stdout


@contextmanager
def daemon(*command, **options):
    """Runs a program until the block ends. pytest shows its output if the test fails."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                if process.poll() is None:
                    for child in psutil.Process(process.pid).children(recursive=True):
                        child.kill()
            process.kill()


def free_ports(count):
    """Ports below the ephemeral range, so that no outgoing connection takes one meanwhile."""
    ports = []
    with ExitStack() as held:
        for port in range(20_000 + os.getpid() % 1000 * 10, 32_000):
            try:
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            except OSError:
                continue
            ports.append(port)
            if len(ports) == count:
                return ports
    raise AssertionError("no free port")


def fetch(port, path):
    """A page from loopback, or None while it is not served."""
    try:
        with _WITHOUT_PROXY.open(f"http://127.0.0.1:{port}{path}", timeout=60) as page:
            return page.read().decode()
    except OSError:
        return None


def shipped(name):
    """A YAML or JSON file of deploy/."""
    return yaml.safe_load((DEPLOY / name).read_text())
