"""Kernels that build a Cartesian product tree, and grow each node as far as its parent needs.

Every node keeps its best `size` entries in order, from `start` in the shared arrays. A leaf's
tags are indices into its list. Any other node's tags are pairs of ranks in its two children.
"""

from tallynet.base.arrays import Floats, Ints, Record, Records, record_type
from tallynet.base.jit import exact_helper, kernel
from tallynet.sums.selection.layers import layer_end, layer_order, sort
from tallynet.sums.selection.pairwise import last_column_rank, last_row_rank, next_layer

# A node covers the lists `first:stop`, which have `count` combinations. Its children are `left`
# and `left + 1`, and come after it; a leaf's `left` is 0. It is growing to `target` entries.
NODE = record_type("first stop parent left count start size room target")

_COUNTLESS = 2.0**62


@kernel
def plant(nodes: Records, starts: Ints) -> None:
    """Lay out a balanced tree over the lists that begin at `starts`."""
    nodes[0].stop, made = len(starts) - 1, 1
    for index in range(len(nodes)):
        node = nodes[index]
        if node.stop - node.first > 1:
            left, right = nodes[made], nodes[made + 1]
            left.first, right.stop = node.first, node.stop
            left.stop = right.first = (node.first + node.stop + 1) // 2
            left.parent = right.parent = index
            node.left, made = made, made + 2
        else:
            node.start = starts[node.first]
            node.count = starts[node.stop] - node.start
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.left:
            product = float(nodes[node.left].count) * nodes[node.left + 1].count
            node.count = int(min(product, _COUNTLESS))


@exact_helper
def _short_child(nodes: Records, node: Record, values: Floats) -> int:
    """Return a child whose next entry might be among the node's best `target`, or else 0."""
    left, right = nodes[node.left], nodes[node.left + 1]
    if not (left.size and right.size):
        return int(node.left + (left.size > 0))
    a, b = values[left.start :][: left.size], values[right.start :][: right.size]
    # A child's unseen entries all follow its last, so only the earlier of the two edges matters.
    column_is_earlier = left.size > 1 and a[0] + b[len(b) - 1] >= a[len(a) - 1] + b[0]
    if right.size < right.count and (column_is_earlier or left.size == left.count):
        return int(node.left + 1) if last_column_rank(a, b) < node.target else 0
    return int(node.left) if left.size < left.count and last_row_rank(a, b) < node.target else 0


@kernel
def write_layer(
    nodes: Records, index: int, values: Floats, taken: Ints, into: Floats, tags_into: Ints
) -> None:
    """Write a node's entries from `size` to `target`, unsorted. Its children must be grown."""
    node = nodes[index]
    left, right = nodes[node.left], nodes[node.left + 1]
    a, b = values[left.start :][: left.size], values[right.start :][: right.size]
    next_layer(a, b, taken[left.start :], node.target, into, tags_into)
    node.size = node.target


@kernel
def grow(
    nodes: Records, index: int, used: int, values: Floats, tags: Ints, taken: Ints, stack: Ints
) -> tuple[int, int, int]:
    """Grow the root's descendants until they hold all that its `target` needs, from node `index`.

    Returns the node at which to go on, how much of the arrays is used, and how much more room
    that node needs. The last is 0 once the work is done.
    """
    while True:
        node = nodes[index]
        done, short = node.size, _short_child(nodes, node, values) if node.left else 0
        if not node.left:
            if not done:
                layer_order(values, tags, node.start, node.count)
            node.size = layer_end(done, node.count)
        elif short:
            child = nodes[short]
            child.target = min(child.size + child.size // 2 + 2, min(node.target, child.count))
            index = short
            continue
        elif not index:
            return index, used, 0
        else:
            if node.target > node.room:
                room = min(2 * node.target, node.count)
                if used + room > len(values):
                    return index, used, room
                for i in range(done):
                    old, new = node.start + i, used + i
                    values[new], tags[new], taken[new] = values[old], tags[old], taken[old]
                node.start, node.room, used = used, room, used + room
            end = node.start + done
            write_layer(nodes, index, values, taken, values[end:], tags[end:])
        sort(values, tags, node.start + done, node.start + node.size, stack)
        index = node.parent
