"""The approximate max-convolutions against enumeration."""

import itertools
import math

import numpy as np
import pytest

import tallynet as tn
from tallynet.sums.approximate import numeric_max_convolve

METHODS = ["numeric", "top_k", "hold_out"]


def max_convolution(a, b):
    result = np.zeros(np.add(a.shape, b.shape) - 1)
    for index in np.ndindex(a.shape):
        part = result[tuple(slice(i, i + n) for i, n in zip(index, b.shape))]
        np.maximum(part, a[index] * b, out=part)
    return result


def weight(priors, combination):
    return math.prod(row[x] for row, x in zip(priors, combination))


def best_first(priors):
    combinations = itertools.product(*(np.flatnonzero(row) for row in priors))
    return sorted(combinations, key=lambda combination: -weight(priors, combination))


def check(found, priors, likelihood, combinations, tolerance=1e-12):
    terms, total = np.zeros_like(priors), np.zeros_like(likelihood)
    for combination in combinations:
        score = weight(priors, combination) * likelihood[sum(combination)]
        total[sum(combination)] = max(total[sum(combination)], score)
        np.maximum.at(terms, (range(len(priors)), combination), score)
    assert found.exact is False
    assert found.posteriors() == pytest.approx(terms / terms.sum(axis=1)[:, None], abs=tolerance)
    assert np.array_equal(found.posteriors() == 0, terms == 0)
    totals = found.total_posterior().pmf(np.arange(len(total)))
    assert totals == pytest.approx(total / total.sum(), abs=tolerance)
    assert found.log_evidence == pytest.approx(math.log(total.max()), abs=tolerance)


def problems(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        m, n = rng.integers(1, 7), rng.integers(1, 5)
        priors = rng.random((m, n)) * (rng.random((m, n)) < 0.8)
        priors[np.arange(m), rng.integers(n, size=m)] += 0.1
        yield rng, priors / priors.sum(axis=1)[:, None], rng.random(m * (n - 1) + 1)


@pytest.mark.parametrize(
    "shapes", [((1,), (1,)), ((300,), (41,)), ((9, 14), (12, 1)), ((3, 4, 5), (5, 2, 4))]
)
def test_numeric_convolution_is_close_and_keeps_zeros(shapes):
    rng = np.random.default_rng(0)
    a, b = (1e100 * rng.random(shape) * (rng.random(shape) < 0.7) for shape in shapes)
    found, expected = numeric_max_convolve(a, b), max_convolution(a, b)
    assert found == pytest.approx(expected, abs=0.03 * expected.max())
    assert np.array_equal(found == 0, expected == 0)


def test_numeric_convolution_corrects_its_bias_on_smooth_inputs():
    bell = np.exp(-(np.linspace(-8, 8, 1000) ** 2))
    assert numeric_max_convolve(bell, bell) == pytest.approx(max_convolution(bell, bell), abs=1e-3)


def test_numeric_convolution_spans_the_floats():
    found = numeric_max_convolve([1e-300, 1e300], [1, 0, 0, 1e-5])
    assert found == pytest.approx([1e-300, 1e300, 0, 1e-305, 1e295], rel=1e-2, abs=0)
    assert numeric_max_convolve([0, 0], [1, 2]).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("a", "b"), [([1], [[1]]), ([], [1]), (1, 1), ([-1], [1]), ([1], [np.nan])]
)
def test_numeric_convolution_refuses(a, b):
    with pytest.raises(tn.ModelError):
        numeric_max_convolve(a, b)


def test_numeric_tree_is_close():
    for rng, priors, likelihood in problems(1):
        combinations = best_first(priors)
        likelihood[sum(combinations[0]) + rng.integers(1, 9) :] = 0
        found = tn.approximate_max_marginals(priors, tn.Likelihood(likelihood))
        check(found, priors, likelihood, combinations, tolerance=0.02)


def test_top_k_maximises_over_the_k_likeliest():
    for rng, priors, likelihood in problems(2):
        for k in (1, rng.integers(1, 40), 10**20):
            total = tn.Likelihood(likelihood)
            found = tn.approximate_max_marginals(priors, total, method="top_k", k=k)
            check(found, priors, likelihood, best_first(priors)[:k])


def test_hold_out_pairs_one_term_with_the_best_of_the_others():
    for rng, priors, likelihood in problems(3):
        term, total = rng.integers(len(priors)), tn.Likelihood(likelihood)
        values, others = np.flatnonzero(priors[term]), best_first(np.delete(priors, term, axis=0))
        for k in (17, 50, 10**20):
            found = tn.approximate_max_marginals(
                priors, total, method="hold_out", k=k, hold_out=term
            )
            pairs = itertools.product(values, others[: k // len(values)])
            check(found, priors, likelihood, [(*c[:term], x, *c[term:]) for x, c in pairs])


@pytest.mark.parametrize("method", METHODS)
def test_pmfs_keep_their_values(method):
    priors = [tn.PMF({-3: 1, 1: 3}), -tn.PMF([1, 5, 2], start=4)]
    found = tn.approximate_max_marginals(priors, {-7, -5}, method=method)
    first, second = found.posteriors()
    assert first.pmf([-3, 1]) == pytest.approx([1 / 7, 6 / 7], abs=1e-3)
    assert second.pmf([-6, -5, -4]) == pytest.approx([6 / 7, 0, 1 / 7], abs=1e-3)
    assert found.total_posterior().pmf([-7, -5]) == pytest.approx([1 / 7, 6 / 7], abs=1e-3)
    assert found.columns()["value"].tolist() == [-3, 1, -6, -4]
    free = tn.approximate_max_marginals(priors, method=method)
    assert free.log_evidence == pytest.approx(math.log(15 / 32), abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("total", [3, -1, 99, set()])
def test_impossible_evidence(method, total):
    with pytest.raises(tn.ImpossibleEvidence):
        tn.approximate_max_marginals([[1, 0, 1]] * 3, total, method=method)


@pytest.mark.parametrize(("k", "message"), [(10, "Raise k"), (10**14, "memory")])
def test_a_k_too_small_or_too_large(k, message):
    with pytest.raises(tn.TooLarge, match=message):
        tn.approximate_max_marginals([[0.9, 0.1]] * 60, 60, method="top_k", k=k)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "topk"}, "Did you mean 'top_k'"),
        ({"k": 5}, "k applies only"),
        ({"method": "top_k", "k": 0}, "at least 1"),
        ({"method": "top_k", "hold_out": 0}, "hold_out applies only"),
        ({"method": "hold_out", "hold_out": 2}, "no term 2"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tn.ModelError, match=message):
        tn.approximate_max_marginals([[1, 1], [1, 2]], 1, **options)


def test_vector_terms_are_refused():
    with pytest.raises(tn.ModelError, match="scalar terms"):
        tn.approximate_max_marginals(np.ones((3, 2, 2)))
