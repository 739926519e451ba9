"""The posteriors of independent terms, given evidence on their weighted sum."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tallynet.base.arrays import (
    Floats,
    Ints,
    as_integers,
    as_weights,
    blocks,
    check_magnitude,
    offsets,
)
from tallynet.base.errors import ImpossibleEvidence, ModelError
from tallynet.base.tabular import Tabular
from tallynet.sums.laws import Law, Tabulated
from tallynet.sums.likelihood import Finding, checked, on_lattice
from tallynet.sums.pmf import PMF
from tallynet.sums.precision import FLOAT_FLOOR, SMALLEST_PLAIN, unproved
from tallynet.sums.sum_laws import SumPosterior, TermLaw, TotalPosterior, TotalPrior
from tallynet.sums.summands import Summands


class SumTree(Tabular):
    """Exact inference on `total = sum(weights[i] * X[i])`, for independent integer terms.

    This is the trimmed convolution tree of Kreitzberg and Serang, tilted so that it stays right
    far into the tails. Nothing is computed until it is asked for.

    Args:
        priors: An (m, n) array whose rows weight the values 0 to n - 1, or a sequence of `PMF`.
        total: What is known of the total: None, an integer, a set or range, or a `Likelihood`.
        weights: An integer for each term; 1 by default.
        p: The norm. Only 1, which gives ordinary posteriors, is supported.

    Example:
        >>> tree = SumTree([[0.9, 0.1], [0.5, 0.5]], total=1)
        >>> tree.posteriors().round(2).tolist()
        [[0.9, 0.1], [0.1, 0.9]]
    """

    def __init__(
        self,
        priors: ArrayLike | Sequence[PMF],
        total: Finding | None = None,
        weights: ArrayLike | None = None,
        *,
        p: float = 1,
    ) -> None:
        if p != 1:
            raise ModelError(f"SumTree supports only p=1, not p={p!r}.")
        self._pmfs = _as_pmfs(priors)
        if self._pmfs is None:
            self._priors = _from_rows(priors)  # type: ignore[arg-type]
        else:
            steps = np.array([pmf.lattice[2] for pmf in self._pmfs], np.int64)
            self._priors = Summands.from_laws([pmf.law.tabulated() for pmf in self._pmfs], steps)
        self._weights = None if weights is None else as_integers(weights, "The weights")
        if self._weights is not None and self._weights.shape != (len(self),):
            raise ModelError(
                f"There are {len(self)} terms, but the weights have shape {self._weights.shape}."
            )
        self._summands, self._origin = self._weighted()
        self.observe(total)

    def __len__(self) -> int:
        return len(self._priors.size)

    def observe(self, total: Finding | None) -> None:
        """Replace the evidence on the total."""
        self._total = None if total is None else checked(total, "The total")
        vars(self).pop("_posterior", None)

    @property
    def log_evidence(self) -> float:
        """The natural log of the evidence's probability, or of a likelihood's expected value."""
        return 0.0 if self._posterior is None else self._posterior.solution.weight.log

    def posteriors(self) -> Any:
        """Return every term's posterior: an (m, n) array, or a list of `PMF`, as the priors were.

        In the array, an entry under 1e-12 may be 0. `posterior(i).pmf` has no such limit.
        """
        if self._pmfs is not None:
            return [self.posterior(term) for term in range(len(self))]
        return self._flat_posteriors().reshape(len(self), -1)

    def posterior(self, term: int) -> PMF:
        """Return one term's posterior."""
        if not -len(self) <= term < len(self):
            raise ModelError(f"There is no term {term}: the terms are 0 to {len(self) - 1}.")
        term = term % len(self)
        law: Law
        if self._posterior is not None and self._counts[term]:
            law = TermLaw(self._posterior, int(self._places[term]))
        else:
            law = self._priors.law(term)
        return PMF.on_lattice(
            law, *((0, 1) if self._pmfs is None else self._pmfs[term].lattice[1:])
        )

    def probabilities_of(self, value: int) -> Floats:
        """Return each term's posterior probability of one value, right relative to its size."""
        posterior, size = self._posterior, self._priors.size
        if self._pmfs is not None or posterior is None or not 0 <= value < size[0]:
            return np.array([self.posterior(term).pmf(value) for term in range(len(self))])
        possible = self._priors.probs[value :: size[0]] > 0
        while True:
            probs, error = self._flat_posteriors()[value :: size[0]], posterior.solution.error
            doubtful = np.flatnonzero(possible & unproved(probs, error, FLOAT_FLOOR))
            if not posterior.patience.sharpened_for(len(doubtful), error):
                break
        # Terms that are alike have one posterior, so each kind is asked about once.
        known: dict[tuple[bytes, int], float] = {}
        for term in doubtful.tolist():
            kind = (
                self._priors.law(term).logs.tobytes(),
                1 if self._weights is None else self._weights[term],
            )
            if kind not in known:
                known[kind] = self.posterior(term).pmf(value)
            probs[term] = known[kind]
        return probs

    def total_prior(self) -> PMF:
        """Return the distribution of the total before the evidence."""
        return self._total_pmf(self._prior_law)

    def total_posterior(self) -> PMF:
        """Return the distribution of the total given the evidence."""
        return self._total_pmf(
            self._prior_law if self._posterior is None else TotalPosterior(self._posterior)
        )

    def columns(self) -> dict[str, Any]:
        sizes = self._priors.size
        values = blocks(np.zeros_like(sizes), sizes) * np.repeat(self._priors.scale, sizes)
        if self._pmfs is not None:
            values += np.repeat([pmf.lattice[1] for pmf in self._pmfs], sizes)
        terms = np.repeat(np.arange(len(self)), sizes)
        return {
            "term": terms,
            "value": values,
            "prior": self._priors.probs,
            "posterior": self._flat_posteriors(),
        }

    def __repr__(self) -> str:
        return f"<SumTree of {len(self):,} terms, total={self._total!r:.60}>"

    def _weighted(self) -> tuple[Summands, int]:
        """Return the terms that count towards the total, and the total when all are at index 0."""
        origins = [] if self._pmfs is None else [pmf.lattice[1] for pmf in self._pmfs]
        if self._weights is None:
            return self._priors, sum(origins)
        check_magnitude(
            np.abs(self._priors.scale * self._weights.astype(float)).max(), "Weighted values"
        )
        origin = sum(map(int.__mul__, origins, self._weights.tolist())) if origins else 0
        return self._priors.scaled(self._weights), origin

    @cached_property
    def _counts(self) -> Any:
        return np.ones(len(self), np.bool_) if self._weights is None else self._weights != 0

    @cached_property
    def _places(self) -> Ints:
        """Each term's index among those that count."""
        return offsets(self._counts)

    @cached_property
    def _prior_law(self) -> Law:
        return TotalPrior(self._summands)

    @cached_property
    def _posterior(self) -> SumPosterior | None:
        if self._total is None:
            return None
        low, step, count = self._summands.lattice
        evidence = on_lattice(self._total, self._origin + low, step, count)
        solution = self._summands.solve(evidence, terms=True, total=True)
        if solution is None:
            low += self._origin
            raise ImpossibleEvidence(
                f"No combination of the terms gives the total {self._total!r:.80}. Totals lie from "
                f"{low} to {low + step * (count - 1)}{f', in steps of {step}' if step > 1 else ''}."
            )
        return SumPosterior(self._summands, evidence, solution)

    def _flat_posteriors(self) -> Floats:
        posterior = self._posterior
        return (
            self._priors.probs
            if posterior is None
            else posterior.solution.terms[: len(self._priors.probs)]
        ).copy()

    def _total_pmf(self, law: Law) -> PMF:
        low, step, _ = self._summands.lattice
        return PMF.on_lattice(law, self._origin + low, step)


