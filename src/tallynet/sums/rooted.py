"""A law that is the p-th root of posteriors known to a bounded error."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from tallynet.base.arrays import Flags, Floats, Ints
from tallynet.sums.laws import Bulk, Law, Tabulated
from tallynet.sums.likelihood import Window, flat_window
from tallynet.sums.precision import PROOF

_FEW = 16


class Rooted(Law):
    """Answers from its own table what the error bound proves, and asks a better law for the rest.

    Args:
        logs: The logs of posteriors that sum to 1, or of max-marginals over the best.
        log_error: The log of a bound on their absolute error.
        root: The root to take.
        better: Returns the same law with a smaller error.
        impossible: Entries known to be 0.
        weigh: Does `log_weight` by one query, which costs less than a better law.
    """

    def __init__(
        self,
        logs: Floats,
        log_error: float,
        root: float,
        better: Callable[[], Law],
        impossible: Flags | bool = False,
        weigh: Callable[[Window], float] | None = None,
    ) -> None:
        self.count, self._find_better, self._weigh = len(logs), better, weigh
        self._table = Tabulated.from_logs(logs / root)
        self._proved = (logs >= log_error + math.log2(PROOF)) | impossible
        # The root of a small error is large, and an entry in doubt may have all of it.
        doubts = self.count - np.count_nonzero(self._proved)
        self._log_error = (
            log_error / root + math.log2(doubts if root > 1 else 1) if doubts else -math.inf
        )

    @property
    def bulk(self) -> Bulk:
        return Bulk(self._table.probs, max(2.0**self._log_error, self._table.bulk.error))

    def log_masses(self, indices: Ints, floor: float = -np.inf) -> Floats:
        if self._proved[indices].all() or self._log_error + math.log2(PROOF) < floor:
            return self._table.log_masses(indices)
        doubtful = ~self._proved[indices]
        if self._weigh and doubtful.sum() <= _FEW:
            logs = self._table.log_masses(indices)
            logs[doubtful] = [
                self._weigh(flat_window(i, i + 1)) for i in indices[doubtful].tolist()
            ]
            return logs
        return self._better.log_masses(indices, floor)

    def log_tails(self, indices: Ints, upper: bool, floor: float = -np.inf) -> Floats:
        logs = self._table.log_tails(indices, upper)
        if (np.maximum(logs, floor) >= self._log_error + math.log2(PROOF)).all():
            return logs
        return self._better.log_tails(indices, upper, floor)

    def log_weight(self, window: Window) -> float:
        weight = self._table.log_weight(window)
        if weight >= self._log_error + math.log2(PROOF) + window.logs.max(initial=-np.inf):
            return weight
        return (self._weigh or self._better.log_weight)(window)

    def given(self, window: Window) -> Law | None:
        return (self._table if self._log_error == -math.inf else self._better).given(window)

    @cached_property
    def _better(self) -> Law:
        return self._find_better()
