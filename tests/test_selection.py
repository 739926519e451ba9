"""Top-k selection against enumeration."""

import itertools
import math
import time

import numpy as np
import pytest

import tallynet as tn
from tallynet.base import memory


def enumerated(lists):
    """Return every (value, indices) in the documented order. Python's sort is stable."""
    if len(lists) == 1:
        found = [(float(x), (i,)) for i, x in enumerate(lists[0]) if x > -math.inf]
    else:
        half = (len(lists) + 1) // 2
        pairs = itertools.product(enumerated(lists[:half]), enumerated(lists[half:]))
        found = [(x + y, i + j) for (x, i), (y, j) in pairs]
    return sorted(found, key=lambda entry: -entry[0])


def pairs(selection):
    return list(zip(selection.values.tolist(), map(tuple, selection.indices.tolist())))


KINDS = {
    "distinct": lambda rng, n: rng.normal(size=n),
    "tied": lambda rng, n: rng.integers(0, 3, n).astype(float),
    "equal": lambda rng, n: np.zeros(n),
    "tied by rounding": lambda rng, n: rng.integers(0, 9, n) / 10 + rng.choice([0, 1e15]),
    "of every size": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-320, 300, n),
    "impossible": lambda rng, n: rng.permutation([0, *rng.choice([-np.inf, -1, 0.5], n - 1)]),
}


def random_lists(rng, kind):
    m = rng.integers(1, 9)
    longest = min(int(3000 ** (1 / m)) + 1, 300)
    return [KINDS[kind](rng, rng.integers(1, longest + 1)) for _ in range(m)]


@pytest.mark.parametrize("kind", KINDS)
def test_any_k_matches_enumeration(kind):
    rng = np.random.default_rng(1)
    for _ in range(60):
        lists = random_lists(rng, kind)
        expected = enumerated(lists)
        for k in (0, 1, 2, 3, rng.integers(len(expected)), len(expected), 10**30):
            assert pairs(tn.top_k(lists, k)) == expected[:k]
            assert sorted(pairs(tn.top_k(lists, k, sort=False))) == sorted(expected[:k])
            bare = tn.top_k(lists, k, indices=False)
            assert bare.indices is None
            assert bare.values.tolist() == [value for value, _ in expected[:k]]


@pytest.mark.parametrize("kind", KINDS)
def test_resuming_keeps_the_order(kind):
    rng = np.random.default_rng(2)
    for _ in range(30):
        lists = random_lists(rng, kind)
        expected, found, values = enumerated(lists), [], []
        best, bare = tn.TopK(lists), tn.TopK(lists, indices=False)
        assert best.count == len(expected)
        while best.remaining:
            limit = [{"k": 1}, {"k": rng.integers(80)}, {"mass": 0.02}, {"seconds": 0}]
            part = best.take(**limit[rng.integers(4)])
            found += pairs(part)
            values += bare.take(len(part)).values.tolist()
        assert found == expected
        assert values == [value for value, _ in expected]
        assert best.take(5).indices.shape == (0, len(lists))


@pytest.mark.parametrize("indices", [True, False])
def test_mass_takes_the_fewest_that_reach_it(indices):
    rng = np.random.default_rng(3)
    for _ in range(40):
        lists = [row - 500 for row in random_lists(rng, "distinct")]
        values = np.array([value for value, _ in enumerated(lists)])
        shares = np.cumsum(np.exp(values - np.logaddexp.reduce(values)))
        mass = rng.random()
        count = np.searchsorted(shares, mass) + 1
        found = tn.top_k(lists, mass=mass, indices=indices, sort=False)
        assert sorted(found.values, reverse=True) == values[:count].tolist()
        assert found.mass == pytest.approx(shares[count - 1])
        assert len(tn.top_k(lists, 3, mass=mass)) == min(count, 3)


def test_mass_at_its_edges():
    coins = np.log(np.full((3, 2), 0.5))
    assert [len(tn.top_k(coins, mass=i / 8)) for i in range(9)] == list(range(9))
    assert len(tn.top_k([[0, -2000], [0, -3000]], mass=1)) == 4


