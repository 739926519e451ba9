"""What `tallynet sum` prints."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tallynet.formats.term_table import TermTable
from tallynet.sums.likelihood import Finding
from tallynet.sums.pmf import PMF
from tallynet.sums.tree import SumTree
from tallynet.views.posteriors import summary
from tallynet.views.text import as_csv, as_json, bar, probability, table


@dataclass(frozen=True)
class SumReport:
    """A total's summary and the events asked about; given evidence, the terms' posteriors too."""

    terms: TermTable
    tree: SumTree
    questions: dict[str, Finding]
    evidence: str | None
    distribution: bool

    def as_table(self) -> str:
        """Write the report for people."""
        rows = [("terms", f"{len(self.tree):,}"), *summary(self._prior)]
        rows += [(f"P({event})", probability(log)) for event, log in self._answers().items()]
        parts = [table(rows)]
        if self.evidence:
            heading = ("name", "weight", "prior", f"given {self.evidence}", "")
            terms = zip(*self._posteriors().values(), strict=True)
            parts.append(
                table(
                    [
                        heading,
                        *(
                            (name, weight, f"{prior:.10g}", f"{p:.10g}", bar(p))
                            for name, weight, prior, p in terms
                        ),
                    ]
                )
            )
        if self.distribution:
            heading_ = (
                "total",
                *(f"P({event}{' | evidence' if self.evidence else ''})" for event in ("=", ">")),
            )
            totals = zip(*self._totals().values(), strict=True)
            parts.append(
                table(
                    [heading_, *((total, f"{p:.10g}", f"{tail:.10g}") for total, p, tail in totals)]
                )
            )
        return "\n".join(parts)

    def as_json(self) -> str:
        """Write the report as JSON. The log of an impossible event is null."""
        answers = self._answers()
        document: dict[str, Any] = {
            "terms": len(self.tree),
            "mean": self._prior.mean(),
            "std": self._prior.std(),
            "probabilities": {event: math.exp(log) for event, log in answers.items()},
            "log_probabilities": {
                event: log if log > -math.inf else None for event, log in answers.items()
            },
        }
        if self.evidence:
            document["posteriors"] = dict(
                zip(self.terms.names, self._posteriors()["posterior"], strict=True)
            )
        if self.distribution:
            document["distribution"] = self._totals()
        return as_json(document | {"log_evidence": self.tree.log_evidence, "exact": True})

    def as_csv(self) -> str:
        """Write one table: the distribution if asked for, or the posteriors, or else the events."""
        if self.distribution or self.evidence:
            return as_csv(self._totals() if self.distribution else self._posteriors())
        answers = self._answers()
        logs = list(answers.values())
        return as_csv(
            {
                "event": list(answers),
                "probability": list(map(math.exp, logs)),
                "log_probability": logs,
            }
        )

    @cached_property
    def _prior(self) -> PMF:
        return self.tree.total_prior()

    def _answers(self) -> dict[str, float]:
        answers = {
            event: self._prior.log_probability(finding) for event, finding in self.questions.items()
        }
        return answers | {self.evidence: self.tree.log_evidence} if self.evidence else answers

    def _posteriors(self) -> dict[str, list[Any]]:
        names, priors, weights = self.terms
        posteriors = self.tree.probabilities_of(1).tolist()
        return {
            "name": names,
            "weight": weights.tolist(),
            "prior": priors[:, 1].tolist(),
            "posterior": posteriors,
        }

    def _totals(self) -> dict[str, list[Any]]:
        total = self.tree.total_posterior()
        values, probs = total.columns().values()
        return {
            "total": values.tolist(),
            "probability": probs.tolist(),
            "exceedance": total.sf(values).tolist(),
        }
