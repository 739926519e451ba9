"""Selection on A + B, for two lists in descending order.

Cell (i, j) holds `a[i] + b[j]`. Cells are ordered by descending value, then by i, then by j, so
the best of them always form a staircase. A staircase of k cells has a side of at most √k in its
largest square, and so can be counted without visiting its cells.
"""

import math

from tallynet.base.arrays import Floats, Ints
from tallynet.base.jit import exact_helper
from tallynet.base.scalars import U

# A cell's tag is i * 2**32 + j, which sorts as the ties do.
RANK_BITS = 32
RANK_MASK = 2**RANK_BITS - 1


@exact_helper
def _reach(value: float, others: Floats, most: int, floor: float) -> int:
    """Count the sums of `value` and `others[:most]` that are at least `floor`."""
    low, step = most - 1, 1
    while low >= 0 and value + others[U(low)] < floor:
        most, low, step = low, low - step, 2 * step
    low = max(low, -1) + 1
    while low < most:
        middle = (low + most) >> 1
        if value + others[U(middle)] < floor:
            most = middle
        else:
            low = middle + 1
    return low


@exact_helper
def _count(a: Floats, b: Floats, floor: float) -> tuple[int, float, float]:
    """Count the cells of at least `floor`. Also return the least of them, and the best other."""
    count, least, best_other = 0, math.inf, -math.inf
    width, height, corner = len(b), len(a), 0
    # Each turn takes the row and the column that start at one cell of the diagonal.
    while corner < min(len(a), len(b)):
        if a[corner] + b[corner] < floor:
            return count, least, max(best_other, a[corner] + b[corner])
        width = _reach(a[corner], b, width, floor)
        height = _reach(b[corner], a, height, floor)
        count += width + height - 2 * corner - 1
        least = min(least, min(a[corner] + b[width - 1], a[height - 1] + b[corner]))
        if width < len(b):
            best_other = max(best_other, a[corner] + b[width])
        if height < len(a):
            best_other = max(best_other, a[height] + b[corner])
        corner += 1
    return count, least, best_other


@exact_helper
def _above(value: float) -> float:
    return math.nextafter(value, math.inf)


@exact_helper
def last_row_rank(a: Floats, b: Floats) -> int:
    """Count the cells up to and including the first of the last row."""
    value = a[len(a) - 1] + b[0]
    return _count(a, b, value)[0] - _reach(a[len(a) - 1], b, len(b), value) + 1


@exact_helper
def last_column_rank(a: Floats, b: Floats) -> int:
    """Count the cells up to and including the first of the last column."""
    floor = _above(a[0] + b[len(b) - 1])
    return _count(a, b, floor)[0] - _reach(a[0], b, len(b), floor) + len(b)


@exact_helper
def _threshold(a: Floats, b: Floats, k: int) -> tuple[float, int]:
    """Return the value of the k-th cell, and how many of the best k cells have that value."""
    low, high, better = a[len(a) - 1] + b[len(b) - 1], a[0] + b[0], 0
    # Both ends move to values that cells have, so the search ends however many are tied.
    while low < high:
        count, least, best_other = _count(a, b, max(0.5 * low + 0.5 * high, _above(low)))
        if count < k:
            high, better = best_other, count
        else:
            low = least
            if count == k:
                return low, k - _count(a, b, _above(low))[0]
    return low, k - better


@exact_helper
def next_layer(a: Floats, b: Floats, taken: Ints, k: int, values: Floats, tags: Ints) -> None:
    """Write those of the best k cells that are not yet taken, row by row.

    `taken[i]` counts the cells already taken from row i, and is brought up to date. Tags are
    written only if there is room for them.
    """
    floor, ties = _threshold(a, b, k)
    above = _above(floor)
    better, as_good, written = len(b), len(b), 0
    for i in range(len(a)):
        value, first = a[i], taken[i]
        better = stop = _reach(value, b, better, above)
        if ties:
            as_good = _reach(value, b, as_good, floor)
            stop = min(as_good, better + ties)
            ties -= stop - better
        if not stop:
            return
        for j in range(stop - first):
            values[U(written + j)] = value + b[U(first + j)]
        if len(tags):
            for j in range(stop - first):
                tags[U(written + j)] = (i << RANK_BITS) + first + j
        written += stop - first
        taken[i] = stop
