"""Large sums inside networks, against the log-space program and closed forms."""

import math

import numpy as np
import pytest
from oracles import LogSpaceSum, assert_logs_close, ln
from scipy import stats

import tallynet as tn


def add_terms(net, prefix, count, table, parents=()):
    names = [f"{prefix}{i}" for i in range(count)]
    for name in names:
        net.add(name, 2, table, parents)
    return names


def binomial_logs(count, p):
    return LogSpaceSum.of_rows([[1 - p, p]] * count).log_prior


def mixture(prior, rates, weights):
    """Return terms under a common cause, and a log-space program for each of its states."""
    net = tn.Network()
    net.add("Cause", len(prior), prior)
    for term, column in enumerate(np.transpose(rates)):
        net.add(term, 2, np.column_stack([1 - column, column]), ["Cause"])
    net.add_sum("Total", range(len(weights)), weights)
    return net, [
        LogSpaceSum.of_rows(np.column_stack([1 - row, row]), weights) for row in np.asarray(rates)
    ]


def check_mixture(prior, rates, weights, totals):
    net, oracles = mixture(prior, rates, weights)
    answers = [oracle.given(oracle.indicator(totals)) for oracle in oracles]
    causes = ln(prior) + [answer[0] for answer in answers]
    evidence = np.logaddexp.reduce(causes)
    terms = sum(
        math.exp(log - evidence) * np.exp(answer[1]) for log, answer in zip(causes, answers)
    )

    posterior = tn.infer(net, {"Total": totals})
    assert_logs_close(posterior.log_evidence, evidence)
    found = [posterior[term].probs for term in range(len(weights))]
    np.testing.assert_allclose(found, terms, rtol=0, atol=1e-10)
    assert_logs_close(posterior["Cause"].logpmf(np.arange(len(prior))), causes - evidence)
    return posterior


@pytest.mark.parametrize(
    "totals", [{740}, {100, 1400}, range(700, 800), range(1490, 1501), {0, 1500}]
)
def test_evidence_in_the_valley_of_a_mixture(totals):
    check_mixture([0.6, 0.4], np.outer([0.02, 0.95], np.linspace(0.9, 1, 1500)), [1] * 1500, totals)


@pytest.mark.parametrize("totals", [{900}, range(1500, 5000)])
def test_weighted_terms_under_a_factor_of_many_states(totals):
    rng = np.random.default_rng(3)
    rates = np.outer(np.geomspace(0.01, 0.9, 7), rng.uniform(0.5, 1, 400))
    check_mixture(np.full(7, 1 / 7), rates, rng.integers(1, 12, 400), totals)


def test_a_rare_context_that_the_total_favours_is_kept():
    posterior = check_mixture([1, 1e-30], np.outer([0.1, 0.5], np.ones(400)), [1] * 400, {200})
    assert posterior["Cause"][1] == pytest.approx(1)


def test_a_rare_context_that_later_evidence_favours_is_kept():
    net, _ = mixture([1, 1e-30], np.outer([0.3, 0.4], np.ones(300)), [1] * 300)
    net.add("Sign", 2, lambda cause, total: [1, 1e-40] if not cause else [0, 1], ["Cause", "Total"])
    assert tn.infer(net, {"Sign": 1})["Cause"][0] == pytest.approx(1 / (1 + 1e10), rel=1e-9)


def test_a_distant_spike_in_the_likelihood_counts():
    net = tn.Network()
    net.add_sum("Total", add_terms(net, "X", 2000, [0.5, 0.5]))
    likelihood = np.ones(2001)
    likelihood[1400] = math.exp(200)
    expected = np.logaddexp.reduce(binomial_logs(2000, 0.5) + ln(likelihood))
    assert_logs_close(tn.infer(net, {"Total": tn.Likelihood(likelihood)}).log_evidence, expected)


def test_children_that_undo_each_other_do_not_underflow():
    net = tn.Network()
    net.add("H", 2, [0.5, 0.5])
    names = add_terms(net, "For", 1000, [[0.2, 0.8], [0.7, 0.3]], ["H"])
    names += add_terms(net, "Against", 1000, [[0.7, 0.3], [0.2, 0.8]], ["H"])
    for half, favoured in ((names, 0.0), (names[:1000], 1000 * math.log(3 / 8))):
        posterior = tn.infer(net, dict.fromkeys(half, 1), ["H"])
        assert_logs_close(posterior["H"].logpmf(1), favoured - np.logaddexp(0, favoured))
    assert_logs_close(
        tn.infer(net, dict.fromkeys(names, 1), []).log_evidence, 1000 * math.log(0.24)
    )


