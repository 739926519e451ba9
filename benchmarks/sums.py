"""Sum trees beside EvergreenForest, and whole distributions beside fast-poibin."""

from functools import partial
from pathlib import Path

import numpy as np
from fast_poibin import PoiBin

import tallynet as tn
from benchmarks import evergreen
from benchmarks.harness import (
    best,
    checked_error,
    heading,
    in_new_process,
    ms,
    once,
    row,
    times,
    verdict,
)
from tallynet.base.arrays import Floats

# Terms, values of each, length of the likelihood (None for the whole range), ratio to beat.
_TREES = [
    (32_768, 2, None, 30),
    (262_144, 2, None, 30),
    (32_768, 2, 2, 20),
    (256, 32, None, 5),
    (64, 1024, None, 4),
]


def _problem(m: int, n: int, length: int | None) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(m + n)
    priors = rng.random((m, n))
    return priors / priors.sum(axis=1, keepdims=True), rng.random(length or m * (n - 1) + 1)


def all_posteriors(priors: Floats, likelihood: Floats, p: float = 1) -> Floats:
    """Build a tree, and read the total's posterior and every term's."""
    tree = tn.SumTree(priors, tn.Likelihood(likelihood), p=p)
    _ = tree.total_posterior().probs
    return tree.posteriors()


def _at_most_one(priors: Floats, likelihood: Floats) -> Floats:
    """Return the posteriors for a total of 0 or 1, in closed form."""
    odds = priors[:, 1] / priors[:, 0]
    yes = likelihood[1] * odds / (likelihood[0] + likelihood[1] * odds.sum())
    return np.column_stack([1 - yes, yes])


def million_terms() -> float:
    """Solve a million terms under tail evidence, and return the seconds taken."""
    priors, _ = _problem(10**6, 2, 1)
    tn.SumTree(priors[:100], 60).posteriors()
    seconds, found = once(lambda: tn.SumTree(priors, 600_000).posteriors())
    checked_error(found[:, 1].sum(), 600_000, 1e-5, "a million terms")
    return seconds


def _trees() -> None:
    heading(
        "All posteriors of a sum",
        "Terms",
        "Values",
        "Total",
        "EvergreenForest, ms",
        "tallynet, ms",
        "Ratio",
        "Target",
        "Error",
    )
    for m, n, length, target in _TREES:
        priors, likelihood = _problem(m, n, length)
        theirs, expected = evergreen.posteriors(priors, likelihood)
        ours, found = best(partial(all_posteriors, priors, likelihood))
        expected = _at_most_one(priors, likelihood) if length else expected
        error = checked_error(found, expected, 1e-9, f"{m} terms")
        ratio = theirs / ours
        row(
            f"{m:,}",
            f"{n:,}",
            "0 or 1" if length else "any",
            ms(theirs),
            ms(ours),
            times(ratio),
            verdict(f"{target}x", ratio >= target),
            f"{error:.0e}",
        )


def _log_pmf_at(p: Floats, k: int) -> float:
    """Return ln P(total = k), by tilting the terms onto k and asking the peer for its peak."""
    low, high = -50.0, 50.0
    for _ in range(50):
        theta = (low + high) / 2
        norms = 1 - p + p * np.exp(theta)
        tilted = p * np.exp(theta) / norms
        low, high = (theta, high) if tilted.sum() < k else (low, theta)
    return float(np.log(PoiBin(tilted).pmf[k]) + np.log(norms).sum() - theta * k)


def _whole_distributions() -> None:
    heading(
        "The whole distribution of a count",
        "Terms",
        "fast-poibin, ms",
        "tallynet, ms",
        "Ratio",
        "Target",
        "Relative error at 1e-300",
    )
    for m in (10**4, 10**5, 10**6):
        p = np.random.default_rng(m).random(m)
        theirs, expected = best(lambda p=p: PoiBin(p).pmf)
        ours, found = best(lambda p=p: tn.SumTree(np.column_stack([1 - p, p])).total_prior().probs)
        checked_error(found, expected, 1e-12, f"the distribution of {m} terms")
        ends = np.flatnonzero(found > 1e-300)[[0, -1]]
        error = checked_error(
            np.log(found[ends]), [_log_pmf_at(p, k) for k in ends], 1e-9, "its tails"
        )
        if found[ends].max() > 1e-299:
            raise SystemExit("The distribution stops short of 1e-300.")
        row(
            f"{m:,}",
            ms(theirs),
            ms(ours),
            times(theirs / ours),
            verdict("2x", theirs >= 2 * ours),
            f"{error:.0e}",
        )


def run(_: Path) -> None:
    """Run the suite."""
    heading(
        "A million terms, with evidence far in the tail",
        "tallynet, ms",
        "Peak memory of the process, MB",
        "Target",
    )
    seconds, peak = in_new_process(__name__, "million_terms()")
    row(ms(seconds), f"{peak / 1e6:.0f}", verdict("1,000 MB", peak < 1e9))
    _whole_distributions()
    _trees()
