"""The first page's sentences, which the terminal and the referee's paragraph share."""

from dataclasses import dataclass, field

from olsaudit.diagnostics.verdicts import ROWS, Verdict
from olsaudit.numerics.inference import Estimate
from olsaudit.results import ModelAudit
from olsaudit.text import count, interval, listing, names, number, percent

STATUS_NAMES = {
    "close": "Close", "inconclusive": "Inconclusive", "at_risk": "At risk", "diverges": "Diverges",
    "not_identified": "Not identified", "even": "Spread out", "concentrated": "Concentrated",
    "negative": "Negative weights", "matches": "Yes", "differs": "No",
}  # fmt: skip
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
# Findings that the verdicts themselves put on the first page.
TOLD_BY_VERDICTS = {"diverges", "at_risk", "not_identified", "contamination"}


@dataclass(frozen=True)
class VerdictLine:
    subject: str
    meaning: str
    status: str
    sentence: str


@dataclass
class Story:
    headline: str = ""
    estimate: str = ""
    replication: str = ""
    represents: str = ""
    verdicts: list[VerdictLine] = field(default_factory=list)
    cause: str = ""
    remedy: str = ""
    # For the interval plot, the coefficient first.
    intervals: list[tuple[str, Estimate]] = field(default_factory=list)
    tolerance: float | None = None
    other_flags: list = field(default_factory=list)

    @property
    def paragraph(self) -> str:
        judged = [
            f"{line.subject}, {line.meaning}: {line.sentence[0].lower()}{line.sentence[1:]}"
            for line in self.verdicts
        ]
        parts = [
            self.estimate,
            self.replication,
            self.represents,
            *(f"For {text}" if text.startswith("arm") else f"For the {text}" for text in judged),
        ]
        return " ".join(filter(None, [*parts, self.headline, self.cause, self.remedy]))


def with_interval(estimate: Estimate) -> str:
    return f"{number(estimate.estimate, estimate.se)} (95% interval {interval(estimate)})"


def tell(model: ModelAudit) -> Story:
    story = Story(estimate=_estimate(model), replication=_replication(model))
    story.other_flags = [
        f for f in model.flags if f.rule not in TOLD_BY_VERDICTS | {"not_reproduced"}
    ]
    narrate = {"arms": _arms, "dose": _dose, "interacted": _interacted, "plain": _plain}
    narrate.get(model.design, _binary)(model, story)
    story.represents = story.represents or _concentration(model)
    return story


def _lead_term(model: ModelAudit) -> str:
    slopes = [term for term in model.coefficients if term != "Intercept"]
    return (
        model.treatment.terms[0]
        if model.treatment
        else next(iter(model.diagnostics["slopes"] or slopes))
    )


def _estimate(model: ModelAudit) -> str:
    start = f"In a regression of `{model.outcome}` on {count(model.n, 'observation')}"
    if model.design == "arms" and model.treatment:
        arms = count(len(model.treatment.terms), "arm")
        if model.treatment.levels[1:] == model.treatment.terms:
            return f"{start}, {arms} are compared with the rows that are in none of them."
        return f"{start}, {arms} of `{model.treatment.name}` are compared with the baseline `{model.treatment.levels[0]}`."
    term = _lead_term(model)
    found, levels = model.coefficients[term], model.treatment.levels if model.treatment else []
    contrast = (
        f" (treated: {levels[1]}; baseline: {levels[0]})"
        if len(levels) == 2 and levels != ["0", "1"]
        else ""
    )
    error = (
        f"standard error {number(found.se)}; 95% interval {interval(found)}"
        if found.se
        else "an exact fit"
    )
    return f"{start}, the coefficient on `{term}`{contrast} is {number(found.estimate, found.se)} ({error})."


def _replication(model: ModelAudit) -> str:
    if (result := model.diagnostics["replication"]) is None:
        return ""
    if result.status == "matches":
        return "This reproduces the reported numbers."
    message = next(f.message for f in model.findings if f.rule == "not_reproduced")
    return f"This does not reproduce the reported numbers. {message}"


