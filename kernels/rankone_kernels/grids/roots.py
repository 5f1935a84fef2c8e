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

from rankone.queries import Method
from rankone_kernels.budget import Budget
from rankone_kernels.execution.executor import Executor
from rankone_kernels.factors import Factors
from rankone_kernels.grids.problem import Problem, Solution, Unsatisfiable
from rankone_kernels.grids.total import Prior
from rankone_kernels.native.jit import Array

TYPICAL_RUNS = 30
# Aliasing and the roots left out add this much to a chance at most, and this share of the smallest.
_ERROR, _RELATIVE_ERROR = 1e-14, 1e-10
_LEAST_RATIO = 1e-4  # a weight that the total shrinks more might be zero, which rounding hides
_TILTS, _LEAST_VARIANCE = 20, 0.01


class _Point(NamedTuple):
    """Z(z) / z^M and its parts, each as a multiple of exp(`log_unit`)."""

    log_unit: complex
    whole: complex  # 1 if z is real
    weights: Array  # of the groups' entries
    free_weight: complex  # of a mine in one free cell


class _Polynomial:
    def __init__(
        self,
        problem: Problem,
        factors: Factors,
        executor: Executor,
        prior: Prior,
        budget: Budget,
    ) -> None:
        self._problem, self._mines, self._odds = problem, prior.mines, prior.odds
        self._factors, self._executor, self._budget = factors, executor, budget
        groups = factors.tables[: problem.groups + problem.opens]
        self._firsts, sizes = groups["first_value"], groups["size"].astype(np.int64)
        self._held = np.arange(sizes.sum()) - self._firsts.repeat(sizes)  # mines, by entry
        self._held[sizes[: problem.groups].sum() :] = 0
        self._degrees = np.pad(self._held, (0, len(factors.values) - len(self._held)))
        self._runs = 0

    def afford(self, runs: int) -> None:
        cost = self._executor.cost._replace(work=(self._runs + runs) * self._executor.complex_work)
        if cost.work > self._budget.work:
            raise self._budget.refusal(cost._replace(at_least=True))

    def at(self, log_z: complex) -> _Point:
        self.afford(1)
        self._runs += 1
        z = cmath.exp(log_z) if log_z.imag else math.exp(log_z.real)
        values = (z ** np.arange(9)).take(self._degrees) * self._factors.values
        outcome = self._executor.evaluate(values, self._factors.powers, self._budget)
        weights, whole = outcome.weights[: len(self._held)], outcome.mantissa
        free, odds = self._problem.free, self._odds * z
        log_unit = outcome.exponent * math.log(2) - self._mines * log_z
        log_unit += free * cmath.log(1 + odds) if free else 0
        chance = odds / (1 + odds) if free else 0
        if log_z.imag:  # Z may vanish here while its parts do not, so nothing is divided by it
            return _Point(log_unit, whole, weights, chance * whole)
        # Z(z) / z^M is at least the weight of one placement of M mines, if there is any.
        least = self._mines * math.log(self._odds) if self._problem.counts_placements else -math.inf
        if whole == 0 or (log_unit + cmath.log(whole)).real < least - 1:
            raise Unsatisfiable
        return _Point(log_unit + cmath.log(whole), 1, (weights / whole).real, chance)

    def excess(self, point: _Point) -> float:
        """By how much the mean total passes the known one."""
        mean = (point.weights * self._held).sum() + self._problem.free * point.free_weight.real
        return float(mean) - self._mines

    def variance(self, point: _Point) -> float:
        """That of the total if the groups were independent."""
        mines, chance = point.weights * self._held, point.free_weight.real
        means = np.add.reduceat(mines, self._firsts) if len(mines) else mines
        of_groups = (mines * self._held).sum() - (means**2).sum()
        return float(of_groups + self._problem.free * chance * (1 - chance))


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
    rises = [polynomial.at(tilt + side * slope).log_unit - centre.log_unit for side in (-1, 1)]
    return math.ceil((max(rise.real for rise in rises) + nats) / slope)


def _matter(free: int, chance: float, angles: Array, nats: float) -> Array:
    decay = np.log1p(-2 * chance * (1 - chance) * (1 - np.cos(angles))) / 2
    return angles.compress(max(free - 1, 0) * decay > -nats)


def total_by_roots(
    problem: Problem, factors: Factors, executor: Executor, prior: Prior, budget: Budget
) -> Solution | None:
    """None if the total is too unlikely at every tilt, or may make some cell certain."""
    polynomial = _Polynomial(problem, factors, executor, prior, budget)
    polynomial.afford(TYPICAL_RUNS)
    tilted = _tilt(polynomial)
    if tilted is None:
        return None
    (tilt, centre, variance), certain = tilted, problem.method == Method.DEFAULT

    def parts(weights: Array, chance: float) -> Array:
        return np.append(weights, [chance, 1 - chance] if problem.free else [1, 1])

    chance = centre.free_weight.real
    before = parts(centre.weights, chance)
    least_share = 0.01 / math.sqrt(1 + variance)  # of the known total, among all totals
    error = min(_ERROR, _RELATIVE_ERROR * before[before > 0].min()) if certain else _ERROR
    nats = -math.log(least_share) - math.log(max(error, 1e-320))
    period = _period(polynomial, tilt, centre, variance, nats)
    if period < 1:
        return None
    period = min(period, problem.free + problem.reach + 1) | 1
    angles = _matter(problem.free, chance, 2 * np.pi / period * np.arange(1, period // 2 + 1), nats)
    polynomial.afford(len(angles))

    whole, weights, free_weight = 1.0, centre.weights.copy(), chance
    for angle in angles:
        point = polynomial.at(complex(tilt, angle))
        scale = 2 * cmath.exp(point.log_unit - centre.log_unit)  # twice, for the conjugate root
        whole += (scale * point.whole).real
        weights += (scale * point.weights).real
        free_weight += (scale * point.free_weight).real
    if not whole / period > least_share:
        return None
    found = parts(weights / whole, free_weight / whole)
    if certain and (found < _LEAST_RATIO * before).any():
        return None
    fits = centre.log_unit.real + math.log(whole / period) - prior.mines * math.log(prior.odds)
    return Solution(factors.tables, found, free_weight / whole, executor.cost, executor.route, fits)
