"""The Bayesian Interchange Format, as JavaBayes, bnlearn, aGrUM and pgmpy write it."""

import re
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rankone.formats.declarations import Declarations
from rankone.formats.scanner import Scanner, Syntax
from rankone.limits import ITEMS
from rankone.network import Network
from rankone.nodes import Table
from rankone.texts import quote

# A comment that is never closed stays in the text, to be refused there.
_SYNTAX = Syntax(r'[^"]*+', r"(?P<comment>//[^\n]*|/\*.*?\*/)|/\*.*")
_KEYWORD = re.compile(r"(?:network|variable|probability)\b|;", re.IGNORECASE)
_HEADING = _SYNTAX.up_to("{};")
_BEFORE_BAR = re.compile(_SYNTAX.up_to("|").pattern + r"(?=\|)")
_TYPE = re.compile(r"type\s+discrete\s*\[\s*(\d{1,18})\s*\]\s*\{(.*)\}\s*", re.DOTALL | re.I)
_PROPERTY = re.compile(r"property\b", re.IGNORECASE)
_FUNCTION = re.compile(r'property[\s"]+function\b', re.IGNORECASE)
_LINE = _SYNTAX.up_to("\n")
_WHOLE = re.compile(r"(table|default)\b", re.IGNORECASE)


def read(content: bytes) -> Network:
    scanner = Scanner.over(content, _SYNTAX)
    declarations = Declarations()
    blocks = []  # read last, since one may come before the variables that it names
    while not scanner.at_end():
        keyword = scanner.expect(_KEYWORD, "'network', 'variable' or 'probability'")[0].lower()
        if keyword == ";":
            continue
        heading = scanner.expect(_HEADING, "a name and a block")[0].strip()
        if keyword == "variable":
            name = _name(scanner, heading)
            declarations.declare(name, _states(scanner.block(), name))
        elif keyword == "probability":
            blocks.append((_family(scanner, heading), scanner.block()))
        else:
            scanner.block()
    for (name, *parents), block in blocks:
        table = _TableReader(block, declarations, name, parents).read()
        declarations.define(name, parents, Table(table))
    return declarations.network()


def _names(text: str, count: int) -> list[str]:
    """A list that should hold `count` names. Between commas, a bare name may hold spaces."""
    if '"' not in text and text.count(",") == count - 1:
        names = [name.strip() for name in text.split(",")]
        if all(names):
            return names
    return _SYNTAX.names(text)


def _name(scanner: Scanner, heading: str) -> str:
    names = _names(heading, 1)
    if len(names) != 1:
        raise scanner.unexpected("one variable's name")
    return names[0]


def _family(scanner: Scanner, heading: str) -> list[str]:
    """The node and its parents, from `(node | parent, parent)`. Bar and commas are optional."""
    family = _SYNTAX.names(heading[1:-1])
    if not (family and heading.startswith("(") and heading.endswith(")")):
        raise scanner.unexpected("'(node | parents)'")
    scanner.items.add(len(family))
    before_bar = _BEFORE_BAR.match(heading, 1)
    if before_bar and len(_SYNTAX.names(before_bar[0])) != 1:
        raise scanner.error(f"{quote(heading)} must name one node before the bar")
    return family


def _states(block: Scanner, name: str) -> list[str]:
    states: list[str] = []
    for statement in block.statements():
        if _PROPERTY.match(statement):
            continue
        declared = _TYPE.fullmatch(statement)
        if not declared or states:
            raise block.error(
                f"node {quote(name)} has {quote(statement)}, but only properties and one "
                "'type discrete [n] { states };' are supported"
            )
        count = int(declared[1])
        ITEMS.check(count, f"node {quote(name)}")
        states = _names(declared[2], count)
        if len(states) != count:
            raise block.error(f"node {quote(name)} declares {count} states but lists {len(states)}")
    return states


class _TableReader:
    """Fills one node's table from the `table`, `default` and labelled rows of its block."""

    def __init__(
        self, block: Scanner, declarations: Declarations, name: str, parents: list[str]
    ) -> None:
        self._block = block
        self._node = f"node {quote(name)}"
        self._parents = parents
        self._table = np.empty(declarations.reserve_table(name, parents))
        self._given = np.zeros(len(self._table), bool)
        self._default: NDArray[np.float64] | None = None
        self._indices = [declarations.indices(parent) for parent in parents]

    def read(self) -> NDArray[np.float64]:
        for statement in self._block.statements():
            if statement[0] == "(":
                self._read_row(statement)
            elif keyword := _WHOLE.match(statement):
                reader = self._read_table if keyword[0].lower() == "table" else self._read_default
                reader(statement[keyword.end() :])
            else:
                self._skip_property(statement)
        if self._default is not None:
            np.copyto(self._table, self._default, where=~self._given[:, None])
        elif not self._given.all():
            raise self._block.error(f"{self._node} {self._missing()}")
        return self._table.ravel()

    def _read_row(self, statement: str) -> None:
        text, _, run = statement[1:].rpartition(")")
        labels = _names(text, len(self._parents))
        if len(labels) != len(self._parents):
            raise self._block.error(
                f"the row {quote(statement)} of {self._node} must name one state for each of "
                f"its {len(self._parents)} parents, and end in ';'"
            )
        row = 0
        for parent, indices, label in zip(self._parents, self._indices, labels, strict=True):
            if label not in indices:
                raise self._block.error(
                    f"a row of {self._node} names {quote(label)}, "
                    f"which is not a state of {quote(parent)}"
                )
            row = row * len(indices) + indices[label]
        if self._given[row]:
            raise self._block.error(f"{self._node} has the row {quote(text)} twice")
        self._given[row] = True
        self._table[row] = self._numbers(run, self._table.shape[1], "a row")

    def _read_table(self, run: str) -> None:
        if self._given.any():
            raise self._block.error(f"{self._node} has a 'table' as well as other rows")
        values = self._numbers(run, self._table.size, "the table")
        self._table[:] = values.reshape(-1, len(self._table)).T  # the node's state is slowest
        self._given[:] = True

    def _read_default(self, run: str) -> None:
        if self._default is not None:
            raise self._block.error(f"{self._node} has two 'default' rows")
        self._default = self._numbers(run, self._table.shape[1], "the default row")

    def _skip_property(self, statement: str) -> None:
        if not _PROPERTY.match(statement):
            raise self._block.unexpected("'table', 'default', 'property' or a row")
        if _FUNCTION.match(statement):
            raise self._block.error(
                f"{self._node} has {quote(statement)}, a noisy-MAX dialect that leaves rows "
                "missing and is not supported: save full tables, or XDSL"
            )
        if not _LINE.fullmatch(statement.rstrip()):  # it may have swallowed a row
            raise self._block.error(f"a property of {self._node} does not end in ';' on its line")

    def _numbers(self, run: str, count: int, part: str) -> NDArray[np.float64]:
        values = self._block.numbers(run.replace(",", " "))
        if len(values) != count:
            raise self._block.error(
                f"{part} of {self._node} has {len(values)} numbers, but needs {count}"
            )
        return values

    def _missing(self) -> str:
        if not self._given.any():
            return "has no probabilities"
        row = int(self._given.argmin())
        labels = []
        for indices in reversed(self._indices):
            row, state = divmod(row, len(indices))
            labels.append(next(islice(indices, state, None)))
        return f"is missing the row {quote(', '.join(reversed(labels)))}, and has no 'default'"
