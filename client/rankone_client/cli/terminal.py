"""Results go to standard output. Notes and progress go to standard error."""

from functools import cache
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table

from rankone import progress
from rankone.answers import Stats
from rankone.queries import Noise
from rankone.texts import printable

_PIPE_WIDTH = 1000  # a file or a pipe has no edge to wrap at


def console(stderr: bool = False) -> Console:
    """A console that shows text as it is, never as markup."""
    width = None if Console(stderr=stderr).is_terminal else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


@cache
def _notes() -> Console:
    """Shared with the progress bar, so that a note goes above it and not through it."""
    return console(stderr=True)


def note(message: str) -> None:
    _notes().print(printable(message), style="dim", soft_wrap=True)


def progress_bar(hidden: bool = False) -> Progress:
    return progress.progress_bar(_notes(), hidden)


def table(first: str, *numeric: str) -> Table:
    columns = (Column(header, justify="right") for header in numeric)
    return Table(first, *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_noise(noise: Noise | None) -> str:
    """The end of a title."""
    return f", sensitivity {noise[0]:g}, specificity {noise[1]:g}" if noise else ""


def describe_stats(stats: Stats) -> str:
    kind = "APPROXIMATE" if stats.approximate else "Exact"
    return (
        f"{kind}, by the {stats.method.label} method in {duration(stats.compute_seconds)};"
        f" route {stats.route}, largest table {stats.max_table_size:,}."
    )


def stats_json(stats: Stats) -> dict[str, Any]:
    return stats._asdict() | {"method": stats.method.label}