def _concentration(model: ModelAudit) -> str:
    if not (details := model.diagnostics["slopes"]) or model.design == "arms":
        return ""
    term = _lead_term(model)
    slopes = model.coefficients[term].slopes
    assert slopes is not None
    return (
        f"The coefficient is a weighted mean of the rows' own slopes: {percent(details[term].rows_for_half)} "
        f"of the rows carry half of the weight, and the weights are worth {count(slopes.effective_rows, 'equal row')}."
    )


def _plain(model: ModelAudit, story: Story) -> None:
    story.headline = "Each coefficient is a weighted mean of row slopes."
    story.remedy = (
        "Name a `treatment` in the spec to learn whether it can be read as an average effect."
    )


def _binary(model: ModelAudit, story: Story) -> None:
    results = model.diagnostics
    story.represents = _panel_weights(model) if results["panel"] else _group_weights(model)
    if not (verdicts := results["verdicts"]):
        story.headline = f"There is no verdict. {model.skipped['verdicts']}"
        return
    story.headline = _headline(verdicts)
    method = "imputation estimator" if model.design == "panel" else "interacted regression"
    story.verdicts = [
        VerdictLine(t, MEANINGS[t], v.status, _judgement(t, v, method)) for t, v in verdicts.items()
    ]
    story.tolerance = next(iter(verdicts.values())).tolerance
    story.intervals = [("OLS coefficient", model.coefficients[_lead_term(model)])] + [
        (target + ("" if reference.is_identified else ", supported rows only"), reference.effect)
        for target, reference in results["interacted"].items()
        if reference.effect
    ]
    flagged = [
        t
        for status in ("diverges", "at_risk", "not_identified")
        for t, v in verdicts.items()
        if v.status == status
    ]
    if results["functional_form"] and results["functional_form"].contradicts:
        story.cause = "A doubly robust check contradicts the interacted regression, so the controls may enter in the wrong form."
        story.remedy = "Respecify the controls and audit again; until then, rely on neither number."
        story.other_flags = [f for f in story.other_flags if f.rule != "functional_form"]
        story.headline = (
            story.headline
            if flagged
            else f"The controls may be misspecified. If they are not, t{story.headline[1:]}"
        )
    elif flagged:
        story.cause, story.remedy = cause(model, flagged[0]), _remedy(model, flagged)
    else:
        settled = all(verdict.status == "close" for verdict in verdicts.values())
        story.remedy = (
            "The weighting gives no reason to change what is reported."
            if settled
            else "No gap is established; showing both estimates would let readers judge."
        )


def _headline(verdicts: dict[str, Verdict]) -> str:
    sentences = []
    for status, sentence in HEADLINES.items():
        if targets := [target for target, verdict in verdicts.items() if verdict.status == status]:
            said = sentence.format(" or the ".join(targets))
            sentences.append(
                said.replace("The coefficient", "It").replace("the coefficient", "it")
                if sentences
                else said
            )
    return " ".join(sentences)


def _judgement(target: str, verdict: Verdict, method: str) -> str:
    reference, gap = verdict.reference, verdict.gap
    unsupported = f"{percent(verdict.unsupported_share)} of the {ROWS[target]} have no counterpart in the other arm"
    if verdict.status == "not_identified" or not (reference and gap):
        return f"{unsupported}." + (
            f" On the supported rows only, the estimate is {with_interval(reference)}."
            if reference
            else ""
        )
    left_out = (
        f" It leaves out the {unsupported.replace(' have ', ' that have ')}."
        if verdict.unsupported_rows
        else ""
    )
    if gap.se == 0:
        return f"The {method} is the same estimator as OLS here.{left_out}"
    tolerance = f"the tolerance of {number(verdict.tolerance)}"
    reading = {
        "close": f"within {tolerance}",
        "inconclusive": f"which may or may not be within {tolerance}",
        "at_risk": f"beyond {tolerance} but imprecise",
        "diverges": f"beyond both chance and {tolerance}",
    }[verdict.status]
    return (
        f"The {method} gives {number(reference.estimate, reference.se)}. OLS minus that is "
        f"{with_interval(gap)}, {reading}.{left_out}"
    )


