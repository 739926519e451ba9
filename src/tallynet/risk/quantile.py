"""The quantile of a loss, found in a few solves however far out it lies."""

import math
from fractions import Fraction

import numpy as np

from tallynet.sums.pmf import PMF

# A tail this many times the bulk's error is located by the bulk almost to one value.
_LOCATED = 1e4


def quantile(loss: PMF, tail: Fraction) -> int:
    """Return the least possible value whose chance of being exceeded is at most `tail`."""
    if tail > 0.5:
        return int(loss.ppf(float(1 - tail)))
    # A long sum's bulk is noise below about 1e-11, and `isf` would bisect all that lies beyond,
    # where each solve is slow. Conditioning on the part that is left brings it into view.
    rest, share = loss, float(tail)
    while 0 < share < _LOCATED * rest.law.bulk.error:
        edge = _last_in_view(rest)
        log_beyond = float(loss.logsf(edge))
        if log_beyond < math.log(2 * tail):
            break
        rest = loss.given(range(edge + 1, lattice_top(loss) + 1))
        share = math.exp(math.log(tail) - log_beyond)
    return int(rest.isf(share))


def lattice_top(loss: PMF) -> int:
    """Return a value that none passes, at no cost."""
    law, _, step = loss.lattice
    return loss.start + abs(step) * (law.count - 1)


def _last_in_view(loss: PMF) -> int:
    """Return about the highest value whose tail stands clear of the bulk's error."""
    law, origin, step = loss.lattice
    probs, error, first = law.bulk
    tails = np.cumsum(probs[::-1] if step > 0 else probs)
    from_top = min(int(np.searchsorted(tails, 100 * error)), len(probs) - 1)
    return origin + step * (first + (len(probs) - 1 - from_top if step > 0 else from_top))
