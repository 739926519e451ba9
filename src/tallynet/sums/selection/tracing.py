"""Kernels that follow the tags of a Cartesian product tree between its root and its lists."""

from tallynet.base.arrays import Floats, Ints, Records
from tallynet.base.jit import kernel
from tallynet.base.scalars import U
from tallynet.sums.selection.pairwise import RANK_BITS, RANK_MASK

_BLOCK = 2048  # indices, which stay in the cache while every node visits their rows


@kernel
def trace_indices(nodes: Records, tags: Ints, root_tags: Ints, indices: Ints) -> None:
    """Write each combination's index in every list, as a row of `indices`."""
    # On the way down, a node's tag waits in the column of its first list.
    rows = max(_BLOCK // indices.shape[1], 8)
    for low in range(0, len(root_tags), rows):
        high = min(low + rows, len(root_tags))
        for row in range(low, high):
            indices[U(row), 0] = root_tags[U(row)]
        for node in nodes:
            if node.left:
                left, right = nodes[node.left], nodes[node.left + 1]
                left_tags, right_tags = tags[left.start :], tags[right.start :]
                first, second = U(left.first), U(right.first)
                for row in range(low, high):
                    tag = indices[U(row), first]
                    indices[U(row), first] = left_tags[U(tag >> RANK_BITS)]
                    indices[U(row), second] = right_tags[U(tag & RANK_MASK)]


@kernel
def add_indices(nodes: Records, tags: Ints, sums: Ints) -> None:
    """For every entry below the root, add up its indices in the lists."""
    for index in range(len(nodes) - 1, 0, -1):
        node = nodes[index]
        left, right = nodes[node.left].start, nodes[node.left + 1].start
        for at in range(node.start, node.start + node.size):
            tag = tags[at]
            if node.left:
                sums[at] = sums[left + (tag >> RANK_BITS)] + sums[right + (tag & RANK_MASK)]
            else:
                sums[at] = tag


@kernel
def pass_down(nodes: Records, tags: Ints, root_tags: Ints, scores: Floats, best: Floats) -> None:
    """Raise `best`, for every entry below the root, to the top score of a combination with it."""
    for index in range(len(nodes)):
        node = nodes[index]
        if node.left:
            left, right = nodes[node.left].start, nodes[node.left + 1].start
            own_tags = tags[node.start : node.start + node.size] if index else root_tags
            own_scores = best[node.start :] if index else scores
            for at in range(len(own_tags)):
                i, j = left + (own_tags[at] >> RANK_BITS), right + (own_tags[at] & RANK_MASK)
                best[i], best[j] = max(best[i], own_scores[at]), max(best[j], own_scores[at])
