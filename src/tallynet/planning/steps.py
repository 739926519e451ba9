"""Fix the memory layout of a tree's tables, and the slots of its open sums.

A product's operands are laid out as [shared, left only, summed] and [shared, summed, right only],
so that it is a batch of matrix products. Each step writes its result in the layout that its
parent wants.
"""

from typing import NamedTuple

import numpy as np

from tallynet.base.arrays import Flags, Ints, Records, record_type
from tallynet.base.jit import helper, kernel
from tallynet.planning.contraction import DENSE, Tree
from tallynet.planning.lowering import Problem

# `shared` and `kept` count the variables of the left operand's first two groups. `data` is where
# a DENSE step's table starts.
STEP = record_type("left right factor role scope rank size shared kept data")


class Program(NamedTuple):
    """A plan in the form that the engine runs."""

    steps: Records
    scopes: Ints  # variables only, the last varying fastest
    axes: Ints  # [step, slot]: the axis that is open or closes there, or -1
    factors: Records
    members: Ints
    states: Ints


def arrange(problem: Problem, tree: Tree) -> tuple[Program, int, int]:
    """Return the program for a tree, the entries of its plain tables, and the scratch it needs."""
    nodes, entries, slots, _ = tree.tally.tolist()
    program = Program(
        np.zeros(nodes, STEP),
        np.empty(entries, np.int64),
        np.full((nodes, max(slots, 1)), -1),
        problem.factors,
        problem.members,
        problem.states,
    )
    return program, *_arrange(
        tree, problem.variables, program, np.zeros(len(problem.states), np.int64)
    )


@helper
def _append(program: Program, n: int, v: int) -> None:
    step = program.steps[n]
    program.scopes[step.scope + step.rank] = v
    step.rank += 1


@kernel
def _arrange(tree: Tree, variables: int, program: Program, marks: Ints) -> tuple[int, int]:
    nodes, entries, steps, axes = tree.nodes, tree.entries, program.steps, program.axes
    data = scratch = 0
    for n in range(len(steps)):
        node, step = nodes[n], steps[n]
        step.left, step.right, step.factor, step.role = (
            node.left,
            node.right,
            node.factor,
            node.role,
        )
        step.scope, step.size, step.data = node.scope, min(node.size, 1e18), data
        data += step.size if node.role == DENSE else 0
    for n in range(len(steps) - 1, -1, -1):
        step = steps[n]
        # Axes that are open above keep their slots. Those that close here take the free ones.
        for side in range(3 if step.left >= 0 else 1):
            node = nodes[n if side == 0 else step.left if side == 1 else step.right]
            for entry in entries[node.scope : node.scope + node.rank]:
                v = entry.vertex
                if v < variables:
                    marks[v] = marks[v] | (1 << side) if step.left >= 0 else 0
                    continue
                while marks[v] == 0 or 0 <= axes[n, marks[v] - 1] != v - variables:
                    marks[v] += 1
                axes[n, marks[v] - 1] = v - variables
        if step.left < 0:
            continue
        scope, left = program.scopes[step.scope : step.scope + step.rank], nodes[step.left]
        shared = kept = 1
        for v in scope:
            if marks[v] == 7:
                _append(program, step.left, v)
                _append(program, step.right, v)
                step.shared, shared = step.shared + 1, shared * program.states[v]
        for v in scope:
            if marks[v] == 3:
                _append(program, step.left, v)
                step.kept, kept = step.kept + 1, kept * program.states[v]
        for entry in entries[left.scope : left.scope + left.rank]:
            if entry.vertex < variables and marks[entry.vertex] == 6:
                _append(program, step.left, entry.vertex)
                _append(program, step.right, entry.vertex)
                marks[entry.vertex] = 0
        for v in scope:
            if marks[v] == 5:
                _append(program, step.right, v)
            marks[v] = 0
        if step.role == DENSE:
            scratch = max(scratch, shared + kept + step.size // (shared * kept))
    for step in steps:
        if step.left < 0 and step.role == DENSE:
            scratch = max(scratch, step.size + 1)
    return data, scratch


@kernel
def find_homes(program: Program, targets: Flags, unsafe: Flags, homes: Ints, wanted: Flags) -> None:
    """Choose the smallest plain table that holds each target, and mark all steps above those.

    A product that is marked `unsafe` is not a plain table after all.
    """
    steps = program.steps
    for n in range(len(steps)):
        step = steps[n]
        if step.role == DENSE and (step.left < 0 or not unsafe[n]):
            for v in program.scopes[step.scope : step.scope + step.rank]:
                if targets[v] and (homes[v] < 0 or step.size <= steps[homes[v]].size):
                    homes[v] = n
    for home in homes:
        if home >= 0:
            wanted[home] = True
    for n in range(len(steps)):
        if steps[n].left >= 0:
            wanted[n] |= wanted[steps[n].left] | wanted[steps[n].right]
