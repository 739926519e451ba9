"""`tallynet infer`."""

from typing import Annotated

from cyclopts import Parameter

from tallynet.base.errors import ModelError
from tallynet.cli.options import (
    Evidence,
    Format,
    FormatName,
    ModelArgument,
    Output,
    Targets,
    choose_format,
    deliver,
    open_model,
)
from tallynet.cli.progress import with_progress


def infer(
    model: ModelArgument,
    /,
    *,
    evidence: Evidence = (),
    target: Targets = (),
    joint: Annotated[
        bool, Parameter(help="Report the targets' joint posterior.", show_default=False)
    ] = False,
    format: Format = None,
    output: Output = None,
) -> None:
    """Print exact posteriors, and the probability of the evidence."""
    if joint and not target:
        raise ModelError("--joint needs its variables, each given with -t.")
    style = choose_format(format, output, model)
    deliver(with_progress(lambda: _report(model, evidence, target, joint, style)), output)


def _report(
    model: str, evidence: tuple[str, ...], targets: tuple[str, ...], joint: bool, style: FormatName
) -> str:
    from tallynet.cli.findings import parse_evidence
    from tallynet.views.text import as_csv, as_json

    network = open_model(model)
    findings = parse_evidence(network, evidence)

    from tallynet.queries.infer import infer
    from tallynet.views.posteriors import evidence_line, joint_table, posterior_table

    posterior = infer(network, findings, [] if joint else targets or None)
    together = posterior.joint(targets) if joint else None
    if style == "csv":
        return as_csv((together or posterior).columns())
    if style == "json":
        body = {"joint": together.columns()} if together else {"posteriors": posterior.to_dict()}
        return as_json(body | {"log_evidence": posterior.log_evidence, "exact": posterior.exact})
    text = joint_table(together) if together else posterior_table(posterior)
    return text + "\n" + evidence_line(posterior.log_evidence) if evidence else text
