"""Responses written straight as protobuf bytes.

Filling a message's repeated fields costs more than a small query does. An array of doubles is
already a packed field but for its header, and messages merge by concatenation.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias, cast

from rankone.v1 import inference_pb2 as pb
from rankone_kernels.errors import InferenceError
from rankone_kernels.query import Method, Stats
from rankone_server.errors import describe

_LENGTH_DELIMITED = 2
_FIXED_64 = 1
# The grid messages and the network messages number these fields alike.
_RESPONSE = pb.InferResult.RESPONSE_FIELD_NUMBER
_ERROR = pb.InferResult.ERROR_FIELD_NUMBER
_RESULTS = pb.BatchInferResponse.RESULTS_FIELD_NUMBER  # and a stream's one `result`

_tagged_double = struct.Struct("<Bd").pack

# A bound on the bytes of a result besides its probabilities: stats, model id and headers.
RESULT_OVERHEAD = 128


class Reply(NamedTuple):
    """The answer to one query."""

    body: bytes  # an InferGridResponse or an InferResponse
    stats: Stats


Outcome: TypeAlias = Reply | InferenceError


@lru_cache(maxsize=4096)
def header(number: int, length: int) -> bytes:
    """What precedes `length` bytes in the field with this number, which is below 16."""
    encoded = [number << 3 | _LENGTH_DELIMITED]
    while length > 0x7F:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*encoded, length])


def field(number: int, content: bytes) -> bytes:
    """A field that holds a message, a string or packed numbers."""
    return header(number, len(content)) + content


def double_field(number: int, value: float) -> bytes:
    return _tagged_double(number << 3 | _FIXED_64, value)


def stats_field(number: int, stats: Stats, method: Method) -> bytes:
    largest, total, decomposed, rank, seconds, approximate = stats
    content = pb.Stats(
        max_table_size=largest,
        total_table_size=total,
        decomposed_nodes=decomposed,
        max_rank=rank,
        compute_seconds=seconds,
        method=cast("pb.Method.ValueType", method),
        approximate=approximate,
    ).SerializeToString()
    return header(number, len(content)) + content


def results(outcomes: Sequence[Outcome]) -> bytes:
    """A batch's response or, given one outcome, a stream's."""
    parts: list[bytes] = []
    for outcome in outcomes:
        if isinstance(outcome, Reply):
            number, content = _RESPONSE, outcome.body
        else:
            number, content = _ERROR, describe(outcome).SerializeToString()
        parts += _result_header(number, len(content)), content
    return b"".join(parts)


@lru_cache(maxsize=4096)
def _result_header(number: int, length: int) -> bytes:
    inner = header(number, length)
    return header(_RESULTS, len(inner) + length) + inner
