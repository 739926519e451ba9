"""Max-marginals from a tree of numeric max-convolutions, a whole level at a time."""

import numpy as np

from tallynet.base.arrays import Floats
from tallynet.sums.approximate.numeric import max_convolve_logs


def by_tree(priors: Floats, likelihood: Floats) -> tuple[Floats, Floats]:
    """Return the max-marginals of the terms and of the total, unnormalised.

    All are base-2 logs. The likelihood starts at a total of 0, and is no shorter than a prior.
    """
    levels, sums = [], priors
    while len(sums) > 1:
        levels.append(sums)
        # Partial sums past the likelihood's end can never come back to it.
        sums = max_convolve_logs(*_pairs(sums))[:, : len(likelihood)]
    outside = likelihood[None, : sums.shape[1]]
    total = sums[0] + outside[0]
    for level in reversed(levels):
        count, width = level.shape
        siblings = np.stack(_pairs(level)[::-1], axis=1).reshape(-1, width)[:count]
        outside = max_convolve_logs(np.repeat(outside, 2, axis=0)[:count], siblings[:, ::-1])
        outside = outside[:, width - 1 : 2 * width - 1]
    return priors + outside, total


def _pairs(level: Floats) -> tuple[Floats, Floats]:
    """Return the even rows and the odd ones. A row left over is paired with the constant 0."""
    if len(level) % 2:
        level = np.vstack([level, np.where(np.arange(level.shape[1]), -np.inf, 0.0)])
    return level[::2], level[1::2]
