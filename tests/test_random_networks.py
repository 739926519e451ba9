"""Random small models, with sums anywhere and every kind of evidence, against enumeration."""

import math

import numpy as np
import pytest
from oracles import Enumeration, assert_logs_close, ln

import tallynet as tn


def random_weights(rng, shape, steepness):
    weights = rng.random(shape) ** steepness * (rng.random(shape) > 0.15)
    weights[..., 0] += weights.sum(axis=-1) < 1e-100
    return weights


def random_states(rng):
    count = int(rng.choice([1, 2, 2, 2, 3]))
    return (
        list(range(count))
        if rng.random() < 0.6
        else rng.choice(np.arange(-4, 9), count, replace=False).tolist()
    )


def pick(rng, model, most):
    names = [name for name in model.variables if len(model.states(name)) < 200]
    return rng.choice(names, min(len(names), rng.integers(most + 1)), replace=False).tolist()


def lookup(model, names, table):
    return lambda *labels: table[
        tuple(model.states(n).index(label) for n, label in zip(names, labels))
    ]


def add_random_sum(rng, model, oracle, name):
    terms = rng.choice(model.variables, rng.integers(1, 9)).tolist()
    weights = rng.integers(*[(1, 2), (-3, 4), (1, 12)][rng.integers(3)], size=len(terms)).tolist()
    if sum(abs(w) * max(map(abs, model.states(t))) for w, t in zip(weights, terms)) < 700:
        options = {}
        if rng.random() < 0.25:
            options = {
                "clamp": sorted(rng.integers(-8, 25, 2).tolist()),
                "stepwise": rng.random() < 0.5,
            }
        if rng.random() < 0.25:
            counted = {int(rng.choice(model.states(term))) for term in terms}
            model.add_count(name, terms, counted, weights=weights, **options)
            oracle.add_sum(name, terms, weights, **options, value_of=counted.__contains__)
        else:
            model.add_sum(name, terms, weights, **options)
            oracle.add_sum(name, terms, weights, **options)


def random_network(rng, steepness):
    net, oracle = tn.Network(), Enumeration()
    for i in range(rng.integers(3, 14)):
        if i > 1 and rng.random() < 0.3:
            add_random_sum(rng, net, oracle, f"S{i}")
        elif len(oracle.rows) < 600:
            parents, states = pick(rng, net, 3 if i < 6 else 2), random_states(rng)
            table = random_weights(
                rng, [len(net.states(p)) for p in parents] + [len(states)], steepness
            )
            table /= table.sum(axis=-1, keepdims=True)
            net.add(f"V{i}", states, table, parents)
            oracle.add(f"V{i}", states, lookup(net, parents, table), parents)
    return net, oracle


def random_graph(rng, steepness):
    graph, oracle = tn.FactorGraph(), Enumeration()
    for i in range(rng.integers(2, 8)):
        states = random_states(rng)
        graph.add_variable(i, states)
        oracle.add(i, states, lambda: [1, 1, 1])
    for i in range(rng.integers(3)):
        add_random_sum(rng, graph, oracle, 100 + i)
    for _ in range(rng.integers(8)):
        names = pick(rng, graph, 3)
        shape = [len(graph.states(name)) for name in names]
        table = random_weights(rng, [*shape, 1], steepness)[..., 0] * 10.0 ** rng.integers(
            -3, 4 * steepness if steepness < 50 else 300
        )
        graph.add_factor(names, table)
        oracle.multiply(names, lookup(graph, names, ln(table)))
    return graph, oracle


def observe_at_random(rng, model, oracle, steepness):
    evidence = {}
    for name in rng.choice(
        model.variables, min(len(model), rng.integers(4)), replace=False
    ).tolist():
        states, kind = list(model.states(name)), rng.integers(4)
        seen = (
            oracle.rows[rng.integers(len(oracle.rows))][0][oracle.names.index(name)]
            if oracle.rows
            else states[0]
        )
        if kind == 0:
            evidence[name] = seen if rng.random() < 0.8 else int(rng.choice(states))
            logs = ln(np.equal(states, evidence[name]))
        elif kind == 3:
            logs = rng.normal(0, 3 * steepness, len(states)) + ln(rng.random(len(states)) > 0.1)
            evidence[name] = tn.Likelihood.from_logs(logs)
        else:
            evidence[name] = (
                {seen, *rng.choice(states, 2).tolist()}
                if kind == 1
                else range(seen - 1, seen + rng.integers(30))
            )
            logs = ln([state in evidence[name] for state in states])
        oracle.multiply([name], lookup(model, [name], logs))
    return evidence


@pytest.mark.parametrize("seed", range(400))
def test_inference_matches_enumeration(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    if seed % 2:
        monkeypatch.setattr("tallynet.model.flat._LARGEST_SUM_TABLE", 0)
    steepness = int(rng.choice([1, 1, 20, 400]))
    model, oracle = (random_graph if seed % 5 == 0 else random_network)(rng, steepness)
    evidence = observe_at_random(rng, model, oracle, steepness)
    targets = None if rng.random() < 0.6 else pick(rng, model, 2)
    if oracle.log_total() == -math.inf:
        with pytest.raises(tn.ImpossibleEvidence):
            tn.infer(model, evidence, targets)
        return

    posterior = tn.infer(model, evidence, targets)
    assert list(posterior) == (model.variables if targets is None else targets)
    assert_logs_close(posterior.log_evidence, oracle.log_total())
    for name, marginal in posterior.items():
        states = np.array(model.states(name))
        logs = oracle.log_joint([name], [states])
        np.testing.assert_allclose(marginal.probs, np.exp(logs), rtol=0, atol=1e-11)
        assert_logs_close(marginal.logpmf(states), logs)
        state = int(rng.choice(states))
        assert marginal[state] == pytest.approx(
            math.exp(logs[states == state][0]), rel=1e-9, abs=1e-307
        )
        assert_logs_close(marginal.logsf(state), np.logaddexp.reduce(logs[states > state]))
        assert_logs_close(marginal.logcdf(state), np.logaddexp.reduce(logs[states <= state]))

    if names := pick(rng, model, 3)[:2]:
        states = [model.states(name) for name in names]
        joint, logs = posterior.joint(names), oracle.log_joint(names, states)
        np.testing.assert_allclose(joint.probs, np.exp(logs), rtol=0, atol=1e-11)
        place = tuple(rng.integers(logs.shape))
        assert_logs_close(joint.logpmf([each[i] for each, i in zip(states, place)]), logs[place])
