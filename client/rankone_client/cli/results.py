"""A block of scored cases as CSV or as lines of JSON. Only a failed row is written in Python."""

import json
import re
from collections.abc import Mapping, Sequence

import orjson

from rankone.answers import Layout
from rankone.cases import Scores, headings
from rankone.errors import RankoneError
from rankone.texts import printable, spreadsheet_text

_NEEDS_QUOTES = re.compile(r'[,"\n]')
_PLAIN_COLUMN = re.compile(r"(?:(?:\w[\w .:/()+-]*+)?,)*+")  # cells that need no care at all

Kept = Sequence[Sequence[str]]  # [column, row]


def csv_header(keep: Sequence[str], layout: Layout) -> str:
    return ",".join(map(_cell, ["case", *keep, *headings(layout), "error"])) + "\n"


def csv_rows(
    first: int, _: Sequence[str], kept: Kept, scores: Scores, errors: Mapping[int, RankoneError]
) -> str:
    """`first` is the number of the first case."""
    count = len(scores.failures)
    numbers, ends = _spelt(scores).split("],["), ["\n"] * count
    for row, error in errors.items():
        numbers[row], ends[row] = "," * scores.layout.size, _cell(str(error)) + "\n"
    columns = map(str, range(first, first + count)), *map(_column, kept), numbers, ends
    return "".join(map(",".join, zip(*columns, strict=False)))


def json_rows(
    first: int, keep: Sequence[str], kept: Kept, scores: Scores, errors: Mapping[int, RankoneError]
) -> str:
    def members(names: Sequence[str], values: Sequence[str] = ()) -> str:
        keys = [json.dumps(name).replace("%", "%%") for name in names]
        return "{" + ", ".join(map("{}: {}".format, keys, values or ["%s"] * len(keys))) + "}"

    layout, width = scores.layout, len(scores.numbers)
    start = '{"case": %d, ' + f'"kept": {members(keep)}, ' * bool(keep)
    marginals = members(layout.names, list(map(members, layout.states)))
    template = f'{start}"marginals": {marginals}, "log_evidence": %s}}\n'
    labels = [
        range(first, first + len(scores.failures)),
        *(list(map(json.dumps, own)) for own in kept),
    ]
    cells = _spelt(scores).replace("],[", ",").split(",")
    numbers = [cells[column::width] for column in (*range(1, width), 0)]
    lines = list(map(template.__mod__, zip(*labels, *numbers, strict=False)))
    for row, error in errors.items():
        failure = json.dumps({"reason": error.reason, "message": str(error)})
        lines[row] = start % tuple(own[row] for own in labels) + f'"error": {failure}}}\n'
    return "".join(lines)


def _spelt(scores: Scores) -> str:
    """The numbers, with "],[" between rows. orjson spells them many times as fast as Python."""
    return orjson.dumps(scores.numbers.T.copy(), option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].decode()


def _column(cells: Sequence[str]) -> Sequence[str]:
    joined = ",".join(cells) + ","
    is_plain = joined.count(",") == len(cells) and _PLAIN_COLUMN.fullmatch(joined)
    return cells if is_plain else list(map(_cell, cells))


def _cell(text: str) -> str:
    text = spreadsheet_text(printable(text, allowed="\t\n"))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
