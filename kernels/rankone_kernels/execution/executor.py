"""What every route does: run a plan on given values, in doubles and if need be wider."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rankone.answers import Cost, Route
from rankone_kernels.budget import Budget
from rankone_kernels.execution.numbers import WIDE, WIDE_BITS, widen
from rankone_kernels.native.intrinsics import UNDERFLOW
from rankone_kernels.native.jit import Array, Ints


class Outcome(NamedTuple):
    """The sum of products is `mantissa` · 2^`exponent`."""

    weights: Array  # each value's part in `mantissa`; defined for the wanted factors only
    mantissa: complex
    exponent: int
    lost: int  # UNDERFLOW and OVERFLOW

    @property
    def log_total(self) -> float:
        size = abs(self.mantissa)
        return math.log(size) + self.exponent * math.log(2) if size else -math.inf


class Executor(ABC):
    """A plan made ready to run."""

    route: Route
    cost: Cost
    complex_work: float  # of one more run, on complex numbers

    @abstractmethod
    def run(self, values: Array, budget: Budget, weighed: bool = True) -> Outcome:
        """Both passes, in the kind of number that `values` has.

        Unless `weighed`, the weights are the bare gradients, which only dense tables have at zeros.
        """

    def evaluate(
        self,
        values: Array,
        powers: Ints,
        budget: Budget,
        harmless: Callable[[Outcome], bool] = lambda _: False,
        weighed: bool = True,
    ) -> Outcome:
        """Runs in doubles, and again with an exponent for each entry if those lost range.

        `harmless` may tell that an underflow changed nothing. Signed values run only once.
        """
        doubles, in_range = values, True
        if powers.any():
            with np.errstate(all="ignore"):
                doubles = values * np.ldexp(1.0, powers)
            in_range = bool((np.abs(doubles[values != 0]) > 1e-300).all())
        if in_range or _signed(values):
            outcome = self.run(doubles, budget, weighed)
            if not outcome.lost or _signed(values):
                return outcome
            if outcome.lost == UNDERFLOW and harmless(outcome):
                return outcome
        return self.run(widen(values, powers), budget, weighed)


def _signed(values: Array) -> bool:
    return np.iscomplexobj(values) or bool((values < 0).any())


def outcome_of(weights: Array, root: Array, exponent: int, lost: int) -> Outcome:
    """Wide numbers become doubles again, as multiples of the root's power of two."""
    if weights.dtype != WIDE:
        return Outcome(weights, root.item(), exponent, lost)
    exponent = root["exponent"].item()
    if root["mantissa"] == 0:  # gradients need not be
        exponent = int(weights["exponent"][weights["mantissa"] != 0].max(initial=-(2**40)))
    with np.errstate(all="ignore"):  # the weights of unwanted factors are not set
        steps = (weights["exponent"] - exponent).clip(-8, 8)
        mantissa, bits = math.frexp(root["mantissa"].item())
        doubles = np.ldexp(weights["mantissa"], WIDE_BITS * steps - bits)
    return Outcome(doubles, mantissa, WIDE_BITS * exponent + bits, 0)
