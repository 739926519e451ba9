"""Lay out a circuit's rows, and trim each node to the positions from which its sums can close."""

import math

import numpy as np

from tallynet.base.arrays import Ints, Record, Records
from tallynet.base.jit import helper, inline_helper, kernel
from tallynet.base.memory import require_memory
from tallynet.base.scalars import U
from tallynet.sums.circuit.structure import (
    FAR,
    FRAME,
    PRODUCT,
    ROW,
    SHIFT,
    SPAN,
    TERM,
    Circuit,
    Layout,
)

_TIGHTENING_ROUNDS = 4


def row_bytes(slots: int) -> int:
    """Return the memory that a row takes apart from its entries."""
    return ROW.itemsize + 32 + 32 * slots


def lay_out(circuit: Circuit, first: Ints, count: Ints, limit: float | None) -> Layout | None:
    """Lay out the circuit with variable v held to `count[v]` states from `first[v]`.

    Returns None if the supports alone show that some sum cannot close.
    """
    frames = np.empty(len(circuit.nodes), FRAME)
    strides = np.zeros((len(count), 2), np.int64)
    rows, pairs = _count_rows(circuit, count, frames, strides)
    require_memory(
        rows * row_bytes(circuit.axes.shape[1]) + 16 * pairs,
        f"A table of {rows:.3g} partial sums",
        "Observe more variables, or ask for fewer targets.",
        limit,
    )
    layout = Layout(
        frames,
        np.empty((int(rows), 2), np.int64),
        np.empty((int(pairs), 2), np.int64),
        np.zeros(circuit.axes.shape, SPAN),
    )
    _link_rows(circuit, first, count, layout, strides)
    totals = np.empty((circuit.axes.max(initial=-1) + 1, 2), np.int64)
    return layout if _find_spans(circuit, first, count, layout, totals) else None


@helper
def _set_strides(
    scopes: Ints, node: Record, count: Ints, strides: Ints, side: int, unit: int
) -> None:
    """Note how far apart a node's rows are along each variable. A unit of 0 clears the notes."""
    for i in range(node.scope + node.rank - 1, node.scope - 1, -1):
        strides[scopes[i], side] = unit
        unit *= count[scopes[i]]


@kernel
def _count_rows(circuit: Circuit, count: Ints, frames: Records, seen: Ints) -> tuple[float, float]:
    nodes, scopes = circuit.nodes, circuit.scopes
    all_rows = all_pairs = 0.0
    for n in range(len(nodes)):
        node, frame = nodes[n], frames[n]
        rows, pairs = 1.0, 0.0
        for i in range(node.scope, node.scope + node.rank):
            rows *= count[scopes[i]]
            seen[scopes[i], 0] = n + 1
        if node.kind == PRODUCT:
            pairs = 1.0
            left = nodes[node.left]  # A variable that leaves the scope is in both children.
            for i in range(left.scope, left.scope + left.rank):
                if seen[scopes[i], 0] != n + 1:
                    pairs *= count[scopes[i]]
        frame.first_row, frame.rows = all_rows, rows
        frame.first_pair, frame.pairs = all_pairs, pairs
        all_rows += rows
        all_pairs += pairs
    for variable in range(len(seen)):
        seen[variable, 0] = 0
    return all_rows, all_pairs


@helper
def _repeat(links: Ints, start: int, size: int, times: int, left: int, right: int) -> int:
    """Extend `size` links by a slower variable of `times` states. Return their new number."""
    for i in range(start + size, start + size * times):
        links[i, 0] = links[i - size, 0] + left
        links[i, 1] = links[i - size, 1] + right
    return size * times


@kernel
def _link_rows(circuit: Circuit, first: Ints, count: Ints, layout: Layout, strides: Ints) -> None:
    nodes, scopes, sizes = circuit.nodes, circuit.scopes, circuit.sizes
    frames, links, pairs = layout.frames, layout.links, layout.pairs
    for n in range(len(nodes)):
        node, frame = nodes[n], frames[n]
        row, size = frame.first_row, 1
        if node.kind != PRODUCT:
            entry, state = node.table, 0
            links[row, 0] = links[row, 1] = 0
            stride = sizes[node.variable] if node.kind == TERM else 1
            for i in range(node.scope + node.rank - 1, node.scope - 1, -1):
                variable = scopes[i]
                size = _repeat(links, row, size, count[variable], stride, 1)
                entry += first[variable] * stride
                state = first[variable]
                stride *= sizes[variable]
            for i in range(row, row + size):
                links[i, 0] += entry
                links[i, 1] += state
            continue
        left, right = nodes[node.left], nodes[node.right]
        _set_strides(scopes, left, count, strides, 0, 1)
        _set_strides(scopes, right, count, strides, 1, 1)
        links[row, 0], links[row, 1] = frames[node.left].first_row, frames[node.right].first_row
        for i in range(node.scope + node.rank - 1, node.scope - 1, -1):
            v = scopes[i]
            size = _repeat(links, row, size, count[v], strides[v, 0], strides[v, 1])
            strides[v, 0] = 0
        pair, size = frame.first_pair, 1
        pairs[pair, 0] = pairs[pair, 1] = 0
        for i in range(left.scope, left.scope + left.rank):
            v = scopes[i]
            if strides[v, 0]:
                size = _repeat(pairs, pair, size, count[v], strides[v, 0], strides[v, 1])
        _set_strides(scopes, left, count, strides, 0, 0)
        _set_strides(scopes, right, count, strides, 1, 0)


