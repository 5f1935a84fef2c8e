"""Hugin's NET language, as Hugin, SamIam, GeNIe, bnlearn and others write it."""

import re
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rankone.formats.declarations import Declarations
from rankone.formats.scanner import Scanner, Syntax
from rankone.network import Network
from rankone.nodes import Table
from rankone.texts import quote

_SYNTAX = Syntax(r'(?:[^"\\]++|\\.?)*+', r"(?P<comment>%[^\n]*)")
_CLASS = re.compile(r"class\s++[^\s{]*")
_KEYWORD = re.compile(r"(?:net|(?:discrete\s++)?node|potential)\b|;")
_UNSUPPORTED = re.compile(
    r"(?:discrete\s++)?(continuous|decision|utility|function|instance|temporal)\s++"
    r"(?:(?:node|clone)\s++)?([^\s{:;]*)"
)
_ATTRIBUTE = re.compile(r'([^\s={};"]++)\s*+=')
_NAME = re.compile(r'"[^"]*+"|[^\s{};"]+')
_FAMILY = re.compile(r"\(([^|(){}]*+)\|?([^|(){}]*+)\)")
_LIST = re.compile(rf"\(({_SYNTAX.up_to('()').pattern})\)", re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\])')
_EMPTY_LIST = re.compile(r"[\s(),]*")


def read(content: bytes) -> Network:
    scanner = _network(Scanner.over(content, _SYNTAX))
    declarations = Declarations()
    potentials = []  # read last, since one may come before the nodes that it names
    while not scanner.at_end():
        if scanner.accept(_ATTRIBUTE):
            scanner.statement()
            continue
        if found := scanner.accept(_UNSUPPORTED):
            raise scanner.error(
                f"{found[1]} node {quote(found[2])} is not supported: only discrete chance "
                "nodes are"
            )
        keyword = scanner.expect(_KEYWORD, "'net', 'node' or 'potential'")[0]
        if keyword == "net":
            scanner.block()
        elif keyword == "potential":
            potentials.append((_family(scanner), scanner.block()))
        elif keyword != ";":
            name = scanner.expect(_NAME, "a node's name")[0].strip('"')
            declarations.declare(name, _states(scanner.block()))
    for (name, *parents), block in potentials:
        declarations.reserve_table(name, parents)
        declarations.define(name, parents, Table(_data(block, name)))
    return declarations.network()


def _network(scanner: Scanner) -> Scanner:
    """The part of the file that holds the nodes. A lone class is a plain network."""
    if not scanner.accept(_CLASS):
        return scanner
    body = scanner.block()
    if not scanner.at_end():
        raise scanner.error("a file with more than one class is not supported")
    return body


def _family(scanner: Scanner) -> list[str]:
    found = scanner.expect(_FAMILY, "'(node | parents)'")
    heads, parents = _SYNTAX.names(found[1]), _SYNTAX.names(found[2])
    if len(heads) != 1:
        raise scanner.error(
            f"the potential {quote(found[0])} must name one node before the bar: joint "
            "potentials are not supported"
        )
    scanner.items.add(len(parents))
    return heads + parents


def _attributes(block: Scanner, *wanted: str) -> dict[str, Scanner]:
    """For each wanted attribute that the block has, a scanner at its value."""
    values = {}
    for statement in block.statements():
        found = _ATTRIBUTE.match(statement)
        if not found:
            raise block.unexpected("'attribute = value;'")
        if found[1] in values:
            raise block.error(f"the attribute {quote(found[1])} is given twice")
        if found[1] in wanted:
            values[found[1]] = block.part(block.start + found.end(), block.position)
    return values


def _list(value: Scanner | None) -> list[str]:
    if value is None:
        return []
    found = value.accept(_LIST)
    if not found or value.statement().strip():
        raise value.error("expected one list in brackets, and then ';'")
    return [_ESCAPE.sub(r"\1", name) if "\\" in name else name for name in _SYNTAX.names(found[1])]


def _states(block: Scanner) -> list[str]:
    """The states' labels. Hugin leaves them blank where a node's subtype names its states."""
    attributes = _attributes(block, "states", "subtype", "state_values")
    labels = _list(attributes.get("states"))
    if any(labels):
        return labels
    subtype = attributes["subtype"].statement().strip() if "subtype" in attributes else "label"
    values = _list(attributes.get("state_values"))
    if subtype == "boolean":
        return ["false", "true"]
    if subtype == "interval" and values:
        return [f"{low}-{high}" for low, high in pairwise(values)]
    return values or [str(index) for index in range(len(labels))]


def _data(block: Scanner, name: str) -> NDArray[np.float64]:
    attributes = _attributes(block, "data", "model_data")
    expressions = attributes.get("model_data")
    if expressions and not _EMPTY_LIST.fullmatch(expressions.statement()):
        raise expressions.error(
            f"node {quote(name)} is defined by 'model_data' expressions, which are not "
            "supported: save it as a table of numbers"
        )
    if "data" not in attributes:
        raise block.error(f"the potential of node {quote(name)} has no 'data'")
    data = attributes["data"]
    run = data.statement()
    if run.count("(") != run.count(")"):
        raise data.error(f"the brackets in the data of node {quote(name)} do not match")
    return data.numbers(run.replace("(", " ").replace(")", " ").replace(",", " "))
