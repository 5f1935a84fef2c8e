"""`rankone replay`."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import click
import numpy as np
from rich.table import Table

from rankone.queries import Method, Noise
from rankone_client.cli import options, terminal
from rankone_client.replay import experiment
from rankone_client.replay.games import new_game

_MOST_CELLS = 1_000_000


def _size(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,7})(?:[x×](\d{1,7}))?", text.strip().lower())
    width, height = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not 2 <= width * height <= _MOST_CELLS:
        raise click.BadParameter(f"give a side, or WIDTHxHEIGHT, with 2 to {_MOST_CELLS:,} cells.")
    return width, height


@click.command()
@click.option("--games", type=click.IntRange(1), default=3, help="How many games to average.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Decides boards, order and noise.")
@click.option("--size", default="20x20", callback=_size, metavar="WxH", help="The board's size.")
@click.option("--mines", type=click.IntRange(1), show_default="an eighth of the cells")
@options.noise_options
@click.option(
    "--method",
    "methods",
    type=options.MethodChoice(),
    multiple=True,
    help="Compare only this one with the default. May be repeated.",
)
@click.option("--out", type=options.OUTPUT_FOLDER, default=".", help="Where to write the files.")
@options.service_options
def replay(
    service: options.Service,
    games: int,
    seed: int,
    size: tuple[int, int],
    mines: int | None,
    noise: Noise | None,
    methods: tuple[Method, ...],
    out: Path,
) -> None:
    """Replay Vomlel's Minesweeper experiment with each method.

    Reveals the safe cells in random order, solves the board after each step, and writes
    replay.csv and replay.png.
    """
    options.require("matplotlib", "the replay")
    width, height = size
    mines = mines or max(1, width * height // 8)
    if mines >= width * height:
        raise click.BadParameter(f"{width * height} cells leave no safe one.", param_hint="--mines")
    out.mkdir(parents=True, exist_ok=True)
    methods = tuple({Method.DEFAULT, *(methods or Method)})
    title = f"{terminal.counted(games, 'game')} of Minesweeper, {width} × {height} with "
    title += terminal.counted(mines, "mine") + terminal.describe_noise(noise)
    boards = (new_game((seed, game), height, width, mines, noise) for game in range(games))
    calls = games * (width * height - mines) * len(methods)
    records: list[experiment.Record] = []
    try:
        with service.client() as client, terminal.progress_bar() as bar:
            terminal.note(f"Replaying {title}: {calls:,} calls.")
            task = bar.add_task("", total=calls)
            for record in experiment.replay(client, boards, methods):
                records.append(record)
                bar.update(task, advance=1, description=f"Game {record.game}, step {record.step}")
    finally:
        if records:
            whole = len(records) == calls  # a run cut short must not replace a whole one
            path = out / ("replay.csv" if whole else "replay.partial.csv")
            experiment.write_csv(records, path)
            terminal.note(f"Wrote {path}")

    curves = experiment.curves(records)
    terminal.console().print(_summary(curves))

    from rankone_client.plots import plot_replay

    plot_replay(curves, title, out / "replay.png")
    terminal.note(f"Wrote {out / 'replay.png'}")


def _summary(curves: Mapping[Method, experiment.Curves]) -> Table:
    summary = terminal.table(
        "Method",
        "Peak mean\ntable",
        "Times\nsmaller",
        "Peak median\nerror",
        "Max\nerror",
        "Mean\nlatency",
        "Steps\nrefused",
    )
    sizes = {method: experiment.peak(own.table_size) for method, own in curves.items()}
    for method, own in curves.items():
        is_reference = method is Method.DEFAULT
        errors = (experiment.peak(curve) for curve in (own.median_error, own.max_error))
        summary.add_row(
            method.label,
            _number(sizes[method]),
            _number(sizes.get(Method.STANDARD, math.nan) / max(sizes[method], 1)),
            *("-" if is_reference or math.isnan(error) else f"{error:.2g}" for error in errors),
            terminal.duration(float(np.mean(own.latency_seconds))),
            f"{own.refused:,}",
        )
    return summary


def _number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:.3g}"
