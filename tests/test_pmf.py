import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import LogSpaceSum, assert_logs_close
from scipy import stats

import tallynet as tn

DIE = tn.PMF([1] * 6, start=1)
WEIGHTS = st.dictionaries(st.integers(-9, 9), st.integers(1, 9), min_size=1, max_size=5)


def exact(weights):
    return {value: Fraction(weight, sum(weights.values())) for value, weight in weights.items()}


def exact_sum(a, b):
    total = {}
    for x, p in a.items():
        for y, q in b.items():
            total[x + y] = total.get(x + y, 0) + p * q
    return total


@settings(max_examples=60, deadline=None, derandomize=True)
@given(WEIGHTS, WEIGHTS, st.integers(-3, 3), st.integers(0, 4), st.integers(-5, 5))
def test_arithmetic_matches_exact_fractions(a, b, factor, copies, shift):
    pmf = shift - (tn.PMF(a).sum_of(copies) - factor * tn.PMF(b))
    expected = {shift: Fraction(1)}
    for _ in range(copies):
        expected = exact_sum(expected, {-x: p for x, p in exact(a).items()})
    expected = exact_sum(
        expected, {factor * x: p for x, p in exact(b).items()} if factor else {0: 1}
    )

    values = np.arange(min(expected) - 2, max(expected) + 3)
    masses = [expected.get(value, 0) for value in values.tolist()]
    cumulative = np.cumsum(masses)
    np.testing.assert_allclose(pmf.pmf(values), np.array(masses, float), rtol=1e-12)
    np.testing.assert_allclose(pmf.cdf(values), cumulative.astype(float), rtol=1e-12)
    np.testing.assert_allclose(pmf.sf(values), (1 - cumulative).astype(float), rtol=1e-12)
    np.testing.assert_allclose(pmf.probs, pmf.pmf(pmf.values), atol=1e-15)
    mean = sum(x * p for x, p in expected.items())
    assert pmf.mean() == pytest.approx(float(mean), abs=1e-11)
    assert pmf.var() == pytest.approx(
        float(sum((x - mean) ** 2 * p for x, p in expected.items())), abs=1e-10
    )
    assert pmf.support() == (min(expected), max(expected))
    for level in (Fraction(1, 100), Fraction(1, 4), Fraction(1, 2), Fraction(5, 6), Fraction(1)):
        assert pmf.ppf(float(level)) == values[np.argmax(cumulative >= level)]
        assert pmf.isf(float(1 - level)) == values[np.argmax(cumulative >= level)]


@pytest.fixture(scope="module")
def binomial():
    return LogSpaceSum.of_rows([[0.97, 0.03]] * 3000).log_prior


@pytest.mark.parametrize(
    "build",
    [
        lambda: tn.PMF([0.97, 0.03]).sum_of(3000),
        lambda: sum([tn.PMF([0.97, 0.03])] * 3000),
        lambda: tn.PMF(stats.binom(3000, 0.03)),
    ],
)
def test_every_log_is_right_down_to_1e_4000(build, binomial):
    pmf, values = build(), np.arange(3001)
    assert binomial[-1] < -4000 * math.log(10)
    assert_logs_close(pmf.logsf(1500), np.logaddexp.reduce(binomial[1501:]))
    assert_logs_close(pmf.logpmf(values), binomial)
    assert_logs_close(pmf.logsf(values - 1), np.logaddexp.accumulate(binomial[::-1])[::-1])
    assert_logs_close(pmf.logcdf(values), np.logaddexp.accumulate(binomial))
    assert (
        pmf.isf(1e-200)
        == np.argmax(np.logaddexp.accumulate(binomial[::-1])[::-1] <= math.log(1e-200)) - 1
    )


def test_conditioning_on_a_far_tail_and_adding_again(binomial):
    tail = tn.PMF([0.97, 0.03]).sum_of(3000).given(range(2000, 3001))
    expected = binomial[2000:] - np.logaddexp.reduce(binomial[2000:])
    assert_logs_close(tail.logpmf([1999, 2000, 2500]), [-np.inf, expected[0], expected[500]])
    assert tail.support() == (2000, 3000)
    assert_logs_close((tail + tail).logpmf([4000, 6000]), 2 * expected[[0, -1]])


def test_conditioning_on_each_kind_of_finding():
    assert DIE.given({2, 4, 9}).pmf([2, 3, 4]).tolist() == [0.5, 0, 0.5]
    assert (-DIE).given(range(-2, 5)).mean() == pytest.approx(-1.5)
    assert DIE.given(tn.Likelihood([1, 3], start=5)).pmf(6) == pytest.approx(0.75)
    assert DIE.log_probability(range(0, 100, 2)) == pytest.approx(math.log(0.5))
    with pytest.raises(tn.ImpossibleEvidence):
        (2 * DIE).given(7)


def test_conditioning_many_times_over():
    total = tn.PMF([1, 1]).sum_of(4)
    for _ in range(1100):
        total = total.given(tn.Likelihood([1, 1, 1, 1, 0.5]))
    assert_logs_close(total.logpmf(4), -1100 * math.log(2) - math.log(15))


def test_a_series_keeps_its_index():
    assert tn.PMF(pd.Series([0.2, 0.8], index=[5, 7])).mean() == pytest.approx(6.6)


def test_doubling_many_times_stays_cheap():
    total = tn.PMF([1, 1])
    for _ in range(16):
        total = total + total
    assert_logs_close(total.logpmf([0, 1]), [-65536 * math.log(2), -65520 * math.log(2)])


def test_weights_further_apart_than_floats_can_divide():
    assert_logs_close(tn.PMF([1e300, 1e-300]).logpmf(1), -600 * math.log(10))


def test_values_between_and_beyond_the_integers():
    assert DIE.pmf([2.5, np.inf, -np.inf]).tolist() == [0, 0, 0]
    assert DIE.cdf([2.5, np.inf, -np.inf]) == pytest.approx([1 / 3, 1, 0])


def test_samples_are_seeded_and_follow_the_distribution():
    pmf = -2 * tn.PMF({1: 1, 3: 0, 5: 3})
    draws = pmf.rvs(4000, random_state=1)
    assert set(draws.tolist()) == {-2, -10}
    assert (draws == -10).mean() == pytest.approx(0.75, abs=0.03)
    assert (draws == pmf.rvs(4000, random_state=1)).all()


def test_a_pmf_is_immutable_and_can_be_pickled():
    weights = np.array([1.0, 3.0])
    pmf = tn.PMF(weights)
    weights[0] = 100
    with pytest.raises(ValueError, match="read-only"):
        pmf.probs[0] = 1
    with pytest.raises(AttributeError):
        pmf.start = 3
    assert pickle.loads(pickle.dumps(pmf.sum_of(2))).pmf(2) == pytest.approx(9 / 16)
    assert pmf.to_polars()["probability"].to_list() == [0.25, 0.75]


@pytest.mark.parametrize(
    "weights",
    [
        [],
        [0, 0],
        [1, -1],
        [np.nan],
        [np.inf],
        [[1, 2], [3]],
        "ab",
        {},
        {0.5: 1},
        stats.poisson(3),
        stats.binom,
        stats.binom([3, 4], 0.5),
        stats.uniform(),
    ],
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(tn.ModelError):
        tn.PMF(weights)


def test_the_median_and_the_entropy():
    pmf, reference = tn.PMF([0.7, 0.3]).sum_of(40), stats.binom(40, 0.3)
    assert (pmf.median(), pmf.entropy()) == pytest.approx((reference.median(), reference.entropy()))
