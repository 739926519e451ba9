"""Factor graphs."""

from collections.abc import Iterable

from numpy.typing import ArrayLike

from tallynet.base.arrays import Floats, frozen
from tallynet.model.base import Model
from tallynet.model.tables import Table, shaped_weights
from tallynet.model.variables import Label, Name, Variable


class FactorGraph(Model):
    """A product of non-negative tables, such as a Markov network.

    Factors are not normalised, so the log evidence is the log of their total under the evidence.

    Example:
        >>> graph = FactorGraph()
        >>> graph.add_variable("A", 2)
        >>> graph.add_variable("B", ["low", "high"])
        >>> graph.add_factor(["A", "B"], [[5, 1], [1, 5]])
    """

    def add_variable(self, name: Name, states: Iterable[Label] | int) -> None:
        """Add a variable with these labels, or with the labels 0 to n - 1."""
        self._variables.check_new(name)
        self._add(Variable(name, states), None)

    def add_factor(self, variables: Iterable[Name], table: ArrayLike) -> None:
        """Multiply in a table with one axis for each of the variables, in order."""
        scope = self._variables.several(variables, "a factor's variables")
        axes = [self._variables.all[i] for i in scope]
        self._factors.append(Table(scope, frozen(shaped_weights(table, axes, "The factor"))))
        self._flat = None

    @property
    def factors(self) -> list[tuple[list[Name], Floats]]:
        """Each factor's variables and table."""
        return [
            ([self._variables.all[i].name for i in scope], table) for scope, table in self._factors
        ]
