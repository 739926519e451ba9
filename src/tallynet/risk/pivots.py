"""The chance that switching one two-valued term moves the total into a range, or out of it.

A term that is down decides the matter where the total is within its swing below an end of the
range, and one that is up where the total is within its swing above. Those are probabilities of
plain events, so they need no subtraction and no division by a prior. Terms of one swing share
their solves.
"""

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tallynet.base.arrays import Flags, Floats, Ints
from tallynet.base.errors import ModelError
from tallynet.risk.total import Total
from tallynet.sums.likelihood import Window, on_lattice
from tallynet.sums.pmf import PMF
from tallynet.sums.precision import PROOF, SMALLEST_PLAIN

_FEW_SWINGS = 2
# The least share of its operands that a difference must keep. Their rounding is near 1e-14.
_LEAST_KEPT = 2e-4
_LEAST_NORMAL = sys.float_info.min
_NEGLIGIBLE = 30.0  # a gap between natural logs


class Zone(NamedTuple):
    """Totals at which a term decides the outcome, if it is in the state `up`."""

    low: int
    high: int
    up: bool
    leaves: bool  # whether the term's being up puts the total out of the range, rather than in


class Pivots:
    """Finds P(in range with the term up) - P(in range with it down), the others as they fall."""

    def __init__(self, total: Total, low: int, high: int) -> None:
        layout, states = total.layout, total.states
        lows, highs = layout.extremes()
        self._up: Flags = layout.values > layout.by_cell(lows)
        between = self._up & (layout.values < layout.by_cell(highs))
        if between.any():
            name = total.names[int(layout.by_term(np.logical_or, between).argmax())]
            raise ModelError(
                f"Birnbaum importance needs terms of two values, but term {name!r} has more. "
                "Use contributions() for such terms."
            )
        self._total, self._swings = total, layout.swings()
        self._low, self._high = max(low, states[0]), min(high, states[-1])
        # [leaves, term]: the logs of the two probabilities whose difference is the answer.
        self._logs = np.full((2, len(lows)), -np.inf)
        self._log_shares = np.zeros(len(lows))  # of each answer, that those probabilities cover

        # The zones in which some terms' posteriors underflowed, and a bound on the log of each.
        self._lost: list[tuple[Zone, Ints, float]] = []
        self._solve()

    def answers(self) -> tuple[Floats, Floats]:
        """Return each answer's sign and the natural log of its size, which is right as a float."""
        enters, leaves = self._logs
        differ = enters != leaves
        logs = np.full(len(enters), -np.inf)
        gaps = np.abs(enters[differ] - leaves[differ])
        logs[differ] = self._logs.max(axis=0)[differ] + np.log(-np.expm1(-gaps))
        return np.where(enters >= leaves, 1.0, -1.0), logs - self._log_shares

    def exact_logs(self) -> Floats:
        """Return the logs, right even below the range of floats, which can take further solves."""
        total, starts, priors = self._total, self._total.layout.starts, self._total.priors
        own = None if priors is None else np.array(self._by_state(priors)).T
        while self._lost:
            zone, terms, bound = self._lost.pop()
            row, window = self._logs[int(zone.leaves)], total.window(zone.low, zone.high)
            known: dict[object, float] = {}
            for term in terms[row[terms] < bound + _NEGLIGIBLE].tolist():
                # Terms of one prior share an answer, and those of one support share their zeros.
                kind = term if own is None or own[term].min() < 1e-300 else own[term].tobytes()
                support = term if own is None else tuple(own[term] > 0)
                if support not in known and kind not in known:
                    states = self._up[starts[term] : starts[term + 1]] == zone.up
                    log = total.log_joint(window, term, states)
                    known[kind if log > -math.inf else support] = log
                row[term] = np.logaddexp(row[term], known.get(kind, -math.inf))
        return self.answers()[1]

    def _solve(self) -> None:
        swings, priors = self._swings, self._total.priors
        pending = (swings > 0) & (self._low <= self._high)
        only_down = np.zeros_like(pending)
        if priors is not None and self._total.independent:
            down, up = self._by_state(priors)
            sure = pending & ((down == 0) | (up == 0))
            self._from_the_total(sure, up > 0)
            pending &= ~sure
            if len(np.unique(swings[pending])) > _FEW_SWINGS:
                pending &= ~self._from_one_tail(pending, down, up)
            # The others fall alike whether an independent term is up or down, so down will do.
            only_down = pending & (down >= 0.01)
            self._log_shares[only_down] = np.log(down[only_down])
        asked: dict[Zone, Flags] = {}
        for swing in np.unique(swings[pending]).tolist():
            for zone in self._zones(swing):
                terms = pending & (swings == swing) & ~(only_down & zone.up)
                if terms.any():
                    asked[zone] = terms | asked.get(zone, False)
        for zone, terms in asked.items():
            self._from_a_zone(zone, terms)

    def _zones(self, swing: int) -> Iterator[Zone]:
        low, high, states = self._low, self._high, self._total.states
        # Each pair bounds the total with the term down.
        entering = max(low - swing, states[0]), min(low - 1, high - swing)
        leaving = max(low, high + 1 - swing), min(high, states[-1] - swing)
        for leaves, (first, last) in ((False, entering), (True, leaving)):
            if first <= last:
                yield Zone(first, last, False, leaves)
                yield Zone(first + swing, last + swing, True, leaves)

    def _by_state(self, probs: Floats) -> tuple[Floats, Floats]:
        """Add up the cells' probabilities into each term's of being down, and of being up."""
        by_term = self._total.layout.by_term
        return by_term(np.add, probs * ~self._up), by_term(np.add, probs * self._up)

    def _from_a_zone(self, zone: Zone, terms: Flags) -> None:
        """Add the probability that each of these terms decides the outcome in a zone."""
        total, row = self._total, self._logs[int(zone.leaves)]
        cells = (self._up == zone.up) & total.layout.by_cell(terms)
        weighed = total.weigh(total.window(zone.low, zone.high), cells)
        if weighed is None:
            return
        probs = self._by_state(weighed.probs)[zone.up]
        kept = terms & (probs >= _LEAST_NORMAL)
        row[kept] = np.logaddexp(row[kept], np.log(probs[kept]) + weighed.log_weight)
        bound = math.log(_LEAST_NORMAL) + weighed.log_weight
        self._lost.append((zone, np.flatnonzero(terms & ~kept), bound))

    def _from_the_total(self, terms: Flags, up: Flags) -> None:
        """Answer for terms of prior 0 or 1, which leave the others' sum as the total has it."""
        nested: dict[tuple[bool, bool], list[tuple[Zone, Ints]]] = {}
        sure = np.flatnonzero(terms)
        for swing in np.unique(self._swings[sure]).tolist():
            alike = sure[self._swings[sure] == swing]
            for zone in self._zones(swing):
                if len(chosen := alike[up[alike] == zone.up]):
                    nested.setdefault((zone.leaves, zone.up), []).append((zone, chosen))
        for (leaves, _), asked in nested.items():
            events = [range(zone.low, zone.high + 1) for zone, _ in asked]
            logs = _log_probabilities(self._total.distribution, events)
            for (_, chosen), log in zip(asked, logs, strict=True):
                self._logs[int(leaves), chosen] = log

    def _from_one_tail(self, terms: Flags, down: Floats, up: Floats) -> Flags:
        """Answer for independent terms of every swing in one solve, and tell for which that held.

        Bayes' rule gives the probability of the rarer outcome with each term up, and with it down.
        A term whose two are too close to subtract is left for its own swing's solves.
        """
        total, cells = self._total, np.ones(len(self._up), np.bool_)
        window = total.window(self._low, self._high)
        weighed = total.weigh(window, cells)
        outside = weighed is not None and weighed.log_weight > math.log(0.5)
        if outside:
            inside = window.spread(len(total.states)) == 0
            weighed = total.weigh(Window(0, np.where(inside, -np.inf, 0.0)).trimmed(), cells)
        if weighed is None:
            return np.zeros_like(terms)
        posteriors = np.array(self._by_state(weighed.probs))
        usable: Flags = terms & (posteriors.min(axis=0) >= SMALLEST_PLAIN)
        usable &= np.minimum(down, up) >= SMALLEST_PLAIN
        with_down, with_up = posteriors[:, usable] / [down[usable], up[usable]]
        change = with_down - with_up if outside else with_up - with_down
        kept = np.abs(change) >= _LEAST_KEPT * np.maximum(with_down, with_up)
        usable[usable], change = kept, change[kept]
        logs = np.log(np.abs(change)) + weighed.log_weight
        self._logs[(change < 0).astype(np.int64), usable] = logs
        return usable


def _log_probabilities(loss: PMF, events: list[range]) -> Iterator[float]:
    """Yield the log of each range's probability. Ranges that lie close together share a solve."""
    hull = range(min(event.start for event in events), max(event.stop for event in events))
    log_hull = loss.log_probability(hull)
    if log_hull == -math.inf:
        yield from [log_hull] * len(events)
        return
    law, origin, step = loss.given(hull).lattice
    for event in events:
        window = on_lattice(event, origin, step, law.count)
        share = law.bulk.between(window.first, window.stop).sum()
        proved = share >= max(PROOF * law.bulk.error, SMALLEST_PLAIN)
        yield math.log(share) + log_hull if proved else loss.log_probability(event)
