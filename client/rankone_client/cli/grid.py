"""`rankone grid`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.text import Text

from rankone.queries import Grid, Method, Noise
from rankone_client.boards import flagged_cells, hidden_cells, read_board
from rankone_client.cli import options, terminal
from rankone_client.palette import INK, percent, risk_colour

_MOST_ROWS = 200
_FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


@click.command()
@click.argument("file", type=options.INPUT_FILE)
@click.option("--mines", type=click.IntRange(0), metavar="N", help="The total, flags included.")
@click.option("--density", type=options.Number(0, 1), metavar="P", help="Or each cell's prior.")
@options.noise_options
@click.option("--trust-flags", is_flag=True, help="Take each flag for a mine.")
@options.method_option
@click.option("--safest", type=click.IntRange(0), default=5, help="How many cells to list.")
@click.option("--plot", type=options.OUTPUT_FILE, metavar="FILE.png", help="Also draw the map.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.service_options
def grid(
    service: options.Service,
    file: Path,
    mines: int | None,
    density: float | None,
    noise: Noise | None,
    trust_flags: bool,
    method: Method,
    safest: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Show the chance of a mine in each cell of a board.

    FILE has a row a line: . for a hidden cell, 0 to 8 for a clue and F for a flag, with or without
    spaces. JSMinesweeper's .mine files work too, and bring their own number of mines.
    """
    if mines is not None and density is not None:
        raise click.UsageError("Give --mines or --density, not both.")
    if plot and plot.suffix.lower() not in _FIGURE_SUFFIXES:
        raise click.BadParameter("it must end in .png, .svg or .pdf.", param_hint="--plot")
    if plot:
        options.require("matplotlib", "--plot")
        if plot.exists() and plot.samefile(file):
            raise click.UsageError(f"--plot would overwrite the input {plot}.")
    board = read_board(file)
    for line in board.titles:
        terminal.note(f"Skipped the title {line!r}")
    if mines is None and density is None and (mines := board.mines) is None:
        raise click.UsageError("Give the number of mines with --mines, or a prior with --density.")
    with service.client() as client:
        query = Grid(board.rows, mines, density, noise, trust_flags, method)
        probabilities, stats = client.infer_grid(query)

    candidates = hidden_cells(board.rows) & ~(trust_flags & flagged_cells(board.rows))
    best = _safest(probabilities, candidates, safest)
    prior = f"density {density:g}" if mines is None else terminal.counted(mines, "mine")
    title = f"{len(board.rows[0])} × {len(board.rows)}, {prior}{terminal.describe_noise(noise)}"
    if as_json:
        result = {"probabilities": probabilities.tolist(), "safest": best}
        click.echo(json.dumps(result | {"stats": terminal.stats_json(stats)}))
    else:
        screen = terminal.console()
        screen.print(title, style="bold")
        _print_map(screen, board.rows, probabilities)
        if not stats.approximate:
            safe, mined = (np.count_nonzero(probabilities[candidates] == p) for p in (0, 1))
            screen.print(f"Certainly safe: {safe:,}. Certainly mines: {mined:,}.")
        for place, cell in enumerate(best):
            lead = "" if place else "Safest:"
            chance = percent(cell["probability"], 2)
            screen.print(f"{lead:7} row {cell['row']}, column {cell['column']}: {chance}")
        terminal.note(terminal.describe_stats(stats))
    if plot:
        from rankone_client.plots import plot_grid

        plot_grid(board.rows, probabilities, title + ", approximate" * stats.approximate, plot)
        terminal.note(f"Wrote {plot}")


def _safest(
    probabilities: NDArray[np.float64], candidates: NDArray[np.bool_], count: int
) -> list[dict[str, Any]]:
    """Rows and columns count from 1. Equal chances, to rounding, stay in reading order."""
    rows, columns = np.nonzero(candidates)
    chances = probabilities[candidates]
    order = np.lexsort((chances > 0, chances.astype(np.float32)))
    return [
        {"row": int(rows[i]) + 1, "column": int(columns[i]) + 1, "probability": float(chances[i])}
        for i in order[:count]
    ]


def _print_map(screen: Console, rows: Sequence[str], probabilities: NDArray[np.float64]) -> None:
    height, width = probabilities.shape
    margin = len(str(height)) + 1
    room = (screen.width - margin) // width
    # Where percentages do not fit, colour alone can still show the risk.
    cell = min(room, 5) if room >= 4 else 2 if room >= 2 and screen.color_system else 0
    if not cell or height > _MOST_ROWS:
        terminal.note("The board is too large to show here: use --plot or --json.")
        return
    labels = (
        f"{number:>{cell}}" if cell > 2 or (number % 5 == 0 and number < 100) else "  "
        for number in range(1, width + 1)
    )
    screen.print(" " * margin + "".join(labels), style="dim")
    for number, (row, chances) in enumerate(zip(rows, probabilities.tolist(), strict=True), 1):
        line = Text.assemble((f"{number:<{margin}}", "dim"))
        for mark, chance in zip(row, chances, strict=True):
            if mark.isdecimal():
                line.append(mark.rjust(cell), "dim" if mark == "0" else "bold")
            else:
                text = percent(chance) if cell > 2 else {0: "-", 1: "*"}.get(chance, "")
                line.append(text.rjust(cell), f"{INK} on {risk_colour(chance)}")
        screen.print(line)
    if cell == 2:
        screen.print("Blue is low risk and red is high; - is safe and * is a mine.", style="dim")
    screen.print()
