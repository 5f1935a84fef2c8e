"""Vomlel's experiment: every step of some games, solved by each method through the service."""

import csv
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankone.errors import ImpossibleEvidence, OverBudget, PrecisionLost
from rankone.files import whole_file
from rankone.queries import Method
from rankone_client.client import Client
from rankone_client.replay.games import Game


class Record(NamedTuple):
    """One method on one step: a row of the CSV."""

    game: int  # from 1
    step: int  # the number of observations
    method: str
    latency_seconds: float  # at the client
    max_table_size: float | None  # predicted, if the step was refused
    median_error: float | None = None  # over the hidden cells that touch a clue
    max_error: float | None = None
    compute_seconds: float | None = None  # in the engine
    refused: str = ""  # the reason


class Curves(NamedTuple):
    """One method over the steps, across the games. NaN where no game has a value."""

    steps: NDArray[np.int64]
    table_size: NDArray[np.float64]  # the mean of the largest table
    median_error: NDArray[np.float64]  # the mean of the median error
    max_error: NDArray[np.float64]  # the worst of any cell in any game
    latency_seconds: NDArray[np.float64]  # the mean
    refused: int


def replay(client: Client, games: Iterable[Game], methods: Iterable[Method]) -> Iterator[Record]:
    """Plays under the talk's prior. The default method always runs, as the measure of error."""
    ordered = sorted({Method.DEFAULT, *methods})
    for number, game in enumerate(games, 1):
        for step in game.steps:
            yield from _play_step(client, number, game, step, ordered)


def _play_step(
    client: Client, number: int, game: Game, step: int, methods: Sequence[Method]
) -> Iterator[Record]:
    frontier = game.frontier(step)
    exact = None
    for method in methods:
        grid = game.grid(step, exact_total=False, method=method)
        start = time.perf_counter()
        try:
            probabilities, stats, *_ = client.infer_grid(grid)
        except (OverBudget, PrecisionLost, ImpossibleEvidence) as error:
            latency = time.perf_counter() - start
            size = error.metadata.get("max_table_size")
            predicted = None if size is None else float(size)
            yield Record(number, step, method.label, latency, predicted, refused=error.reason)
            continue
        latency = time.perf_counter() - start
        if method is Method.DEFAULT:
            exact = probabilities
        median = worst = None
        if exact is not None:
            errors = np.abs(probabilities - exact)[frontier]
            median, worst = float(np.median(errors)), float(errors.max())
        held, seconds = stats.max_table_size, stats.compute_seconds
        yield Record(number, step, method.label, latency, held, median, worst, seconds)


def write_csv(records: Iterable[Record], path: Path) -> None:
    with whole_file(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([Record._fields, *records])


def curves(records: Sequence[Record]) -> dict[Method, Curves]:
    """Sums up the records of each method that has any."""
    by_method = {m: [record for record in records if record.method == m.label] for m in Method}
    return {method: _curves(own) for method, own in by_method.items() if own}


def _curves(records: Sequence[Record]) -> Curves:
    steps, places = np.unique([record.step for record in records], return_inverse=True)

    def column(field: str) -> NDArray[np.float64]:
        return np.array([getattr(record, field) for record in records], np.float64)  # None is NaN

    def mean(field: str) -> NDArray[np.float64]:
        values = column(field)
        counts = np.bincount(places, ~np.isnan(values))
        totals = np.bincount(places, np.nan_to_num(values))
        return totals / np.where(counts > 0, counts, np.nan)

    worst = np.full(len(steps), np.nan)
    np.fmax.at(worst, places, column("max_error"))
    refused = sum(bool(record.refused) for record in records)
    return Curves(
        steps, mean("max_table_size"), mean("median_error"), worst, mean("latency_seconds"), refused
    )


def peak(curve: NDArray[np.float64]) -> float:
    """The highest value, or NaN if there is none."""
    return float(np.fmax.reduce(curve))
