"""Plans and kernels on raw factors, against a sum over every combination of entries."""

import itertools
import threading
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest

from rankone_kernels import errors
from rankone_kernels.contraction.fitting import FittedRunner, dense_runner, tape_runner
from rankone_kernels.contraction.numbers import widen
from rankone_kernels.factors import CAPPED, MAXIMUM, NO_POWERS, PLAIN, SUM, Block, assemble
from rankone_kernels.nodes import Field
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Budget
from tests import naive
from tests.kernels.samples import random_field

NUMBERS = [np.copy, lambda values: values.astype(complex), lambda values: widen(values, NO_POWERS)]


def factors_of(field):
    blocks = [
        Block(np.array([scope]), np.reshape(table, [1, *np.take(field.sizes, scope)]), True)
        for scope, table in zip(field.scopes, field.tables, strict=True)
    ]
    unary = [Block(np.array([[v]]), np.ones((1, size)), True) for v, size in enumerate(field.sizes)]
    return assemble([PLAIN] * len(field.sizes), field.sizes, unary + blocks)


def check(outcome, marginals, log_total):
    np.testing.assert_allclose(
        outcome.weights[: len(marginals)] / outcome.mantissa, marginals, 1e-9
    )
    assert outcome.log_total == pytest.approx(log_total, abs=1e-10)


@pytest.mark.parametrize("seed", range(40))
def test_dense_tables_and_tapes_in_every_kind_of_number(seed):
    random = np.random.default_rng(seed)
    sizes = [[2] * 15, [3] * 9, [2, 3, 4, 5, 7, 9, 17], [2, 600, 3, 40], [1, 2, 3000]][seed % 5]
    field = random_field(random, sizes, 2 * len(sizes), 4)
    factors, budget, expected = factors_of(field), Budget(), naive.field_marginals(*field, [], {})
    search = Search(factors, budget)
    search.improve(budget, seed % 3 * 20)
    with tape_runner(factors, search, budget) as tape:
        for runner in FittedRunner(factors, search, budget), tape:
            for number in NUMBERS:
                check(runner.run(number(factors.values), budget), *expected)


@pytest.mark.parametrize("seed", range(60))
def test_count_axes(seed):
    """Four links that each contribute to two counts, of any two kinds."""
    random = np.random.default_rng(seed)
    kinds, extents = random.choice([SUM, CAPPED, MAXIMUM], 2), random.integers(1, 4, (4, 2))
    extents[random.integers(4), 0] = random.integers(1, 12)
    reach = (extents - 1).sum(axis=0)
    sizes = np.where(kinds == MAXIMUM, extents.max(axis=0), random.integers(reach + 1) + 1)
    links, sinks = [random.random(shape) for shape in extents], [random.random(n) for n in sizes]
    blocks = [Block(np.array([[0, 1]]), link[None], True) for link in links]
    blocks += [Block(np.array([[v]]), sinks[v][None], sink=True) for v in (0, 1) if kinds[v] != SUM]
    factors = assemble(kinds, sizes, blocks)

    expected = [np.zeros(shape) for shape in extents]
    for entries in itertools.product(*(np.ndindex(*shape) for shape in extents)):
        weight = np.prod([link[entry] for link, entry in zip(links, entries, strict=True)])
        for kind, size, sink, counts in zip(
            kinds, sizes, sinks, np.transpose(entries), strict=True
        ):
            combined = counts.max() if kind == MAXIMUM else counts.sum()
            weight *= combined == size - 1 if kind == SUM else sink[min(combined, size - 1)]
        for table, entry in zip(expected, entries, strict=True):
            table[entry] += weight
    total = expected[0].sum()
    runner = dense_runner(factors, Budget(), runs=seed % 2 * 1e3)
    for number in NUMBERS:
        outcome = runner.run(number(factors.values), Budget())
        check(outcome, np.concatenate(expected, axis=None) / total, np.log(total))


def all_pairs(count):
    scopes = list(itertools.combinations(range(count), 2))
    return Field([2] * count, scopes, np.random.default_rng(0).random((len(scopes), 4)))


@cache
def all_pairs_marginals(count):
    return naive.field_marginals(*all_pairs(count), [], {})


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("memory", [1 << 30, 12 << 20, 1 << 20])
def test_memory_budgets_and_threads_change_no_answer(memory, threads):
    factors, budget = factors_of(all_pairs(20)), Budget(memory=memory, threads=threads)
    runner = dense_runner(factors, budget)
    assert runner.cost.memory_bytes <= memory
    for number in NUMBERS[:: 1 if threads == 2 else 3]:
        check(runner.run(number(factors.values), budget), *all_pairs_marginals(20))


def test_searching_longer_finds_a_cheaper_plan():
    factors = factors_of(random_field(np.random.default_rng(0), [2] * 150, 600, 2))
    search = Search(factors, Budget())
    first = search.cost.work
    search.improve(Budget(work=1e9), 30)
    assert search.cost.work < first


def test_memory_is_reserved_first_and_a_flag_stops_the_kernel():
    factors, reserved = factors_of(all_pairs(25)), []

    @contextmanager
    def reserve(size):
        reserved.append(size)
        threading.Thread(target=budget.cancel.set).start()
        yield

    budget = Budget(reserve=reserve, threads=2)
    runner = dense_runner(factors, budget, runs=0)
    with pytest.raises(errors.Cancelled):
        for _ in range(100):
            runner.run(factors.values, budget)
    assert reserved[0] == pytest.approx(runner.cost.memory_bytes, rel=0.01)


@pytest.mark.parametrize("extent", [12, 40])
def test_contributions_longer_than_their_cap(extent):
    """One parent with many states feeds two counts that stop at 1."""
    random = np.random.default_rng(extent)
    links, others = random.random((2, extent, extent)), random.random((2, 2))
    sinks = random.random((2, 2))
    blocks = [
        Block(np.array([[0, 1], [0, 2]]), links, True),
        Block(np.array([[1], [2]]), others),
        Block(np.array([[1], [2]]), sinks, sink=True),
    ]
    factors = assemble([PLAIN, CAPPED, CAPPED], [extent, 2, 2], blocks)
    counts = np.add.outer(np.arange(extent), [0, 1]).clip(max=1)
    weighted = [
        link * (sink[counts] @ other)
        for link, other, sink in zip(links, others, sinks, strict=True)
    ]
    joint = np.einsum("xa,xb->xab", *weighted)
    runner = dense_runner(factors, Budget())
    expected = np.concatenate([joint.sum(axis=2), joint.sum(axis=1)], axis=None) / joint.sum()
    check(runner.run(factors.values, Budget()), expected, np.log(joint.sum()))
