"""Birnbaum importance, which is also a voter's chance of being pivotal."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from tallynet.base.arrays import Floats, frozen
from tallynet.base.errors import ModelError
from tallynet.risk.by_term import ByTerm
from tallynet.risk.pivots import Pivots
from tallynet.risk.portfolio import as_total
from tallynet.risk.total import Total


class Importance(ByTerm):
    """Each term's Birnbaum importance. `result[name]` is one of them."""

    def __init__(self, total: Total, low: int, high: int, sign: int = 1) -> None:
        """Find the importances for the totals from `low` to `high`, in units, times a sign."""
        total.require_plain("Birnbaum importance")
        self._pivots = Pivots(total, low, high)
        signs, self._rough_logs = self._pivots.answers()
        self._directions = np.where(total.rising, sign, -sign)
        super().__init__(total.names, signs * self._directions * np.exp(self._rough_logs))

    @cached_property
    def logs(self) -> Floats:
        """The natural log of each value's size, for those that a float cannot hold."""
        return frozen(self._pivots.exact_logs())

    @property
    def signs(self) -> Floats:
        """The sign that goes with each of `logs`: 1, 0 or -1."""
        return (self.logs > -np.inf) * self._pivots.answers()[0] * self._directions

    def columns(self) -> dict[str, Any]:
        return {"term": list(self.names), "importance": self.values}

    def _sizes(self) -> Floats:
        return self._rough_logs


def importance(
    total: Any, at_least: float | None = None, *, at_most: float | None = None
) -> Importance:
    """Return how much each yes-or-no term decides whether the total lies in a range.

    That is the range's probability with the term switched to yes, less that with it switched to
    no, while the other terms fall as they do. For a threshold alone and a positive weight, it is
    the chance that the term is pivotal. For independent terms, it is the derivative of the range's
    probability by the term's own.

    Args:
        total: A `SumTree`, `Portfolio` or `SumNode`, or priors.
        at_least: The lowest total in the range, such as the votes that carry a motion.
        at_most: The highest.

    Example:
        >>> importance([0.5, 0.9, 0.9], at_least=2).values.round(2).tolist()
        [0.18, 0.5, 0.5]
    """
    if at_least is None and at_most is None:
        raise ModelError("Give at_least, at_most or both: the totals that importance is about.")
    total = as_total(total)
    count = total.scale.count
    least = None if at_least is None else count(at_least, "at_least")
    most = None if at_most is None else count(at_most, "at_most")
    if least is not None and most is not None and least > most:
        raise ModelError(f"at_least is {at_least}, which is above at_most, {at_most}.")
    low = total.states[0] if least is None else math.ceil(least)
    return Importance(total, low, total.states[-1] if most is None else math.floor(most))
