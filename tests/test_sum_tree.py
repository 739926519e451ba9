import functools
import math

import numpy as np
import pytest
from oracles import LogSpaceSum, assert_logs_close, ln
from scipy import stats

import tallynet as tn
from tallynet.sums.circuit import solver
from tallynet.sums.circuit.structure import FFT


def binary(p):
    p = np.asarray(p, float)
    return np.column_stack([1 - p, p])


def check(priors, total, weights=None, *, every_total=True):
    """Compare all that a tree reports with the log-space program."""
    oracle = LogSpaceSum.of_rows(priors, weights)
    if isinstance(total, tn.Likelihood):
        places = oracle.totals - total.start
        inside = (places >= 0) & (places < len(total))
        logs = total.log2_weights[np.where(inside, places, 0)] * math.log(2)
        likelihood = np.where(inside, logs, -np.inf)
    else:
        likelihood = oracle.indicator([total] if isinstance(total, int) else total)
    evidence, terms, totals = oracle.given(likelihood)
    tree = tn.SumTree(priors, total=total, weights=weights)
    if evidence == -np.inf:
        with pytest.raises(tn.ImpossibleEvidence):
            tree.posteriors()
        return
    assert_logs_close(tree.log_evidence, evidence)
    np.testing.assert_allclose(tree.posteriors(), np.exp(terms), rtol=0, atol=1e-10)
    for term in {0, len(terms) // 2, len(terms) - 1}:
        assert_logs_close(tree.posterior(term).logpmf(np.arange(len(terms[term]))), terms[term])
    asked = slice(None, None, 1 if every_total else len(totals) // 5)
    assert_logs_close(tree.total_posterior().logpmf(oracle.totals[asked]), totals[asked])
    assert_logs_close(tree.total_prior().logpmf(oracle.totals[asked]), oracle.log_prior[asked])


def random_total(rng, low, high):
    a, b = sorted(rng.integers(low - 1, high + 2, 2).tolist())
    kind = rng.integers(5)
    if kind == 0:
        return a
    if kind == 1:
        return range(a, b + 1, int(rng.integers(1, 4)))
    if kind == 2:
        return set(rng.integers(low, high + 1, 3).tolist())
    if kind == 3:
        return tn.Likelihood(rng.random(b - a + 1) * (rng.random(b - a + 1) < 0.7), start=a)
    return tn.Likelihood.from_logs(rng.normal(0, 600, b - a + 1), start=a)


@pytest.mark.parametrize("seed", range(150))
def test_random_sums_match_the_log_space_program(seed):
    rng = np.random.default_rng(seed)
    m, n = int(rng.choice([1, 2, 3, 7, 40, 90])), int(rng.choice([1, 2, 2, 3, 6]))
    priors = rng.random((m, n)) ** rng.choice([1, 1, 30, 300])
    priors[rng.random((m, n)) < rng.choice([0, 0.3])] = 0
    priors[np.arange(m), rng.integers(n, size=m)] += 0.1
    weights = rng.integers(*[(1, 2), (-3, 4), (0, 9)][seed % 3], size=m) * int(
        rng.choice([1, 1, 4])
    )
    low, high = (
        int(np.minimum(weights, 0).sum()) * (n - 1),
        int(np.maximum(weights, 0).sum()) * (n - 1),
    )
    check(priors, random_total(rng, low, high), weights)


@pytest.mark.parametrize("total", [440, range(440, 2001), {0, 2000}, {0, 1}, 1999])
def test_evidence_far_in_a_tail(total):
    p = np.random.default_rng(1).uniform(0.01, 0.05, 2000)
    assert (440 - p.sum()) / math.sqrt((p * (1 - p)).sum()) > 49.5
    check(binary(p), total)


def test_both_ends_share_the_posterior():
    tree = tn.SumTree(binary([0.5] * 3000), total={0, 3000})
    np.testing.assert_allclose(tree.posteriors(), 0.5, atol=1e-12)
    assert_logs_close(tree.log_evidence, -2999 * math.log(2))


@pytest.mark.parametrize("total", [100, 150, 205, 299, 300, 301, 99, range(250, 400)])
def test_priors_of_zero_one_and_1e_300(total):
    check(binary(np.tile([0, 1, 1e-300, 0.3], 100)), total)


@pytest.mark.parametrize("total", [40, 20_040, 10_000, range(150, 20_001), {190, 20_000}])
def test_one_weight_dwarfs_the_rest(total):
    check(binary([1e-40] + [0.1] * 200), total, [20_000] + [1] * 200, every_total=False)


def test_a_weight_of_a_trillion_is_no_burden_under_hard_evidence():
    tree = tn.SumTree(binary([0.5] + [0.1] * 100), total=10**12 + 30, weights=[10**12] + [1] * 100)
    assert_logs_close(tree.log_evidence, math.log(0.5) + stats.binom.logpmf(30, 100, 0.1))
    np.testing.assert_allclose(tree.posteriors()[:, 1], [1] + [0.3] * 100, atol=1e-12)


def test_a_distant_spike_in_the_likelihood_counts():
    likelihood = np.ones(2001)
    likelihood[1400] = math.exp(200)
    check(binary([0.5] * 2000), tn.Likelihood(likelihood))
    assert tn.SumTree(
        binary([0.5] * 2000), tn.Likelihood(likelihood)
    ).log_evidence == pytest.approx(31.5, abs=0.05)


@pytest.mark.parametrize("rare", [1e-30, 1e-120, 1e-300])
def test_evidence_that_parity_nearly_rules_out(rare):
    check([[1, rare, 1]] * 300, 301)


def test_totals_that_no_combination_reaches_are_impossible():
    priors, weights = binary([0.4] * 1201), [4] * 1200 + [1]
    check(priors, 2002, weights)
    check(priors, 2001, weights)
    with pytest.raises(tn.ImpossibleEvidence, match="steps of 2"):
        tn.SumTree(binary([0.5] * 10), total=7, weights=[2] * 10).posteriors()


@pytest.mark.parametrize("total", [6000, 11_000, range(9000, 12_000)])
def test_wide_terms_go_through_the_fft(total):
    rng = np.random.default_rng(2)
    priors = rng.random((6, 2000))
    oracle = np.ones(1)
    for row in priors[1:]:
        oracle = np.convolve(oracle, row / row.sum())
    likelihood = np.isin(np.arange(len(oracle) + 1999), total).astype(float)
    first = priors[0] / priors[0].sum() * np.correlate(likelihood, oracle, "valid")
    tree = tn.SumTree(priors, total=total)
    assert_logs_close(tree.log_evidence, math.log(first.sum()))
    np.testing.assert_allclose(tree.posteriors()[0], first / first.sum(), rtol=0, atol=1e-13)
    assert_logs_close(tree.posterior(0).logpmf(np.arange(2000)), ln(first / first.sum()))


def test_a_million_terms_keep_their_log_evidence_exact():
    m = 10**6
    tree = tn.SumTree(binary(np.full(m, 0.25)), total=300_000)
    # Exact integers: ln C(m, k) has no cancellation that way.
    exact = math.comb(m, 300_000) * 3**700_000
    shift = exact.bit_length() - 60
    assert_logs_close(tree.log_evidence, math.log(exact >> shift) + (shift - 2 * m) * math.log(2))
    np.testing.assert_allclose(tree.posteriors()[:, 1], 0.3, atol=1e-10)


def test_terms_of_unequal_sizes_and_negative_values():
    priors = [
        tn.PMF([1, 2, 3], start=-5),
        tn.PMF({10: 1, 16: 3}),
        -tn.PMF([4, 1]),
        tn.PMF([1], start=7),
    ]
    weights = [2, -1, 3, 5]
    values = [w * pmf.values for w, pmf in zip(weights, priors)]
    oracle = LogSpaceSum([ln(pmf.probs) for pmf in priors], values)
    evidence, terms, _ = oracle.given(oracle.indicator(range(10, 16)))
    tree = tn.SumTree(priors, total=range(10, 16), weights=weights)
    assert_logs_close(tree.log_evidence, evidence)
    for posterior, prior, expected in zip(tree.posteriors(), priors, terms):
        assert_logs_close(posterior.logpmf(prior.values), expected)


def test_the_trimming_example_of_the_paper():
    flat = [tn.PMF([1, 1, 1]), tn.PMF([1, 1]), tn.PMF([1, 1], start=1), tn.PMF([1, 1, 1], start=1)]
    tree = tn.SumTree(flat, total=range(4))
    assert [pmf.pmf(pmf.start + 1) for pmf in tree.posteriors()] == pytest.approx([0.2] * 4)
    assert tree.total_posterior().pmf(3) == pytest.approx(0.8)
    assert tree.total_prior().support() == (2, 8)


def test_without_a_total_the_posteriors_are_the_priors():
    tree = tn.SumTree([[1, 3], [2, 2]])
    np.testing.assert_allclose(tree.posteriors(), [[0.25, 0.75], [0.5, 0.5]])
    assert tree.log_evidence == 0
    tree.observe(2)
    assert tree.log_evidence == pytest.approx(math.log(0.375))


def test_a_likelihood_is_not_normalised():
    assert tn.SumTree([[1, 1]], tn.Likelihood([10, 30])).log_evidence == pytest.approx(math.log(20))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0.5, -0.5]],), "not negative"),
        (([[0.5, np.nan]],), "finite"),
        (([[0, 0]],), "term 0"),
        (([0.1, 0.2],), r"\(m, n\) array"),
        (([],), r"\(m, n\) array"),
        (([[1, 1], [1, -1, 1]],), "Term 1"),
        (([[1, 1]], 0.5), "whole number"),
        (([[1, 1]], [0, 1]), "Likelihood"),
        (([[1, 1]], 1, [0.5]), "whole number"),
        (([[1, 1]], 1, [1, 2]), "1 terms"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(tn.ModelError, match=message):
        tn.SumTree(*arguments)


def test_a_support_too_wide_is_refused():
    tree = tn.SumTree(binary([0.5] * 3), weights=[10**13, 10**13 + 1, 7])
    with pytest.raises(tn.TooLarge, match="coarser unit"):
        tree.total_prior().mean()


def test_a_lumpy_portfolio_stays_on_the_fft(monkeypatch):
    rng, modes, run = np.random.default_rng(0), [], solver.Run
    monkeypatch.setattr(
        "tallynet.sums.circuit.solver.Run", lambda *a, **k: modes.append(a[3]) or run(*a, **k)
    )
    p, weights = rng.random(1000) * 0.05, rng.integers(1, 3000, 1000)
    prior = np.zeros(weights.sum() + 1)
    prior[0], reach = 1, 1
    for chance, weight in zip(p, weights):
        moved = chance * prior[:reach]
        prior[:reach] *= 1 - chance
        prior[weight : weight + reach] += moved
        reach = min(reach + weight, 400_000)
    for total in (range(80_000, 10**8), 80_000):
        assert_logs_close(
            tn.SumTree(binary(p), total, weights).log_evidence,
            math.log(prior[total if total == 80_000 else slice(80_000, None)].sum()),
        )
    assert set(modes) == {FFT}


def test_every_probability_of_a_sum_too_wide_for_a_deep_pass(monkeypatch):
    """The FFT's bound proves none of these, and a query for each would never end."""
    monkeypatch.setattr("tallynet.sums.circuit.solver._AFFORDABLE", -1e12)
    runs, run = [], solver.Run
    monkeypatch.setattr(solver, "Run", lambda *a, **k: runs.append(a[3]) or run(*a, **k))
    rows = np.random.default_rng(3).dirichlet(np.ones(3000), 4)
    prior = tn.SumTree(rows).total_prior()
    assert prior.law.bulk.error > 1e-16
    monkeypatch.setattr("tallynet.sums.circuit.solver._AFFORDABLE", 0)
    np.testing.assert_allclose(
        prior.pmf(prior.values), functools.reduce(np.convolve, rows), rtol=1e-9
    )
    assert len(runs) < 5
