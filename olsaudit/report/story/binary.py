"""The story of a binary treatment, in a cross-section or a panel."""

from olsaudit.diagnostics.verdicts import ROWS, Verdict
from olsaudit.report.story.parts import (
    NO_CHANGE,
    Story,
    VerdictLine,
    lead_term,
    no_verdict,
    with_interval,
)
from olsaudit.results import ModelAudit
from olsaudit.text import count, listing, names, number, percent

MEANINGS = {
    "ATE": "the average effect on everyone in the sample",
    "ATT": "the average effect on the treated",
    "ATU": "the average effect on the untreated",
}
HEADLINES = {
    "close": "The coefficient can be read as the {}.",
    "inconclusive": "The data cannot tell whether the coefficient is close to the {}.",
    "at_risk": "The coefficient may be far from the {}.",
    "diverges": "The coefficient should not be read as the {}.",
    "not_identified": "These data do not identify the {}.",
}
READINGS = {
    "close": "within the tolerance of {}",
    "inconclusive": "which may or may not be within the tolerance of {}",
    "at_risk": "beyond the tolerance of {} but imprecise",
    "diverges": "beyond both chance and the tolerance of {}",
}


def narrate(model: ModelAudit, story: Story) -> None:
    results = model.diagnostics
    story.represents = _panel_weights(model) if results["panel"] else _group_weights(model)
    if not (verdicts := results["verdicts"]):
        story.headline = no_verdict(model, "verdicts")
        return
    story.headline = _headline(verdicts)
    method = "imputation estimator" if model.design == "panel" else "interacted regression"
    story.verdicts = [
        VerdictLine(t, MEANINGS[t], v.status, _judgement(t, v, method)) for t, v in verdicts.items()
    ]
    story.tolerance = next(iter(verdicts.values())).tolerance
    story.intervals = [("OLS coefficient", model.coefficients[lead_term(model)])] + [
        (target + ("" if reference.is_identified else ", supported rows only"), reference.effect)
        for target, reference in results["interacted"].items()
        if reference.effect
    ]
    flagged = [
        target
        for status in ("diverges", "at_risk", "not_identified")
        for target, verdict in verdicts.items()
        if verdict.status == status
    ]
    if results["functional_form"] and results["functional_form"].contradicts:
        story.headline = f"The controls may be misspecified. As written, t{story.headline[1:]}"
        story.cause = (
            "A doubly robust check contradicts the interacted regression, so the controls may "
            "enter in the wrong form."
        )
        story.remedy = "Respecify the controls and audit again; until then, rely on neither number."
    elif flagged:
        story.cause, story.remedy = _cause(model, flagged[0]), _remedy(model, flagged)
        told = [("extrapolation", target) for target in flagged]
        story.other_flags = [f for f in story.other_flags if (f.rule, f.subject) not in told]
    elif all(verdict.status == "close" for verdict in verdicts.values()):
        story.remedy = NO_CHANGE
    else:
        story.remedy = "No gap is established; showing both estimates would let readers judge."


def _headline(verdicts: dict[str, Verdict]) -> str:
    first, *rest = (
        sentence.format(" or the ".join(targets))
        for status, sentence in HEADLINES.items()
        if (targets := [target for target, verdict in verdicts.items() if verdict.status == status])
    )
    later = " ".join(rest).replace("The coefficient", "It").replace("the coefficient", "it")
    return f"{first} {later}".strip()


def _judgement(target: str, verdict: Verdict, method: str) -> str:
    reference, gap = verdict.reference, verdict.gap
    rows = f"{percent(verdict.unsupported_share)} of the {ROWS[target]}"
    if verdict.status == "not_identified" or not (reference and gap):
        said = f"{rows} have no counterpart in the other arm."
        if reference:
            said += f" On the supported rows only, the estimate is {with_interval(reference)}."
        return said
    said = f"The {method} is the same estimator as OLS here."
    if gap.estimate or gap.se:
        said = (
            f"The {method} gives {number(reference.estimate, reference.se)}. OLS minus that is "
            f"{with_interval(gap)}, {READINGS[verdict.status].format(number(verdict.tolerance))}."
        )
    if verdict.unsupported_rows:
        said += f" It leaves out the {rows} that have no counterpart in the other arm."
    return said


