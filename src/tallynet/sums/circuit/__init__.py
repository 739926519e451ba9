"""Sums as circuits: trees of products whose entries are polynomials.

`structure` defines a circuit and `solver.solve` answers it. `docs/architecture.md` has the method.
"""
