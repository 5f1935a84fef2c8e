"""The ways in which a model arrives, each with the id of its content and a way to load it."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from rankone.v1 import inference_pb2 as pb
from rankone_kernels.model import Model
from rankone_kernels.nodes import Field, Node
from rankone_kernels.query import Budget, CancelFlag
from rankone_server import metrics
from rankone_server.formats import model_name
from rankone_server.formats.network import nodes_of
from rankone_server.parsing import parse
from rankone_server.solvers import LoadedModel

ID_PREFIX = "sha256/"  # no file's name has a slash
_ID_DIGITS = 40
_QUICK_NETWORK_BYTES = 32 << 10
_PREPARING_BYTES = 256 << 20


class Content(NamedTuple):
    """A model that has not been read yet."""

    id: str
    quick: bool  # it loads in a few milliseconds
    read: Callable[[CancelFlag], list[Node] | Field]

    def load(self, cancel: CancelFlag, name: str = "") -> LoadedModel:
        """Builds the model, to be served under `name` if there is one. It blocks."""
        result = "error"
        try:
            read = self.read(cancel)
            model = Model.from_field(read) if isinstance(read, Field) else Model.from_nodes(read)
            if name:  # a served model will be asked often
                model.prepare(Budget(memory=_PREPARING_BYTES, cancel=cancel))
            loaded = LoadedModel(model, self.id, name)
            result = "ok"
            return loaded
        finally:
            metrics.MODEL_LOADS.labels("folder" if name else "inline", result).inc()


def source_of(
    request: pb.InferRequest | pb.BatchInferRequest | pb.GetModelRequest,
) -> str | Content | None:
    """The name or id that a request gives, or the model that it carries."""
    kind = request.WhichOneof("source")
    if kind is None:
        return None
    if kind == "model":
        return request.model
    if kind == "network":
        return network_content(request.network)
    return file_content(request.file.name, request.file.content)


def network_content(network: pb.Network) -> Content:
    data = network.SerializeToString()
    quick = len(data) <= _QUICK_NETWORK_BYTES
    return Content(_digest("network", data), quick, lambda _: nodes_of(network))


def file_content(name: str, data: bytes) -> Content:
    # Of the name, only the extensions decide what the bytes mean.
    kind = "file" + name.removeprefix(model_name(name) or "").lower()
    return Content(_digest(kind, data), False, lambda cancel: parse(name, data, cancel))


def _digest(kind: str, data: bytes) -> str:
    digest = hashlib.sha256(ascii(kind).encode())
    digest.update(data)
    return ID_PREFIX + digest.hexdigest()[:_ID_DIGITS]