def test_evidence_that_undoes_itself_across_a_chain_does_not_underflow():
    net = tn.Network()
    net.add(0, 2, [0.5, 0.5])
    for step in range(1, 8):
        net.add(step, 2, np.eye(2), [step - 1])
    evidence = {step: tn.Likelihood([1, 1e-200] if step < 4 else [1e-200, 1]) for step in range(8)}
    posterior = tn.infer(net, evidence)
    np.testing.assert_allclose([marginal.probs for marginal in posterior.values()], 0.5)
    assert_logs_close(posterior.log_evidence, -800 * math.log(10))


@pytest.mark.parametrize(("switch", "total"), [(0.2, 380), (1e-60, 200), (1e-300, 150), (0.01, 0)])
def test_the_count_along_a_markov_chain(switch, total):
    steps, move = 400, np.array([[1 - switch, switch], [switch, 1 - switch]])
    net = tn.Network()
    net.add(0, 2, [0.3, 0.7])
    for step in range(1, steps):
        net.add(step, 2, move, [step - 1])
    net.add_sum("Total", range(steps))

    logs = np.full((2, 2, steps + 1), -np.inf)  # first state, current state, count
    logs[0, 0, 0], logs[1, 1, 1] = ln([0.3, 0.7])
    for _ in range(1, steps):
        logs = np.logaddexp.reduce(logs[:, :, None] + ln(move)[:, :, None], axis=1)
        logs[:, 1] = np.roll(logs[:, 1], 1, axis=-1)
    ends = logs[:, :, total]
    evidence = np.logaddexp.reduce(ends, axis=None)

    posterior = tn.infer(net, {"Total": total})
    assert_logs_close(posterior.log_evidence, evidence)
    np.testing.assert_allclose(
        posterior.joint(0, steps - 1).probs, np.exp(ends - evidence), atol=1e-10
    )
    assert sum(posterior[step][1] for step in range(steps)) == pytest.approx(total, abs=1e-8)
    assert tn.plan(net, {"Total": total}).width <= 2


@pytest.mark.parametrize("totals", [(70, 75), (250, 60), (390, 399)])
def test_overlapping_sums(totals):
    net = tn.Network()
    a, shared, b = (
        add_terms(net, prefix, 200, [1 - p, p]) for prefix, p in zip("ASB", (0.1, 0.2, 0.3))
    )
    net.add_sum("Left", a + shared)
    net.add_sum("Right", shared + b)
    counts = np.arange(201)
    logs = stats.binom.logpmf(counts, 200, 0.2)
    logs += stats.binom.logpmf(totals[0] - counts, 200, 0.1) + stats.binom.logpmf(
        totals[1] - counts, 200, 0.3
    )
    evidence = np.logaddexp.reduce(logs)

    posterior = tn.infer(net, dict(zip(["Left", "Right"], totals)))
    assert_logs_close(posterior.log_evidence, evidence)
    assert posterior["S7"][1] == pytest.approx(np.exp(logs - evidence) @ counts / 200, abs=1e-10)


@pytest.mark.parametrize("total", [100, 2500, -400])
def test_sums_of_sums(total):
    net = tn.Network()
    net.add_sum("A", add_terms(net, "A", 1000, [0.9, 0.1]))
    net.add_sum("B", add_terms(net, "B", 1000, [0.8, 0.2]))
    net.add_sum("Total", ["A", "B"], weights=[3, -1])
    counts, b_logs = np.arange(1001), binomial_logs(1000, 0.2)
    b = 3 * counts - total
    logs = binomial_logs(1000, 0.1) + np.where((b >= 0) & (b <= 1000), b_logs[b % 1001], -np.inf)
    evidence = np.logaddexp.reduce(logs)

    posterior = tn.infer(net, {"Total": total})
    assert_logs_close(posterior.log_evidence, evidence)
    np.testing.assert_allclose(posterior["A"].probs, np.exp(logs - evidence), atol=1e-10)
    assert posterior["A3"][1] == pytest.approx(np.exp(logs - evidence) @ counts / 1000, abs=1e-10)