@inline_helper
def children(layout: Layout, row: int, pair: int) -> tuple[int, int]:
    """Return the left and the right row of one of the products that a row adds up."""
    links, pairs = layout.links[U(row)], layout.pairs[U(pair)]
    return links[0] + pairs[0], links[1] + pairs[1]


@helper
def slot_of(axes: Ints, leaf: int) -> int:
    """Return the slot that a leaf's positions lie along."""
    for slot in range(axes.shape[1]):
        if axes[leaf, slot] >= 0:
            return slot
    return 0


@helper
def shift_position(node: Record, values: Ints, state: int) -> int:
    """Return where a SHIFT node puts the weight of a state."""
    return int(node.origin + (node.step * values[node.values + state] if node.variable >= 0 else 0))


@helper
def _fit_leaf(circuit: Circuit, layout: Layout, n: int, span: Record) -> bool:
    """Shrink a leaf's span to the lattice of its positions of positive weight, if it has any."""
    node, frame = circuit.nodes[n], layout.frames[n]
    low, high, step = FAR, -FAR, 0
    for row in range(frame.first_row, frame.first_row + frame.rows):
        if node.kind == SHIFT:
            position = shift_position(node, circuit.values, layout.links[row, 1])
            if span.low <= position <= span.high:
                if step != 1 and low <= high:
                    step = math.gcd(step, position - low)
                low, high = min(low, position), max(high, position)
            continue
        table = circuit.tables[layout.links[row, 0] :]
        state = -((node.origin - span.low) // node.step)
        last = (span.high - node.origin) // node.step
        while last >= state and table[last] == -np.inf:
            last -= 1
        while state <= last:
            if table[state] > -np.inf:
                position = node.origin + state * node.step
                if low <= high:
                    step = math.gcd(step, position - low)
                low, high = min(low, position), max(high, node.origin + last * node.step)
                if step == node.step:
                    break
            state += 1
    span.low, span.high, span.step = low, high, step
    return low <= high


@helper
def _clip(span: Record, total_low: int, total_high: int) -> bool:
    """Keep the positions that the rest of the sum can bring to 0. Tell whether any went."""
    step = max(span.step, 1)
    below, above = span.high - total_high - span.low, span.high - span.low + total_low
    if below > 0:
        span.low += -(-below // step) * step
    if above > 0:
        span.high -= -(-above // step) * step
    return bool(below > 0 or above > 0)


@kernel
def _find_spans(circuit: Circuit, first: Ints, count: Ints, layout: Layout, totals: Ints) -> bool:
    nodes, axes, spans = circuit.nodes, circuit.axes, layout.spans
    for attempt in range(_TIGHTENING_ROUNDS):
        narrowed = False
        for n in range(len(nodes)):
            node, slot = nodes[n], slot_of(axes, n)
            if node.kind != TERM and node.kind != SHIFT:
                continue
            span, axis = spans[n, slot], axes[n, slot]
            if attempt == 0 and node.kind == TERM:
                span.low = node.origin + first[node.variable] * node.step
                span.high = span.low + (count[node.variable] - 1) * node.step
            elif attempt == 0:
                span.low, span.high = -FAR, FAR
            elif not _clip(span, totals[axis, 0], totals[axis, 1]):
                continue
            narrowed = True
            if not _fit_leaf(circuit, layout, n, span):
                return False
        if not narrowed:
            break
        for n in range(len(nodes)):
            node = nodes[n]
            for slot in range(axes.shape[1]):
                span, axis = spans[n, slot], axes[n, slot]
                if axis < 0:
                    continue
                if node.kind == PRODUCT:
                    span.low = span.high = span.step = 0
                    for child in (node.left, node.right):
                        if axes[child, slot] == axis:
                            span.low += spans[child, slot].low
                            span.high += spans[child, slot].high
                            span.step = math.gcd(span.step, spans[child, slot].step)
                # The highest node on an axis comes last, and holds all of its terms.
                totals[axis, 0], totals[axis, 1] = span.low, span.high
    for n in range(len(nodes)):
        for slot in range(axes.shape[1]):
            span, axis = spans[n, slot], axes[n, slot]
            if axis >= 0:
                _clip(span, totals[axis, 0], totals[axis, 1])
                if span.low > span.high:
                    return False
            span.step = max(span.step, 1)
    return True
