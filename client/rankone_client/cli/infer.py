"""`rankone infer`."""

import json
from pathlib import Path

import click

from rankone.case_files import CaseFile
from rankone.cases import column_count
from rankone.errors import RankoneError
from rankone.questions import Sensitivity
from rankone.results import Ranking
from rankone.vocabulary import Vocabulary
from rankone_client.cli import answers, options, terminal
from rankone_client.cli.models import find_model
from rankone_client.cli.questions import Asking, asking_options, observations
from rankone_client.cli.scoring import Scoring, open_output
from rankone_client.evid import read_evid


@click.command()
@click.argument("name", metavar="MODEL")
@asking_options
@click.option("--evid", type=options.INPUT_FILE, help="A UAI evidence file.")
@click.option("--cases", type=options.INPUT_FILE, help="A CSV file with a case a row.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="A column that is not evidence.")
@click.option("--missing", multiple=True, metavar="TEXT", help="A cell that means unobserved.")
@click.option("--sort", is_flag=True, help="Show the likeliest states first.")
@click.option("--plot", type=options.OUTPUT_FILE, metavar="FILE.png", help="Draw --sensitivity.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON; for cases, an object a line.")
@click.option("--out", type=options.OUTPUT_FILE, help="Write the cases' results to this file.")
@options.service_options
def infer(
    service: options.Service,
    asking: Asking,
    name: str,
    evid: Path | None,
    cases: Path | None,
    keep: tuple[str, ...],
    missing: tuple[str, ...],
    sort: bool,
    plot: Path | None,
    as_json: bool,
    out: Path | None,
) -> None:
    """Ask a Bayesian network a question: by default, for its posterior marginals.

    MODEL is a file (BIF, XMLBIF, NET, XDSL, UAI, Open-PSA or JSON) or a served name.
    Options that take a NAME, a COLUMN or a TEXT may be repeated.
    """
    if plot and (asking.sensitivity is None or cases):
        raise click.UsageError("--plot needs --sensitivity, for one case.")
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
    options.check_figure(plot, *inputs)
    with service.client() as client:
        model, info = find_model(client, name)
        words = Vocabulary(info.variables)
        shared = asking.of(words)
        samples = read_evid(evid, info.variables) if evid else [{}]
        if cases or out or len(samples) > 1:
            rows = CaseFile(cases, words, keep, missing) if cases else samples
            column_count(words.index(shared))  # refuses a question that a table cannot hold
            with open_output(out) as output:
                failed = Scoring(client, model, info.model_id, words, shared).run(
                    rows, output, as_json
                )
            raise SystemExit(1 if failed else 0)
        observed = observations([*(shared.evidence or {}).items(), *samples[0].items()], words)
        query = shared._replace(evidence=observed)
        query = query._replace(question=words.index(query).question)
        (answer,) = client.infer_batch(model, [query])
    if isinstance(answer, RankoneError):
        raise answer
    if isinstance(answer, Ranking):
        answer.items = answer[: asking.top]
    if as_json:
        click.echo(json.dumps(answers.as_json(answer, query)))
    else:
        answers.show(answer, query, sort)
        terminal.note(terminal.describe_stats(answer.stats))
    if plot and isinstance(answer, Ranking) and isinstance(query.question, Sensitivity):
        from rankone_client.plots import plot_tornado

        plot_tornado(answer, answers.sensitivity_title(answer, query.question), plot)
        terminal.note(f"Wrote {plot}")
