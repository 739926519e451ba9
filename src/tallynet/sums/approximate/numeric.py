"""Max-convolution estimated from p-norms, each of which is an ordinary convolution by FFT."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tallynet.base.arrays import Flags, Floats, as_weights, log2
from tallynet.base.errors import ModelError
from tallynet.base.jit import helper, kernel
from tallynet.base.memory import COARSER_UNIT, require_memory

_HIGHEST_POWER = 4096.0
# A sum of powers is used only above this share of its inputs' norms, far over the FFT's noise.
_TRUSTED = 1e-10
# Ratios of successive sums that differ by less than this show one distinct product, not two.
_DISTINCT = 1e-5
_NEGLIGIBLE = -200.0  # Smaller powers are raised to 2 to this, since subnormal floats are slow.


def numeric_max_convolve(a: ArrayLike, b: ArrayLike) -> Floats:
    """Estimate `c[k] = max(a[i] * b[k - i])`, for weight arrays with the same number of axes.

    Each entry comes from the highest powers of its products whose sums the FFT can still tell
    from noise. So entries near the largest are the most accurate, and one far below it may be off
    by a factor of several. An entry that no pair of positive weights reaches is exactly 0.

    Example:
        >>> numeric_max_convolve([1, 2], [3, 0, 0, 1]).round(3).tolist()
        [3.0, 6.0, 0.0, 1.0, 2.0]
    """
    first, second = as_weights(a, "The first array"), as_weights(b, "The second array")
    if first.ndim != second.ndim or not (first.ndim and first.size and second.size):
        raise ModelError(
            "A convolution needs two non-empty arrays with the same number of axes, "
            f"not shapes {first.shape} and {second.shape}."
        )
    with np.errstate(over="ignore"):
        weights: Floats = np.exp2(max_convolve_logs(log2(first)[None], log2(second)[None])[0])
    return weights


def max_convolve_logs(a: Floats, b: Floats) -> Floats:
    """Estimate the max-convolution of `a[r]` with `b[r]` for each r, all in base-2 logs."""
    sums = _PowerSums(a, b)
    pending = sums.reachable()
    logs = np.full(pending.shape, -np.inf)
    power = _HIGHEST_POWER
    # As the power falls, every sum nears its number of products, and so comes to be trusted.
    while pending.any():
        ready = pending & sums.trusted(power)
        if ready.any():
            moments = [sums.at(power * step / 4)[0][ready] for step in (1, 2, 3, 4)]
            logs[ready] = np.log2(_largest_point(*moments)) * (4 / power)
            _calibrate(
                sums.flat[0], sums.flat[1], ready.reshape(len(a), -1), logs.reshape(len(a), -1)
            )
            pending &= ~ready
        power /= 2
        sums.forget_above(power)
    logs += sums.scale
    return logs


def _largest_point(m1: Floats, m2: Floats, m3: Floats, m4: Floats) -> Floats:
    """Estimate the largest of some numbers from the sums of their first four powers.

    The estimate is the larger of the two weighted points that have the same sums.
    """
    r1, r2, r3 = m2 / m1, m3 / m2, m4 / m3
    distinct = r2 - r1 > _DISTINCT * r2
    spread = np.where(distinct, r2 - r1, 1.0)
    middle, product = r2 * (r3 - r1) / (2 * spread), r1 * r2 * (r3 - r2) / spread
    root = middle + np.sqrt(np.maximum(middle**2 - product, 0))
    # The largest number is at least the last ratio, and at most the 4-norm.
    return np.clip(np.where(distinct, root, r3), r3, m4**0.25)


@kernel
def _calibrate(a: Floats, b: Floats, ready: Flags, logs: Floats) -> None:
    """Correct each row's new estimates by the line that makes their least and greatest exact."""
    for row in range(len(logs)):
        low = high = -1
        for at in range(logs.shape[1]):
            if ready[row, at]:
                low = at if low < 0 or logs[row, at] < logs[row, low] else low
                high = at if high < 0 or logs[row, at] > logs[row, high] else high
        if low >= 0:
            least, span = logs[row, low], logs[row, high] - logs[row, low]
            start, end = _exact(a[row], b[row], low), _exact(a[row], b[row], high)
            for at in range(logs.shape[1]):
                if ready[row, at]:
                    share = (logs[row, at] - least) / span if span > 0 else 0.0
                    logs[row, at] = start + share * (end - start)


@helper
def _exact(a: Floats, b: Floats, at: int) -> float:
    best = -math.inf
    for i in range(at + 1):
        best = max(best, a[i] + b[at - i])
    return best


class _PowerSums:
    """For each output, the sum of a power of its products, with each input scaled to peak at 1."""

    def __init__(self, a: Floats, b: Floats) -> None:
        self._axes = tuple(range(1, a.ndim))
        sizes = [a.shape[axis] + b.shape[axis] - 1 for axis in self._axes]
        self._padded = [_fast_length(size) for size in sizes]
        self._used = (slice(None), *map(slice, sizes))
        entries = len(a) * math.prod(self._padded)
        require_memory(200.0 * entries, f"A convolution of {entries:,} entries", COARSER_UNIT)
        peaks = [np.nan_to_num(x.max(self._axes, keepdims=True), neginf=0.0) for x in (a, b)]
        self._inputs = a - peaks[0], b - peaks[1]
        self.scale: Floats = peaks[0] + peaks[1]
        # Padded to the output's shape, the inputs add their flat indices without a carry.
        self.flat = [np.full((len(a), math.prod(sizes)), -np.inf) for _ in range(2)]
        for flat, x in zip(self.flat, self._inputs, strict=True):
            flat.reshape(-1, *sizes)[tuple(map(slice, x.shape))] = x
        self._known: dict[float, tuple[Floats, Floats]] = {}

    def reachable(self) -> Flags:
        """Tell which outputs have a positive product."""
        return self._convolve(*(np.isfinite(x).astype(float) for x in self._inputs)) > 0.5

    def trusted(self, power: float) -> Flags:
        """Tell which sums of this power stand clear of the noise."""
        sums, norms = self.at(power)
        return sums > _TRUSTED * norms

    def at(self, power: float) -> tuple[Floats, Floats]:
        """Return the sums, and the product of the inputs' norms, which sets their noise."""
        if power not in self._known:
            a, b = (np.exp2(np.maximum(power * x, _NEGLIGIBLE)) for x in self._inputs)
            squares = [np.square(x).sum(self._axes, keepdims=True) for x in (a, b)]
            self._known[power] = self._convolve(a, b), np.sqrt(squares[0] * squares[1])
        return self._known[power]

    def forget_above(self, power: float) -> None:
        """Free the sums of higher powers."""
        self._known = {p: known for p, known in self._known.items() if p <= power}

    def _convolve(self, a: Floats, b: Floats) -> Floats:
        first, second = (np.fft.rfftn(x, self._padded, self._axes) for x in (a, b))
        return np.fft.irfftn(first * second, self._padded, self._axes)[self._used]


def _fast_length(size: int) -> int:
    """Return a length of at least `size` that is a power of two times a small odd number."""
    return min(odd << ((size - 1) // odd).bit_length() for odd in (1, 3, 5, 9))
