"""Max-marginals over only the combinations that a top-k selection finds."""

import math

import numpy as np

from tallynet.base.arrays import Floats
from tallynet.base.memory import require_memory
from tallynet.sums.selection.product_tree import FEWER, ProductTree


def by_selection(
    priors: Floats, likelihood: Floats, k: int, held_out: int | None
) -> tuple[Floats, Floats]:
    """Return the max-marginals of the terms and of the total, as `by_tree` does.

    They are taken over the k likeliest combinations or, with a term held out, over the product
    of its likeliest values and the likeliest combinations of the others, k in all.
    """
    count, width = priors.shape
    held, others = np.zeros(1), priors.copy()
    if held_out is not None:
        held, others[held_out] = priors[held_out], -np.inf
        others[held_out, 0] = 0.0
    tree = ProductTree(others.ravel(), np.full(count, width))
    # Each side gets √k, and whatever the other side is too small to use.
    kept = min(int(np.isfinite(held).sum()), max(math.isqrt(k), k // tree.count))
    values = np.argsort(-held, kind="stable")[:kept]
    size = min(k // kept, tree.count)
    require_memory(40.0 * min(size * (kept + 1), 10**18), f"A selection with k={k:,}", FEWER)
    layer = tree.next_layer(size, tagged=True)
    totals = np.minimum(np.add.outer(values, tree.index_sums(layer.tags)), len(likelihood))
    scores = np.add.outer(held[values], layer.values) + np.append(likelihood, -np.inf)[totals]
    terms = tree.best_scores(layer.tags, scores.max(axis=0)).reshape(count, width)
    if held_out is not None:
        terms[held_out] = -np.inf
        terms[held_out, values] = scores.max(axis=1)
    total = np.full(len(likelihood) + 1, -np.inf)
    np.maximum.at(total, totals.ravel(), scores.ravel())
    return terms, total[:-1]
