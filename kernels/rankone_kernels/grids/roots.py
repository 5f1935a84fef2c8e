"""The mine total in rank-one form, which keeps it out of every table.

Multiply the odds of each cell by z, and the sum over all placements is a polynomial Z(z) whose
coefficient of z^M is the sum over those with M mines. That coefficient is a mean of Z over N roots
of unity. The odds are first tilted until M is a likely total. Then Chernoff bounds say how small N
may be, and the free cells, whose own factor decays fast, say how few of the roots matter.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from rankone_kernels.contraction.runner import Runner
from rankone_kernels.factors import Factors
from rankone_kernels.grids.problem import Problem, Solution, Unsatisfiable
from rankone_kernels.jit import Array
from rankone_kernels.planning.search import over_budget
from rankone_kernels.query import Budget, Method

TYPICAL_RUNS = 30
_ERROR = 1e-14  # of aliasing and of the roots left out, relative to the smallest weight
_LEAST_RATIO = 1e-4  # a weight that the total shrinks more might be zero, which rounding hides
_TILTS, _LEAST_VARIANCE = 20, 0.01


class _Point(NamedTuple):
    log_sum: complex  # of Z(z) / z^M
    weights: Array  # of the groups' entries, times Z(z) / z^M / exp(log_sum)
    free_chance: complex


class _Polynomial:
    def __init__(
        self,
        problem: Problem,
        factors: Factors,
        runner: Runner,
        odds: float,
        mines: int,
        budget: Budget,
    ) -> None:
        self.free, self.mines, self._odds = problem.free, mines, odds
        self._factors, self._runner, self._budget = factors, runner, budget
        groups = factors.tables[: problem.groups]
        self._firsts, sizes = groups["first_value"], groups["size"].astype(np.int64)
        self._held = np.arange(sizes.sum()) - self._firsts.repeat(sizes)
        self._runs, self._counts_placements = 0, problem.counts_placements

    def afford(self, runs: int) -> None:
        cost = self._runner.cost._replace(work=(self._runs + runs) * self._runner.complex_work)
        if cost.work > self._budget.work:
            raise over_budget(cost, self._budget)

    def at(self, log_z: complex) -> _Point:
        self.afford(1)
        self._runs += 1
        z = cmath.exp(log_z) if log_z.imag else math.exp(log_z.real)
        values, count = self._factors.values, len(self._held)
        values = np.concatenate([values[:count] * (z ** np.arange(9))[self._held], values[count:]])
        outcome = self._runner.evaluate(values, self._factors.powers, self._budget)
        if outcome.mantissa == 0 and not log_z.imag:
            raise Unsatisfiable
        # At a root Z may vanish while its parts do not, so nothing is divided by it.
        scale, odds = 1.0 if log_z.imag else outcome.mantissa, self._odds * z
        log_sum = cmath.log(scale) + outcome.exponent * math.log(2) - self.mines * log_z
        log_sum += self.free * cmath.log(1 + odds) if self.free else 0
        # Z(z) / z^M is at least the weight of one placement of M mines, if there is any.
        if (
            self._counts_placements
            and not log_z.imag
            and log_sum.real < self.mines * math.log(self._odds) - 1
        ):
            raise Unsatisfiable
        free_chance = odds / (1 + odds) * outcome.mantissa / scale if self.free else 0
        weights = np.append(outcome.weights[:count], outcome.mantissa) / scale
        return _Point(log_sum, weights, free_chance)

    def excess(self, point: _Point) -> float:
        """By how much the mean total passes the known one."""
        mean = point.weights[:-1].real @ self._held + self.free * point.free_chance.real
        return float(mean) - self.mines

    def variance(self, point: _Point) -> float:
        """That of the total if the groups were independent."""
        mines, chance = point.weights[:-1].real * self._held, point.free_chance.real
        means = np.add.reduceat(mines, self._firsts) if len(mines) else mines
        return float(mines @ self._held - means @ means + self.free * chance * (1 - chance))


def _tilt(polynomial: _Polynomial) -> tuple[float, _Point, float] | None:
    """A log z at which the known total is within a deviation of the mean, and the variance."""
    tilt, point = 0.0, polynomial.at(0.0)
    excess, variance = polynomial.excess(point), max(polynomial.variance(point), _LEAST_VARIANCE)
    for _ in range(_TILTS):
        if not math.isfinite(excess + variance):
            break
        step = -math.copysign(min(max(abs(excess) / variance, 0.1 / variance**0.5), 2.0), excess)
        tilt, before = tilt + step, excess
        point = polynomial.at(tilt)
        excess = polynomial.excess(point)
        variance = max((excess - before) / step, _LEAST_VARIANCE)
        if excess**2 <= variance / 2:
            return tilt, point, variance
    return None


def _period(
    polynomial: _Polynomial, tilt: float, centre: _Point, variance: float, nats: float
) -> int:
    """A distance from the known total that the total reaches with a chance below e^−nats."""
    slope = min(math.sqrt(2 * nats / variance), 4.0)
    rises = [polynomial.at(tilt + side * slope).log_sum - centre.log_sum for side in (-1, 1)]
    return math.ceil((max(rise.real for rise in rises) + nats) / slope)


def _matter(free: int, chance: float, angles: Array, nats: float) -> Array:
    decay = np.log1p(-2 * chance * (1 - chance) * (1 - np.cos(angles))) / 2
    return angles.compress(max(free - 1, 0) * decay > -nats)


def total_by_roots(
    problem: Problem, factors: Factors, runner: Runner, odds: float, mines: int, budget: Budget
) -> Solution | None:
    """None if the total is too unlikely at every tilt, or may make some cell certain."""
    polynomial = _Polynomial(problem, factors, runner, odds, mines, budget)
    polynomial.afford(TYPICAL_RUNS)
    tilted = _tilt(polynomial)
    if tilted is None:
        return None
    (tilt, centre, variance), certain = tilted, problem.method == Method.DEFAULT
    chance = centre.free_chance.real
    prior = np.append(centre.weights.real, [chance, 1 - chance] if problem.free else [1, 1])
    least_share = 0.01 / math.sqrt(1 + variance)  # of the known total, among all totals
    smallest = prior[prior > 0].min() * _LEAST_RATIO if certain else 1.0
    nats = -math.log(_ERROR * least_share) - math.log(smallest)
    period = (
        min(_period(polynomial, tilt, centre, variance, nats), problem.free + problem.reach + 1) | 1
    )
    if period < 1:
        return None
    angles = _matter(problem.free, chance, 2 * np.pi / period * np.arange(1, period // 2 + 1), nats)
    polynomial.afford(len(angles))

    # The other half of the roots give the conjugates.
    weights, free_weight = centre.weights.real / period, chance / period
    for angle in angles:
        point = polynomial.at(complex(tilt, angle))
        scale = 2 * cmath.exp(point.log_sum - centre.log_sum) / period
        weights += (scale * point.weights).real
        free_weight += (scale * point.free_chance).real
    share = weights[-1]
    if not share > least_share:
        return None
    chance = free_weight / share
    found = np.append(weights / share, [chance, 1 - chance] if problem.free else [1, 1])
    if certain and (found < _LEAST_RATIO * prior).any():
        return None
    return Solution(factors.tables, found, chance, runner.cost)
