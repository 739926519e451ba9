"""The scalar pass: the circuit with a number in place of each polynomial.

It drops the constraint that sums close at 0, and weights position x of sum a by 2**(tilt[a] * x).
The total weight that results is an upper bound on the true one, for every tilt.
"""

import math
from typing import NamedTuple

import numpy as np

from tallynet.base.arrays import Floats, Ints, Record
from tallynet.base.jit import helper, kernel
from tallynet.base.scalars import U
from tallynet.sums.circuit.layout import children, shift_position, slot_of
from tallynet.sums.circuit.structure import PRODUCT, SHIFT, TABLE, TERM, Circuit, Layout

_NEGLIGIBLE = -64.0


class Moments(NamedTuple):
    """What the scalar pass finds for each row."""

    mass: Floats  # [row]: log of the tilted weight
    mean: Floats  # [row, slot]
    variance: Floats  # [row, slot]
    share: Floats  # [row]: its probability under the tilt


def new_moments(layout: Layout) -> Moments:
    """Allocate the arrays of a scalar pass."""
    rows, slots = len(layout.links), layout.spans.shape[1]
    return Moments(np.empty(rows), np.zeros((rows, slots)), np.zeros((rows, slots)), np.empty(rows))


@helper
def term_states(node: Record, span: Record) -> tuple[int, int, int]:
    """Return the first state of a TERM node in its span, the gap between states, and how many."""
    return (
        (span.low - node.origin) // node.step,
        span.step // node.step,
        (span.high - span.low) // span.step + 1,
    )


@helper
def _term_moments(table: Floats, gap: int, count: int, slope: float) -> tuple[float, float, float]:
    """Return the log mass, mean and variance of i, weighted by 2**(table[i * gap] + slope * i)."""
    top, mode = -np.inf, 0
    for i in range(count):
        weight = table[U(i * gap)] + slope * i
        if weight > top:
            top, mode = weight, i
    if top == -np.inf:
        return top, 0.0, 0.0
    total = first = second = 0.0
    for i in range(count):
        weight = table[U(i * gap)] + slope * i - top
        if weight > _NEGLIGIBLE:
            weight = np.exp2(weight) if weight else 1.0
            total += weight
            first += weight * (i - mode)
            second += weight * (i - mode) * (i - mode)
    first /= total
    return top + math.log2(total), mode + first, max(second / total - first * first, 0.0)


@helper
def _leaf_moments(circuit: Circuit, layout: Layout, tilt: Floats, n: int, out: Moments) -> None:
    node, frame, slot = circuit.nodes[n], layout.frames[n], slot_of(circuit.axes, n)
    span = layout.spans[n, slot]
    for row in range(frame.first_row, frame.first_row + frame.rows):
        entry = layout.links[row, 0]
        if node.kind == TABLE:
            out.mass[row] = circuit.tables[entry]
            continue
        slope = tilt[circuit.axes[n, slot]]
        if node.kind == SHIFT:
            position = shift_position(node, circuit.values, layout.links[row, 1])
            out.mass[row] = slope * position if span.low <= position <= span.high else -np.inf
            out.mean[row, slot] = position
        else:
            state, gap, count = term_states(node, span)
            table = circuit.tables[entry + state :]
            mass, mean, variance = _term_moments(table, gap, count, slope * span.step)
            out.mass[row] = mass + slope * span.low
            out.mean[row, slot] = span.low + mean * span.step
            out.variance[row, slot] = variance * span.step * span.step


