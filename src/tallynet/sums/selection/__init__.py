"""The k largest values of X1 + ... + Xm, by a Cartesian product tree."""

from tallynet.sums.selection.top import Selection, TopK, top_k

__all__ = ["Selection", "TopK", "top_k"]