def _group_weights(model: ModelAudit) -> str:
    if (aple := model.diagnostics["aple"]) is None:
        return model.skipped["aple"] if "difference in means" in model.skipped["aple"] else ""
    if model.design == "did":
        return (
            "This is a difference in differences: it describes the treated group after treatment."
        )
    rare = (
        f" (in part because of rare values of {names(aple.one_arm_dummies)} that only one arm has)"
        if aple.one_arm_dummies
        else ""
    )
    ate = (model.diagnostics["verdicts"] or {}).get("ATE")
    reading = (
        "That does no harm here: the coefficient is close to the ATE all the same."
        if ate and ate.status == "close" and aple.is_lopsided("ATE")
        else "The coefficient thus mostly describes rows like the treated."
        if not aple.is_lopsided("ATT")
        else "The coefficient thus mostly describes rows like the untreated."
        if not aple.is_lopsided("ATU")
        else "The coefficient mixes the effects on both groups in those proportions."
    )
    return (
        f"The treated are {percent(aple.rho)} of the sample and get {percent(aple.w1)} of the "
        f"weight{rare}; the untreated get {percent(aple.w0)}. {reading}"
    )


def _panel_weights(model: ModelAudit) -> str:
    panel = model.diagnostics["panel"]
    negative = (
        f"{panel.n_negative:,} of the cells get negative weight, {number(panel.negative_sum)} in all"
        if panel.n_negative
        else "No cell gets negative weight"
    )
    forbidden = [
        part.weight for kind, part in (panel.bacon or {}).items() if kind.startswith("later")
    ]
    bacon = (
        f" Comparisons with already treated units carry {percent(sum(forbidden))} of the weight."
        if forbidden
        else ""
    )
    return (
        f"With `{panel.unit}` and `{panel.time}` effects, the coefficient is a weighted sum of the "
        f"effects in {count(panel.n_treated_cells, 'treated cell')}. {negative}.{bacon}"
    )


def cause(model: ModelAudit, target: str) -> str:
    results = model.diagnostics
    if results["verdicts"][target].status == "not_identified":
        lacking = (
            list(dict.fromkeys(each.factor for each in results["overlap"].unsupported))
            if results["overlap"]
            else []
        )
        return f"Some values of {names(lacking, 3)} occur in one arm only." if lacking else ""
    if target not in (results["attribution"] or {}):
        return ""
    top, gap = results["attribution"][target].pooled[0], results["verdicts"][target].gap
    start = (
        f"The gap to the {target} owes most ({number(top.amount, gap.se)}) to {names(top.terms, 3)}"
    )
    if top.implied_mean is None:
        return f"{start}: the effect varies with it, and OLS weights its values differently from the {target}."
    scale = top.implied_mean - top.target_mean
    return (
        f"{start}: the estimated effect varies with it, and OLS describes a population where it averages "
        f"{number(top.implied_mean, scale)}, against {number(top.target_mean, scale)} for the {target}."
    )


def _remedy(model: ModelAudit, flagged: list[str]) -> str:
    verdicts, overlap = model.diagnostics["verdicts"], model.diagnostics["overlap"]
    estimates = []
    for target in (t for t in flagged if verdicts[t].reference):
        restricted = " on the supported rows" if verdicts[target].status == "not_identified" else ""
        doubt = (
            ", which rests on extrapolation"
            if overlap and overlap.targets[target].extrapolates
            else ""
        )
        estimates.append(
            f"for the {target}{restricted}, {with_interval(verdicts[target].reference)}{doubt}"
        )
    if close := [target for target, verdict in verdicts.items() if verdict.status == "close"]:
        instead = f"; or report, {'; '.join(estimates)}" if estimates else ""
        return f"Describe the coefficient as the {listing(close)}{instead}."
    return (
        f"Report instead, {'; '.join(estimates)}."
        if estimates
        else "Coarsen the controls, or claim another target."
    )