@kernel
def tilted_mass(circuit: Circuit, layout: Layout, tilt: Floats, out: Moments) -> float:
    """Fill in each row's mass, mean and variance, and return the log mass of the root."""
    nodes, axes = circuit.nodes, circuit.axes
    mass, mean, variance = out.mass, out.mean, out.variance
    for n in range(len(nodes)):
        node, frame = nodes[n], layout.frames[n]
        if node.kind != PRODUCT:
            _leaf_moments(circuit, layout, tilt, n, out)
            continue
        for row in range(frame.first_row, frame.first_row + frame.rows):
            top = -np.inf
            for pair in range(frame.first_pair, frame.first_pair + frame.pairs):
                a, b = children(layout, row, pair)
                top = max(top, mass[a] + mass[b])
            total = 0.0
            for pair in range(frame.first_pair, frame.first_pair + frame.pairs):
                a, b = children(layout, row, pair)
                weight = mass[a] + mass[b]
                if weight <= top + _NEGLIGIBLE:
                    continue
                weight = np.exp2(weight - top) if weight < top else 1.0
                old = total / (total + weight)
                new = weight / (total + weight)
                total += weight
                for slot in range(axes.shape[1]):
                    centre = spread = 0.0
                    if axes[node.left, slot] == axes[n, slot]:
                        centre, spread = mean[a, slot], variance[a, slot]
                    if axes[node.right, slot] == axes[n, slot]:
                        centre, spread = centre + mean[b, slot], spread + variance[b, slot]
                    apart = centre - mean[row, slot]
                    mean[row, slot] = old * mean[row, slot] + new * centre
                    variance[row, slot] = old * (variance[row, slot] + new * apart * apart)
                    variance[row, slot] += new * spread
            mass[row] = top + math.log2(total) if total > 1.0 else top
    return float(mass[-1])


@kernel
def share_out(circuit: Circuit, layout: Layout, lowest: int, moments: Moments) -> None:
    """Find each row's probability under the tilt, from the root down to node `lowest`."""
    mass, share = moments.mass, moments.share
    share[-1] = 1.0
    for n in range(len(circuit.nodes) - 1, lowest, -1):
        node, frame = circuit.nodes[n], layout.frames[n]
        if node.kind != PRODUCT:
            continue
        for child in (layout.frames[node.left], layout.frames[node.right]):
            for row in range(child.first_row, child.first_row + child.rows):
                share[row] = 0.0
        for row in range(frame.first_row, frame.first_row + frame.rows):
            if share[row] > 0.0:
                for pair in range(frame.first_pair, frame.first_pair + frame.pairs):
                    a, b = children(layout, row, pair)
                    part = share[row] * np.exp2(mass[a] + mass[b] - mass[row])
                    share[a] += part
                    share[b] += part


@kernel
def total_moments(layout: Layout, moments: Moments, closings: Ints, out: Floats) -> None:
    """Write the mean and variance of each sum, given the node and slot where it closes."""
    for axis in range(len(closings)):
        frame, slot = layout.frames[closings[axis, 0]], closings[axis, 1]
        mean = variance = 0.0
        for row in range(frame.first_row, frame.first_row + frame.rows):
            mean += moments.share[row] * moments.mean[row, slot]
        for row in range(frame.first_row, frame.first_row + frame.rows):
            apart = moments.mean[row, slot] - mean
            variance += moments.share[row] * (moments.variance[row, slot] + apart * apart)
        out[0, axis], out[1, axis] = mean, variance


@kernel
def state_moments(
    circuit: Circuit, layout: Layout, first: Ints, count: Ints, moments: Moments, out: Floats
) -> None:
    """Write the mean and mean square of each variable's state, counted from its first live one."""
    for n in range(len(circuit.nodes)):
        node, frame, slot = circuit.nodes[n], layout.frames[n], slot_of(circuit.axes, n)
        if node.kind == PRODUCT:
            continue
        stride = 1
        for i in range(node.scope + node.rank - 1, node.scope - 1, -1):
            variable = circuit.scopes[i]
            mean = square = 0.0
            for row in range(frame.rows):
                state = row // stride % count[variable]
                mean += moments.share[frame.first_row + row] * state
                square += moments.share[frame.first_row + row] * state * state
            out[0, variable], out[1, variable] = mean, square
            stride *= count[variable]
        if node.kind == TERM:
            mean = square = 0.0
            for row in range(frame.first_row, frame.first_row + frame.rows):
                state = (moments.mean[row, slot] - node.origin) / node.step - first[node.variable]
                mean += moments.share[row] * state
                spread = moments.variance[row, slot] / node.step / node.step
                square += moments.share[row] * (spread + state * state)
            out[0, node.variable], out[1, node.variable] = mean, square
