"""Real servers as child processes, for tests."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from rankone.v1 import inference_pb2_grpc

COMMAND = [sys.executable, "-m", "rankone_server"]
FREE_PORTS = {"RANKONE_PORT": "0", "RANKONE_METRICS_PORT": "0"}


def until(condition, timeout=60):
    """The condition's value once it is true. The timeout only ends a test that has failed."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def heed_ctrl_c():
    """For a child process, since a test run in the background hands down SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Server:
    def __init__(self, process, log_file):
        self.process = process
        self.log_file = log_file

    @cached_property
    def ports(self):
        """Waits until the server is serving."""
        line = self.process.stdout.readline()
        assert line, self.log_file.read_text()
        return json.loads(line)

    @property
    def target(self):
        return f"127.0.0.1:{self.ports['port']}"

    @cached_property
    def channel(self):
        options = [("grpc.max_receive_message_length", -1), ("grpc.use_local_subchannel_pool", 1)]
        return grpc.insecure_channel(self.target, options)

    @cached_property
    def stub(self):
        return inference_pb2_grpc.InferenceServiceStub(self.channel)

    def logs(self, event=None):
        complete_lines = self.log_file.read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in complete_lines]
        return [entry for entry in entries if event in (None, entry["event"])]

    def samples(self):
        url = f"http://127.0.0.1:{self.ports['metrics_port']}/metrics"
        with urllib.request.urlopen(url) as page:
            families = text_string_to_metric_families(page.read().decode())
            return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the metric's series that have these labels."""
        return sum(
            sample.value
            for sample in self.samples()
            if sample.name == name and labels.items() <= sample.labels.items()
        )


def health(channel, service=""):
    request = health_pb2.HealthCheckRequest(service=service)
    response = health_pb2_grpc.HealthStub(channel).Check(request, timeout=60)
    return response.ServingStatus.Name(response.status)


@contextmanager
def running_server(*options, **environment):
    """Starts a server on free loopback ports. It ends with the block, or with this process."""
    with tempfile.TemporaryDirectory() as folder:
        log_file = Path(folder, "log")
        with (
            log_file.open("w") as log,
            subprocess.Popen(
                [*COMMAND, "--exit-with-stdin", *map(str, options)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | FREE_PORTS | environment,
            ) as process,
        ):
            server = Server(process, log_file)
            try:
                yield server
            finally:
                if "channel" in vars(server):
                    server.channel.close()
                process.kill()


def failed_start(*options, **environment):
    """What the server says when it refuses to start with these options."""
    command = [*COMMAND, *map(str, options)]
    ended = subprocess.run(
        command,
        env=os.environ | FREE_PORTS | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ended.returncode != 0
    assert not ended.stdout
    assert "Traceback" not in ended.stderr
    return ended.stderr
