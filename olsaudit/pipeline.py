"""One model, from its plan and a table to its audit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import msgspec

from olsaudit.design import Design
from olsaudit.diagnostics import DIAGNOSTICS
from olsaudit.diagnostics.case import Case, NotApplicable
from olsaudit.diagnostics.coefficients import estimate_all, fit_design
from olsaudit.findings import Finding
from olsaudit.inputs.matrix import build_design
from olsaudit.inputs.plan import Plan
from olsaudit.inputs.table import Table
from olsaudit.numerics import Array
from olsaudit.results import ModelAudit, TreatmentSummary
from olsaudit.rules import RULES
from olsaudit.spec import Ignore, as_list
from olsaudit.text import count, listing

Progress = Callable[[str], None]
Prepared = tuple[Design, Callable[[], Design] | None]


def prepare(plan: Plan, table: Table, shared_rows: Array | None = None) -> Prepared:
    """Everything that needs the table, so that it can be freed before the fit."""
    spec, other_singletons = plan.spec, None
    if spec.reported and plan.formula.absorbed:
        other = msgspec.structs.replace(
            spec, singletons="keep" if spec.singletons == "drop" else "drop"
        )
        other_singletons = partial(build_design, replace(plan, spec=other), table, shared_rows)
    return build_design(plan, table, shared_rows), other_singletons


def fit_case(plan: Plan, prepared: Prepared) -> Case:
    design, other_singletons = prepared
    fit, chosen = fit_design(design), plan.spec.diagnostics
    coefficients = estimate_all(design, fit, with_slopes=chosen is None or "slopes" in chosen)
    return Case(plan, design, fit, coefficients, other_singletons)


def diagnose(case: Case, progress: Progress = lambda stage: None) -> ModelAudit:
    results: dict[str, object] = {}
    skipped, findings = {}, []
    for diagnostic in DIAGNOSTICS:
        results[diagnostic.name] = None
        if not diagnostic.is_selected(case.spec.diagnostics):
            skipped[diagnostic.name] = "It is not among the spec's `diagnostics`."
            continue
        progress(diagnostic.name)
        try:
            result = results[diagnostic.name] = case.require(diagnostic.run)
        except NotApplicable as reason:
            skipped[diagnostic.name] = str(reason)
            continue
        findings += diagnostic.findings(case, result) if diagnostic.findings else []
    if reason := getattr(results["panel"], "missing_reason", None):
        skipped["bacon"] = reason
    if any(finding.rule == "functional_form" for finding in findings):
        remedy = RULES["functional_form"].remedy
        findings = [
            replace(f, remedy=remedy) if f.rule in ("diverges", "at_risk") else f for f in findings
        ]
    findings = [_with_ignore(finding, case.spec.ignore) for finding in findings]
    return _summarise(case, results, skipped, sorted(findings, key=lambda finding: -finding.rank))


def covers(ignore: Ignore, finding: Finding) -> bool:
    return ignore.rule == finding.rule and ignore.subject in (None, finding.subject)


def _with_ignore(finding: Finding, ignores: Sequence[Ignore]) -> Finding:
    reasons = [ignore.reason for ignore in ignores if covers(ignore, finding)]
    return replace(finding, ignored=reasons[0]) if reasons else finding


def report_unused_ignores(audits: Sequence[tuple[ModelAudit, Sequence[Ignore]]]) -> None:
    """An ignore that several models share is in use if any of them needs it."""
    settled = [
        i for audit, ignores in audits for i in ignores if any(covers(i, f) for f in audit.findings)
    ]
    for audit, ignores in audits:
        for ignore in (each for each in ignores if each not in settled):
            subject = " ".join(filter(None, [ignore.rule, ignore.subject]))
            message = f"Nothing needs the ignore of `{subject}`, whose reason is: {ignore.reason}"
            audit.findings.append(Finding("unused_ignore", "warning", message, subject))
            audit.findings.sort(key=lambda finding: -finding.rank)
            settled.append(ignore)


def _summarise(
    case: Case, results: dict, skipped: dict[str, str], findings: list[Finding]
) -> ModelAudit:
    design, model, spec, fit = case.design, case.model, case.spec, case.fit
    treatment = None
    if design.treatment:
        arms = design.treatment.arms
        treatment = TreatmentSummary(
            design.treatment.name,
            [design.names[j] for j in design.treatment.columns],
            [arms.label(code) for code in range(arms.size)] if arms else [],
        )
    clusters = listing([f"`{g.name}` ({count(g.size, 'cluster')})" for g in design.clusters])
    unclustered = "classical" if spec.vcov == "iid" else f"robust ({spec.vcov})"
    return ModelAudit(
        name=spec.name,
        formula=spec.formula,
        n=model.n,
        outcome=design.outcome,
        design=_design_name(case, results),
        treatment=treatment,
        claimed=as_list(spec.target),
        errors=f"clustered by {clusters}" if clusters else unclustered,
        subset=spec.subset or None,
        weights=f"`{case.plan.weights}` ({spec.weight_type})" if spec.weights else None,
        r2=1 - fit.rss / float(model.weights @ model.outcome**2),
        r2_within=1 - fit.rss / fit.within_tss if design.absorbed and not fit.is_exact else None,
        labels=design.labels,
        coefficients=case.coefficients,
        skipped=skipped,
        findings=findings,
        diagnostics=results,
        figures=spec.figures,
        captions=_captions(design),
    )


def _design_name(case: Case, results: dict) -> str:
    if case.design.treatment is None:
        return "plain"
    if case.interacting:
        return "interacted"
    if case.treatment.kind != "binary":
        return "arms" if case.treatment.kind == "arms" else "dose"
    return "panel" if case.panel else "did" if results["verdicts"] and case.is_did else "binary"


def _captions(design: Design) -> dict[str, str]:
    captions = dict(design.labels)
    for term in design.terms:
        if (grouping := term.grouping) and grouping.value_labels:
            for j, level in zip(reversed(term.columns), reversed(grouping.levels)):
                if design.names[j] != grouping.name:
                    captions[design.names[j]] = grouping.value_labels.get(level, "")
    return captions