def test_many_observed_sums_under_one_cause():
    net, rng = tn.Network(), np.random.default_rng(4)
    net.add("Cause", 2, [0.5, 0.5])
    counts = rng.integers(0, 31, 150)
    for group in range(150):
        net.add_sum(group, add_terms(net, f"G{group}_", 30, [[0.6, 0.4], [0.4, 0.6]], ["Cause"]))
    logs = stats.binom.logpmf(counts[:, None], 30, [0.4, 0.6]).sum(axis=0) + math.log(0.5)
    posterior = tn.infer(net, dict(enumerate(counts.tolist())))
    assert_logs_close(posterior.log_evidence, np.logaddexp(*logs))
    assert_logs_close(posterior["Cause"].logpmf([0, 1]), logs - np.logaddexp(*logs))


@pytest.mark.parametrize("vectorized", [False, True])
def test_children_of_a_wide_sum_are_functions_of_it(vectorized):
    net, prior = tn.Network(), binomial_logs(3000, 0.03)
    net.add_sum("Total", add_terms(net, "X", 3000, [0.97, 0.03]))
    net.add("Over", [False, True], lambda total: total >= 1500, ["Total"], vectorized=vectorized)

    def reading(total):
        high = stats.norm.cdf(total, 600, 10)
        return np.stack([stats.norm.sf(total, 600, 10), high], axis=-1)

    net.add("Reading", ["low", "high"], reading, ["Total"], vectorized=vectorized)
    free = tn.infer(net)
    assert_logs_close(free["Over"].logpmf(True), np.logaddexp.reduce(prior[1500:]))
    assert_logs_close(free["Total"].logsf(2000), np.logaddexp.reduce(prior[2001:]))

    logs = prior + ln(reading(np.arange(3001))[:, 1])
    posterior = tn.infer(net, {"Reading": "high"})
    assert_logs_close(posterior.log_evidence, np.logaddexp.reduce(logs))
    assert posterior["X0"][1] == pytest.approx(posterior["Total"].mean() / 3000, abs=1e-10)
    assert_logs_close(posterior["Total"].logpmf(np.arange(3001)), logs - np.logaddexp.reduce(logs))


def test_unobserved_sums_do_not_multiply_each_others_cost():
    net = tn.Network()
    terms = add_terms(net, "X", 600, [0.5, 0.5])
    for i in range(6):
        net.add_sum(f"S{i}", terms[50 * i : 50 * i + 300])
    assert tn.plan(net).open_sums == 1
    assert [tn.infer(net)[f"S{i}"].mean() for i in range(6)] == pytest.approx([150] * 6)


def test_parity_rules_out_a_total_whatever_the_context():
    net = tn.Network()
    net.add("Cause", 2, [0.5, 0.5])
    net.add("Elsewhere", 2, [0.5, 0.5])
    for term in range(600):
        net.add(term, 3, [[0.5, 0, 0.5], [0, 1, 0]], ["Cause"])
    net.add_sum("Total", range(600))
    with pytest.raises(tn.ImpossibleEvidence):
        tn.infer(net, {"Total": 601}, ["Elsewhere"])
    assert tn.infer(net)["Total"].logpmf([599, 1199]).tolist() == [-np.inf, -np.inf]


def test_a_weight_that_dwarfs_the_rest():
    net = tn.Network()
    net.add("Big", 2, [0.9, 0.1])
    net.add_sum("Total", ["Big", *add_terms(net, "X", 100, [0.5, 0.5])], [10**12] + [1] * 100)
    posterior = tn.infer(net, {"Total": 10**12 + 80})
    assert (posterior["Big"][1], posterior["X0"][1]) == pytest.approx((1, 0.8))
    assert posterior["Total"][10**12 + 80] == 1
    assert (posterior["Total"].sf(5), posterior["Total"].mean()) == (1, 10**12 + 80)
    with pytest.raises(tn.TooLarge, match="coarser unit"):
        tn.infer(net, targets=["Total"])


def test_a_valley_that_no_single_variable_causes():
    net, terms, calm, stormy = tn.Network(), [], binomial_logs(200, 0.002), binomial_logs(200, 0.99)
    for region in range(9):
        net.add(region, 2, [0.5, 0.5])
        terms += add_terms(net, f"R{region}_", 200, [[0.998, 0.002], [0.01, 0.99]], [region])
    net.add_sum("Total", terms)
    oracle = LogSpaceSum([np.logaddexp(calm, stormy) + math.log(0.5)] * 9, [np.arange(201)] * 9)
    posterior = tn.infer(net, {"Total": 900})
    assert_logs_close(posterior.log_evidence, oracle.log_prior[900])
    assert posterior["R3_0"][1] == pytest.approx(0.5, abs=1e-10)


