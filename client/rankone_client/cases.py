"""CSV files of cases. The header is found by the variables that it names."""

import csv
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rankone_client.errors import InvalidInput
from rankone_client.texts import listing, open_text
from rankone_client.vocabulary import Spellings, Vocabulary

_reader = functools.partial(csv.reader, skipinitialspace=True)
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20  # lines


class Case(NamedTuple):
    """The evidence of one row or sample, or why it has none."""

    evidence: dict[str, str] | InvalidInput
    kept: Sequence[str] = ()  # the cells to copy to the output


class CaseFile:
    """A CSV file with a variable a column and a case a row, read a row at a time."""

    def __init__(
        self,
        path: Path,
        vocabulary: Vocabulary,
        keep: Sequence[str] = (),
        missing: Collection[str] = (),
    ) -> None:
        self._path = path
        self._vocabulary = vocabulary
        self._missing = {"", *missing}
        self.share_read = 0.0  # of the file, roughly
        with open_text(path) as file:
            top = list(itertools.islice(file, _HEADER_WITHIN))
            self._titles, self._delimiter, header = _find_header(top, vocabulary)
            self._columns = self._variable_columns(header, {_column(header, name) for name in keep})
        self._width = len(header)
        others = sorted(set(range(self._width)) - set(self._columns.values()))
        self._kept = [place for place in others if header[place]]
        self.kept = [header[place] for place in self._kept]  # the columns that are not evidence
        # Spreadsheets leave nameless columns at the end, and pandas an index at the start.
        self._nameless = [place for place in others if place and not header[place]]

    def __iter__(self) -> Iterator[Case]:
        with open_text(self._path) as file:
            lines = itertools.islice(self._counted(file), self._titles, None)
            rows = _reader(lines, delimiter=self._delimiter, strict=True)
            for position in itertools.count():
                line = self._titles + rows.line_num + 1
                try:
                    cells = next(rows)
                except StopIteration:
                    return
                except csv.Error as error:
                    fault = InvalidInput(
                        f"line {line} is not valid CSV: {error}", "INVALID_EVIDENCE"
                    )
                    if not position or self._titles + rows.line_num > line:
                        raise fault from None  # an open quote has swallowed other rows
                    yield Case(fault, [""] * len(self._kept))
                    continue
                if position and not self._is_blank(cells):
                    yield self._case(cells, line)

    def _is_blank(self, cells: list[str]) -> bool:
        """A row of empty cells observes nothing, but is no case at all where cases have labels."""
        return not "".join(cells).strip() and (bool(self._kept) or len(cells) < min(self._width, 2))

    def _counted(self, lines: Iterable[str]) -> Iterator[str]:
        size = self._path.stat().st_size
        for line in lines:
            self.share_read += len(line) / size
            yield line

    def _variable_columns(self, header: Sequence[str], others: set[int]) -> dict[str, int]:
        """Refuses what looks like a misspelt variable, unless its place is among `others`."""
        names = self._vocabulary.names
        columns: dict[str, int] = {}
        for place, name in enumerate(header):
            if not name or place in others:
                continue
            if (variable := names.find(name)) is None:
                if close := names.near(name):
                    raise InvalidInput(
                        f"column {place + 1}, {name!r}, is not a variable but is close to"
                        f" {listing(close)}: correct it, or pass --keep {name!r}"
                    )
            elif columns.setdefault(variable, place) != place:
                raise InvalidInput(
                    f"columns {columns[variable] + 1} and {place + 1} are both {variable!r}"
                )
        return columns

    def _case(self, cells: list[str], line: int) -> Case:
        kept = [cells[place] if place < len(cells) else "" for place in self._kept]
        try:
            return Case(self._evidence(cells), kept)
        except InvalidInput as error:
            return Case(InvalidInput(f"line {line}: {error}", error.reason), kept)

    def _evidence(self, cells: list[str]) -> dict[str, str]:
        if len(cells) <= max(self._columns.values(), default=0):
            raise InvalidInput(f"the row has {len(cells)} cells, but the header has {self._width}")
        for place in (*self._nameless, *range(self._width, len(cells))):
            if place < len(cells) and cells[place].strip():
                raise InvalidInput(f"{cells[place]!r} is in column {place + 1}, which has no name")
        return {
            variable: self._vocabulary.state(variable, cells[place])
            for variable, place in self._columns.items()
            if cells[place].strip() not in self._missing
        }


def _find_header(lines: Sequence[str], vocabulary: Vocabulary) -> tuple[int, str, list[str]]:
    """The first line that names variables, and the delimiter under which it names the most."""

    def score(cells: list[str]) -> int:
        return sum(vocabulary.names.find(cell) is not None for cell in cells if cell)

    candidates = []
    for skipped in range(len(lines)):
        try:
            splits = {mark: next(_reader(lines[skipped:], delimiter=mark)) for mark in _DELIMITERS}
        except csv.Error as error:
            raise InvalidInput(f"line {skipped + 1} is not valid CSV: {error}") from None
        delimiter, cells = max(splits.items(), key=lambda split: score(split[1]))
        if score(cells):
            candidates.append((skipped, delimiter, [cell.strip() for cell in cells]))
    if not candidates:
        raise InvalidInput(
            f"no header names any of the model's variables, {listing(vocabulary.variables)}"
        )
    # A title may happen to be a variable's name, but it is alone on its line.
    return next((each for each in candidates if sum(map(bool, each[2])) > 1), candidates[0])


def _column(header: Sequence[str], name: str) -> int:
    if (found := Spellings(header).find(name)) is None:
        raise InvalidInput(f"there is no column {name!r} to keep, only {listing(header)}")
    return header.index(found)
