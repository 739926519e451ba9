"""Max-product on a count of binary terms, by sorting their odds (HOP-MAP).

The best way to reach a count of u turns on the u terms of highest odds. If a term is forced to
disagree with that, it swaps with the one term at the boundary.
"""

import numpy as np

from tallynet.base.weight import Weight
from tallynet.sums.boxes import Patch
from tallynet.sums.problem import LogSolution, SumProblem


def is_a_count(problem: SumProblem) -> bool:
    """Tell whether all terms are binary, with weights of one size."""
    summands = problem.summands
    if problem.dimensions > 1 or len(problem.counted) < len(problem.priors):
        return False
    return bool(
        (summands.size == 2).all() and (np.abs(summands.scale) == problem.raw_box.step).all()
    )


def hop_map(problem: SumProblem, evidence: Patch) -> LogSolution | None:
    """Return all max-marginals and the best assignment, or None if the evidence is impossible."""
    negated = problem.summands.scale < 0
    logs = problem.summands.logs.reshape(-1, 2)
    off, on = np.where(negated, logs.T[::-1], logs.T)
    certain = off == -np.inf
    free = np.flatnonzero(~certain & (on > -np.inf))
    free = free[np.argsort(off[free] - on[free], kind="stable")]
    odds, forced = on[free] - off[free], int(certain.sum())

    likelihood = evidence.spread(problem.raw_box)[forced : forced + len(free) + 1]
    gains = np.concatenate([[0.0], np.cumsum(odds, dtype=np.longdouble)]) + likelihood
    count = int(gains.argmax())
    if gains[count] == -np.inf:
        return None
    best = (gains - gains[count]).astype(np.float64)  # for each count of free terms
    chosen = certain.copy()
    chosen[free[:count]] = True

    def up_to(values: np.ndarray) -> np.ndarray:
        return np.maximum.accumulate(values)

    def from_on(values: np.ndarray) -> np.ndarray:
        return up_to(values[::-1])[::-1]

    marginals = np.where([certain, ~certain], -np.inf, 0.0)
    swapped_out = np.append(from_on(best[1:-1] + odds[1:]), -np.inf) - odds
    swapped_in = np.append(-np.inf, up_to(best[1:-1] - odds[:-1])) + odds
    marginals[0, free] = np.maximum(up_to(best[:-1]), swapped_out)
    marginals[1, free] = np.maximum(from_on(best[1:]), swapped_in)

    totals = problem.raw_box.full(-np.inf)
    totals[forced : forced + len(best)] = best
    weight = Weight.from_log2(np.where(chosen, on, off).sum() + likelihood[count])
    terms = np.where(negated, marginals[::-1], marginals).T.ravel()
    return LogSolution(
        weight, terms, totals[evidence.slices], -np.inf, 1 * (chosen != negated)[None]
    )
