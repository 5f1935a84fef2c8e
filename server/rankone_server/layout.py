"""Where the probabilities of a network's answer go among the bytes of an InferResponse."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rankone.v1 import inference_pb2 as pb
from rankone_server import wire

_DOUBLE = 8


class Variables:
    """The names of a model's variables and states, serialised once."""

    def __init__(self, names: Sequence[str], states: Sequence[Sequence[str]]) -> None:
        self.sizes = [len(own) for own in states]
        # A Marginal starts with the fields of a Variable.
        labels = [
            pb.Variable(name=name, states=own).SerializeToString()
            for name, own in zip(names, states, strict=True)
        ]
        self.info = b"".join(
            wire.field(pb.ModelInfo.VARIABLES_FIELD_NUMBER, label) for label in labels
        )
        # Each ends with the room for its probabilities.
        self.blank_marginals = [
            wire.field(
                pb.InferResponse.MARGINALS_FIELD_NUMBER,
                label + wire.field(pb.Marginal.PROBABILITIES_FIELD_NUMBER, bytes(_DOUBLE * size)),
            )
            for label, size in zip(labels, self.sizes, strict=True)
        ]


class Layout:
    """The answer for these targets (None for all), packed or named.

    Its size is known at once, so that one too large is refused before anything is built.
    """

    def __init__(self, variables: Variables, targets: tuple[int, ...] | None, packed: bool) -> None:
        self.targets = targets
        self._packed = packed
        chosen = range(len(variables.sizes)) if targets is None else targets
        self._sizes = [variables.sizes[target] for target in chosen]
        self._blanks = [] if packed else [variables.blank_marginals[target] for target in chosen]
        self.nbytes = _DOUBLE * sum(self._sizes) if packed else sum(map(len, self._blanks))
        self._header = wire.header(pb.InferResponse.PROBABILITIES_FIELD_NUMBER, self.nbytes)

    def encode(self, probabilities: NDArray[np.float64]) -> bytes | bytearray:
        """The response's `probabilities` or its `marginals`."""
        if self._packed:
            return self._header + probabilities.tobytes()
        blank, offsets = self._template
        filled = bytearray(blank)
        # A view with a double starting at every byte, since the fields are not aligned.
        np.ndarray(len(filled) - _DOUBLE + 1, "<f8", filled, 0, (1,))[offsets] = probabilities
        return filled

    @cached_property
    def _template(self) -> tuple[bytes, NDArray[np.int64]]:
        """The marginals with zeros, and the offset of each probability in them."""
        sizes = np.array(self._sizes, np.int64)
        lengths = np.array([len(blank) for blank in self._blanks], np.int64)
        other_bytes_before = np.repeat(np.cumsum(lengths - _DOUBLE * sizes), sizes)
        offsets = other_bytes_before + _DOUBLE * np.arange(len(other_bytes_before))
        return b"".join(self._blanks), offsets
