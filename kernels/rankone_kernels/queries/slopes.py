"""From a gradient in a model's values to the slope in each of its parameters."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rankone.results import Parameter
from rankone_kernels.encodings.parameters import Parameters, describe
from rankone_kernels.model import Model
from rankone_kernels.native.jit import Floats, Ints, kernel


@kernel
def slopes_of(parameters: Parameters, values: Floats, moving: Ints, gaps: Floats) -> Floats:
    """As each parameter rises, the rest of its row falls in proportion, or evenly from zeros."""
    places, starts = parameters.places, parameters.row_starts
    slopes, gradient = np.zeros(len(parameters.values) + 1), np.zeros(len(values))
    is_done = np.zeros(len(starts), np.bool_)
    for index in range(len(moving)):
        gradient[moving[index]] = gaps[index]
    for place in moving:
        row = parameters.row_of[place]
        if row < 0 or is_done[row]:
            continue
        first, end, is_done[row] = starts[row], starts[row + 1], True
        # The sums leave out the largest entry, which would swamp the others where it is near 1.
        top, is_level = first, True
        for at in range(first, end):
            top = at if values[places[at]] > values[places[top]] else top
            is_level &= gradient[places[at]] == gradient[places[first]]
        if is_level:
            continue
        mass = moment = plain = 0.0
        for at in range(first, end):
            if at != top:
                value, slope = values[places[at]], gradient[places[at]]
                mass, moment, plain = mass + value, moment + value * slope, plain + slope
        for at in range(first, end):
            value, slope = values[places[at]], gradient[places[at]]
            if at == top:
                rest = moment / mass if mass else plain / (end - first - 1)
            else:
                largest = values[places[top]]
                rest = moment - value * slope + largest * gradient[places[top]]
                rest /= mass - value + largest
            slopes[parameters.owners[at]] += slope - rest
    return slopes[:-1]


class Steepest(Sequence[Parameter]):
    """Each is described only when it is read, since a large model has a million."""

    def __init__(
        self, model: Model, parameters: Parameters, slopes: Floats, count: int | None
    ) -> None:
        self._nodes, self._vocabulary = model.network.nodes, model.vocabulary
        self._firsts, self._values, self._slopes = parameters.firsts, parameters.values, slopes
        self._count = min(count or len(slopes), len(slopes))
        moving = (slopes != 0).nonzero()[0]
        self._moving: Ints = moving[(-abs(slopes[moving])).argsort()]

    @cached_property
    def _order(self) -> Ints:
        if len(self._moving) >= self._count:
            return self._moving[: self._count]
        return np.append(self._moving, (self._slopes == 0).nonzero())[: self._count]

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Any:
        return iter(self[:])

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._listed(self._order[[index]])[0]
        return self._listed(self._order[index])

    def _listed(self, chosen: Ints) -> list[Parameter]:
        names, states = self._vocabulary.names, self._vocabulary.variables
        owners = self._firsts.searchsorted(chosen, side="right") - 1
        columns = owners, chosen - self._firsts[owners], self._values[chosen], self._slopes[chosen]
        listed = []
        for owner, place, value, slope in zip(*(own.tolist() for own in columns), strict=True):
            node = self._nodes[names[owner]]
            text = describe(node, place, [states[name] for name in (*node.parents, node.name)])
            listed.append(Parameter(node.name, place, text, value, slope))
        return listed
