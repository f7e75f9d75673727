"""The stories of several arms, a dose, an interacted treatment, and no treatment."""

from olsaudit.diagnostics.contamination import ArmEffects
from olsaudit.report.story.parts import (
    NO_CHANGE,
    STATUS_NAMES,
    Story,
    VerdictLine,
    lead_term,
    no_verdict,
    with_interval,
    worst,
)
from olsaudit.results import ModelAudit
from olsaudit.text import count, listing, names, number, percent

DOSE_HEADLINES = {
    "even": "The coefficient averages the dose-response slope across the range of doses.",
    "concentrated": "The coefficient mostly describes the response at extreme doses.",
    "negative": "The coefficient is not a proper average of dose-response slopes.",
}


def plain(model: ModelAudit, story: Story) -> None:
    story.headline = "Each coefficient is a weighted mean of row slopes."
    story.remedy = "Name a `treatment` to learn whether it can be read as an average effect."


def arms(model: ModelAudit, story: Story) -> None:
    if not (effects := model.diagnostics["contamination"]):
        story.headline = no_verdict(model, "contamination")
        return
    story.represents = (
        "With several arms and controls, each coefficient is a weighted average of its own arm's "
        "effects plus a mix of the other arms' effects, called contamination."
    )
    if (shared := model.diagnostics["overlap_sample"]).is_restricted:
        story.represents += (
            f" The figures here are for the overlap sample of {count(shared.n, 'observation')}, "
            "not the full model."
        )
    story.verdicts = [_arm_line(arm) for arm in effects.values()]
    mixed = [arm.label for arm in effects.values() if arm.contamination.status == "diverges"]
    apart = [
        arm.label
        for arm, line in zip(effects.values(), story.verdicts)
        if line.status == "diverges"
    ]
    target = listing(model.claimed) or "ATE"
    if apart:
        problem = "picks up other arms' effects" if mixed else f"should not be read as the {target}"
        story.headline = f"For {names(mixed or apart)}, the coefficient {problem}."
        story.remedy = "Report each arm's ATE from the interacted regression instead."
    elif all(line.status == "close" for line in story.verdicts):
        story.headline = f"Each coefficient can be read as its own arm's {target}."
        story.remedy = NO_CHANGE
    else:
        story.headline = f"No contamination or gap to the {target} is established, nor ruled out."
        story.remedy = "Showing the interacted estimates as well would let readers judge."


def _arm_line(arm: ArmEffects) -> VerdictLine:
    gaps = {"contamination": arm.contamination}
    gaps |= {f"gap to the {target}": verdict for target, verdict in arm.verdicts.items()}
    judged = [
        f"{name} {number(v.gap.estimate, arm.ols.se)} ({STATUS_NAMES[v.status].lower()})"
        for name, v in gaps.items()
    ]
    return VerdictLine(
        f"Arm `{arm.label}`",
        f"coefficient {number(arm.ols.estimate, arm.ols.se)}",
        worst(verdict.status for verdict in gaps.values()),
        f"Own effect {number(arm.own.estimate, arm.ols.se)}; {'; '.join(judged)}.",
    )


def dose(model: ModelAudit, story: Story) -> None:
    if not (result := model.diagnostics["dose"]):
        story.headline = no_verdict(model, "dose")
        return
    story.headline = DOSE_HEADLINES[result.status]
    story.represents = (
        "It weights the slope of the response along the dose range. The weight is centred on a "
        f"dose of {number(result.weighted_dose, result.dose_sd)}, where the sample's mean is "
        f"{number(result.mean_dose, result.dose_sd)}. Reading it as an average slope assumes that "
        "the expected dose is linear in the controls."
    )
    negative = "are absent or negligible"
    if round(result.negative_sum, 3):
        negative = f"sum to {number(result.negative_sum)}"
    sentence = (
        f"{percent(1 - result.tail_weight)} of the weight lies between the 5th and 95th "
        f"percentiles of the dose. Negative weights {negative}."
    )
    story.verdicts = [
        VerdictLine("Dose weights", "where the slope is measured", result.status, sentence)
    ]
    story.remedy = (
        "The weights raise no flag. If the response curves, say which doses count for most."
        if result.status == "even"
        else "Estimate the response over bands of the dose, and show whether it is linear."
    )


def interacted(model: ModelAudit, story: Story) -> None:
    result = model.diagnostics["interactions"]
    story.headline = "The coefficient is no average effect, because the treatment enters twice."
    story.represents = (
        f"The treatment also enters through {names(result.terms)}, so the coefficient is its "
        "effect where those terms contribute nothing. The weighting theorems cover additive "
        "models only."
    )
    story.remedy = result.missing_reason or ""
    if result.averages:
        claimed = [t for t in model.claimed or ("ATE", "ATT") if t in result.averages]
        shown = [
            f"an {t} of {with_interval(result.averages[t])}" for t in claimed or result.averages
        ]
        story.remedy = f"Report the average that the model itself implies: {listing(shown)}."
        story.intervals = [("OLS coefficient", model.coefficients[lead_term(model)])]
        story.intervals += [(f"{t} in this model", effect) for t, effect in result.averages.items()]
