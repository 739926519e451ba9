"""Add the convolution of two rows to a third.

Rows of any dimension and lattice are first copied to flat arrays on one lattice, with lines far
enough apart that the convolution is one-dimensional.
"""

from typing import NamedTuple

import numpy as np

from tallynet.base.arrays import Floats, Ints, Records, record_type
from tallynet.base.jit import helper
from tallynet.base.scalars import U, fill, log_add, power_of_two
from tallynet.sums.circuit.dispatch import address_for, convolve_at, new_flat
from tallynet.sums.circuit.flat import LEFT, NOTES, PAD, RIGHT, TARGET, one_output, one_output_cost
from tallynet.sums.circuit.structure import LOGS, MAX, PEAK

# One axis of a row: `count` positions from `start`, `step` apart, and `stride` apart in memory.
# `pitch` is their distance in the flat copy.
VIEW = record_type("start count step stride pitch")


class Scratch(NamedTuple):
    """Working space for `multiply_add`."""

    views: Records  # [TARGET, LEFT or RIGHT, slot]; the caller sets all but the pitches
    lattice: Ints  # [slot]: a common divisor of the three steps
    flat: Floats  # [TARGET, LEFT or RIGHT, index]
    address: int  # of the convolution
    needed: Ints  # the length of `flat` that would have been enough, if it was not
    noisy_rows: Ints  # how many rows have been through the FFT


def new_scratch(slots: int, length: int, mode: int) -> Scratch:
    """Allocate working space for flat copies of up to `length` entries."""
    return Scratch(
        np.zeros((3, slots), VIEW),
        np.ones(slots, np.int64),
        new_flat(length),
        address_for(mode),
        np.zeros(1, np.int64),
        np.zeros(1, np.int64),
    )


@helper
def set_view(views: Records, windows: Records, spans: Records) -> None:
    """Describe a stored row."""
    stride = 1
    for slot in range(len(views) - 1, -1, -1):
        view, window = views[slot], windows[slot]
        view.start, view.count, view.step = window.start, window.count, spans[slot].step
        view.stride = stride
        stride *= window.count


@helper
def mirror(views: Records) -> None:
    """Negate a view's positions. Its first entry is then the last one in memory."""
    for view in views:
        view.start, view.stride = -view.start - (view.count - 1) * view.step, -view.stride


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
    """Copy a view to `flat[PAD:]`, with `empty` between and around. Return the copy's length."""
    lines, length = _extent(views)
    fill(flat, length + 2 * PAD, empty)
    count, stride, pitch = views[-1].count, views[-1].stride, views[-1].pitch
    for line in range(lines):
        stored, start = _line(views, line)
        out = flat[PAD + start :]
        if pitch == 1 and stride == 1:
            source = data[at + stored :]
            for i in range(count):
                out[i] = source[i] * scale
        else:
            for i in range(count):
                out[U(i * pitch)] = data[U(at + stored + i * stride)] * scale
    return length


@helper
def multiply_add(
    target: Floats,
    at: int,
    left_at: int,
    right: Floats,
    right_at: int,
    exponent: int,
    mode: int,
    scratch: Scratch,
) -> tuple[float, float]:
    """Add 2**exponent times the convolution of the LEFT and RIGHT views to the TARGET view.

    The TARGET view starts at `target[at]`, LEFT at `target[left_at]`, RIGHT at `right[right_at]`.
    Returns bounds on the noise added to each entry and to all. If the scratch is too small, it does
    nothing but note the length needed.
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
            return 0.0, 0.0
        for operand in range(3):
            view = views[operand, slot]
            view.pitch = (
                pitch if view.step == unit or view.count == 1 else view.step // unit * pitch
            )
        low += (t[slot].start - first) // unit * pitch
        pitch *= (last - first) // unit + 1
    needed = pitch + pitch // 4 + 4 * PAD  # with room for a fast FFT length
    if needed > flat.shape[1]:
        scratch.needed[0] = max(scratch.needed[0], needed)
        return 0.0, 0.0

    in_logs = mode >= LOGS
    empty = -np.inf if in_logs else 0.0
    # A factor outside the range of floats is applied in two parts.
    early = 0 if in_logs or abs(exponent) < 900 else (PEAK if exponent > 0 else -PEAK)
    scale = power_of_two(min(max(exponent - early, -1023), 1023))
    x_length = _flatten(target, left_at, x, 1.0, empty, flat[LEFT])
    y_length = _flatten(right, right_at, y, power_of_two(early), empty, flat[RIGHT])
    xs, ys, out = flat[LEFT, PAD:], flat[RIGHT, PAD:], flat[TARGET]
    lines, outputs = _extent(t)
    high, count, gap = low + outputs, t[-1].count, t[-1].pitch

    limit = lines * count * one_output_cost(x_length, y_length)
    done = mode != LOGS and convolve_at(
        scratch.address, flat, x_length, y_length, low, high, mode, limit
    )

    for line in range(lines):
        stored, start = _line(t, line)
        into, result = target[at + stored :], out[start:]
        if done and gap == 1 and not in_logs:
            for i in range(count):
                into[i] += result[i] * scale
            continue
        for i in range(count):
            if done:
                value = result[U(i * gap)]
            else:
                value = one_output(xs, x_length, ys, y_length, low + start + i * gap, mode)
            if mode == MAX:
                into[i] = max(into[i], value + exponent)
            else:
                into[i] = log_add(into[i], value + exponent) if in_logs else into[i] + value * scale
    return (flat[NOTES, 0] * scale, flat[NOTES, 1] * scale) if done and not in_logs else (0.0, 0.0)