def _as_pmfs(priors: Any) -> list[PMF] | None:
    """Return the priors as PMFs, unless they are rows of one length."""
    if not isinstance(priors, Sequence) or not priors:
        return None
    if (
        all(isinstance(row, Sequence | np.ndarray) for row in priors)
        and len(set(map(len, priors))) == 1
    ):
        return None
    if np.isscalar(priors[0]):
        return None
    pmfs = []
    for term, prior in enumerate(priors):
        try:
            pmfs.append(prior if isinstance(prior, PMF) else PMF(prior))
        except ModelError as error:
            raise ModelError(f"Term {term}: {error}") from None
    return pmfs


def _from_rows(priors: ArrayLike) -> Summands:
    weights = as_weights(priors, "The priors")
    if weights.ndim != 2 or not weights.size:
        raise ModelError(
            f"The priors must be an (m, n) array or a list of PMF, not of shape {weights.shape}. "
            "For yes-or-no terms of probabilities p, pass numpy.column_stack([1 - p, p])."
        )
    count, size = weights.shape
    with np.errstate(all="ignore"):
        totals = weights @ np.ones(size)
        probs = weights / totals[:, None]
    if not totals.all():
        raise ModelError(f"The prior of term {totals.argmin()} has no positive weight.")
    in_logs = {}
    if probs.min() < SMALLEST_PLAIN:
        for term in np.flatnonzero(((probs < SMALLEST_PLAIN) & (weights > 0)).any(axis=1)).tolist():
            law = Tabulated.from_weights(weights[term])
            probs[term], in_logs[term] = law.probs, law.logs
    return Summands(
        probs.ravel(),
        np.arange(0, probs.size, size),
        np.full(count, size),
        np.ones(count, np.int64),
        in_logs,
    )
