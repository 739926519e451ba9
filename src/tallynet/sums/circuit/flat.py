"""Convolve two flat arrays, by the cheapest of several methods.

The arrays are `flat[LEFT]` and `flat[RIGHT]`, each between `PAD` zeros on either side. The
outputs that are asked for go to the start of `flat[TARGET]`. The rows from `WORK` are working
space.
"""

import math

import numpy as np
import rocket_fft

from tallynet.base.arrays import Floats
from tallynet.base.jit import helper
from tallynet.base.scalars import U, fill
from tallynet.sums.circuit.structure import DIRECT, LOGS, MAX

TARGET, LEFT, RIGHT, WORK = 0, 1, 2, 3
PAD = 64  # so that vector loops need no edge cases
NOTES = WORK + 2  # the row that gets the bounds on the largest and on the total error

# An entry's error after an FFT is below this times the product of the inputs' Euclidean norms.
FFT_NOISE = 1e-15
# The errors' own norm is below this times the sum of that product and the output's norm.
FFT_NOISE_NORM = 5e-16

# Nanoseconds. The FFT's figure is half as much again as it takes, since it also adds noise.
_PAIR_IN_BLOCK, _PAIR_ALONE, _FFT_POINT = 0.04, 0.12, 8.0
_TAPS, _BLOCK = 8, 16


@helper
def _cost_as_taps(values: Floats, count: int) -> float:
    """Return the cost of convolving directly with these taps, for each entry of the other array."""
    positive = 0
    for i in range(count):
        positive += values[i] > 0.0
    return min(positive * _PAIR_ALONE, count * _PAIR_IN_BLOCK)


@helper
def _sparse(
    taps: Floats,
    count: int,
    other: Floats,
    length: int,
    low: int,
    high: int,
    out: Floats,
    least: float,
) -> None:
    for i in range(max(0, low - length + 1), min(count, high)):
        tap, start = taps[i], max(low, i)
        if tap > least:
            into, source = out[start - low :], other[PAD + start - i :]
            for j in range(min(high, i + length) - start):
                into[j] += tap * source[j]


@helper
def _bound_blocks(taps: Floats, count: int, other: Floats, length: int, blocks: Floats) -> None:
    """Find the peak of each block of `other`, and a floor under each pair of output blocks."""
    peaks, troughs, floors = blocks[0], blocks[1], blocks[2]
    other_blocks, tap_blocks = (length - 1) // _BLOCK + 1, (count - 1) // _BLOCK + 1
    for block in range(other_blocks):
        values, peak, trough = other[PAD + block * _BLOCK :], 0.0, np.inf
        for j in range(_BLOCK):
            peak, trough = max(peak, values[j]), min(trough, values[j])
        peaks[block], troughs[block] = peak, trough
    fill(floors, other_blocks + tap_blocks, 0.0)
    for block in range(tap_blocks):
        tap, into = taps[block * _BLOCK], floors[block:]
        for j in range(other_blocks):
            into[j] = max(into[j], tap * troughs[j])
    for block in range(other_blocks + tap_blocks - 1):
        floors[block] = min(floors[block], floors[block + 1])


