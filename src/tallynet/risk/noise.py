"""Small posteriors of a sum so wide that only the FFT can afford it.

The FFT's error bound is absolute, and proves no posterior under about 1e-2. Proving each by a solve
of its own would take a solve for nearly every term. But the noise enters a posterior multiplied by
the term's tilted prior, so it is relative too, except where the posterior was trimmed away or the
term is heavy enough to decide the total. Those two kinds are solved singly, the most suspect
first, until the bulk is found to be right.
"""

from collections.abc import Callable

import numpy as np

from tallynet.base.arrays import Flags, Floats, Ints

NOISY = 1e-16  # Only the FFT leaves a larger error bound.
_AGREEMENT = 1e-10
_IN_A_ROW = 2


def mend(probs: Floats, doubtful: Flags, sizes: Ints, solve: Callable[[int], float]) -> None:
    """Correct the doubtful cells in place. `sizes` says how heavy each cell's term is."""
    cells, solved = np.flatnonzero(doubtful), set()
    for suspicion in (probs[cells], -sizes[cells]):
        agreed = 0
        for cell in cells[np.argsort(suspicion, kind="stable")].tolist():
            if agreed == _IN_A_ROW:
                break
            if cell not in solved:
                solved.add(cell)
                bulk, probs[cell] = probs[cell], solve(cell)
                agreed = agreed + 1 if abs(bulk - probs[cell]) < _AGREEMENT * bulk else 0
