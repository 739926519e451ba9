"""Approximations to max-product on sums. They run only when asked for."""

from tallynet.sums.approximate.numeric import numeric_max_convolve

__all__ = ["numeric_max_convolve"]
