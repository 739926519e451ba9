"""Bayesian networks."""

from collections.abc import Callable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from numpy.typing import ArrayLike

from tallynet.base.arrays import Floats
from tallynet.base.errors import ModelError
from tallynet.base.memory import require_memory
from tallynet.model.base import Model
from tallynet.model.sum_node import Sum
from tallynet.model.tables import Table, conditional_table, tabulate
from tallynet.model.variables import Label, Name, Variable


class Network(Model):
    """A Bayesian network, whose nodes are tables or sums. Add parents before their children.

    Example:
        >>> net = Network()
        >>> net.add("Storm", ["no", "yes"], [0.9, 0.1])
        >>> net.add("A", [0, 1], [[0.99, 0.01], [0.8, 0.2]], parents=["Storm"])
        >>> net.add("B", [0, 1], [[0.98, 0.02], [0.7, 0.3]], parents=["Storm"])
        >>> net.add_sum("Lost", ["A", "B"], weights=[400, 350])
        >>> net.states("Lost")
        range(0, 751, 50)
    """

    def add(
        self,
        name: Name,
        states: Iterable[Label] | int,
        table: ArrayLike | Callable[..., Any],
        parents: Iterable[Name] = (),
        *,
        vectorized: bool = False,
    ) -> None:
        """Add a variable with a conditional probability table.

        Args:
            name: The new variable.
            states: Its labels, or a number n for the labels 0 to n - 1.
            table: Probabilities, with an axis for each parent in order and then one for the
                variable. Or a function that takes the parents' states, and returns a row of
                probabilities or the one state that follows from them.
            parents: Variables that are already in the network.
            vectorized: Call the function once, with an array of states for each parent. It returns
                an array of states, a list with an array of probabilities for each state, or one
                array with the states on its last axis.
        """
        self._variables.check_new(name)
        if isinstance(parents, list | tuple) and name in parents:
            raise ModelError(f"Variable {name!r} is its own parent, which makes a cycle.")
        indices = self._variables.several(parents, f"the parents of {name!r}")
        child, above = Variable(name, states), [self._variables.all[i] for i in indices]
        if callable(table):
            table = tabulate(table, child, above, vectorized)
        self._add(child, Table([*indices, len(self)], conditional_table(table, child, above)))

    @classmethod
    def assemble(
        cls, variables: Sequence[Variable], tables: Sequence[Table], name: str = ""
    ) -> "Network":
        """Build a network from checked tables in any order, each with its own variable last."""
        network = cls(name)
        for variable, table in zip(variables, tables, strict=True):
            network._add(variable, table)
        try:
            TopologicalSorter({i: table.scope[:-1] for i, table in enumerate(tables)}).prepare()
        except CycleError as error:
            cycle = " -> ".join(str(variables[i].name) for i in error.args[1])
            raise ModelError(f"The network has a cycle: {cycle}.") from None
        return network

    def parents(self, name: Name) -> list[Name]:
        """Return a variable's parents, in the order of its table's axes."""
        definition = self._definition(name)
        indices = definition.parents if isinstance(definition, Sum) else definition.scope[:-1]
        return [self._variables.all[i].name for i in indices]

    def table(self, name: Name) -> Floats:
        """Return a variable's table, with an axis for each parent and then its own.

        Raises:
            TooLarge: For a sum whose table would not fit. Inference never needs that table.
        """
        definition = self._definition(name)
        if isinstance(definition, Table):
            return definition.weights
        needed = 10.0 * definition.table_size(1e30)
        require_memory(needed, f"The table of the sum {name!r}", "Inference does not need it.")
        return definition.table()

    def _definition(self, name: Name) -> Table | Sum:
        definition = self._definitions[self._variables.index(name)]
        assert definition is not None
        return definition
