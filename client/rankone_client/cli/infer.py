"""`rankone infer`."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

import click
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from rankone.answers import Posterior
from rankone.case_files import CaseFile
from rankone.errors import InvalidInput
from rankone.queries import Evidence, Method, Query
from rankone.texts import printable
from rankone.vocabulary import Vocabulary
from rankone_client.cli import options, terminal
from rankone_client.cli.models import find_model
from rankone_client.cli.scoring import Scoring, open_output
from rankone_client.evid import read_evid
from rankone_client.palette import percent

_BAR_CELLS = 30


@click.command()
@click.argument("name", metavar="MODEL")
@click.option("-e", "--evidence", multiple=True, metavar="NAME=STATE", help="An observation.")
@click.option(
    "-l", "--likelihood", multiple=True, metavar="NAME=W,W...", help="A weight for each state."
)
@click.option("-q", "--query", multiple=True, metavar="NAME", help="Show only these variables.")
@click.option("--evid", type=options.INPUT_FILE, help="A UAI evidence file.")
@click.option("--cases", type=options.INPUT_FILE, help="A CSV file with a case a row.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="A column that is not evidence.")
@click.option("--missing", multiple=True, metavar="TEXT", help="A cell that means unobserved.")
@options.method_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON; for cases, an object a line.")
@click.option("--out", type=options.OUTPUT_FILE, help="Write the cases' results to this file.")
@options.service_options
def infer(
    service: options.Service,
    name: str,
    evidence: tuple[str, ...],
    likelihood: tuple[str, ...],
    query: tuple[str, ...],
    evid: Path | None,
    cases: Path | None,
    keep: tuple[str, ...],
    missing: tuple[str, ...],
    method: Method,
    as_json: bool,
    out: Path | None,
) -> None:
    """Show the posterior marginals of a Bayesian network.

    MODEL is a file (BIF, XMLBIF, NET, XDSL, UAI or JSON, perhaps gzipped) or a served name.
    -e, -l, -q, --keep and --missing may be repeated.
    """
    if evid and cases:
        raise click.UsageError("Give --evid or --cases, not both.")
    if (keep or missing) and not cases:
        raise click.UsageError("--keep and --missing need --cases.")
    if out and not (cases or evid):
        raise click.UsageError("--out needs --cases or --evid.")
    if cases and not cases.is_file():
        raise click.UsageError("--cases needs a regular file, not a pipe.")
    inputs = [path for path in (cases, evid, Path(name)) if path and path.exists()]
    if out and out.exists() and any(map(out.samefile, inputs)):
        raise click.UsageError(f"--out would overwrite the input {out}.")
    with service.client() as client:
        model, info = find_model(client, name)
        words = Vocabulary(info.variables)
        shared = Query(
            _observations([_assignment(words, text) for text in evidence], words),
            _likelihoods(likelihood, words),
            words.index(Query(targets=query)).targets.names if query else (),
            method,
        )
        samples = read_evid(evid, info.variables) if evid else [{}]
        if cases or out or len(samples) > 1:
            rows = CaseFile(cases, words, keep, missing) if cases else samples
            with open_output(out) as output:
                failed = Scoring(client, model, info.model_id, words, shared).run(
                    rows, output, as_json
                )
            raise SystemExit(1 if failed else 0)
        observed = _observations([*(shared.evidence or {}).items(), *samples[0].items()], words)
        posterior = client.infer(
            model, observed, likelihoods=shared.likelihoods, targets=shared.targets, method=method
        )
    if as_json:
        details = {"model_id": posterior.model_id, "stats": terminal.stats_json(posterior.stats)}
        click.echo(
            json.dumps(
                {"marginals": posterior.to_dict(), "log_evidence": posterior.log_evidence} | details
            )
        )
    else:
        _print_bars(posterior, observed)
        terminal.note(terminal.describe_stats(posterior.stats))


def _assignment(words: Vocabulary, text: str) -> tuple[str, str]:
    """Splits NAME=VALUE, either of which may hold "=" itself."""
    cuts = [place for place, mark in enumerate(text) if mark == "="]
    if not cuts:
        raise InvalidInput(f"{text!r} is not of the form NAME=VALUE")
    cut = next((cut for cut in cuts if words.spellings.find(text[:cut]) is not None), cuts[0])
    return words.names[words.variable(text[:cut])], text[cut + 1 :]


def _observations(pairs: Iterable[tuple[str, object]], words: Vocabulary) -> Evidence:
    """In the model's own spelling. Two of one variable must agree."""
    states: dict[int, int] = {}
    for name, given in pairs:
        state = words.state(variable := words.variable(name), given)
        if states.setdefault(variable, state) != state:
            raise words.observed_twice(variable, states[variable], state)
    return {
        words.names[variable]: words.states[variable][state] for variable, state in states.items()
    }


def _likelihoods(texts: Iterable[str], words: Vocabulary) -> dict[str, list[float]]:
    likelihoods = {}
    for variable, weights in (_assignment(words, text) for text in texts):
        if variable in likelihoods:
            raise InvalidInput(f"{variable!r} has two likelihoods")
        try:
            likelihoods[variable] = [float(weight) for weight in weights.split(",")]
        except ValueError:
            raise InvalidInput(f"{weights!r} is not a list of numbers, such as 0.2,0.8") from None
    return likelihoods


def _print_bars(posterior: Posterior, observed: Evidence) -> None:
    screen = terminal.console()
    block = "#" if screen.options.ascii_only else "█"
    for variable, marginal in posterior.to_dict().items():
        lines = Text(printable(variable), style="bold")
        if variable in observed:
            lines.append(printable(f" = {observed[variable]}"), "green")
            lines.append(" (observed)", "not bold dim")
        else:
            labels = [printable(state) for state in marginal]
            width = max(12, *map(cell_len, labels))
            for label, chance in zip(labels, marginal.values(), strict=True):
                lines.append(
                    f"\n  {set_cell_size(label, width)} {percent(chance, 2):>7} ", "not bold"
                )
                lines.append(block * round(chance * _BAR_CELLS), "cyan")
        screen.print(lines, soft_wrap=True)
    log = posterior.log_evidence
    screen.print(
        f"\nlog P(evidence) = {log:.6g}" + (f", P = {math.exp(log):.4g}" if abs(log) < 700 else "")
    )
