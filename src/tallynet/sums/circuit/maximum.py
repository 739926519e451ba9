"""Exact (max, +) convolution of two flat arrays, laid out as in `flat` but padded with -inf.

Long arrays are compared with their concave envelopes. The envelopes' convolution, a merge of their
slopes, bounds every output from above. An output that comes close enough to that bound is proved,
and the others are scanned only where the envelopes leave room for something better.
"""

import numpy as np

from tallynet.base.arrays import Floats, Ints
from tallynet.base.jit import helper
from tallynet.base.scalars import U, fill
from tallynet.sums.circuit.flat import LEFT, PAD, RIGHT, TARGET, WORK

# Nanoseconds. Envelopes are tried only where they would add a fraction to the plain loop.
_PAIR_IN_BLOCK, _PAIR_ALONE, _ENVELOPE_ENTRY = 0.045, 0.12, 100.0
_BINS = 256  # of gaps below the envelope: four to each power of two
_FIRST_BIN = 4 * (1023 - 48)  # the leading bits of 2**-48


@helper
def _plain(
    taps: Floats,
    count: int,
    other: Floats,
    length: int,
    low: int,
    high: int,
    out: Floats,
    sparse: bool,
) -> None:
    """Try every pair, eight taps at a time unless most are -inf."""
    for i in range(max(0, low - length + 1), min(count, high), 1 if sparse else 8):
        start = max(low, i)
        size = (min(high, i + length + 7) - start + 31) & -32
        into, x, y = out[start - low :], taps[i:], other[PAD + start - i - 7 :]
        x0, x1, x2, x3, x4, x5, x6, x7 = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
        if sparse:
            for j in range(size if x0 > -np.inf else 0):
                into[j] = max(into[j], x0 + y[j + 7])
        elif max(x0, x1, x2, x3, x4, x5, x6, x7) > -np.inf:
            for j in range(size):
                early = max(max(x0 + y[j + 7], x1 + y[j + 6]), max(x2 + y[j + 5], x3 + y[j + 4]))
                late = max(max(x4 + y[j + 3], x5 + y[j + 2]), max(x6 + y[j + 1], x7 + y[j]))
                into[j] = max(into[j], max(early, late))


@helper
def _survey(values: Floats, count: int) -> tuple[int, int, int, int]:
    """Return the start and length of the finite part, and its finite entries and eights."""
    finite = eights = 0
    for start in range(0, count, 8):
        here = 0
        for i in range(8):
            here += values[U(start + i)] > -np.inf
        finite, eights = finite + here, eights + (here > 0)
    first = 0
    while finite and values[first] == -np.inf:
        first += 1
    while finite and values[count - 1] == -np.inf:
        count -= 1
    return first, count - first, finite, eights


@helper
def _envelope(values: Floats, count: int, hull: Ints, out: Floats) -> bool:
    """Write the least concave function above the values. Tell if it is within rounding of them."""
    size = 0
    for i in range(count):
        if values[i] > -np.inf:
            while size > 1:
                a, b = U(hull[size - 2]), U(hull[size - 1])
                if (values[b] - values[a]) * (i - hull[size - 1]) > (values[i] - values[b]) * (
                    b - a
                ):
                    break
                size -= 1
            hull[size] = i
            size += 1
    out[0], concave = values[0], True
    for edge in range(1, size):
        start, end = hull[edge - 1], hull[edge]
        slope, rounding = (
            (values[end] - values[start]) / (end - start),
            1e-15 * (abs(values[start]) + abs(values[end])),
        )
        for i in range(start + 1, end):
            out[U(i)] = values[start] + slope * (i - start)
            concave &= out[U(i)] - values[U(i)] <= rounding
        out[end] = values[end]
    return concave


@helper
def _merge(x: Floats, left: int, y: Floats, right: int, ridge: Ints) -> None:
    """For each output of two concave arrays, find the index in x of its best pair."""
    i = j = ridge[0] = 0
    for k in range(1, left + right - 1):
        along_x = j == right - 1 or (
            i < left - 1 and x[U(i + 1)] - x[U(i)] >= y[U(j + 1)] - y[U(j)]
        )
        i, j = i + along_x, j + (not along_x)
        ridge[k] = i


@helper
def _by_monotone_search(
    x: Floats, left: int, concave: Floats, right: int, low: int, high: int, best: Ints, out: Floats
) -> None:
    """Against a concave array, the best index in x never falls as the output rises. So bisect."""
    count, stride = high - low, 1
    while 2 * stride <= count:
        stride *= 2
    while stride:
        for place in range(stride - 1, count, 2 * stride):
            k = low + place
            first = max(k - right + 1, best[place - stride] if place >= stride else 0)
            last = min(k, best[place + stride] if place + stride < count else left - 1)
            top, best[place] = -np.inf, first
            for i in range(first, last + 1):
                if x[U(i)] + concave[U(k - i)] > top:
                    top, best[place] = x[U(i)] + concave[U(k - i)], i
            out[place] = top
        stride //= 2


@helper
def _gap_bin(gap: float) -> int:
    """Return a bin that grows with the gap, read from the leading bits of the float."""
    bits = int(np.float64(max(gap, 1e-300)).view(np.int64))
    return min(max((bits >> 50) - _FIRST_BIN, 0), _BINS - 1)


