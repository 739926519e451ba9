"""Splitting, layer-ordering and sorting entries in place.

An entry is a value and a tag. The larger value comes first, and of equal values the lower tag.
No two tags are equal, so the order is total.
"""

from tallynet.base.arrays import Floats, Ints
from tallynet.base.jit import helper, inline_helper, kernel
from tallynet.base.scalars import U

_FEW = 12  # entries, which insertion sorts faster than partitions do


@inline_helper
def _precedes(value: float, tag: int, other_value: float, other_tag: int) -> bool:
    return (value > other_value) | ((value == other_value) & (tag < other_tag))


@helper
def _partition(values: Floats, tags: Ints, low: int, high: int) -> int:
    """Move one entry of `low:high` to its sorted place, with its betters before it."""
    # Scrambled places keep a pattern in the input from giving bad pivots every time.
    third = (high - low) // 3
    a = low + ((low * 40_503 + high) * 2_654_435_761 >> 8) % third
    b, c = a + third, a + 2 * third
    if _precedes(values[b], tags[b], values[a], tags[a]):
        a, b = b, a
    if _precedes(values[c], tags[c], values[b], tags[b]):
        b = a if _precedes(values[c], tags[c], values[a], tags[a]) else c
    pivot, pivot_tag = values[b], tags[b]
    last = high - 1
    values[b], tags[b] = values[last], tags[last]
    place = low
    # Swapping every entry costs less than a branch that cannot be predicted.
    for i in range(low, last):
        value, tag = values[U(i)], tags[U(i)]
        values[U(i)], tags[U(i)] = values[U(place)], tags[U(place)]
        values[U(place)], tags[U(place)] = value, tag
        place += _precedes(value, tag, pivot, pivot_tag)
    values[last], tags[last] = values[place], tags[place]
    values[place], tags[place] = pivot, pivot_tag
    return place


@helper
def _insertion_sort(values: Floats, tags: Ints, low: int, high: int) -> None:
    for i in range(low + 1, high):
        value, tag, hole = values[U(i)], tags[U(i)], i
        while hole > low and _precedes(value, tag, values[U(hole - 1)], tags[U(hole - 1)]):
            values[U(hole)], tags[U(hole)] = values[U(hole - 1)], tags[U(hole - 1)]
            hole -= 1
        values[U(hole)], tags[U(hole)] = value, tag


@kernel
def split(values: Floats, tags: Ints, low: int, high: int, cut: int) -> None:
    """Move the best entries of `low:high` before `cut`, in linear time."""
    while high - low > _FEW:
        place = _partition(values, tags, low, high)
        if place < cut:
            low = place + 1
        else:
            high = place
    _insertion_sort(values, tags, low, high)


@helper
def sort(values: Floats, tags: Ints, low: int, high: int, stack: Ints) -> None:
    """Sort the entries of `low:high`. The stack needs 128 places."""
    depth = 0
    while True:
        while high - low > _FEW:
            place = _partition(values, tags, low, high)
            # The longer side waits, so the stack stays logarithmic.
            if place - low > high - place:
                stack[depth], stack[depth + 1], low = low, place, place + 1
            else:
                stack[depth], stack[depth + 1], high = place + 1, high, place
            depth += 2
        _insertion_sort(values, tags, low, high)
        if not depth:
            return
        depth -= 2
        low, high = stack[depth], stack[depth + 1]


@kernel
def sort_within_bins(values: Floats, tags: Ints, bins: Ints, stack: Ints) -> None:
    """Sort each run of entries that share a bin."""
    low = 0
    for high in range(1, len(values) + 1):
        if high == len(values) or bins[U(high)] != bins[U(low)]:
            if high - low > 1:
                sort(values, tags, low, high, stack)
            low = high


@helper
def layer_end(rank: int, count: int) -> int:
    """Return where the layer that holds this rank ends, in a heap of `count` entries."""
    while count > _FEW and count // 2 > rank:
        count //= 2
    return count


@helper
def layer_order(values: Floats, tags: Ints, low: int, count: int) -> None:
    """Make a layer-ordered heap in linear time: layers that double, each better than the next."""
    while count > _FEW:
        split(values, tags, low, low + count, low + count // 2)
        count //= 2
