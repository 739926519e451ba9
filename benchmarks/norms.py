"""Sums at p other than 1 and in two dimensions, single max-convolutions, and lazy updates."""

import math
from functools import partial
from pathlib import Path

import numba
import numpy as np

import tallynet as tn
from benchmarks import evergreen
from benchmarks.harness import best, checked_error, heading, ms, once, row, times, verdict
from benchmarks.sums import all_posteriors
from tallynet.base.arrays import Floats

# The shape of the priors, p, and the ratio to beat.
_TREES = [
    ((256, 32), 4, 5),
    ((16_384, 2), math.inf, 50),
    ((256, 32), math.inf, 10),
    ((64, 1024), math.inf, 4),
    ((32, 8, 8), 1, 2),
    ((32, 8, 8), math.inf, 4),
]
_SHAPES = {
    "Random": lambda x, rng: rng.random(len(x)),
    "Concave": lambda x, rng: np.exp(-40 * (x - rng.random()) ** 2),
    "Convex": lambda x, rng: np.exp(40 * (x - rng.uniform(0.4, 0.6)) ** 2),
    "Many-peaked": lambda x, rng: np.exp(9 * np.sin(rng.uniform(60, 80) * x)),
    "Full of gaps": lambda x, rng: rng.random(len(x)) ** 50 * (np.sin(rng.uniform(60, 80) * x) > 0),
}


@numba.njit(fastmath={"nnan", "nsz"})
def _plain_loop(a: Floats, b: Floats) -> Floats:
    """The max-convolution of every pair, in a loop that the compiler vectorises."""
    out = np.zeros(len(a) + len(b) - 1)
    for i in range(len(a)):
        part, weight = out[i:], a[i]
        for j in range(len(b)):
            part[j] = max(part[j], weight * b[j])
    return out


def _first_posterior(priors: Floats, likelihood: Floats, p: float) -> Floats:
    """Return term 0's posterior by plain convolutions of the flattened arrays."""
    convolve, power = (_plain_loop, 1) if p == math.inf else (np.convolve, p)
    places = np.ravel_multi_index(np.indices(priors.shape[1:]), likelihood.shape).ravel()
    arrays = [np.bincount(places, prior.ravel() ** power) for prior in priors[1:]]
    while len(arrays) > 1:
        joined = convolve(arrays.pop(0), arrays.pop(0))
        arrays.append(joined / joined.max())
    weights, combine = likelihood.ravel() ** power, np.max if p == math.inf else np.sum
    messages = np.array(
        [combine(arrays[0] * weights[place:][: len(arrays[0])]) for place in places]
    )
    posterior = priors[0].ravel() * messages ** (1 / power)
    return (posterior / posterior.sum()).reshape(priors.shape[1:])


def _trees() -> None:
    heading(
        "All posteriors, for other p and for vectors",
        "Terms",
        "Values",
        "p",
        "EvergreenForest, ms",
        "tallynet, ms",
        "Ratio",
        "Target",
        "Its error",
        "tallynet's error",
    )
    for (m, *shape), p, target in _TREES:
        rng = np.random.default_rng(m)
        priors, likelihood = rng.random((m, *shape)), rng.random([m * (n - 1) + 1 for n in shape])
        theirs, approximate = evergreen.posteriors(priors, likelihood, p)
        ours, found = best(partial(all_posteriors, priors, likelihood, p))
        error = checked_error(found[0], _first_posterior(priors, likelihood, p), 1e-9, f"p={p}")
        their_error = checked_error(approximate, found, 1e-2, f"the peer at p={p}")
        met = verdict(f"{target}x", theirs >= target * ours)
        row(
            f"{m:,}",
            " by ".join(f"{n:,}" for n in shape),
            f"{p:g}",
            ms(theirs),
            ms(ours),
            times(theirs / ours),
            met,
            f"{their_error:.0e}",
            f"{error:.0e}",
        )


def _single_convolutions() -> None:
    a, b = np.random.default_rng(0).random((2, 65_536))
    theirs, approximate = evergreen.convolution(a, b, math.inf)
    ours, found = best(partial(tn.convolve, a, b, math.inf))
    heading(
        "One max-convolution of 65,536 random entries",
        "EvergreenForest, ms",
        "tallynet, ms",
        "Ratio",
        "Target",
        "Its error",
        "tallynet's error",
    )
    errors = (
        checked_error(each, _plain_loop(a, b), limit, "a max-convolution")
        for each, limit in ((approximate, 1), (found, 1e-12))
    )
    row(
        ms(theirs),
        ms(ours),
        times(theirs / ours),
        verdict("5x", theirs >= 5 * ours),
        *(f"{error:.0e}" for error in errors),
    )

    sizes, rng = (1024, 4096, 16_384, 65_536), np.random.default_rng(1)
    heading(
        "Max-convolution: time as a share of the plain vectorised loop's",
        "Shape",
        *(f"n = {n:,}" for n in sizes),
        "Target",
    )
    for label, shape in _SHAPES.items():
        shares = []
        for n in sizes:
            a, b = (shape(np.linspace(0, 1, n), rng) for _ in range(2))
            plain, expected = best(partial(_plain_loop, a, b), 0.1, 2)
            ours, found = best(partial(tn.convolve, a, b, math.inf), 0.1, 2)
            checked_error((found + 1e-300) / (expected + 1e-300), 1, 1e-9, label)
            shares.append(ours / plain)
        row(
            label, *(f"{share:.2g}" for share in shares), verdict("1.5 at most", max(shares) <= 1.5)
        )


def _lazy_updates() -> None:
    heading(
        "An update and a query, on 65,536 binary terms",
        "p",
        "Rebuild, ms",
        "Update and query, ms",
        "Ratio",
        "Target",
    )
    for p in (1, 4):
        rng = np.random.default_rng(2)
        priors = rng.random((65_536, 2))
        tree, changes = tn.SumTree(priors, 36_000, p=p), rng.integers(len(priors), size=(500, 2))

        def work(
            tree: tn.SumTree = tree, priors: Floats = priors, changes: np.ndarray = changes
        ) -> Floats:
            for changed, asked in changes.tolist():
                priors[changed] = priors[changed - 1]
                tree.update(changed, priors[changed])
                probs = tree.posterior(asked).probs
            return probs

        tn.SumTree(priors[:50], 20, p=p).posteriors()
        seconds, found = once(work)
        rebuild, expected = best(
            lambda priors=priors, p=p, asked=changes[-1, 1]: (
                tn.SumTree(priors, 36_000, p=p).posterior(asked).probs
            )
        )
        checked_error(found, expected, 1e-9, "a lazy tree")
        ratio = rebuild * len(changes) / seconds
        row(p, ms(rebuild), ms(seconds / len(changes)), times(ratio), verdict("10x", ratio >= 10))


def run(_: Path) -> None:
    """Run the suite."""
    _lazy_updates()
    _trees()
    _single_convolutions()
