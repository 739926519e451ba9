"""The best combinations of five lists, beside IsoSpecPy."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tallynet as tn
from benchmarks.harness import Unavailable, best, checked_error, heading, ms, row, times, verdict
from tallynet.base.arrays import Floats

_K = 10**6


def _lists(m: int, n: int) -> Floats:
    weights = np.random.default_rng(m + n).random((m, n)) ** 4
    return np.log(weights / weights.sum(axis=1, keepdims=True))


def _isospec(lists: Floats, limit: str, value: float, indices: bool) -> Any:
    """Run the peer on a molecule with one atom for each list, whose isotopes are its entries."""
    try:
        import IsoSpecPy
    except ImportError:
        raise Unavailable("IsoSpecPy is not installed.") from None
    m, n = lists.shape
    molecule = {
        "atomCounts": [1] * m,
        "isotopeMasses": [list(range(1, n + 1))] * m,
        "isotopeProbabilities": np.exp(lists).tolist(),
        "get_confs": indices,
    }
    if limit == "mass":
        return IsoSpecPy.IsoTotalProb(value, **molecule)
    return IsoSpecPy.IsoThreshold(value, absolute=True, **molecule)


def _check(lists: Floats, found: Any, expected: Floats) -> None:
    checked_error(len(found), len(expected), 0, "the number of combinations")
    checked_error(np.sort(found.values), np.sort(expected), 1e-9, "the best sums")
    if found.indices is not None:
        sums = lists[np.arange(len(lists)), found.indices].sum(axis=1)
        checked_error(sums, found.values, 1e-9, "the indices")


def _beside_the_peer(n: int, limit: str, indices: bool) -> None:
    lists = _lists(5, n)
    weights = np.exp(tn.top_k(lists, _K + 1, indices=False).values)
    # Both limits lie halfway between two combinations, where rounding cannot change the count.
    value = weights[:_K].sum() - weights[_K - 1] / 2 if limit == "mass" else weights[-2:].mean()
    theirs, expected = best(partial(_isospec, lists, limit, value, indices))
    request = {"mass": value} if limit == "mass" else {"k": _K}
    ours, found = best(partial(tn.top_k, lists, **request, indices=indices, sort=False))
    _check(lists, found, np.log(expected.np_probs()))
    row(
        f"{n:,}",
        limit,
        "yes" if indices else "no",
        ms(theirs),
        ms(ours),
        times(theirs / ours),
        verdict("1x", theirs >= ours),
    )


def _by_shape(m: int, n: int, k: int) -> None:
    lists = _lists(m, n)
    expected = _by_folding(lists, k)
    cells = []
    for indices, sort in ((False, False), (False, True), (True, False), (True, True)):
        seconds, found = best(partial(tn.top_k, lists, k, indices=indices, sort=sort), 0.2, 10)
        _check(lists, found, expected)
        cells.append(ms(seconds))
    row(f"{m:,}", f"{n:,}", f"{k:,}", *cells)


def _by_folding(lists: Floats, k: int) -> Floats:
    """Add one list at a time. Its entry of rank r can join only the best k / r sums so far."""
    sums = np.zeros(1)
    for entries in -np.sort(-lists)[:, :k]:
        candidates = [entry + sums[: k // rank] for rank, entry in enumerate(entries, 1)]
        sums = -np.sort(-np.concatenate(candidates))[:k]
    return sums


def run(_: Path) -> None:
    """Run the suite."""
    heading(
        "The best k sums, in ms",
        "Lists",
        "Entries of each",
        "k",
        "Unsorted",
        "Sorted",
        "Unsorted, with indices",
        "Sorted, with indices",
    )
    for shape in ((5, 100, _K), (2, 100_000, _K), (256, 32, 16_384), (10_000, 2, 1000)):
        _by_shape(*shape)
    heading(
        "The best million combinations of five lists, unsorted",
        "Entries of each",
        "Limit",
        "Indices",
        "IsoSpecPy, ms",
        "tallynet, ms",
        "Ratio",
        "Target",
    )
    for case in ((20, "k", False), (100, "k", False), (1000, "k", False), (100, "mass", False)):
        _beside_the_peer(*case)
    _beside_the_peer(20, "k", True)
    print(
        "\nIsoSpecPy takes no k, so it is given the threshold. It does more than is needed here: "
        "it adds up molecular masses, and its indices are a count for each entry of each list."
    )
