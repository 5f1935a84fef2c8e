"""Readers of model files, one module a format."""

from rankone_kernels.errors import InvalidModel
from rankone_kernels.nodes import Field, Node
from rankone_server.formats import network

_READERS = {"json": network.read}


def model_name(file_name: str) -> str | None:
    """The name without its extensions, or None if it is not a model file's."""
    stem, _, extension = file_name.rpartition(".")
    return stem if stem and extension.lower() in _READERS else None


def read_model(name: str, content: bytes) -> list[Node] | Field:
    """Reads a file in the format that its name gives."""
    if model_name(name) is None:
        raise InvalidModel(f"{name!r} does not end in the extension of a model format")
    return _READERS[name.rpartition(".")[2].lower()](content)
