"""Each term's part in the mean of a tail."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tallynet.base.arrays import Floats
from tallynet.base.errors import ModelError
from tallynet.risk.by_term import ByTerm
from tallynet.risk.portfolio import as_total
from tallynet.risk.tails import Tail, tail_size


class Contributions(ByTerm):
    """Each term's mean amount over a tail. `result[name]` is one of them.

    Attributes:
        total: The mean of the total over the same tail, which the values add up to.
    """

    def __init__(self, names: Sequence[Any], values: Floats, total: float) -> None:
        super().__init__(names, values)
        self.total = total

    @property
    def shares(self) -> Floats:
        """Each value over the total, or NaN if that is 0."""
        return self.values / (self.total or math.nan)

    def columns(self) -> dict[str, Any]:
        return {"term": list(self.names), "contribution": self.values, "share": self.shares}


def contributions(
    total: Any,
    level: float | None = None,
    *,
    tail: float | None = None,
    above: float | None = None,
) -> Contributions:
    """Split an expected shortfall, or the mean above a threshold, among the terms.

    A term's contribution is its own mean amount over the same outcomes. Every outcome at the value
    at risk counts with the same share, so terms that are alike get equal parts.

    Args:
        total: A `SumTree`, `Portfolio` or `SumNode`, or priors.
        level: The level of `expected_shortfall`.
        tail: `1 - level`, for a level too near 1 to write.
        above: The threshold of `tail_mean`, in place of a level.

    Example:
        >>> contributions([0.5, 0.1], 0.9).values.round(2).tolist()
        [0.95, 0.55]
    """
    if sum(option is not None for option in (level, tail, above)) != 1:
        raise ModelError("Give exactly one of a level, tail= and above=.")
    total = as_total(total)
    total.require_plain("A contribution")
    loss, layout, states = total.distribution, total.layout, total.states
    if above is None:
        worst = Tail.of_size(loss, tail_size(level, tail))
    else:
        worst = Tail.beyond(loss, above, total.scale)
    window = total.window(worst.edge, states[-1])
    if worst.edge in states:
        window.logs[0] = worst.log_share / math.log(2)
    weighed = total.weigh(window, layout.values != 0)
    assert weighed is not None
    means = layout.by_term(np.add, weighed.probs * layout.values)
    amount = total.scale.amount
    return Contributions(total.names, amount(means), amount(worst.mean(loss)))
