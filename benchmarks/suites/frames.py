"""Tables of cases: frames in process and through gRPC, and a CSV file through the command.

Each case observes its own random fifth of a draw from the network, and its cells hold the states'
names as text. A row's time is for one case: the whole call or command over the number of cases. It
is the median of three runs, each of which is checked on cases spread over the table. pyAgrum
answers those cases one at a time by indices, and a ratio is to its mean. For one target, which is
the variable with the most children, it is told the target beforehand.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

import rankone
from benchmarks import engine, peers, remote
from benchmarks.checks import References, check
from benchmarks.downloads import bnlearn
from benchmarks.inputs import Evidence, Network, Settings
from benchmarks.measure import Caps, Outcome, Run, Solver, Stopwatch, measure
from benchmarks.report import Goal, Result, Row, faster, times, within
from rankone.inference import Inference
from rankone_client import Client
from rankone_kernels import Engine
from rankone_kernels.execution.circuit.kept import NO_WEIGHTS

_ROWS = {"alarm": 1_000_000, "hailfinder": 200_000, "andes": 10_000, "munin3": 500}
_QUICK_ROWS = {"alarm": 50_000}
_CHECKED, _REPEATS, _KERNEL_ROWS = 200, 3, 4096
# Times the faster pyAgrum. Only alarm has targets beyond the floor of twice.
_IN_PROCESS, _THROUGH_GRPC, _BY_COMMAND = 300, 250, 200


class Workload(NamedTuple):
    name: str
    network: Network
    states: Evidence  # [case, variable]

    @classmethod
    def drawn(cls, settings: Settings, name: str, rows: int) -> Self:
        network = Network.read(bnlearn(name))
        return cls(name, network, network.draw(settings.seed_for(f"frames {name}"), rows))

    @property
    def picked(self) -> slice:
        return slice(None, None, max(len(self.states) // _CHECKED, 25))

    @property
    def checked(self) -> Evidence:
        return self.states[self.picked]

    def frame(self, library: str) -> Any:
        """Made in the measuring process, since Polars does not survive a fork."""
        columns = zip(self.network.nodes, self.states.T, strict=True)
        frame = pl.DataFrame(
            {node.name: pl.Series([None, *node.states]).gather(own + 1) for node, own in columns}
        )
        return (
            frame
            if library == "Polars"
            else frame.to_pandas()
            if library == "pandas"
            else _arrow(frame.to_pandas())
        )

    def measure(self, solve: Solver[int], clock: Callable[[], float]) -> Run:
        run = measure(solve, range(_REPEATS), warm_up=[0], clock=clock, caps=Caps(300))
        return run._replace(seconds=run.seconds / len(self.states))

    def by_frame(
        self, connect: Callable[[], Inference], library: str, served: bool = False
    ) -> Solver[int]:
        ready = cache(lambda: (connect(), self.frame(library), rankone.Network(self.network.nodes)))

        def solve(_: Sequence[int], watch: Stopwatch) -> list[Outcome]:
            inference, frame, model = ready()
            with watch:
                result = inference.infer_frame(self.name if served else model, frame)
            return [
                nw.from_native(result)[np.arange(len(self.states))[self.picked], 1:-1]
                .to_numpy()
                .ravel()
            ]

        return solve


def _arrow(frame: Any) -> Any:
    return nw.from_native(frame).to_arrow()


def together(known: References) -> References:
    """The answers to the checked cases as one, once for each run."""
    return {
        source: [np.concatenate([answer for answer in answers if not isinstance(answer, str)])]
        * _REPEATS
        for source, answers in known.items()
    }


def run(settings: Settings) -> Iterator[Result]:
    sizes = settings.pick(_ROWS, _QUICK_ROWS)
    with remote.serving(map(bnlearn, sizes)) as server:
        for name, rows in sizes.items():
            work = Workload.drawn(settings, name, rows)
            peer_rows, theirs, known = _pyagrum(work, "all marginals")
            yield from peer_rows
            yield from _frames(work, server.target, theirs, known)
            yield from _command(work, server.target, theirs)


def _pyagrum(
    work: Workload, label: str, target: int | None = None
) -> tuple[list[Row], float, References]:
    cases, runs = list(work.checked), {}
    for peer in peers.PYAGRUM:
        runs[peer] = measure(
            peers.pyagrum_network(peer, work.network, target), cases, warm_up=cases[:1]
        )
    rows = [Row(f"{work.name}, {label}, {peer}", own, is_peer=True) for peer, own in runs.items()]
    known = together({peers.SHAFER_SHENOY: runs[peers.SHAFER_SHENOY].outcomes})
    return rows, min(own.mean for own in runs.values()), known


def _goal(work: Workload, theirs: float, ours: Run, target: float, task: str = "") -> Goal:
    return faster(
        f"the faster pyAgrum{task}", theirs / ours.median, target if work.name == "alarm" else 2
    )


def _frames(work: Workload, target: str, theirs: float, known: References) -> Iterator[Result]:
    name, kernel = f"{work.name}, {len(work.states):,} cases", None
    if solve := _kernel(work):
        kernel = work.measure(solve, time.process_time)
        yield Row(f"{name}, the kernel alone", kernel, check(kernel, known))
    for library in "pandas", "Polars", "Arrow":
        ours = work.measure(work.by_frame(lambda: Engine(cores=1), library), time.process_time)
        goals = [_goal(work, theirs, ours, _IN_PROCESS)]
        goals += (
            [within("against the kernel", ours.median / kernel.median, 2, times)] if kernel else []
        )
        yield Row(f"{name}, {library} in an Engine", ours, check(ours, known), goals)
    ours = work.measure(work.by_frame(lambda: Client(target), "pandas", True), time.perf_counter)
    yield Row(
        f"{name}, pandas through gRPC",
        ours,
        check(ours, known),
        [_goal(work, theirs, ours, _THROUGH_GRPC)],
    )


def _kernel(work: Workload) -> Solver[int] | None:
    """The kept circuit on states that are already indices, into one buffer that stays in cache."""
    model = engine.build(work.network.nodes)
    model.prepare(engine.DEFAULT_BUDGET)
    if (circuit := model.keeper.choose(len(work.states), engine.DEFAULT_BUDGET)) is None:
        return None
    everything, size = circuit.every_variable, 1 + model.vocabulary.everything.size

    def solve(_: Sequence[int], watch: Stopwatch) -> list[Outcome]:
        answers, picked = [], np.zeros(len(work.states), bool)
        picked[work.picked], buffer = True, np.zeros(size * _KERNEL_ROWS)
        for first in range(0, len(work.states), _KERNEL_ROWS - 8):  # not a power of two apart
            rows = slice(first, first + _KERNEL_ROWS - 8)
            states = work.states[rows].T.copy()
            out = buffer[: size * states.shape[1]].reshape(size, -1)
            with watch:
                circuit.answer(
                    everything, states, NO_WEIGHTS, everything, out, engine.DEFAULT_BUDGET
                )
            answers.append(out[1:, picked[rows]].T.ravel())
        return [np.concatenate(answers)]

    return solve


def _command(work: Workload, target: str, all_marginals: float) -> Iterator[Result]:
    [(variable, _)] = Counter(parent for own in work.network.parents for parent in own).most_common(
        1
    )
    rows, theirs, known = _pyagrum(work, "one target", variable)
    yield from rows
    with tempfile.TemporaryDirectory() as folder:
        cases, out = Path(folder, "cases.csv"), Path(folder, "scores.csv")

        def solve(_: Sequence[int], watch: Stopwatch) -> list[Outcome]:
            if not cases.exists():
                work.frame("Polars").write_csv(cases)
            options = "--cases", cases, "--out", out, "--query", work.network.nodes[variable].name
            remote.command(watch, "infer", work.name, *options, "--target", target)
            return [pl.read_csv(out)[work.picked, 2:-1].to_numpy().ravel()]

        ours = work.measure(solve, time.perf_counter)
    name = f"{work.name}, {len(work.states):,} cases, --cases with one target"
    goals = [
        _goal(work, theirs, ours, _BY_COMMAND, " on one target"),
        _goal(work, all_marginals, ours, _BY_COMMAND, " on all marginals"),
    ]
    yield Row(name, ours, check(ours, known), goals)
