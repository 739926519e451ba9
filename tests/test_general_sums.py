"""Sums for every p, dimension and kind of clamp, against enumeration."""

import itertools
import math
import pickle

import numpy as np
import pytest
from oracles import LogSpaceSum, assert_logs_close, ln
from scipy import stats
from scipy.special import logsumexp

import tallynet as tn

NORMS = [1, 1, 1.5, 4, 16, 300, math.inf, math.inf]


def norm(logs, p):
    logs = np.asarray(logs, float)
    if not (logs > -np.inf).any():
        return -np.inf
    return logs.max() if p == math.inf else logsumexp(p * logs) / p


class Case:
    """A small random sum. Each term is an array of weights and the vector of its first entry."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.p, self.dimensions = NORMS[seed % len(NORMS)], int(rng.choice([1, 1, 2, 3]))
        self.steepness, self.is_array = rng.choice([0, 1, 1, 200]), rng.random() < 0.5
        self.shape = (
            rng.integers(1, 4 if self.dimensions < 3 else 3, self.dimensions)
            if seed % 3
            else [2] * self.dimensions
        )
        count = rng.integers(1, [8, 4, 4][self.dimensions - 1])
        self.terms = [self.random_term() for _ in range(count)]
        self.weights = rng.choice([[1], [-2, 2], [-3, -1, 0, 1, 2]][rng.integers(3)], count)
        self.clamp, self.stepwise = None, False
        if rng.random() < 0.4:
            low = rng.integers(-3, 3, self.dimensions)
            sides = [
                None if rng.random() < 0.2 else tuple(side.tolist())
                for side in (low, low + rng.integers(0, 5, self.dimensions))
            ]
            self.clamp, self.stepwise = tuple(sides), rng.random() < 0.5
        self.observe_at_random()

    def random_term(self, like=None):
        rng = self.rng
        shape, start = self.shape, np.zeros(self.dimensions, int)
        if like is not None:
            shape, start = like[0].shape, like[1]
        elif not self.is_array:
            shape, start = (
                np.maximum(np.add(shape, rng.integers(-1, 1, self.dimensions)), 1),
                rng.integers(-2, 3, self.dimensions),
            )
        weights = rng.random(shape) ** self.steepness * (rng.random(shape) > 0.15)
        weights.flat[rng.integers(weights.size)] = 1
        return weights / weights.sum(), start

    def prior(self, term):
        weights, start = term
        return weights if self.is_array else tn.PMF(weights, self.plain(start))

    def plain(self, vector):
        return int(vector[0]) if self.dimensions == 1 else tuple(np.asarray(vector).tolist())

    def total_of(self, values):
        low, high = (
            -1000 if side is None and not i else 1000 if side is None else np.array(side)
            for i, side in enumerate(self.clamp or (None, None))
        )
        total = np.zeros(self.dimensions, int)
        for value, weight in zip(values, self.weights):
            total = (
                np.clip(total + weight * value, low, high)
                if self.stepwise
                else total + weight * value
            )
        return np.clip(total, low, high)

    def enumerate(self):
        states = [
            [(start + index, log) for index, log in np.ndenumerate(ln(weights))]
            for weights, start in self.terms
        ]
        rows = [list(zip(*combination)) for combination in itertools.product(*states)]
        values = np.array([row[0] for row in rows])
        return (
            values,
            np.array([sum(row[1]) for row in rows]),
            np.array([self.total_of(each) for each in values]),
        )

    def observe_at_random(self):
        rng = self.rng
        seen = [
            self.total_of([start + rng.integers(weights.shape) for weights, start in self.terms])
            for _ in range(3)
        ]
        kind = rng.integers(5)
        if kind == 0:
            self.total, self.likelihood = None, lambda total: 0.0
        elif kind < 3:
            allowed = {self.plain(total) for total in seen[: 1 if kind == 1 else 3]}
            self.total = next(iter(allowed)) if kind == 1 else allowed
            self.likelihood = lambda total: ln(self.plain(total) in allowed)
        elif kind == 3:
            ranges = [range(value - 1, value + 4) for value in seen[0].tolist()]
            self.total = ranges[0] if self.dimensions == 1 else tuple(ranges)
            self.likelihood = lambda total: ln(
                all(int(value) in each for value, each in zip(total, ranges))
            )
        else:
            logs, start = rng.normal(0, 1 + self.steepness, [9] * self.dimensions), seen[0] - 4
            self.total = tn.Likelihood.from_logs(logs, self.plain(start))
            self.likelihood = lambda total: (
                logs[tuple(total - start)] if (abs(total - seen[0]) < 5).all() else -np.inf
            )

    def tree(self):
        priors = [self.prior(term) for term in self.terms]
        return tn.SumTree(
            priors, self.total, self.weights, self.p, clamp=self.clamp, stepwise=self.stepwise
        )

    def check_marginal(self, pmf, vectors, logs):
        distinct = np.unique(vectors, axis=0)
        expected = np.array(
            [norm(logs[(vectors == vector).all(axis=1)], self.p) for vector in distinct]
        )
        expected -= logsumexp(expected)
        assert_logs_close(pmf.logpmf(distinct if self.dimensions > 1 else distinct[:, 0]), expected)
        assert pmf.probs.sum() == pytest.approx(1, abs=1e-12)
        return np.exp(expected)

    def check(self, tree, only=None):
        values, priors, totals = self.enumerate()
        logs = priors + [self.likelihood(total) for total in totals]
        if logs.max() == -np.inf:
            with pytest.raises(tn.ImpossibleEvidence):
                tree.posterior(only or 0)
            return
        terms = range(len(self.terms)) if only is None else [only]
        expected = [
            self.check_marginal(tree.posterior(term), values[:, term], logs) for term in terms
        ]
        assert_logs_close(tree.log_evidence, norm(logs, self.p))
        if only is not None:
            return
        for found, each in zip(tree.posteriors(), expected):
            np.testing.assert_allclose(
                getattr(found, "probs", found).ravel(), each, rtol=0, atol=1e-11
            )
        self.check_marginal(tree.total_prior(), totals, priors)
        self.check_marginal(tree.total_posterior(), totals, logs)
        best = tree.best_assignment().reshape(values.shape[1:])
        assert_logs_close(logs[(values == best).all(axis=(1, 2))], logs.max())
        if self.p == 1:
            draws = tree.sample(3000, seed=0).reshape(-1, *values.shape[1:])
            counts = (draws[:, None] == values).all(axis=(2, 3)).sum(axis=0)
            chances = np.exp(logs - logsumexp(logs))
            assert counts.sum() == 3000
            assert (
                np.minimum(
                    stats.binom.cdf(counts, 3000, chances),
                    stats.binom.sf(counts - 1, 3000, chances),
                )
                > 1e-7
            ).all()


@pytest.fixture(params=["chosen", "no chain"])
def method(request, monkeypatch):
    """Small clamped sums all take the chain, so the other methods must be forced."""
    if request.param == "no chain":
        monkeypatch.setattr("tallynet.sums.answers._CHAIN_PAIR", math.inf)


@pytest.mark.parametrize("seed", range(200))
def test_every_p_dimension_and_clamp(seed, method):
    case = Case(seed)
    case.check(case.tree())


@pytest.mark.parametrize("seed", range(1000, 1064))
def test_random_updates_and_queries(seed, method):
    case = Case(seed)
    tree, rng = case.tree(), case.rng
    for _ in range(10):
        term = int(rng.integers(len(case.terms)))
        if rng.random() < 0.3:
            case.observe_at_random()
            tree.observe(case.total)
        else:
            case.terms[term] = case.random_term(case.terms[term] if rng.random() < 0.8 else None)
            tree.update(term, case.prior(case.terms[term]))
        case.check(tree, only=int(rng.integers(len(case.terms))))
    case.check(pickle.loads(pickle.dumps(tree)))


@pytest.mark.parametrize(
    ("p", "values", "terms"), [(1, 2, 3000), (1, 300, 16), (4, 3, 300), (math.inf, 3, 300)]
)
def test_a_long_lazy_tree_equals_a_fresh_one(p, values, terms, monkeypatch):
    rng = np.random.default_rng(5)
    priors, total = rng.random((terms, values)) + 0.1, terms * (values - 1) * 3 // 4
    tree, builds = tn.SumTree(priors, total, p=p), []
    build = tn.sums.tree.lazy_tree
    monkeypatch.setattr(
        "tallynet.sums.tree.lazy_tree", lambda *arguments: builds.append(1) or build(*arguments)
    )
    kept = []
    for step in range(300):
        term, asked = rng.integers(terms, size=2)
        priors[term] = rng.random(values) + 0.1
        tree.update(term, priors[term])
        if step % 50 == 49:
            total += 1 if step < 299 else -total // 2
            tree.observe(total)
        posterior = tree.posterior(asked)
        if step % 25 == 24:
            kept.append((posterior, tree.log_evidence, tn.SumTree(priors, total, p=p), asked))
    for posterior, log_evidence, fresh, asked in kept:
        assert_logs_close(log_evidence, fresh.log_evidence)
        assert_logs_close(
            posterior.logpmf(np.arange(values)), fresh.posterior(asked).logpmf(np.arange(values))
        )
    # Maxima allow no margin, so each of the six new totals rebuilds them.
    assert len(builds) <= (7 if p == math.inf else 3)


@pytest.mark.parametrize("p", [2, 16, 1000])
def test_a_finite_p_far_in_the_tail(p):
    rng = np.random.default_rng(6)
    priors = rng.random((200, 4)) * [1, 0.1, 0.01, 1e-18]
    priors /= priors.sum(axis=1, keepdims=True)
    oracle = LogSpaceSum(p * ln(priors), [np.arange(4)] * 200)
    evidence, terms, _ = oracle.given(oracle.indicator(range(300, 305)))
    tree = tn.SumTree(priors, range(300, 305), p=p)
    expected = np.array(terms) / p - logsumexp(np.array(terms) / p, axis=1, keepdims=True)
    assert_logs_close(tree.log_evidence, evidence / p)
    np.testing.assert_allclose(tree.posteriors(), np.exp(expected), rtol=0, atol=1e-12)
    np.testing.assert_allclose(tree.probabilities_of(3), np.exp(expected[:, 3]), rtol=1e-9)
    assert_logs_close(
        tree.total_prior().logpmf(oracle.totals),
        oracle.log_prior / p - logsumexp(oracle.log_prior / p),
    )


def test_vector_evidence_far_in_a_tail():
    first, second = [0.95, 0.05], [0.2, 0.8]
    tree = tn.SumTree([np.outer(first, second)] * 400, (300, 100))
    assert_logs_close(tree.log_evidence, stats.binom.logpmf([300, 100], 400, [0.05, 0.8]).sum())
    np.testing.assert_allclose(
        tree.posteriors()[7], np.outer([0.25, 0.75], [0.75, 0.25]), atol=1e-11
    )


def test_hop_map_agrees_with_the_general_tree_on_ties_and_certain_terms():
    rng = np.random.default_rng(7)
    p = rng.choice([0, 1, 0.5, 0.2, 0.9, 1e-300], 500)
    priors, total = np.column_stack([1 - p, p]), tn.Likelihood(rng.random(501) ** 50)
    sorted_ = tn.SumTree(priors, total, p=math.inf)
    general = tn.SumTree(np.pad(priors, [(0, 0), (0, 1)]), total, p=math.inf)
    assert_logs_close(sorted_.log_evidence, general.log_evidence)
    assert_logs_close(ln(sorted_.posteriors()), ln(general.posteriors()[:, :2]))


def test_the_hop_map_example_of_the_paper():
    tree = tn.SumTree(
        [[0.2, 0.8], [0.4, 0.6], [0.7, 0.3]], tn.Likelihood([0.1, 0.2, 0.3, 0.4]), p=math.inf
    )
    best, rows, total = math.exp(tree.log_evidence), tree.posteriors(), tree.total_posterior().probs
    np.testing.assert_allclose(total / total.max() * best, [7 / 1250, 28 / 625, 63 / 625, 36 / 625])
    np.testing.assert_allclose(
        rows / rows.max(axis=1, keepdims=True) * best * 625, [[10.5, 63], [28, 63], [63, 36]]
    )
    assert tree.best_assignment().tolist() == [1, 1, 0]


def test_the_noisy_or_example_of_the_paper():
    priors = np.array([[0.7, 0.3], [0.4, 0.6]])
    tree = tn.SumTree(priors, tn.Likelihood([0.2, 0.8]), clamp=(0, 1))
    np.testing.assert_allclose(tree.total_prior().probs, [7 / 25, 18 / 25])
    messages = tree.posteriors() / priors * math.exp(tree.log_evidence)
    np.testing.assert_allclose(messages, [[14 / 25, 4 / 5], [19 / 50, 4 / 5]])


def test_a_noisy_or_of_many_rare_causes():
    tree = tn.SumTree([[1, 1e-35]] * 100_000, 1, clamp=(0, 1))
    assert_logs_close(tree.log_evidence, math.log(1e-30))
    np.testing.assert_allclose(tree.probabilities_of(1), 1e-5, rtol=1e-9)


def test_the_two_meanings_of_a_clamp_differ():
    terms = [tn.PMF([1], start=value) for value in (1, 1, -1)]
    totals = [
        tn.SumTree(terms, clamp=(0, 1), stepwise=each).total_prior().mean()
        for each in (False, True)
    ]
    assert totals == [1, 0]


def test_samples_from_a_valley_and_through_the_fft():
    ends = tn.SumTree([[0.5, 0.5]] * 400, {20, 380}).sample(400, seed=1)
    assert set(ends.sum(axis=1).tolist()) == {20, 380}
    assert (ends.sum(axis=1) == 20).mean() == pytest.approx(0.5, abs=0.1)
    tree = tn.SumTree(np.random.default_rng(8).random((8, 2000)) * np.linspace(0, 1, 2000), 9000)
    draws = tree.sample(2000, seed=2)
    assert (draws.sum(axis=1) == 9000).all()
    assert draws[:, 3].mean() == pytest.approx(
        tree.posterior(3).mean(), abs=4 * tree.posterior(3).std() / 2000**0.5
    )


def test_vector_pmfs():
    step = tn.PMF({(0, 1): 1, (1, 0): 3})
    walk = (1, 1) - 2 * step.sum_of(600)
    assert_logs_close(
        walk.logpmf([(1, -1199), (-1199, 1), (0, 0)]),
        [600 * math.log(0.25), 600 * math.log(0.75), -np.inf],
    )
    np.testing.assert_allclose(walk.mean(), [-899, -299])
    np.testing.assert_allclose(walk.cov(), [[450, -450], [-450, 450]])
    assert walk.marginal(0).pmf(-899) == pytest.approx(stats.binom.pmf(450, 600, 0.75))
    assert walk.cdf((-901, 10)) == pytest.approx(stats.binom.sf(450, 600, 0.75))
    assert step.given((1, None)).pmf((1, 0)) == 1
    assert (walk.rvs(50, random_state=0).sum(axis=1) == -1198).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 0.5}, "from 1 to math.inf"),
        ({"p": math.nan}, "from 1 to math.inf"),
        ({"total": (1, 1)}, "list"),
        ({"total": tn.Likelihood(np.ones((2, 2)))}, "one dimension"),
        ({"priors": np.ones((2, 2, 2)), "total": 1}, "2 dimensions"),
        ({"priors": [tn.PMF([1]), tn.PMF([[1]])]}, "one dimension in common"),
        ({"clamp": (2, 1)}, "above the high"),
        ({"clamp": 1}, "pair"),
        ({"stepwise": True}, "pair"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(tn.ModelError, match=message):
        tn.SumTree(**{"priors": [[1, 1]]} | options)


def test_a_long_chain_stays_exact_where_its_logs_are_huge():
    tree = tn.SumTree(np.tile([1, 1e-300], (5000, 1)), 2500, clamp=(0, 2501), stepwise=True)
    np.testing.assert_allclose(tree.posteriors(), 0.5, rtol=0, atol=1e-11)


@pytest.mark.parametrize("options", [{}, {"p": 2}, {"p": math.inf}, {"clamp": (0, 3)}])
def test_a_likelihoods_scale_changes_no_posterior(options):
    priors = [[0.2, 0.5, 0.3], [0.1, 0.1, 0.8], [0.3, 0.3, 0.4]]
    scaled = tn.SumTree(priors, tn.Likelihood.from_logs([-1e11] * 4), **options)
    np.testing.assert_allclose(
        scaled.posteriors(), tn.SumTree(priors, range(4), **options).posteriors(), atol=1e-12
    )


def test_a_lazy_tree_of_maxima_keeps_the_trimming_of_narrow_evidence():
    """Over all totals, this would multiply about 1e13 pairs."""
    rng = np.random.default_rng(0)
    priors, weights = rng.random((200, 2)), np.r_[1:101, rng.integers(1, 90_000, 100)]
    tree = tn.SumTree(priors, 3000, weights, math.inf)
    priors[0] = 0.4, 0.6
    tree.update(0, priors[0])
    np.testing.assert_allclose(
        tree.posterior(1).probs, tn.SumTree(priors, 3000, weights, math.inf).posteriors()[1]
    )


def test_pinning_a_term_keeps_an_array_an_array():
    tree = tn.SumTree(np.ones((3, 2)), 1)
    tree.update(0, tn.PMF({1: 1}))
    assert tree.posteriors()[:, 1].tolist() == [1, 0, 0]


def test_a_long_sum_of_vectors():
    goals = 2 * tn.PMF({(0, 0): 0.97, (1, 0): 0.02, (0, 1): 0.01}).sum_of(700) - (0, 2)
    np.testing.assert_allclose(goals.mean(), [28, 12])
    assert_logs_close(
        goals.logpmf((30, 8)), stats.multinomial.logpmf([680, 15, 5], 700, [0.97, 0.02, 0.01])
    )
    assert_logs_close(goals.marginal(0).logpmf(1400), 700 * math.log(0.02))


def test_samples_of_terms_that_no_evidence_touches():
    rows = np.array([[0, 1, 0, 2, 0, 3, 0], [5, 0, 0, 0, 0, 0, 1]]) / 6
    draws = tn.SumTree(rows).sample(20_000, seed=0)
    shares = np.array([np.bincount(column, minlength=7) for column in draws.T]) / len(draws)
    np.testing.assert_allclose(shares, rows, rtol=0.05, atol=0)