@pytest.mark.parametrize(
    ("clamp", "stepwise", "total"),
    [((None, 1), False, 0), ((0, 150), False, 150), ((0, 12), True, 12), ((0, None), True, 90)],
)
def test_a_saturating_sum_agrees_with_the_tree_of_its_terms(clamp, stepwise, total):
    net, priors = tn.Network(), np.random.default_rng(5).dirichlet([6, 2, 3], 200)
    for term, prior in enumerate(priors):
        net.add(term, [-1, 0, 1], prior)
    net.add_sum("Level", range(200), clamp=clamp, stepwise=stepwise)
    tree = tn.SumTree(
        [tn.PMF(prior, -1) for prior in priors], total, clamp=clamp, stepwise=stepwise
    )
    posterior = tn.infer(net, {"Level": total})
    assert list(posterior) == net.variables
    assert_logs_close(posterior.log_evidence, tree.log_evidence)
    np.testing.assert_allclose(
        [posterior[t].probs for t in range(200)],
        [pmf.probs for pmf in tree.posteriors()],
        atol=1e-10,
    )


@pytest.mark.parametrize("seed", range(120))
def test_a_sum_over_the_nodes_of_a_loopy_network(seed):
    """These are larger than the enumerated models, so that more shapes of plan occur."""
    rng, net, joint = np.random.default_rng(seed), tn.Network(), np.ones(())
    for node in range(rng.integers(9, 14)):
        parents = sorted(rng.choice(node, min(node, rng.integers(1, 3)), replace=False).tolist())
        states = int(rng.choice([2, 2, 2, 3]))
        table = rng.dirichlet(np.ones(states), [joint.shape[parent] for parent in parents])
        net.add(node, states, table, parents)
        joint = joint[..., None] * table.reshape(
            [n if i in parents else 1 for i, n in enumerate(joint.shape)] + [states]
        )
    weights = rng.choice([0, 1, 10, 100, 100], joint.ndim)
    net.add_sum("Total", {node: weight for node, weight in enumerate(weights) if weight})
    totals = np.tensordot(weights, np.indices(joint.shape), 1)
    least = int(np.median(totals))
    joint = joint * (totals >= least)
    posterior = tn.infer(net, {"Total": range(least, 9999)}, None if seed % 2 else [0])
    assert_logs_close(posterior.log_evidence, math.log(joint.sum()))
    np.testing.assert_allclose(
        posterior[0].probs, joint.reshape(len(joint), -1).sum(axis=1) / joint.sum(), atol=1e-12
    )


def test_terms_that_share_only_part_of_their_context():
    net = tn.Network()
    for node, parents in enumerate([[], [0], [0], [0, 2], [0, 2], [2, 4], [], [5, 6], [3, 7]]):
        net.add(node, 2, lambda *states: [0.2, 0.8] if sum(states) % 2 else [0.7, 0.3], parents)
    net.add_sum("Total", [0, 1, 2, 4, 5, 6, 8], [100, 10, 1, 100, 100, 100, 100])
    assert tn.infer(net, {"Total": range(9999)}).log_evidence == pytest.approx(0, abs=1e-12)


def test_a_count_over_sums_that_evidence_has_narrowed():
    net = tn.Network()
    for group in range(12):
        net.add_sum(group, add_terms(net, f"G{group}_", 2, [0.5, 0.5]))
    net.add_count("Full", range(12), 2)
    assert tn.infer(net, {0: {1, 2}})["Full"].mean() == pytest.approx(1 / 3 + 11 / 4)
    assert tn.infer(net, {0: {1, 2}, "Full": 12}).log_evidence == pytest.approx(-12 * math.log(4))


def test_a_running_total_of_nested_sums():
    net = tn.Network()
    terms = add_terms(net, "X", 150, [0.9, 0.1])
    for step, term in enumerate(terms):
        net.add_sum(step, [term, step - 1] if step else [term])
    posterior = tn.infer(net, {149: 75})
    assert_logs_close(posterior.log_evidence, stats.binom.logpmf(75, 150, 0.1))
    np.testing.assert_allclose(
        posterior[99].probs, stats.hypergeom.pmf(range(101), 150, 75, 100), atol=1e-11
    )
