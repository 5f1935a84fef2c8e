"""Scores many cases in batches, and writes a result for each as it comes."""

import csv
import itertools
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from rankone_client.answers import ModelInfo, Posterior
from rankone_client.calls import BATCH_BYTES, BATCH_REQUESTS
from rankone_client.cases import Case, CaseFile
from rankone_client.cli import terminal
from rankone_client.client import Client
from rankone_client.errors import InvalidInput, RankoneError
from rankone_client.models import Model
from rankone_client.queries import Evidence, Method, Query
from rankone_client.texts import listing, printable, spreadsheet_text

Outcome: TypeAlias = Posterior | RankoneError
Writer: TypeAlias = Callable[[int, Case, Outcome], object]

_FIRST_BATCH = 8
_BATCH_SECONDS = 0.5  # batches grow until they take this long, so that the bar keeps moving
_MOST_NOTED = 5


@dataclass(frozen=True)
class Scoring:
    client: Client
    model: Model
    info: ModelInfo
    shared: Query  # what every case adds its own evidence to

    def run(self, cases: CaseFile | list[Case], output: TextIO, as_json: bool) -> int:
        """Returns how many cases failed."""
        if keep := cases.kept if isinstance(cases, CaseFile) else []:
            terminal.note(f"Copied to the output, and not evidence: {listing(keep)}")
        write = _json_writer(output, keep) if as_json else self._csv_writer(output, keep)
        number = failed = empty = 0
        with terminal.progress_bar(hidden=output.isatty()) as bar:
            task = bar.add_task("Scoring", total=1)
            for batch in self._batches(cases):
                for case, outcome in zip(batch, self._score(batch), strict=True):
                    number += 1
                    write(number, case, outcome)
                    empty += not case.evidence
                    if isinstance(outcome, RankoneError) and (failed := failed + 1) <= _MOST_NOTED:
                        terminal.note(f"Case {number} failed: {outcome}")
                done = cases.share_read if isinstance(cases, CaseFile) else number / len(cases)
                bar.update(task, completed=done, description=terminal.counted(number, "case"))
        summary = f"Scored {number - failed:,} of {terminal.counted(number, 'case')}."
        if empty:
            summary += f" {terminal.counted(empty, 'case')} had only empty cells: nothing observed."
        if self.shared.method is Method.BORDER_RANK:
            summary += " The border_rank method is approximate."
        terminal.note(summary)
        return failed

    def _batches(self, cases: Iterable[Case]) -> Iterator[list[Case]]:
        rest = iter(cases)
        largest = min(BATCH_REQUESTS, 1 + BATCH_BYTES // (64 * len(self.info.variables) or 1))
        size = min(_FIRST_BATCH, largest)
        while batch := list(itertools.islice(rest, size)):
            start = time.monotonic()
            yield batch
            is_quick = time.monotonic() - start < _BATCH_SECONDS
            size = min(2 * size, largest) if is_quick else max(size // 2, 1)

    def _score(self, batch: Sequence[Case]) -> Iterator[Outcome]:
        queries = [self._query(case) for case in batch]
        asked = (query for query in queries if isinstance(query, Query))
        answers = iter(self.client.infer_batch(self.model, asked))
        for query in queries:
            outcome = next(answers) if isinstance(query, Query) else query
            if isinstance(outcome, Posterior) and outcome.model_id != self.info.model_id:
                raise RankoneError("the served model changed while the cases ran: run them again")
            yield outcome

    def _query(self, case: Case) -> Query | InvalidInput:
        if isinstance(case.evidence, InvalidInput):
            return case.evidence
        try:
            return self.shared._replace(evidence=combine(self.shared.evidence, case.evidence))
        except InvalidInput as error:
            return error

    def _csv_writer(self, output: TextIO, keep: Sequence[str]) -> Writer:
        variables = self.info.variables
        targets = self.shared.targets or variables
        columns = [f"P({name}={state})" for name in targets for state in variables[name]]
        rows = csv.writer(output, lineterminator="\n")

        def text(cell: str) -> str:
            return spreadsheet_text(printable(cell, allowed="\t\n"))

        def write(number: int, case: Case, outcome: Outcome) -> None:
            if isinstance(outcome, Posterior):
                results = [outcome.log_evidence, *outcome.probabilities.tolist(), ""]
            else:
                results = [*[""] * (1 + len(columns)), text(str(outcome))]
            rows.writerow([number, *map(text, case.kept), *results])

        rows.writerow(map(text, ["case", *keep, "log_evidence", *columns, "error"]))
        return write


def _json_writer(output: TextIO, keep: Sequence[str]) -> Writer:
    def write(number: int, case: Case, outcome: Outcome) -> None:
        result: dict[str, Any] = {"case": number}
        if keep:
            result["kept"] = dict(zip(keep, case.kept, strict=True))
        if isinstance(outcome, Posterior):
            result |= posterior_json(outcome)
        else:
            result["error"] = {"reason": outcome.reason, "message": str(outcome)}
        print(json.dumps(result), file=output)

    return write


def posterior_json(posterior: Posterior) -> dict[str, Any]:
    return {"marginals": posterior.to_dict(), "log_evidence": posterior.log_evidence}


def combine(first: Evidence, second: Evidence) -> Evidence:
    """Both sets of observations, which must agree."""
    for name in first.keys() & second.keys():
        if first[name] != second[name]:
            raise InvalidInput(
                f"{name!r} is observed as both {first[name]!r} and {second[name]!r}",
                "INVALID_EVIDENCE",
            )
    return {**first, **second}


def open_output(path: Path | None) -> AbstractContextManager[TextIO]:
    if path is None:
        return nullcontext(sys.stdout)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding="utf-8", newline="")
