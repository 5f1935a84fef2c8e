"""XMLBIF 0.3, as JavaBayes, Weka, aGrUM and pgmpy write it."""

from rankone.formats.declarations import Declarations
from rankone.formats.elements import Element
from rankone.network import Network
from rankone.nodes import Table
from rankone.texts import quote

_CHANCE_TYPES = ("nature", "chance", "discrete")


def network_of(root: Element) -> Network:
    network = root.one("network")
    if older := network.all("probability"):
        raise older[0].error(
            "<probability> belongs to XMLBIF before 0.3, which orders tables differently and is "
            "not supported"
        )
    network.allow_only(("name", "property", "variable", "definition"))
    declarations = Declarations()
    for variable in network.all("variable"):
        _declare(variable, declarations)
    for definition in network.all("definition"):
        definition.allow_only(("for", "given", "table", "property"))
        name = definition.one("for").text().strip()
        parents = _texts(definition, "given")
        declarations.reserve_table(name, parents)
        declarations.define(name, parents, Table(definition.one("table").numbers()))
    return declarations.network()


def _declare(variable: Element, declarations: Declarations) -> None:
    name = variable.one("name").text().strip()
    kind = variable.attributes.get("type", "nature")
    if kind.lower() not in _CHANCE_TYPES:
        raise variable.error(
            f"node {quote(name)} has the type {quote(kind)}, but only chance nodes are supported"
        )
    variable.allow_only(("name", "outcome", "property", "obs"))
    declarations.declare(name, _texts(variable, "outcome"))


def _texts(element: Element, tag: str) -> list[str]:
    return [child.text().strip() for child in element.all(tag)]
