"""The first page's sentences, which the terminal and the referee's paragraph share."""

from olsaudit.report.story import binary, other_designs
from olsaudit.report.story.parts import STATUS_NAMES, Story, lead_term, worst
from olsaudit.results import ModelAudit
from olsaudit.text import count, interval, number, percent

__all__ = ["STATUS_NAMES", "Story", "tell", "worst"]

NARRATORS = {
    "arms": other_designs.arms,
    "dose": other_designs.dose,
    "interacted": other_designs.interacted,
    "plain": other_designs.plain,
}
# Findings that the story's own sentences put on the first page.
TOLD = {
    "diverges", "at_risk", "not_identified", "contamination", "not_reproduced", "functional_form",
    "negative_dose_weights", "concentrated_dose_weights",
}  # fmt: skip


def tell(model: ModelAudit) -> Story:
    story = Story(estimate=_estimate(model), replication=_replication(model))
    story.other_flags = [finding for finding in model.flags if finding.rule not in TOLD]
    NARRATORS.get(model.design, binary.narrate)(model, story)
    story.represents = story.represents or _concentration(model)
    return story


def _estimate(model: ModelAudit) -> str:
    start = f"In a regression of `{model.outcome}` on {count(model.n, 'observation')}"
    levels = model.treatment.levels if model.treatment else []
    if model.design == "arms" and model.treatment:
        arms = count(len(levels) - 1, "arm")
        if levels[1:] == model.treatment.terms:
            return f"{start}, {arms} are compared with the rows that are in none of them."
        return f"{start}, {arms} of `{model.treatment.name}` are compared with `{levels[0]}`."
    term = lead_term(model)
    found, contrast = model.coefficients[term], ""
    if len(levels) == 2 and levels != ["0", "1"]:
        contrast = f" (treated: {levels[1]}; baseline: {levels[0]})"
    error = f"standard error {number(found.se)}; 95% interval {interval(found)}"
    return (
        f"{start}, the coefficient on `{term}`{contrast} is {number(found.estimate, found.se)} "
        f"({error if found.se else 'its error cannot be estimated'})."
    )


def _replication(model: ModelAudit) -> str:
    if (result := model.diagnostics["replication"]) is None:
        return ""
    if result.status == "matches":
        return "This reproduces the reported numbers."
    message = next(f.message for f in model.findings if f.rule == "not_reproduced")
    return f"This does not reproduce the reported numbers. {message}"


def _concentration(model: ModelAudit) -> str:
    term, details = lead_term(model), model.diagnostics["slopes"]
    slopes = model.coefficients[term].slopes
    if not (details and slopes) or model.design == "arms":
        return ""
    return (
        "The coefficient is a weighted mean of the rows' own slopes: "
        f"{percent(details[term].rows_for_half)} of the rows carry half of the weight, and the "
        f"weights are worth {count(slopes.effective_rows, 'equal row')}."
    )