@helper
def _band(taps: Floats, block: int, length: int, blocks: Floats) -> tuple[int, int]:
    """Return the range of the other array whose products with a block of taps can matter."""
    values, peak = taps[block * _BLOCK :], 0.0
    for j in range(_BLOCK):
        peak = max(peak, values[j])
    peak *= 2.0**64
    peaks, floors, first, last = blocks[0], blocks[2, block:], length, -1
    for j in range((length - 1) // _BLOCK + 1):
        matters = peak * peaks[j] > floors[j]
        first, last = min(first, j if matters else length), max(last, j if matters else -1)
    return first * _BLOCK, min((last + 1) * _BLOCK, length)


@helper
def _dense(
    taps: Floats,
    count: int,
    other: Floats,
    length: int,
    low: int,
    high: int,
    out: Floats,
    blocks: Floats,
) -> None:
    """Take eight taps at a time. In long tails, skip products too small to change their output."""
    banded = count > 128 and min(taps[0], taps[count - 1]) < 2.0**-200 * taps[count // 2]
    if banded:
        _bound_blocks(taps, count, other, length, blocks)
    first, stop = 0, length
    for i in range(max(0, low - length + 1) & -_BLOCK, min(count, high), _TAPS):
        if banded and i % _BLOCK == 0:
            first, stop = _band(taps, i // _BLOCK, length, blocks)
        start = max(low, i + first)
        # A whole number of vectors: the padding makes the extra outputs harmless.
        size = (min(high, i + stop + _TAPS - 1) - start + 31) & -32
        into, x, y = out[start - low :], taps[i:], other[PAD + start - i - 7 :]
        x0, x1, x2, x3, x4, x5, x6, x7 = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
        for j in range(size):
            early = x0 * y[j + 7] + x1 * y[j + 6] + x2 * y[j + 5] + x3 * y[j + 4]
            into[j] += early + (x4 * y[j + 3] + x5 * y[j + 2] + x6 * y[j + 1] + x7 * y[j])


@helper
def _scale_to_one(values: Floats, count: int) -> float:
    """Scale values to a largest entry of 1, and return the divisor."""
    peak = 1e-300
    for i in range(count):
        peak = max(peak, values[i])
    scale = 1.0 / peak
    for i in range(count):
        values[i] *= scale
    return peak


@helper
def _take_spikes(
    taps: Floats, count: int, other: Floats, length: int, low: int, high: int, out: Floats
) -> float:
    """Convolve a few towering taps directly, and clear them. Return the norm of those left.

    The FFT's noise grows with the norm, and a sum of rare large losses has most of its own in the
    few totals that no or one loss gives.
    """
    for attempt in range(4):
        peak = squares = 0.0
        for i in range(count):
            peak, squares = max(peak, taps[i]), squares + taps[i] * taps[i]
        least = math.sqrt(squares / 64.0)
        if peak <= 2.0 * least or attempt == 3 or peak < 1e-100:
            break
        _sparse(taps, count, other, length, low, high, out, least)
        for i in range(count):
            taps[i] = 0.0 if taps[i] > least else taps[i]
    return math.sqrt(squares) if peak >= 1e-100 else peak * math.sqrt(count)


@helper
def _by_fft(flat: Floats, left: int, right: int, size: int, low: int, high: int) -> None:
    x, y, out = flat[LEFT, PAD:], flat[RIGHT, PAD:], flat[TARGET]
    u, v = (
        flat[WORK].view(np.complex128)[: size // 2 + 1],
        flat[WORK + 1].view(np.complex128)[: size // 2 + 1],
    )
    first_axis = flat[NOTES, 2:3].view(np.int64)
    first_axis[0] = 0
    scale = _scale_to_one(x, left) * _scale_to_one(y, right)
    fill(out, high - low, 0.0)
    x_norm = _take_spikes(x, left, flat[RIGHT], right, low, high, out)
    y_norm = _take_spikes(y, right, flat[LEFT], left, low, high, out)
    fill(x[left:], size - left, 0.0)
    fill(y[right:], size - right, 0.0)
    rocket_fft.r2c(x[:size], u, first_axis, True, 1.0, 1)
    rocket_fft.r2c(y[:size], v, first_axis, True, 1.0, 1)
    for i in range(len(u)):
        u[i] *= v[i]
    rocket_fft.c2r(u, x[:size], first_axis, False, 1.0 / size, 1)
    noise, result = FFT_NOISE * x_norm * y_norm, x[low:]
    squares = dropped = 0.0
    for i in range(size):
        squares += x[i] * x[i]
    for i in range(high - low):
        out[i] = (out[i] + (result[i] if result[i] > noise else 0.0)) * scale
        dropped += 0.0 if result[i] > noise else max(result[i], 0.0)
    total = dropped + FFT_NOISE_NORM * (x_norm * y_norm + math.sqrt(squares)) * math.sqrt(
        high - low
    )
    flat[NOTES, 0], flat[NOTES, 1] = 2.0 * noise * scale, total * scale


@helper
def convolve(
    flat: Floats, left: int, right: int, low: int, high: int, mode: int, limit: float
) -> bool:
    """Write outputs `low` to `high`, if that takes under `limit` nanoseconds. Tell if so."""
    taps, other = flat[LEFT], flat[RIGHT]
    left_cost, right_cost = _cost_as_taps(taps[PAD:], left), _cost_as_taps(other[PAD:], right)
    by_left = left_cost * (min(right, high - low) + 32)
    by_right = right_cost * (min(left, high - low) + 32)
    size = max(high, left + right - 1 - low, left, right)  # Outputs not asked for may wrap around.
    by_fft = _FFT_POINT * size + 1000.0 if mode != DIRECT else np.inf
    if limit < min(by_left, by_right, by_fft):
        return False
    if by_fft < min(by_left, by_right):
        _by_fft(flat, left, right, rocket_fft.good_size(size, True), low, high)
        return True
    if by_right < by_left:
        taps, other, left, right, left_cost = other, taps, right, left, right_cost
    fill(flat[TARGET], high - low + PAD, 0.0)
    if left < 3 or left_cost < 0.99 * left * _PAIR_IN_BLOCK:
        _sparse(taps[PAD:], left, other, right, low, high, flat[TARGET], 0.0)
    else:
        _dense(taps[PAD:], left, other, right, low, high, flat[TARGET], flat[WORK:])
    flat[NOTES, 0] = flat[NOTES, 1] = 0.0
    return True


@helper
def one_output_cost(left: int, right: int) -> float:
    """Return the nanoseconds that `one_output` takes on plain floats."""
    return _PAIR_ALONE * min(left, right) + 5.0


@helper
def one_output(x: Floats, left: int, y: Floats, right: int, index: int, mode: int) -> float:
    """Return one entry of the convolution of two unpadded arrays."""
    start = max(0, index - right + 1)
    count, end, x = min(left, index + 1) - start, index - start, x[start:]
    total = 0.0
    if mode < LOGS:
        for i in range(count):
            total += x[i] * y[U(end - i)]
        return total
    top = -np.inf
    for i in range(count):
        top = max(top, x[i] + y[U(end - i)])
    for i in range(0 if mode == MAX else count):
        weight = x[i] + y[U(end - i)]
        if weight > top - 80.0:
            total += np.exp2(weight - top)
    return top + math.log2(max(total, 1.0))