def _group_weights(model: ModelAudit) -> str:
    if (aple := model.diagnostics["aple"]) is None:
        return model.skipped["aple"] if "difference in means" in model.skipped["aple"] else ""
    if model.design == "did":
        return (
            "No untreated row has a treated counterpart, as in a difference in differences, so "
            "the coefficient speaks of the treated only."
        )
    ate = (model.diagnostics["verdicts"] or {}).get("ATE")
    if ate and ate.status == "close" and aple.is_lopsided("ATE"):
        reading = "That does no harm here: the coefficient is close to the ATE all the same."
    elif not aple.is_lopsided("ATT"):
        reading = "The coefficient thus mostly describes rows like the treated."
    elif not aple.is_lopsided("ATU"):
        reading = "The coefficient thus mostly describes rows like the untreated."
    else:
        reading = "The coefficient thus draws on both groups."
    rare = ""
    if aple.one_arm_dummies:
        rare = f" (partly owing to rare values of {names(aple.one_arm_dummies)} that one arm lacks)"
    return (
        f"The treated are {percent(aple.rho)} of the sample and get {percent(aple.w1)} of the "
        f"weight{rare}; the untreated get {percent(aple.w0)}. {reading}"
    )


def _panel_weights(model: ModelAudit) -> str:
    panel = model.diagnostics["panel"]
    said = (
        f"With `{panel.unit}` and `{panel.time}` effects, the coefficient is a weighted sum of the "
        f"effects in {count(panel.n_treated_cells, 'treated cell')}. "
    )
    if panel.n_negative:
        said += f"Of these, {panel.n_negative:,} get negative weight, "
        said += f"{number(panel.negative_sum)} in all."
    else:
        said += "No cell gets negative weight."
    if later := [
        part.weight for kind, part in (panel.bacon or {}).items() if kind.startswith("later")
    ]:
        said += (
            f" Comparisons with already treated units carry {percent(sum(later))} of the weight."
        )
    return said


def _cause(model: ModelAudit, target: str) -> str:
    results = model.diagnostics
    if results["verdicts"][target].status == "not_identified":
        unsupported = results["overlap"].unsupported if results["overlap"] else []
        lacking = list(dict.fromkeys(each.factor for each in unsupported))
        return f"Some values of {names(lacking, 3)} occur in one arm only." if lacking else ""
    if target not in (results["attribution"] or {}):
        return ""
    top, gap = results["attribution"][target].pooled[0], results["verdicts"][target].gap
    said = (
        f"The gap to the {target} owes most ({number(top.amount, gap.se)}) to "
        f"{names(top.terms, 3)}: the estimated effect varies with it, and OLS "
    )
    if top.implied_mean is None:
        return f"{said}weights its values differently from the {target}."
    scale = top.implied_mean - top.target_mean
    return (
        f"{said}describes a population where it averages {number(top.implied_mean, scale)}, "
        f"against {number(top.target_mean, scale)} for the {target}."
    )


def _remedy(model: ModelAudit, flagged: list[str]) -> str:
    verdicts, overlap = model.diagnostics["verdicts"], model.diagnostics["overlap"]
    estimates = []
    for target in (t for t in flagged if verdicts[t].reference):
        said = f"an {target} of {with_interval(verdicts[target].reference)}"
        if verdicts[target].status == "not_identified":
            said += " for the supported rows only"
        if overlap and overlap.targets[target].extrapolates:
            said += ", which rests on extrapolation"
        estimates.append(said)
    if close := [target for target, verdict in verdicts.items() if verdict.status == "close"]:
        instead = f", or report {listing(estimates)}" if estimates else ""
        return f"Describe the coefficient as the {listing(close)}{instead}."
    if estimates:
        return f"Report instead {listing(estimates)}."
    return "Coarsen the controls, or claim another target."
