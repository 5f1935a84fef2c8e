from functools import reduce

import numpy as np
import pytest

from rankone_kernels.decomposition import decompose, divided_differences, exactly, fit_nodes

ALL = [(count, k) for k in range(1, 9) for count in range(k + 1)]


def tensor_of(found, k):
    """The sum of the outer products of the small tables."""
    return sum(
        weight * reduce(np.multiply.outer, [np.array([off, on])] * k)
        for weight, off, on in zip(found.weights, found.off, found.on, strict=True)
    )


def out_of(count, k):
    return np.indices([2] * k).sum(axis=0) == count


@pytest.mark.parametrize("odds", [1, 0.1, 5])
@pytest.mark.parametrize("count, k", ALL)
def test_exact_form_rebuilds_the_tensor_within_one_of_the_lower_bound(count, k, odds):
    found = decompose(exactly(count, k), exact=True, odds=odds)
    np.testing.assert_allclose(tensor_of(found, k), out_of(count, k), atol=1e-8)
    if count in (0, k):
        assert found.rank == 1
    else:
        assert max(count + 1, k - count) <= found.rank <= max(count, k - count) + 1


@pytest.mark.parametrize("count, k", ALL)
def test_fitted_form_is_close_at_the_border_rank(count, k):
    found = decompose(exactly(count, k), exact=False)
    assert found.rank == min(count + 1, k - count + 1)
    np.testing.assert_allclose(tensor_of(found, k), out_of(count, k), atol=0.05)


@pytest.mark.parametrize("count, k", [(count, k) for count, k in ALL if 0 < count < k and k > 3])
def test_border_rank_form_converges_to_the_count_axis(count, k):
    priors = np.random.default_rng(k).uniform(0.2, 0.8, k)
    count_axis = reduce(np.convolve, [[1 - prior, prior] for prior in priors])
    errors = []
    for scale in (0.4, 0.1, 0.025):
        found = divided_differences(count, k, scale)
        links = np.outer(1 - priors, found.off) + np.outer(priors, found.on)
        errors.append(abs(found.weights @ links.prod(axis=0) - count_axis[count]))
    assert errors[2] < errors[1] / 10 < errors[0] / 100 < 0.01


def test_the_talks_example_takes_40_then_38_then_26_entries():
    # A 0 over three cells and a 1 over five.
    zero, one = decompose(exactly(0, 3), exact=True), decompose(exactly(1, 5), exact=False)
    whole = out_of(0, 3).size, out_of(1, 5).size
    split = 3 * (zero.off.size + zero.on.size), 5 * (one.off.size + one.on.size)
    assert (sum(whole), split[0] + whole[1], sum(split)) == (40, 38, 26)


def test_hill_climbing_is_seeded():
    first = fit_nodes(2, 6, seed=1).copy()
    fit_nodes.cache_clear()
    assert np.array_equal(first, fit_nodes(2, 6, seed=1))
    assert not np.array_equal(first, fit_nodes(2, 6, seed=2))


@pytest.mark.parametrize("exact", [True, False])
def test_or_has_rank_two(exact):
    function = np.array([exactly(0, 40), 1 - exactly(0, 40)])
    found = decompose(function, exact)
    assert found.rank == 2
    np.testing.assert_array_equal(found.rebuild(40), function)


def test_any_symmetric_function_is_rebuilt():
    function = np.random.default_rng(0).random((3, 13))
    np.testing.assert_allclose(decompose(function, exact=True).rebuild(12), function, atol=1e-13)
