"""`rankone faults`."""

import math
import os
from pathlib import Path

import click
import orjson

from rankone.faults import FaultAnalysis, Importance
from rankone.formats.opsa import MISSION_HOURS
from rankone.sources import Model, read
from rankone.texts import printable
from rankone.vocabulary import Vocabulary
from rankone_client.cli import options, terminal
from rankone_client.cli.models import find_model
from rankone_client.cli.questions import assignment, observations
from rankone_client.cli.results import csv_cell
from rankone_client.cli.scoring import open_output

_HEADINGS = "Probability", "Birnbaum", "Criticality", "Diagnostic", "Achievement", "Reduction"


@click.command()
@click.argument("name", metavar="FILE")
@click.option("--top", metavar="GATE", help="The top event, if several gates feed no other.")
@click.option("-e", "--evidence", multiple=True, metavar="NAME=STATE", help="An observation.")
@click.option(
    "--do", multiple=True, metavar="NAME=STATE", help="Set an event, such as a house event."
)
@click.option(
    "--mission-time", type=options.Number(0), metavar="HOURS", help=f"[default: {MISSION_HOURS:g}]"
)
@click.option("--ways", type=click.IntRange(0, 10_000), default=10, help="The most ways to fail.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Write the importances as CSV.")
@click.option("--out", type=options.OUTPUT_FILE, help="Write the JSON or CSV to this file.")
@options.service_options
def faults(
    service: options.Service,
    name: str,
    top: str | None,
    evidence: tuple[str, ...],
    do: tuple[str, ...],
    mission_time: float | None,
    ways: int,
    as_json: bool,
    as_csv: bool,
    out: Path | None,
) -> None:
    """Analyse a fault tree: its top event, what matters to that, and how it fails.

    FILE is an Open-PSA file, any other model with binary events, or a served name.
    """
    if (as_json and as_csv) or (out and not (as_json or as_csv)):
        raise click.UsageError("Give one of --json and --csv.")
    if mission_time is not None and not os.path.isfile(name):
        raise click.UsageError("--mission-time needs a file.")
    if out and out.exists() and os.path.isfile(name) and out.samefile(name):
        raise click.UsageError(f"--out would overwrite the input {out}.")
    with service.client() as client:
        model: Model
        if mission_time is None:
            model, info = find_model(client, name)
        else:
            info = client.get_model(model := read(name, mission_time=mission_time))
        words = Vocabulary(info.variables)
        seen, forced = (
            observations([assignment(words, text) for text in own], words) for own in (evidence, do)
        )
        found = client.faults(
            model, seen, top=top, count=0 if as_csv else ways, interventions=forced
        )
    if not (as_json or as_csv):
        _show(found)
    else:
        with open_output(out) as output:
            output.write(_json(found) if as_json else _csv(found))
    terminal.note(terminal.describe_stats(found.stats))


def _json(found: FaultAnalysis) -> str:
    """An infinite ratio is null."""
    lists = {
        name: [own._asdict() for own in getattr(found, name)]
        for name in ("importances", "failures")
    }
    return (
        orjson.dumps(found._asdict() | lists | {"stats": terminal.stats_json(found.stats)}).decode()
        + "\n"
    )


def _csv(found: FaultAnalysis) -> str:
    rows = [[*Importance._fields, "top_probability"]]
    for event, *numbers in found.importances:
        rows.append([csv_cell(event), *map(repr, [*numbers, found.probability])])
    return "".join(",".join(row) + "\n" for row in rows)


def _show(found: FaultAnalysis) -> None:
    screen = terminal.console()
    screen.print(printable(f"P({found.top}) = {found.probability:.6g}"), style="bold")
    if found.importances:
        table = terminal.table("Basic event", *_HEADINGS)
        for event, *numbers in found.importances:
            table.add_row(
                printable(event), *("" if math.isnan(own) else f"{own:.6g}" for own in numbers)
            )
        screen.print("", table)
    if found.failures:
        screen.print("\nThe likeliest ways to fail, given that it does:", style="bold")
    for events, chance in found.failures:
        screen.print(
            printable(f"  {chance:<11.4g} {', '.join(events) or 'no basic event'}"), soft_wrap=True
        )
