"""Stats, errors and the answers to cases as messages."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from grpc import StatusCode

from rankone import wire
from rankone.answers import Stats
from rankone.cases import Scores
from rankone.errors import RankoneError, rebuild
from rankone.queries import Method
from rankone.v1 import inference_pb2 as pb

# A status travels in trailers, which clients drop past 8 kB. They hold the message twice: once
# percent-encoded, at up to three times its size, and once in base64.
_MAX_MESSAGE_BYTES = 1400
_MAX_METADATA_BYTES = 200

_METHODS = tuple(Method)
_CODES = {code.value[0]: code for code in StatusCode}


def write_stats(stats: Stats) -> pb.Stats:
    largest, total, decomposed, rank, seconds, method, approximate, route = stats
    return pb.Stats(
        max_table_size=largest,
        total_table_size=total,
        decomposed_nodes=decomposed,
        max_rank=rank,
        compute_seconds=seconds,
        method=method,  # type: ignore[arg-type]
        approximate=approximate,
        route=route,
    )


def read_stats(stats: pb.Stats) -> Stats:
    sizes = stats.max_table_size, stats.total_table_size, stats.decomposed_nodes, stats.max_rank
    how = _METHODS[stats.method], stats.approximate, stats.route
    return Stats._make((*sizes, stats.compute_seconds, *how))


def write_error(error: RankoneError) -> pb.Error:
    return pb.Error(
        code=error.code.value[0],
        reason=error.reason,
        message=clip(str(error)),
        metadata={key: clip(text, _MAX_METADATA_BYTES) for key, text in error.metadata.items()},
    )


def read_error(error: pb.Error) -> RankoneError:
    code = _CODES.get(error.code, StatusCode.UNKNOWN)
    return rebuild(code, error.reason, error.message, **error.metadata)


def clip(text: str, size: int = _MAX_MESSAGE_BYTES) -> str:
    """Valid UTF-8 of about `size` bytes at most. The middle goes, as the ends say most."""
    data = text.encode(errors="backslashreplace")
    if len(data) > size:
        data = data[: size // 2] + b" ... " + data[-size // 2 :]
    return data.decode(errors="ignore")


def write_scores(scores: Scores) -> bytes:
    """An InferCasesResponse."""
    stats = scores.stats and write_stats(scores.stats)
    rest = pb.InferCasesResponse(model_id=scores.model_id, stats=stats)
    wire.fill(rest, rest.LOG_EVIDENCE_FIELD_NUMBER, scores.log_evidence)
    for error, rows in scores.failed_rows():
        failure = rest.failures.add(error=write_error(error))
        wire.fill(failure, failure.ROWS_FIELD_NUMBER, rows, "<u4")
    if not scores.explains:
        return b"".join([*_columns(scores), rest.SerializeToString()])
    wire.fill(rest, rest.LOG_PROBABILITY_FIELD_NUMBER, scores.log_probability)
    layout = scores.layout
    for name, states, codes in zip(layout.names, layout.states, scores.states(), strict=True):
        column = rest.explanations.add(variable=name, labels=states)
        wire.fill(column, column.CODES_FIELD_NUMBER, codes, "<i4")
    return rest.SerializeToString()


def _columns(scores: Scores) -> Iterator[bytes | memoryview]:
    size = scores.log_evidence.nbytes
    header = wire.header(pb.PosteriorColumn.PROBABILITIES_FIELD_NUMBER, size)
    for (name, state), numbers in zip(scores.layout.columns(), scores.probabilities, strict=True):
        label = pb.PosteriorColumn(variable=name, state=state).SerializeToString() + header
        yield wire.header(pb.InferCasesResponse.COLUMNS_FIELD_NUMBER, len(label) + size) + label
        yield numbers.data


def read_scores(response: pb.InferCasesResponse, scores: Scores, rows: slice) -> None:
    """Fills in some rows. The caller has checked that the model's id is that of the scores."""
    scores.log_evidence[rows] = np.asarray(response.log_evidence)
    columns: list[Any] = [column.probabilities for column in response.columns]
    if scores.explains:
        columns = [response.log_probability, *(column.codes for column in response.explanations)]
    for numbers, column in zip(scores.numbers[1:], columns, strict=True):
        numbers[rows] = np.asarray(column)
    for failure in response.failures:
        scores.fail(rows.start + np.asarray(failure.rows, np.int64), read_error(failure.error))
    if response.HasField("stats"):
        scores.stats = read_stats(response.stats)
