"""Small pieces of arithmetic that many kernels use."""

import math

import numpy as np

from tallynet.base.arrays import Floats
from tallynet.base.jit import helper

U = np.uint64  # An unsigned index needs no test for wrapping around.


@helper
def power_of_two(exponent: int) -> float:
    """Return 2**exponent, for an exponent within the range of normal floats."""
    return float(np.int64((exponent + 1023) << 52).view(np.float64))


@helper
def log_add(a: float, b: float) -> float:
    """Return log2(2**a + 2**b)."""
    large, small = max(a, b), min(a, b)
    if small <= large - 64.0:
        return large
    return large + math.log2(1.0 + np.exp2(small - large))


@helper
def fill(array: Floats, count: int, value: float) -> None:
    """Set the first `count` entries. Slice assignment takes far longer to compile."""
    for i in range(count):
        array[i] = value
