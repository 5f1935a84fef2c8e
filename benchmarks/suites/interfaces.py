"""The same queries through every interface, then the cost of a call and of cancelling one.

The stubs send messages that are already built, with packed evidence. The Python client takes
evidence by name. A stream keeps several queries in flight. The command is timed from its start to
its exit, with a running server for its target. Each row has queries of its own, after a warm-up
on others.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import echo, engine, peers, remote
from benchmarks.checks import References, check, or_reversed, or_turned
from benchmarks.downloads import bnlearn
from benchmarks.inputs import Evidence, Network, Settings, replay, scattered
from benchmarks.measure import (
    CORES,
    Caps,
    Outcome,
    Run,
    Solver,
    Stopwatch,
    cpu_clock,
    measure,
    use_cores,
)
from benchmarks.report import Result, Row, times, within
from rankone.v1 import inference_pb2 as pb
from rankone_client import Grid, Server

_NETWORKS = {"alarm": (256, 64), "munin2": (16, 8)}  # the queries of a row, and of a batch
_KINDS = ("unary", "batch", "stream")
_SHARES = 2 + 2 * len(_KINDS)  # of the queries: the warm-up, the command, and each kind twice


class Workload(NamedTuple):
    name: str
    queries: Sequence[Any]
    batch: int
    in_engine: Solver[Any]
    service: remote.Service
    by_command: Solver[Any]
    references: Callable[[list[Any]], References]


def run(settings: Settings) -> Iterator[Result]:
    paths = {name: bnlearn(name) for name in _NETWORKS}
    steps = replay(settings, "interfaces", settings.pick(6, 2))
    np.random.default_rng(settings.seed).shuffle(steps)
    large = scattered(settings, 100, 100, [8] * _SHARES * settings.pick(16, 2))
    with remote.serving(paths.values()) as server:
        workloads = [
            _boards("20 × 20 replay", steps[: _SHARES * 256], 64, server, _by_toollib),
            _boards("100 × 100 board", large, 8, server, partial(or_turned, {})),
            *(_network(settings, name, path, server) for name, path in paths.items()),
        ]
        for workload in workloads:
            yield from _every_interface(settings, workload, server)
        yield from _against_echo(settings, server)
        yield _cancellation(settings, server)


def _every_interface(settings: Settings, workload: Workload, server: Server) -> Iterator[Result]:
    name, queries, batch, in_engine, service, by_command, references = workload
    warm_up, few, *shares = (list(queries[first::_SHARES]) for first in range(_SHARES))

    def row(how: str, ours: Run, known: References) -> Row:
        return Row(f"{name}, {how}", ours, check(ours, known))

    for kind, *own in zip(_KINDS, shares[::2], shares[1::2], strict=True):
        size = 1 if kind == "unary" else batch
        label = kind if kind == "unary" else f"{kind} of {min(size, len(own[0]))}"
        known = [references(share) for share in own]
        if kind != "stream":  # this process has its own model, so it repeats nothing
            ours = measure(in_engine, own[0], warm_up=warm_up, batch=size)
            yield row(f"engine, {'one at a time' if size == 1 else label}", ours, known[0])
        for index, (way, by) in enumerate([("stub", remote.by_stub), ("client", remote.by_client)]):
            solve = by(server.target, service, kind)
            ours = remote.measure_at(server, solve, own[index], warm_up, size)
            yield row(f"{way}, {label}", ours, known[index])
    few = few[: settings.pick(3, 1)]
    yield row("command", measure(by_command, few, clock=time.perf_counter), references(few))


def _by_toollib(grids: list[Grid]) -> References:
    peer = measure(peers.toollib, grids, caps=Caps(1, 5, peers.MEMORY))
    return or_turned({peers.TOOLLIB: peer.outcomes}, grids)


def _boards(
    name: str,
    grids: list[Grid],
    batch: int,
    server: Server,
    references: Callable[[list[Grid]], References],
) -> Workload:
    def by_command(grids: Sequence[Grid], watch: Stopwatch) -> list[Outcome]:
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
            print(*grids[0].rows, sep="\n", file=file, flush=True)
            options = "--mines", grids[0].mines, "--json", "--target", server.target
            printed = remote.command(watch, "grid", file.name, *options)
        return [np.ravel(json.loads(printed)["probabilities"])]

    return Workload(name, grids, batch, engine.boards, remote.GRIDS, by_command, references)


def _network(settings: Settings, name: str, path: Path, server: Server) -> Workload:
    network, (count, batch) = Network.read(path), _NETWORKS[name]
    model, solve = (
        engine.build(network.nodes),
        peers.pyagrum_network(peers.SHAFER_SHENOY, network),
    )

    model.prepare(engine.DEFAULT_BUDGET)

    def by_command(queries: Sequence[Evidence], watch: Stopwatch) -> list[Outcome]:
        options = [f"--evidence={key}={state}" for key, state in network.named(queries[0]).items()]
        printed = remote.command(
            watch, "infer", name, *options, "--json", "--target", server.target
        )
        marginals = json.loads(printed)["marginals"].values()
        return [np.array([chance for marginal in marginals for chance in marginal.values()])]

    def references(queries: list[Evidence]) -> References:
        peer = measure(solve, queries, caps=Caps(2, 2, peers.MEMORY))
        return or_reversed({peers.SHAFER_SHENOY: peer.outcomes}, network, queries)

    queries = network.sample(
        settings.seed_for("interfaces"), _SHARES * count // settings.pick(1, 8)
    )
    in_engine, service = engine.network(lambda: model), remote.served(name, network)
    return Workload(name, queries, batch, in_engine, service, by_command, references)


def _against_echo(settings: Settings, server: Server) -> Iterator[Result]:
    grids, warm_up = replay(settings, "echo", settings.pick(6, 1)), replay(settings, "warm-up")

    def server_cpu(server: Server, client_core: int) -> Run:
        solve = remote.by_stub(server.target, remote.GRIDS, "unary")
        os.sched_setaffinity(0, [client_core])
        run = remote.measure_at(server, solve, grids, warm_up, 70, cpu_clock(server.pid))
        use_cores(1)
        return run

    # A client on the server's core empties its caches between calls.
    places = {"the client on its core": CORES[-1], "the client on another": CORES[0]}
    for place, core in list(places.items())[: len(CORES)]:
        with _echo_server(cells=400) as bare:
            floor = server_cpu(bare, core)
        yield Row(f"server CPU of a bare echo, {place}", floor, is_peer=True)
        ours = server_cpu(server, core)
        goal = within("mean against the echo", ours.mean / floor.mean, 1.4, times)
        checked = check(ours, _by_toollib(grids))
        yield Row(f"server CPU of a replay's unary call, {place}", ours, checked, [goal])


@contextmanager
def _echo_server(cells: int) -> Iterator[Server]:
    stats = pb.Stats(max_table_size=64, total_table_size=640, max_rank=2, compute_seconds=1e-5)
    reply = pb.InferGridResponse(probabilities=[0.5] * cells, stats=stats).SerializeToString()
    words = [sys.executable, "-P", echo.__file__]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout
        print(reply.hex(), file=process.stdin, flush=True)
        yield Server(f"127.0.0.1:{int(process.stdout.readline())}", 0, process.pid)


def _cancellation(settings: Settings, server: Server) -> Row:
    """The server's CPU time after a cancel is how long the kernel went on, with no polling."""
    stub = cache(lambda: remote.connect(server.target))
    rows = ["." * 25 if row % 2 == 0 else ".2" * 12 + "." for row in range(25)]
    request = pb.InferGridRequest(rows=rows, mines=125)

    def cancel_after(delays: Sequence[float], watch: Stopwatch) -> list[Outcome]:
        call = stub().InferGrid.future(request)
        time.sleep(delays[0])
        with watch:
            was_running = call.cancel()
            time.sleep(0.3)
        return [np.empty(0) if was_running else f"it ended before the cancel, {call.code().name}"]

    delays = np.random.default_rng(settings.seed).uniform(0.02, 3, settings.pick(8, 2)).tolist()
    ours = remote.measure_at(server, cancel_after, delays, [], clock=cpu_clock(server.pid))
    return Row(
        "server CPU after a long call is cancelled", ours, None, [within("worst", ours.worst, 0.05)]
    )
