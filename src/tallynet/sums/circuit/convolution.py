"""Add the convolution of two rows to a third, by the cheapest method that the mode allows.

Rows of any dimension and lattice are first copied to flat arrays on one lattice, with lines far
enough apart that the convolution is one-dimensional.
"""

import math
from typing import NamedTuple

import numpy as np
import rocket_fft
from numpy.typing import NDArray

from tallynet.base.arrays import Floats, Ints, Records, record_type
from tallynet.base.jit import helper
from tallynet.base.scalars import fill, log_add, power_of_two
from tallynet.sums.circuit.structure import DIRECT, LOGS, PEAK

# An entry's error after an FFT is below this times the product of the inputs' Euclidean norms.
FFT_NOISE = 1e-15

# One axis of a row: `count` positions from `start`, `step` apart, and `stride` apart in memory.
# `pitch` is their distance in the flat copy.
VIEW = record_type("start count step stride pitch")
TARGET, LEFT, RIGHT = 0, 1, 2

_PAD = 64  # zeros around a flat copy, so that vector loops need no edge cases
_TAPS = 8

# Nanoseconds. The FFT's figure is half as much again as it takes, since it also adds noise.
_PAIR_IN_BLOCK, _PAIR_ALONE, _FFT_POINT = 0.04, 0.12, 8.0


class Scratch(NamedTuple):
    """Working space for `multiply_add`."""

    views: Records  # [TARGET, LEFT or RIGHT, slot]; the caller sets all but the pitches
    lattice: Ints  # [slot]: a common divisor of the three steps
    flat: Floats  # [TARGET, LEFT or RIGHT, index]
    spectra: NDArray[np.complex128]
    first_axis: Ints
    needed: Ints  # the length of `flat` that would have been enough, if it was not
    noisy_rows: Ints  # how many rows have been through the FFT