@helper
def _pair_nearest(
    x: Floats,
    left: int,
    y: Floats,
    right: int,
    low: int,
    high: int,
    budget: float,
    work: Floats,
    out: Floats,
) -> float:
    """Try all pairs of the entries nearest their envelopes. Return a gap that all others have."""
    above_x, above_y, counts, near = work[0], work[1], work[2], work[3].view(np.int64)
    fill(counts, 2 * _BINS, 0.0)
    for i in range(left):
        counts[_gap_bin(above_x[i] - x[i])] += 1.0
    for j in range(right):
        counts[_BINS + _gap_bin(above_y[j] - y[j])] += 1.0
    bins, in_x, in_y = 0, counts[0], counts[_BINS]
    while bins < _BINS - 1 and in_x * in_y <= budget:
        bins += 1
        in_x, in_y = in_x + counts[bins], in_y + counts[_BINS + bins]
    if bins == 0:
        return 0.0
    gap, size = float(np.int64((bins + _FIRST_BIN) << 50).view(np.float64)), 0
    for j in range(right):
        near[size] = j
        size += above_y[j] - y[j] < gap
    for i in range(left):
        if above_x[i] - x[i] < gap:
            for j in near[:size]:
                if low <= i + j < high:
                    out[U(i + j - low)] = max(out[U(i + j - low)], x[i] + y[U(j)])
    return gap


@helper
def _band_edge(
    above_x: Floats, above_y: Floats, k: int, inside: int, outside: int, best: float
) -> int:
    """Return the index nearest `outside` at which the envelopes still allow more than `best`."""
    while abs(outside - inside) > 1:
        middle = (inside + outside) >> 1
        if above_x[U(middle)] + above_y[U(k - middle)] > best:
            inside = middle
        else:
            outside = middle
    return inside


@helper
def _by_envelopes(
    x: Floats,
    left: int,
    y: Floats,
    right: int,
    low: int,
    high: int,
    plain: float,
    work: Floats,
    out: Floats,
) -> bool:
    """Write outputs `low` to `high`, unless that would cost more than `plain`. Tell if it did."""
    above_x, above_y, ridge = work[0], work[1], work[4].view(np.int64)
    x_concave, y_concave = _envelope(x, left, ridge, above_x), _envelope(y, right, ridge, above_y)
    if x_concave != y_concave:
        if x_concave:
            x, left, y, right = y, right, x, left
        _by_monotone_search(x, left, y, right, low, high, ridge, out)
        return True
    _merge(above_x, left, above_y, right, ridge)
    for k in range(low, high):
        out[k - low] = x[U(ridge[k])] + y[U(k - ridge[k])]
    if x_concave:
        return True
    gap = _pair_nearest(
        x, left, y, right, low, high, min(30.0 * (left + right), 0.1 * plain), work, out
    )
    # A sample of the outputs first, to see what scanning all of them would cost.
    for every in (31, 1):
        cost = 0.0
        for k in range(low, high, every):
            top, peak = out[k - low], ridge[k]
            if top >= above_x[peak] + above_y[k - peak] - gap:
                continue
            first = _band_edge(above_x, above_y, k, peak, max(k - right, -1), top)
            count = _band_edge(above_x, above_y, k, peak, min(k + 1, left), top) - first + 1
            cost += every * (60.0 + _PAIR_ALONE * count)
            part = x[first:]
            for i in range(count if every == 1 else 0):
                top = max(top, part[i] + y[U(k - first - i)])
            out[k - low] = top
        if every > 1 and cost > plain:
            return False
    return True


@helper
def max_convolve(flat: Floats, left: int, right: int, low: int, high: int, limit: float) -> bool:
    """Write outputs `low` to `high`, if that takes under `limit` nanoseconds. Tell if so."""
    taps, other, out = flat[LEFT], flat[RIGHT], flat[TARGET]
    x_first, x_count, x_finite, x_eights = _survey(taps[PAD:], left)
    y_first, y_count, y_finite, y_eights = _survey(other[PAD:], right)
    x_sparse, y_sparse = x_finite * _PAIR_ALONE, y_finite * _PAIR_ALONE
    x_cost, y_cost = (
        min(x_sparse, 8 * x_eights * _PAIR_IN_BLOCK),
        min(y_sparse, 8 * y_eights * _PAIR_IN_BLOCK),
    )
    by_x, by_y = x_cost * (min(right, high - low) + 32), y_cost * (min(left, high - low) + 32)
    plain, try_envelopes = min(by_x, by_y), _ENVELOPE_ENTRY * (left + right)
    if limit < min(plain, try_envelopes):
        return False
    fill(out, high - low + PAD, -np.inf)
    if plain > try_envelopes:
        shift = x_first + y_first
        first, stop = max(low - shift, 0), min(high - shift, x_count + y_count - 1)
        x, y = taps[PAD + x_first :], other[PAD + y_first :]
        if first >= stop or _by_envelopes(
            x, x_count, y, y_count, first, stop, plain, flat[WORK:], out[first + shift - low :]
        ):
            return True
    if limit < plain:
        return False
    if by_y < by_x:
        taps, other, left, right, x_cost, x_sparse = other, taps, right, left, y_cost, y_sparse
    _plain(taps[PAD:], left, other, right, low, high, out, x_sparse <= x_cost)
    return True
