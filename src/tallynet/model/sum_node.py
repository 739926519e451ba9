"""A variable that is a weighted sum of others."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tallynet.base.arrays import Floats, Ints, as_integers, check_magnitude
from tallynet.base.errors import ModelError
from tallynet.model.variables import Name, Variable


class Sum(NamedTuple):
    """The sum of `scales[i] * values[i][state of terms[i]]`, over distinct terms.

    The values of a term that is itself a sum are a range. Equal lists of values are one object.
    """

    terms: list[int]
    scales: list[int]
    values: list[Sequence[int]]
    states: range

    def table(self) -> Floats:
        """Return the table of zeros and ones, with an axis for each term and then the total."""
        totals: Ints = np.zeros((), np.int64)
        for scale, values in zip(self.scales, self.values, strict=True):
            totals = np.add.outer(totals, scale * np.asarray(values))
        return np.array(np.equal.outer(totals, np.asarray(self.states)), np.float64)

    def table_size(self, most: float = math.inf) -> int:
        """Return the number of entries in `table()`, or some number above `most`."""
        size = len(self.states)
        for values in self.values:
            size *= len(values)
            if size > most:
                break
        return size


def define_sum(
    name: Name,
    terms: list[int],
    variables: list[Variable],
    weights: ArrayLike | None,
    values_of: Callable[[Variable], Sequence[int]],
) -> Sum:
    """Merge repeated terms, and derive the lattice of totals."""
    given = (
        np.ones(len(terms), np.int64)
        if weights is None
        else as_integers(weights, f"The weights of {name!r}")
    )
    if given.shape != (len(terms),):
        raise ModelError(
            f"The sum {name!r} has {len(terms)} terms, but its weights have shape {given.shape}."
        )
    scales = dict.fromkeys(terms, 0)
    for term, weight in zip(terms, given.tolist(), strict=True):
        scales[term] += weight

    known: dict[Sequence[object], tuple[Sequence[int], int, int, int]] = {}
    all_values, low, high, step, magnitude = [], 0, 0, 0, 0
    for term, scale in scales.items():
        states = variables[term].states
        if states not in known:
            values = values_of(variables[term])
            ends = [*values[:2], values[-1]] if isinstance(values, range) else values
            known[states] = (
                values,
                min(ends),
                max(ends),
                math.gcd(*(value - ends[0] for value in ends)),
            )
        values, least, most, gap = known[states]
        all_values.append(values)
        low += min(scale * least, scale * most)
        high += max(scale * least, scale * most)
        step = math.gcd(step, scale * gap)
        magnitude += max(abs(scale), 1) * max(-least, most)
    check_magnitude(magnitude, f"The totals of {name!r}")
    return Sum(list(scales), list(scales.values()), all_values, range(low, high + 1, step or 1))
