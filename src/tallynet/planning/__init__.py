"""Elimination orders and contraction trees, found from shapes alone."""