def _arms(model: ModelAudit, story: Story) -> None:
    if not (arms := model.diagnostics["contamination"]):
        story.headline = f"There is no verdict. {model.skipped['contamination']}"
        return
    shared = model.diagnostics["overlap_sample"]
    story.represents = (
        "With several arms and controls, each coefficient is a weighted average of its own arm's "
        "effects plus a mix of the other arms' effects, called contamination."
    )
    if shared.is_restricted:
        story.represents += f" The figures here are for the overlap sample of {count(shared.n, 'observation')}, not the full model."
    for arm in arms.values():
        statuses = [
            arm.contamination.status,
            *(verdict.status for verdict in arm.verdicts.values()),
        ]
        gaps = "; ".join(
            f"gap to the {t} {number(v.gap.estimate, arm.ols.se)} ({STATUS_NAMES[v.status].lower()})"
            for t, v in arm.verdicts.items()
        )
        sentence = (
            f"Own effect {number(arm.own.estimate, arm.ols.se)}; contamination {number(arm.bias.estimate, arm.ols.se)} "
            f"({STATUS_NAMES[statuses[0]].lower()}); {gaps}."
        )
        worst = max(statuses, key=list(HEADLINES).index)
        story.verdicts.append(
            VerdictLine(
                f"arm `{arm.label}`",
                f"coefficient {number(arm.ols.estimate, arm.ols.se)}",
                worst,
                sentence,
            )
        )
    mixed = [arm.label for arm in arms.values() if arm.contamination.status == "diverges"]
    apart = [
        arm.label
        for arm in arms.values()
        if any(v.status == "diverges" for v in arm.verdicts.values())
    ]
    target = listing(model.claimed) or "ATE"
    if mixed or apart:
        problem = "picks up other arms' effects" if mixed else f"should not be read as the {target}"
        story.headline = f"The coefficient on {names(mixed or apart)} {problem}."
        story.remedy = (
            "Report the interacted regression's estimate for each arm, or fit one arm at a time."
        )
    elif all(line.status == "close" for line in story.verdicts):
        story.headline = f"Each coefficient can be read as its own arm's {target}."
        story.remedy = "The weighting gives no reason to change what is reported."
    else:
        story.headline = (
            f"No contamination or gap to the {target} is established, though not all are ruled out."
        )
        story.remedy = (
            "Showing the interacted estimates beside the coefficients would let readers judge."
        )


def _dose(model: ModelAudit, story: Story) -> None:
    if not (dose := model.diagnostics["dose"]):
        story.headline = f"There is no verdict. {model.skipped['dose']}"
        return
    story.headline = {
        "even": "The coefficient averages the dose-response slope across the range of doses.",
        "concentrated": "The coefficient mostly describes the response at extreme doses.",
        "negative": "The coefficient is not a proper average of dose-response slopes.",
    }[dose.status]
    story.represents = (
        f"It weights the slope of the response along the dose range. The weight is centred on a dose of "
        f"{number(dose.weighted_dose)}, where the sample's mean is {number(dose.mean_dose)}. Reading it "
        "as an average slope assumes that the expected dose is linear in the controls."
    )
    negative = (
        f"Negative weights sum to {number(dose.negative_sum)}."
        if round(dose.negative_sum, 3)
        else "Negative weights are absent or negligible."
    )
    tails = f"{percent(1 - dose.tail_weight)} of the weight lies between the 5th and 95th percentiles of the dose."
    story.verdicts = [
        VerdictLine(
            "Dose weights", "where the slope is measured", dose.status, f"{tails} {negative}"
        )
    ]
    story.other_flags = [f for f in story.other_flags if not f.rule.endswith("dose_weights")]
    story.remedy = (
        "The weights raise no flag. If the response curves, say which doses the coefficient describes."
        if dose.status == "even"
        else "Estimate the response separately over bands of the dose, and show whether it is linear."
    )


def _interacted(model: ModelAudit, story: Story) -> None:
    result = model.diagnostics["interactions"]
    story.headline = (
        "The coefficient is not an average effect, because the treatment is interacted."
    )
    story.represents = (
        f"The treatment also enters through {names(result.terms)}, so the coefficient is its effect "
        "where those terms contribute nothing. The theorem on group weights covers additive models only."
    )
    averages = [
        f"the {target} is {with_interval(effect)}"
        for target, effect in result.averages.items()
        if target in (model.claimed or ("ATE", "ATT"))
    ]
    story.remedy = (
        f"Report the model's own average effect: {listing(averages)}."
        if averages
        else result.missing_reason or ""
    )
    if result.averages:
        story.intervals = [("OLS coefficient", model.coefficients[_lead_term(model)])]
        story.intervals += [
            (f"{target} in this model", effect) for target, effect in result.averages.items()
        ]
