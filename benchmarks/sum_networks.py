"""Sums inside networks, which no peer can hold."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy import special, stats

import tallynet as tn
from benchmarks.harness import best, checked_error, heading, ms, once, row, times, verdict
from tallynet.base.arrays import Floats, Ints

_STAY = np.array([[0.9, 0.1], [0.3, 0.7]])


def _portfolio(terms: int, heaviest: int) -> tuple[Floats, Floats, Ints]:
    """Return a Gaussian factor's 32 probabilities, each term's rows under it, and the weights."""
    rng, levels = np.random.default_rng(terms), np.linspace(-4, 4, 32)
    thresholds = stats.norm.ppf(rng.uniform(0.005, 0.05, terms))
    p = stats.norm.cdf((thresholds[:, None] + 0.35 * levels) / np.sqrt(1 - 0.35**2))
    return (
        special.softmax(-(levels**2) / 2),
        np.stack([1 - p, p], axis=2),
        rng.integers(1, heaviest + 1, terms),
    )


def _portfolio_network(factor: Floats, rows: Floats, weights: Ints) -> tn.Network:
    net = tn.Network()
    net.add("Factor", len(factor), factor)
    for term, table in enumerate(rows):
        net.add(term, 2, table, ["Factor"])
    net.add_sum("Total", range(len(rows)), weights)
    return net


def _chain(steps: int) -> tn.Network:
    net = tn.Network()
    net.add(0, 2, [0.75, 0.25])
    for step in range(1, steps):
        net.add(step, 2, _STAY, [step - 1])
    net.add_sum("Total", range(steps))
    return net


def _all_terms(net: tn.Network, terms: int, total: int | range) -> tuple[Floats, float]:
    posterior = tn.infer(net, {"Total": total})
    return np.array([posterior[term].probs for term in range(terms)]), posterior.log_evidence


def _separate_trees(factor: Floats, rows: Floats, weights: Ints, total: int | range) -> Floats:
    trees = (tn.SumTree(rows[:, level], total, weights) for level in range(len(factor)))
    logs, posteriors = zip(*((tree.log_evidence, tree.posteriors()) for tree in trees), strict=True)
    return np.tensordot(special.softmax(np.log(factor) + logs), posteriors, 1)


def _common_factor() -> None:
    heading(
        "10,000 weighted terms under a 32-state factor",
        "Weights",
        "Evidence",
        "32 sum trees, ms",
        "Network, ms",
        "First query, ms",
        "Network / trees",
        "Target",
    )
    for heaviest in (5, 100):
        factor, rows, weights = _portfolio(10_000, heaviest)
        whole = int(weights.sum())
        for label, total in (
            ("15% or more", range(whole * 15 // 100, whole + 1)),
            ("15%", whole * 15 // 100),
            ("40% or more", range(whole * 2 // 5, whole + 1)),
        ):
            trees, expected = best(partial(_separate_trees, factor, rows, weights, total), 0.3, 2)
            ask = partial(_all_terms, _portfolio_network(factor, rows, weights), len(rows), total)
            ask()
            ours, (found, _) = best(ask, 0.3, 2)
            first, _ = once(
                partial(_all_terms, _portfolio_network(factor, rows, weights), len(rows), total)
            )
            checked_error(found, expected, 1e-9, "the common factor")
            row(
                f"1 to {heaviest}",
                label,
                ms(trees),
                ms(ours),
                ms(first),
                times(ours / trees),
                verdict("3x at most", ours <= 3 * trees),
            )


def _chain_in_logs(steps: int, total: int) -> float:
    """Return ln P(count = total) by the forward recursion in logs."""
    logs, move = np.full((2, total + 1), -np.inf), np.log(_STAY)
    logs[0, 0], logs[1, 1] = np.log([0.75, 0.25])
    for _ in range(1, steps):
        off, on = (
            np.logaddexp(logs[0] + move[0, state], logs[1] + move[1, state]) for state in (0, 1)
        )
        logs[0], logs[1, 1:] = off, on[:-1]
    return float(np.logaddexp(*logs[:, total]))


def _chain_count() -> None:
    heading(
        "The count along a 10,000-step Markov chain",
        "Count",
        "Log evidence",
        "All posteriors, ms",
        "Evidence alone by a NumPy recursion, ms",
    )
    net = _chain(10_000)
    for total in (2500, 6000):
        ours, (found, log_evidence) = best(partial(_all_terms, net, 10_000, total))
        plain, expected = once(partial(_chain_in_logs, 10_000, total))
        checked_error(log_evidence, expected, 1e-8, "the chain's evidence")
        checked_error(found[:, 1].sum(), total, 1e-7, "the chain's posteriors")
        row(f"{total:,}", f"{log_evidence:.1f}", ms(ours), ms(plain))


def _growth() -> None:
    heading(
        "Growth: microseconds for each variable",
        "Model",
        "Variables",
        "Building",
        "Planning",
        "All posteriors",
    )
    for size in (1000, 10_000, 100_000):
        _growth_row("Chain", size, partial(_chain, size))
    for size in (1000, 10_000, 100_000):
        _growth_row("Common factor", size, partial(_portfolio_network, *_portfolio(size, 5)))


def _growth_row(label: str, size: int, build: partial[tn.Network]) -> None:
    building, net = once(build)
    planning, _ = once(lambda: tn.plan(net, {"Total": size // 2}))
    running, _ = once(lambda: _all_terms(net, size, size // 2))
    row(
        label,
        f"{size:,}",
        *(f"{1e6 * seconds / size:.1f}" for seconds in (building, planning, running)),
    )


def run(_: Path) -> None:
    """Run the suite."""
    _common_factor()
    _chain_count()
    _growth()
