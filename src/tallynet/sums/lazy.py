"""Keep a sum tree computed across updates, so that a query costs only one path."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from tallynet.base.arrays import Floats, log2
from tallynet.base.weight import Weight
from tallynet.sums.answers import Solver
from tallynet.sums.boxes import Patch, whole
from tallynet.sums.circuit.live import LiveCircuit
from tallynet.sums.circuit.solver import Goal
from tallynet.sums.laws import Tabulated
from tallynet.sums.norms import power
from tallynet.sums.powered import PoweredCircuit

_MOST_TOTALS = 10**7  # The total's leaf spans all totals, so that any evidence fits in it.


def lazy_tree(solver: Solver, evidence: Patch) -> "LazyTree | None":
    """Return a lazy tree for the problem, unless its method gains nothing from one."""
    problem = solver.problem
    if (
        solver.chain
        or solver.is_hop_map
        or np.prod(problem.raw_box.shape, dtype=float) > _MOST_TOTALS
    ):
        return None
    if problem.is_plain:
        return _BundledTree(solver, evidence)
    return _PoweredTree(solver, evidence) if len(problem.counted) == len(problem.priors) else None


class LazyTree(ABC):
    """Each method returns None or False where the tree must be built again."""

    _live: LiveCircuit
    _total: tuple[int, slice]  # its leaf, and that leaf's part of the tables

    def __init__(self, solver: Solver) -> None:
        self._solver, self._problem = solver, solver.problem

    def observe(self, evidence: Patch) -> bool:
        """Replace the evidence."""
        logs = power(self._problem.p) * self._on_all_totals(evidence).logs.ravel()[::-1]
        return self._live.change(*self._total, logs)

    def weight(self) -> Weight | None:
        """Return the evidence's weight."""
        return self._live.weight()

    @abstractmethod
    def update(self, place: int, prior: Tabulated) -> bool:
        """Replace the prior of a term that counts, by one over the same values."""

    @abstractmethod
    def posterior(self, place: int) -> tuple[Floats, float] | None:
        """Return the logs of a term's posterior in p-th powers, and of its error."""

    def _on_all_totals(self, evidence: Patch) -> Patch:
        box = self._problem.raw_box
        return whole(box, self._solver.unclamped(evidence).spread(box))


class _BundledTree(LazyTree):
    def __init__(self, solver: Solver, evidence: Patch) -> None:
        super().__init__(solver)
        self._summands = summands = replace(
            self._problem.summands, probs=self._problem.summands.probs.copy()
        )
        circuit = summands.circuit(self._on_all_totals(evidence).window)
        self._total = len(circuit.nodes) - 2, slice(len(summands.forest.tables), None)
        self._live = LiveCircuit(circuit, Goal(), self._total[1])

    def update(self, place: int, prior: Tabulated) -> bool:
        forest, term = self._summands.forest, self._summands.in_forest.item(place)
        if prior.wide or place in self._summands.in_logs or not forest.replace(term, prior.probs):
            return False
        leaf, part = forest.leaf_of(term)
        return self._live.change(leaf, part, forest.tables[part])

    def posterior(self, place: int) -> tuple[Floats, float] | None:
        forest, term = self._summands.forest, self._summands.in_forest.item(place)
        found = self._live.posterior(*forest.leaf_of(term))
        return found and (log2(forest.term_posterior(term, found[0])), found[1])


class _PoweredTree(LazyTree):
    def __init__(self, solver: Solver, evidence: Patch) -> None:
        super().__init__(solver)
        self._tree = PoweredCircuit(self._problem, self._on_all_totals(evidence))
        self._total = self._leaf(len(self._problem.priors))
        self._live = LiveCircuit(self._tree.circuit, solver.goal, self._total[1])

    def update(self, place: int, prior: Tabulated) -> bool:
        logs = self._tree.oriented(place, power(self._problem.p) * prior.logs)
        return self._live.change(*self._leaf(place), logs)

    def posterior(self, place: int) -> tuple[Floats, float] | None:
        found = self._live.posterior(*self._leaf(place))
        return found and (self._tree.oriented(place, found[0]), found[1])

    def _leaf(self, place: int) -> tuple[int, slice]:
        return place, slice(*self._tree.starts[place : place + 2])
