"""Reading a model file and building its model, checked by a query that is not timed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks import engine
from benchmarks.checks import check
from benchmarks.inputs import Settings, cases, expected_marginals, no_corpus
from benchmarks.measure import Outcome, Stopwatch, measure
from benchmarks.report import Goal, Result, Row, within
from rankone import Query, read
from rankone_kernels.queries.batches import answer_all

_QUICK = ("alarm.bif.gz", "munin2.bif.gz")


def run(settings: Settings) -> Iterator[Result]:
    if settings.corpus is None:
        yield no_corpus("every file")
        return
    for path, case in _files(settings.corpus, "bnlearn").items():
        if not settings.quick or path.name in _QUICK:
            yield _row(path.name, [(path, case)] * settings.pick(2, 1), limit=1)
    saved = _files(settings.corpus, "formats")
    for suffix in sorted({path.suffix for path in saved}):
        files = [(path, case) for path, case in saved.items() if path.suffix == suffix]
        yield _row(f"{suffix} files of other programs", files[: settings.pick(None, 2)])


def _files(corpus: Path, folder: str) -> dict[Path, dict[str, Any]]:
    known = cases(corpus, f"{folder}/expected")
    return {corpus / folder / case["file"]: case for case in known if "marginals" in case}


def _row(name: str, files: list[tuple[Path, dict[str, Any]]], limit: float = 0) -> Row:
    ours = measure(_load_and_ask, files)
    expected = {
        path: expected_marginals(engine.build(read(path)), case["marginals"])
        for path, case in dict(files).items()
    }
    goals: list[Goal] = [within("median", ours.median, limit)] if limit else []
    return Row(
        name, ours, check(ours, {"the corpus": [expected[path] for path, _ in files]}), goals
    )


def _load_and_ask(files: Sequence[tuple[Path, dict[str, Any]]], watch: Stopwatch) -> list[Outcome]:
    ((path, case),) = files
    with watch:
        model = engine.build(read(path))
    query = model.vocabulary.index(Query(case.get("evidence")))
    return engine.outcomes(answer_all(model, [query], engine.DEFAULT_BUDGET))