def test_time_stops_an_endless_selection():
    lists = np.random.default_rng(4).random((40, 10))
    best = tn.TopK(lists, indices=False)
    first = best.take(1)
    started = time.perf_counter()
    timed = best.take(seconds=0.02)
    assert time.perf_counter() - started >= 0.02
    values = np.concatenate([first.values, timed.values, best.take(9).values])
    assert np.array_equal(values, tn.top_k(lists, len(values), indices=False).values)


def test_many_lists_match_a_pruned_fold():
    lists, k = np.random.default_rng(5).normal(size=(300, 7)), 2000
    expected = np.zeros(1)
    for row in lists:
        expected = -np.sort(-np.add.outer(expected, row), axis=None)[:k]
    found = tn.top_k(lists, k)
    assert found.values == pytest.approx(expected, abs=1e-10)
    assert lists[np.arange(300), found.indices].sum(axis=1) == pytest.approx(expected, abs=1e-10)
    assert len(np.unique(found.indices, axis=0)) == k


def test_countless_ties_go_by_index():
    best = tn.TopK(np.zeros((5000, 2)))
    assert best.count == 2**5000
    found = best.take(64).indices
    assert not found[:, :-6].any()
    assert (found[:, -6:] @ 2 ** np.arange(5, -1, -1)).tolist() == list(range(64))


def test_the_lists_are_copied():
    lists = np.array([[1.0, 2.0], [4.0, 8.0]])
    best = tn.TopK(lists)
    best.take(1)
    assert lists.tolist() == [[1, 2], [4, 8]]
    lists[:] = 0
    assert best.take(3).to_pandas().to_dict("list") == {
        "value": [9, 6, 5],
        "index_0": [0, 1, 0],
        "index_1": [1, 0, 0],
    }


@pytest.mark.parametrize("limit", [{"k": 10**14}, {"k": 10**400}, {"mass": 0.5}, {"mass": 1}])
def test_too_many_are_refused_and_none_is_lost(limit):
    lists = np.random.default_rng(6).random((400, 10))
    best = tn.TopK(lists)
    with pytest.raises(tn.TooLarge, match="fewer combinations"):
        best.take(**limit)
    assert pairs(best.take(500)) == pairs(tn.top_k(lists, 500))


def test_a_tree_that_outgrows_memory_can_go_on(monkeypatch):
    lists = np.random.default_rng(7).random((64, 8))
    best = tn.TopK(lists, indices=False)
    with monkeypatch.context() as patch:
        patch.setattr(memory, "fits", lambda needed, limit: needed < 500_000)
        with pytest.raises(tn.TooLarge, match="partial sums"):
            best.take(50_000)
    assert np.array_equal(best.take(900).values, tn.top_k(lists, 900).values)


@pytest.mark.parametrize(
    ("lists", "limit", "message"),
    [
        ([], {"k": 1}, "at least one list"),
        ([[1], []], {"k": 1}, "List 1 is empty"),
        ([[1], [-np.inf]], {"k": 1}, "List 1 holds only -inf"),
        ([[1], [2, np.nan]], {"k": 1}, "List 1 holds nan"),
        ([[np.inf, 0]], {"k": 1}, "List 0 holds inf"),
        ([[0, -1e308], [0, -1e308]], {"k": 1}, "could pass"),
        ([1, 2], {"k": 1}, "flat lists"),
        ([["a"]], {"k": 1}, "flat lists"),
        (None, {"k": 1}, "flat lists"),
        ([[1]], {}, "give k, mass or seconds"),
        ([[1]], {"k": -1}, "at least 0"),
        ([[1]], {"k": 1.5}, "whole number"),
        ([[1]], {"mass": 1.1}, "from 0 to 1"),
        ([[1]], {"mass": np.nan}, "from 0 to 1"),
        ([[1]], {"seconds": -1}, "The time"),
    ],
)
def test_bad_input(lists, limit, message):
    with pytest.raises(tn.ModelError, match=message):
        tn.top_k(lists, **limit)
