"""A binary min-heap for kernels, over two arrays that the caller owns."""

from tallynet.base.arrays import Floats, Ints
from tallynet.base.jit import helper


@helper
def push(keys: Floats, items: Ints, size: int, key: float, item: int) -> int:
    """Add an item, and return the new size."""
    hole = size
    while hole > 0 and keys[(hole - 1) >> 1] > key:
        parent = (hole - 1) >> 1
        keys[hole], items[hole] = keys[parent], items[parent]
        hole = parent
    keys[hole], items[hole] = key, item
    return size + 1


@helper
def pop(keys: Floats, items: Ints, size: int) -> tuple[float, int, int]:
    """Remove the item of least key. Return its key, the item and the new size."""
    least, taken = keys[0], items[0]
    size -= 1
    key, item = keys[size], items[size]
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and keys[child + 1] < keys[child]:
            child += 1
        if keys[child] >= key:
            break
        keys[hole], items[hole] = keys[child], items[child]
        hole = child
    keys[hole], items[hole] = key, item
    return least, taken, size
