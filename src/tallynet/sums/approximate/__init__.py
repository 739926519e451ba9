"""Approximations to max-product on sums. They run only when asked for."""

from tallynet.sums.approximate.marginals import MaxMarginals, approximate_max_marginals
from tallynet.sums.approximate.numeric import numeric_max_convolve

__all__ = ["MaxMarginals", "approximate_max_marginals", "numeric_max_convolve"]
