"""`tallynet sum`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tallynet.cli.options import Format, FormatName, Output, choose_format, deliver
from tallynet.cli.progress import with_progress

_CONDITION = "such as `0`, `'>555'`, `400..750` or `0,400`"


def sum_terms(
    file: Annotated[
        Path,
        Parameter(help="A CSV file with the columns name, probability and, optionally, weight."),
    ],
    /,
    *,
    ask: Annotated[
        tuple[str, ...],
        Parameter(
            name=["--ask", "-a"],
            show_default=False,
            help=f"Report the prior probability of a total, {_CONDITION}. Repeat it for more.",
        ),
    ] = (),
    evidence: Annotated[
        tuple[str, ...],
        Parameter(
            name=["--evidence", "-e"],
            show_default=False,
            help=f"Report each term's posterior given the total, {_CONDITION}.",
        ),
    ] = (),
    distribution: Annotated[
        bool,
        Parameter(
            show_default=False,
            help="List every total, with its probability and that of exceeding it.",
        ),
    ] = False,
    weight_column: Annotated[
        str | None, Parameter(help="The heading of the weights, or `none` to count each term once.")
    ] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Analyse a total of independent yes-or-no terms, such as the capacity lost to outages."""
    style = choose_format(format, output, file)
    deliver(
        with_progress(lambda: _report(file, weight_column, ask, evidence, distribution, style)),
        output,
    )


def _report(
    file: Path,
    weight_column: str | None,
    ask: tuple[str, ...],
    evidence: tuple[str, ...],
    distribution: bool,
    style: FormatName,
) -> str:
    from tallynet.cli.findings import parse_condition
    from tallynet.formats.term_table import read_terms
    from tallynet.model.variables import Variable

    terms = read_terms(file, weight_column)
    low, high = int(terms.weights.clip(max=0).sum()), int(terms.weights.clip(min=0).sum())
    total = Variable("total", range(low, high + 1), is_sum=True)
    questions = {_event([text]): parse_condition(total, [text]) for text in ask or [str(low)]}
    finding = parse_condition(total, evidence) if evidence else None

    from tallynet.sums.tree import SumTree
    from tallynet.views.sum_report import SumReport

    tree = SumTree(terms.priors, finding, terms.weights)
    report = SumReport(terms, tree, questions, _event(evidence) if evidence else None, distribution)
    return {"table": report.as_table, "json": report.as_json, "csv": report.as_csv}[style]()


def _event(conditions: tuple[str, ...] | list[str]) -> str:
    """Name an event, as in "total>555"."""
    texts = [text.replace(" ", "") for text in conditions]
    return " and ".join(
        f"total{'' if text.startswith(tuple('<>=!~')) else '='}{text}" for text in texts
    )