def new_scratch(slots: int, length: int) -> Scratch:
    """Allocate working space for flat copies of up to `length` entries."""
    return Scratch(
        np.zeros((3, slots), VIEW),
        np.ones(slots, np.int64),
        np.empty((3, length)),
        np.empty((2, length // 2 + 1), np.complex128),
        np.zeros(1, np.int64),
        np.zeros(1, np.int64),
        np.zeros(1, np.int64),
    )


SCRATCH_BYTES = 40  # for each entry of length


@helper
def set_view(views: Records, windows: Records, spans: Records, mirrored: bool) -> int:
    """Describe a stored row, with its positions negated if `mirrored`. Return its first index."""
    stride = 1
    for slot in range(len(views) - 1, -1, -1):
        view, window = views[slot], windows[slot]
        view.start, view.count, view.step = window.start, window.count, spans[slot].step
        view.stride = stride
        if mirrored:
            view.start, view.stride = -window.start - (window.count - 1) * view.step, -stride
        stride *= window.count
    return stride - 1 if mirrored else 0


@helper
def _narrow(views: Records, slot: int, low: int, high: int) -> int:
    """Keep a view's positions from `low` to `high`. Return how far its first entry moved."""
    view = views[slot]
    if view.start + (view.count - 1) * view.step > high:
        view.count = (high - view.start) // view.step + 1
    if view.start >= low:
        return 0
    dropped = -((view.start - low) // view.step)
    view.start += dropped * view.step
    view.count -= dropped
    return int(dropped * view.stride)


@helper
def _last(views: Records, slot: int) -> int:
    return int(views[slot].start + (views[slot].count - 1) * views[slot].step)


@helper
def _extent(views: Records) -> tuple[int, int]:
    """Return the number of lines in a view, and the length of its flat copy."""
    lines, length = 1, 1
    for slot in range(len(views)):
        length += (views[slot].count - 1) * views[slot].pitch
        if slot < len(views) - 1:
            lines *= views[slot].count
    return lines, length


@helper
def _line(views: Records, line: int) -> tuple[int, int]:
    """Return where a line starts in memory and in the flat copy."""
    stored = flat = 0
    for slot in range(len(views) - 2, -1, -1):
        line, index = divmod(line, views[slot].count)
        stored += index * views[slot].stride
        flat += index * views[slot].pitch
    return stored, flat


@helper
def _flatten(
    data: Floats, at: int, views: Records, scale: float, empty: float, flat: Floats
) -> int:
    """Copy a view to `flat[_PAD:]`, with `empty` between and around. Return the copy's length."""
    lines, length = _extent(views)
    fill(flat, length + 2 * _PAD, empty)
    count, stride, pitch = views[-1].count, views[-1].stride, views[-1].pitch
    for line in range(lines):
        stored, start = _line(views, line)
        out = flat[_PAD + start :]
        if pitch == 1 and stride == 1:
            source = data[at + stored :]
            for i in range(count):
                out[i] = source[i] * scale
        else:
            for i in range(count):
                out[np.uint64(i * pitch)] = data[np.uint64(at + stored + i * stride)] * scale
    return length


@helper
def _survey(values: Floats, count: int) -> float:
    """Return the cost of a direct convolution with these taps, for each entry of the other row."""
    positive = 0
    for i in range(count):
        positive += values[i] > 0.0
    return min(positive * _PAIR_ALONE, count * _PAIR_IN_BLOCK)


@helper
def _direct(
    taps: Floats,
    count: int,
    other: Floats,
    length: int,
    low: int,
    high: int,
    out: Floats,
    sparse: bool,
) -> None:
    """Write outputs `low` to `high` to the start of `out`. `other` includes its padding."""
    fill(out, high - low + _PAD, 0.0)
    for i in range(max(0, low - length + 1), min(count, high), 1 if sparse else _TAPS):
        start = max(low, i)
        # A whole number of vectors: the padding makes the extra outputs harmless.
        size = (min(high, i + length + _TAPS - 1) - start + 31) & -32
        into, x, y = out[start - low :], taps[i:], other[_PAD + start - i - 7 :]
        x0, x1, x2, x3, x4, x5, x6, x7 = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
        if sparse:
            if x0 > 0.0:
                for j in range(size):
                    into[j] += x0 * y[j + 7]
        else:
            for j in range(size):
                into[j] += (x0 * y[j + 7] + x1 * y[j + 6] + x2 * y[j + 5] + x3 * y[j + 4]) + (
                    x4 * y[j + 3] + x5 * y[j + 2] + x6 * y[j + 1] + x7 * y[j]
                )


@helper
def _norm(values: Floats, count: int) -> tuple[float, float]:
    """Scale values to a largest entry of 1. Return the divisor, and their Euclidean norm after."""
    peak = 1e-300
    for i in range(count):
        peak = max(peak, values[i])
    scale, squares = 1.0 / peak, 0.0
    for i in range(count):
        values[i] *= scale
        squares += values[i] * values[i]
    return peak, math.sqrt(squares)


@helper
def _by_fft(scratch: Scratch, left: int, right: int, size: int, low: int, high: int) -> float:
    """Write outputs `low` to `high` to the start of the flat target. Return their error."""
    x, y, out = scratch.flat[LEFT, _PAD:], scratch.flat[RIGHT, _PAD:], scratch.flat[TARGET]
    u, v = scratch.spectra[0, : size // 2 + 1], scratch.spectra[1, : size // 2 + 1]
    x_peak, x_norm = _norm(x, left)
    y_peak, y_norm = _norm(y, right)
    fill(x[left:], size - left, 0.0)
    fill(y[right:], size - right, 0.0)
    rocket_fft.r2c(x[:size], u, scratch.first_axis, True, 1.0, 1)
    rocket_fft.r2c(y[:size], v, scratch.first_axis, True, 1.0, 1)
    for i in range(len(u)):
        u[i] *= v[i]
    rocket_fft.c2r(u, x[:size], scratch.first_axis, False, 1.0 / size, 1)
    noise, scale, result = FFT_NOISE * x_norm * y_norm, x_peak * y_peak, x[low:]
    for i in range(high - low):
        out[i] = result[i] * scale if result[i] > noise else 0.0
    return 2.0 * noise * scale


@helper
def _one_output(x: Floats, left: int, y: Floats, right: int, index: int, in_logs: bool) -> float:
    start = max(0, index - right + 1)
    count, end, x = min(left, index + 1) - start, index - start, x[start:]
    total = 0.0
    if not in_logs:
        for i in range(count):
            total += x[i] * y[np.uint64(end - i)]
        return total
    top = -np.inf
    for i in range(count):
        top = max(top, x[i] + y[np.uint64(end - i)])
    for i in range(count):
        weight = x[i] + y[np.uint64(end - i)]
        if weight > top - 80.0:
            total += np.exp2(weight - top)
    return top + math.log2(max(total, 1.0))


@helper
def multiply_add(
    target: Floats,
    at: int,
    left: Floats,
    left_at: int,
    right: Floats,
    right_at: int,
    exponent: int,
    mode: int,
    scratch: Scratch,
) -> float:
    """Add 2**exponent times the convolution of the LEFT and RIGHT views to the TARGET view.

    Returns a bound on the noise added to each entry. If the scratch is too small, it does nothing
    but note the length needed.
    """
    views, flat = scratch.views, scratch.flat
    t, x, y = views[TARGET], views[LEFT], views[RIGHT]
    pitch, low = 1, 0
    for slot in range(len(t) - 1, -1, -1):
        first, last, unit = t[slot].start, _last(t, slot), scratch.lattice[slot]
        left_at += _narrow(x, slot, first - _last(y, slot), last - y[slot].start)
        right_at += _narrow(y, slot, first - _last(x, slot), last - x[slot].start)
        first, last = x[slot].start + y[slot].start, _last(x, slot) + _last(y, slot)
        at += _narrow(t, slot, first, last)
        if min(t[slot].count, x[slot].count, y[slot].count) <= 0:
            return 0.0
        for operand in range(3):
            view = views[operand, slot]
            view.pitch = (
                pitch if view.step == unit or view.count == 1 else view.step // unit * pitch
            )
        low += (t[slot].start - first) // unit * pitch
        pitch *= (last - first) // unit + 1
    needed = pitch + pitch // 4 + 4 * _PAD  # with room for a fast FFT length
    if needed > flat.shape[1]:
        scratch.needed[0] = max(scratch.needed[0], needed)
        return 0.0

    in_logs = mode == LOGS
    empty = -np.inf if in_logs else 0.0
    # A factor outside the range of floats is applied in two parts.
    early = 0 if in_logs or abs(exponent) < 900 else (PEAK if exponent > 0 else -PEAK)
    scale = power_of_two(min(max(exponent - early, -1023), 1023))
    x_length = _flatten(left, left_at, x, 1.0, empty, flat[LEFT])
    y_length = _flatten(right, right_at, y, power_of_two(early), empty, flat[RIGHT])
    xs, ys, out = flat[LEFT, _PAD:], flat[RIGHT, _PAD:], flat[TARGET]
    lines, outputs = _extent(t)
    high, count, gap = low + outputs, t[-1].count, t[-1].pitch

    noise, one_by_one = 0.0, True
    if not in_logs:
        x_cost, y_cost = _survey(xs, x_length), _survey(ys, y_length)
        by_x = x_cost * (min(y_length, outputs) + 32)
        by_y = y_cost * (min(x_length, outputs) + 32)
        size = max(high, pitch - low, x_length, y_length)
        by_fft = np.inf if mode == DIRECT else _FFT_POINT * size + 1000.0
        by_output = lines * count * (_PAIR_ALONE * min(x_length, y_length) + 5.0)
        one_by_one = by_output < min(by_x, by_y, by_fft)
        if one_by_one:
            pass
        elif by_fft < min(by_x, by_y):
            size = rocket_fft.good_size(size, True)
            noise = _by_fft(scratch, x_length, y_length, size, low, high) * scale
        elif by_x <= by_y:
            sparse = x_cost < x_length * _PAIR_IN_BLOCK or x_length < 3
            _direct(xs, x_length, flat[RIGHT], y_length, low, high, out, sparse)
        else:
            sparse = y_cost < y_length * _PAIR_IN_BLOCK or y_length < 3
            _direct(ys, y_length, flat[LEFT], x_length, low, high, out, sparse)

    for line in range(lines):
        stored, start = _line(t, line)
        into, result = target[at + stored :], out[start:]
        if one_by_one:
            for i in range(count):
                value = _one_output(xs, x_length, ys, y_length, low + start + i * gap, in_logs)
                into[i] = log_add(into[i], value + exponent) if in_logs else into[i] + value * scale
        elif gap == 1:
            for i in range(count):
                into[i] += result[i] * scale
        else:
            for i in range(count):
                into[i] += result[np.uint64(i * gap)] * scale
    return noise
