"""The models that a caller can bring: a served name, a file, or a network built in code."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from google.protobuf import json_format
from google.protobuf.message import Message
from numpy.typing import ArrayLike

from rankone.v1 import inference_pb2 as pb
from rankone_client.errors import InvalidInput


class Source(NamedTuple):
    """A model as requests carry it. It never changes."""

    key: str | bytes  # the served name, or a digest of inline content
    content: pb.Network | pb.ModelFile | None = None

    def write(self, request: Any) -> None:
        if self.content is None:
            request.model = self.key
        elif isinstance(self.content, pb.Network):
            request.network.CopyFrom(self.content)
        else:
            request.file.CopyFrom(self.content)


class ModelFile:
    """A model as another program saved it. The extension of `name` gives the format."""

    def __init__(self, name: str, content: bytes) -> None:
        message = pb.ModelFile(name=name, content=content)
        self.source = Source(_digest(message), message)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        return cls(Path(path).name, Path(path).read_bytes())


class Network:
    """A Bayesian network, built a node at a time in any order. The server validates it.

    A node's states are "false" and "true" unless given. Of two states the second is "on".
    """

    def __init__(self, message: pb.Network | None = None) -> None:
        self._message = pb.Network(nodes=message.nodes if message else ())
        self._source: Source | None = None

    def prior(self, name: str, probability: float) -> Self:
        """Adds a binary node with no parents that is true with this probability."""
        return self.table(name, [1 - probability, probability])

    def table(
        self, name: str, values: ArrayLike, parents: Sequence[str] = (), states: Sequence[str] = ()
    ) -> Self:
        """Adds a full table, flat or indexed as `values[first parent]...[own state]`."""
        return self._add(name, parents, states, table=pb.Values(values=numbers(values)))

    def count(
        self,
        name: str,
        parents: Sequence[str],
        *,
        exactly: int | None = None,
        at_least: int | None = None,
        by_count: ArrayLike | None = None,
        sensitivity: ArrayLike = (),
        specificity: ArrayLike = (),
        states: Sequence[str] = (),
    ) -> Self:
        """Adds a node that depends on the sum of its parents, or with no rule is that sum.

        `by_count[n]` is the node's distribution when the sum is n. `sensitivity` and
        `specificity` are one number for all parents or one for each.
        """
        rows = None if by_count is None else pb.Values(values=numbers(by_count))
        rules: dict[str, Any] = {"exactly": exactly, "at_least": at_least, "by_count": rows}
        if sum(rule is not None for rule in rules.values()) > 1:
            raise InvalidInput(
                f"node {name!r}: give only one of exactly, at_least and by_count", "INVALID_MODEL"
            )
        count = pb.Count(
            sensitivity=numbers(sensitivity), specificity=numbers(specificity), **rules
        )
        return self._add(name, parents, states, count=count)

    def noisy_or(
        self, name: str, links: Mapping[str, float], leak: float = 0, states: Sequence[str] = ()
    ) -> Self:
        """Adds a node that each true parent makes true with its link's chance, as does the leak."""
        gate = pb.NoisyOr(links=links.values(), leak=leak)
        return self._add(name, list(links), states, noisy_or=gate)

    def noisy_and(
        self, name: str, links: Mapping[str, float], leak: float = 0, states: Sequence[str] = ()
    ) -> Self:
        """Adds the mirror of a noisy-OR: each false parent, and the leak, may make it false."""
        gate = pb.NoisyAnd(links=links.values(), leak=leak)
        return self._add(name, list(links), states, noisy_and=gate)

    def noisy_max(
        self,
        name: str,
        links: Mapping[str, ArrayLike],
        leak: ArrayLike = (),
        states: Sequence[str] = (),
    ) -> Self:
        """Adds a node that takes the highest of the states that its parents and the leak draw.

        `links[parent][its state]` and `leak` are distributions over the node's states.
        """
        draws = [pb.Values(values=numbers(rows)) for rows in links.values()]
        gate = pb.NoisyMax(links=draws, leak=numbers(leak))
        return self._add(name, list(links), states, noisy_max=gate)

    def to_message(self) -> pb.Network:
        """A copy of the network as its protobuf message."""
        return pb.Network(nodes=self._message.nodes)

    def to_json(self) -> str:
        """The text of a `.json` model file."""
        return json_format.MessageToJson(self._message, preserving_proto_field_name=True)

    @property
    def source(self) -> Source:
        if self._source is None:
            self._source = Source(_digest(self._message), self.to_message())
        return self._source

    def _add(self, name: str, parents: Sequence[str], states: Sequence[str], **kind: Any) -> Self:
        self._message.nodes.append(
            pb.Node(name=name, parents=names(parents), states=names(states), **kind)
        )
        self._source = None
        return self


# A string is a served name or a model id, never a path.
Model: TypeAlias = str | os.PathLike[str] | ModelFile | Network


def source_of(model: Model) -> Source:
    if isinstance(model, str):
        return Source(model)
    if isinstance(model, ModelFile | Network):
        return model.source
    return ModelFile.read(model).source


def numbers(values: ArrayLike) -> list[float]:
    """Any number or nest of numbers as a flat list, the last index fastest."""
    flat: list[float] = np.asarray(values, np.float64).ravel().tolist()
    return flat


def names(given: Sequence[str]) -> tuple[str, ...]:
    """Takes a lone string for one name, where protobuf would take it for its letters."""
    return (given,) if isinstance(given, str) else tuple(given)


def _digest(message: Message) -> bytes:
    return hashlib.sha256(message.SerializeToString()).digest()
