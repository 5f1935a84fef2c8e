"""The sample files, and ways to read them with edits."""

from pathlib import Path

import numpy as np
import pytest

import rankone
from rankone import ModelFile, Network, Node, Table
from rankone.errors import InvalidModel
from tests.naive import Field

FOLDER = Path(__file__).parent / "samples"
SAMPLES = sorted(path.name for path in FOLDER.iterdir())

FLOW = [0.99, 0.01, 0.8, 0.2, 0.25, 0.75, 0, 1, 0, 1, 0, 1]
PUMP = [
    Node("power", Table([0.9, 0.1]), [], ["on", "off"]),
    Node("filter", Table([0.7, 0.2, 0.1]), [], ["clean", "worn", "blocked"]),
    Node("flow", Table(FLOW), ["power", "filter"], ["normal", "low"]),
]
PUMP_FIELD = Field([2, 3, 2], [[0], [1], [0, 1, 2]], [[0.9, 0.1], [0.7, 0.2, 0.1], FLOW])


def plain(value):
    """The same model with lists for arrays, so that == compares it."""
    if isinstance(value, Network) and value.factors:
        sizes = [len(node.states) for node in value.nodes.values()]
        scopes = [list(map(int, factor.variables)) for factor in value.factors]
        return plain(Field(sizes, scopes, [factor.values for factor in value.factors]))
    if isinstance(value, Network):
        return plain(list(value.nodes.values()))
    if isinstance(value, np.ndarray):
        return value.tolist()
    if hasattr(value, "_fields"):
        return type(value)(*map(plain, value))
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def edited(sample, *edits):
    """A sample's text after each (old, new) replacement."""
    text = (FOLDER / sample).read_text(encoding="utf-8")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


def read(name, content):
    return plain(
        rankone.read(ModelFile(name, content.encode() if isinstance(content, str) else content))
    )


def read_edited(sample, *edits):
    return read(sample, edited(sample, *edits))


def refusal(name, content):
    with pytest.raises(InvalidModel) as caught:
        read(name, content)
    return str(caught.value)
