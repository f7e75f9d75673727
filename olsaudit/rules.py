"""The catalogue of findings: what each means, what to do about it, and its source."""

from dataclasses import dataclass

from olsaudit.errors import AuditError, suggest

SLOCZYNSKI = "Słoczyński (2022), Review of Economics and Statistics 104(3)."
IMPLIED = "Chattopadhyay and Zubizarreta (2023), Biometrika 110(3)."
CONTAMINATION = "Goldsmith-Pinkham, Hull and Kolesár (2024), American Economic Review 114(12)."
DOSE = "Yitzhaki (1996), Journal of Business & Economic Statistics 14(4)."
MANUAL = "The olsaudit manual."


@dataclass(frozen=True)
class Rule:
    title: str
    severity: str
    impact: str
    remedy: str
    source: str = MANUAL


RULES = {
    "diverges": Rule(
        "The coefficient differs from the target effect",
        "error",
        "The coefficient differs from the target by more than chance and by more than the "
        "tolerance, so reading it as the target misstates the effect.",
        "Report the interacted regression's estimate of the target, or describe the coefficient "
        "as a variance-weighted average.",
        f"{SLOCZYNSKI} {IMPLIED}",
    ),
    "at_risk": Rule(
        "The coefficient may be far from the target effect",
        "warning",
        "OLS weights the groups very differently from the target, and the estimated gap is large, "
        "though too noisy to be sure of.",
        "Do not describe the coefficient as this target. Report the interacted regression's "
        "estimate beside it, or claim the target that OLS is close to.",
        SLOCZYNSKI,
    ),
    "not_identified": Rule(
        "Part of the target has no comparison",
        "warning",
        "Over 5% of the target's rows have no counterpart in the other arm, so their effect is "
        "known only by assuming that it equals everyone else's.",
        "Restrict the claim to the supported rows, or coarsen the controls or absorbed effects.",
        IMPLIED,
    ),
    "inconclusive": Rule(
        "The data cannot tell the coefficient from the target",
        "note",
        "No gap is established, but its interval reaches past the tolerance.",
        "Nothing is required. Showing the interacted estimate beside OLS lets readers judge.",
        SLOCZYNSKI,
    ),
    "unsupported_rows": Rule(
        "A few rows have no comparison",
        "note",
        "Up to 5% of the target's rows have no counterpart in the other arm and are left out of "
        "the interacted estimate.",
        "Say which rows the estimate covers.",
        IMPLIED,
    ),
    "extrapolation": Rule(
        "The target rests on extrapolation",
        "warning",
        "Many of the target's rows lie beyond the other arm's range, so any estimate of this "
        "target depends on the linear form far from the data.",
        "Claim a target for which the arms overlap, or trim the sample to the overlap.",
        IMPLIED,
    ),
    "functional_form": Rule(
        "The controls may enter in the wrong form",
        "warning",
        "A doubly robust estimate contradicts the interacted regression. Both it and OLS assume "
        "that the controls enter as written, so both may be biased.",
        "Respecify the controls (squares, interactions or finer categories) and audit again "
        "before reporting either number.",
        "Robins, Rotnitzky and Zhao (1994), Journal of the American Statistical Association 89.",
    ),
    "fragile": Rule(
        "A few observations decide the result",
        "note; a warning if three rows or one cluster reverse a significant coefficient",
        "Dropping a very small part of the sample reverses the coefficient's sign.",
        "Check those observations (`result.rows()` ranks them by influence) and report the "
        "estimate without them as well.",
        "Broderick, Giordano and Meager (2020), arXiv:2011.14999.",
    ),
    "omitted_variable": Rule(
        "A weak confounder would overturn the result",
        "note",
        "An omitted variable that explains under 1% of what is left of both the treatment and the "
        "outcome could make the coefficient insignificant. Under randomisation there is none.",
        "Argue why no such variable exists, or report the robustness value.",
        "Cinelli and Hazlett (2020), Journal of the Royal Statistical Society B 82(1).",
    ),
    "contamination": Rule(
        "One arm's coefficient picks up other arms' effects",
        "error",
        "With several arms and controls, a coefficient is its own arm's effect plus a mix of the "
        "other arms' effects. Here that mix is too large to be chance or to ignore.",
        "Report the interacted estimate, or fit one arm at a time against the baseline.",
        CONTAMINATION,
    ),
    "no_overlap": Rule(
        "Not every arm appears everywhere",
        "warning; a note if at most 5% of the rows and no control are lost",
        "The arms can be compared only on a smaller sample or with fewer controls, so the "
        "decomposition describes that model and not exactly the paper's.",
        "Restrict the claim to the overlap sample, or merge the sparse levels.",
        CONTAMINATION,
    ),
    "negative_weights": Rule(
        "Some treated cells get negative weight",
        "warning; a note if they sum to under 5% or the ATT verdict is close",
        "Units that are already treated serve as controls. If effects differ across units or "
        "over time, the coefficient can lie outside the range of all of them.",
        "Report the imputation estimate, or another estimator that allows effects to differ.",
        "de Chaisemartin and D'Haultfœuille (2020), American Economic Review 110(9). "
        "Goodman-Bacon (2021), Journal of Econometrics 225(2).",
    ),
    "negative_dose_weights": Rule(
        "Part of the dose range gets negative weight",
        "warning; a note if they sum to under 5%",
        "The coefficient is not an average of dose-response slopes: it can be negative although "
        "every slope is positive. The cause is a dose that is not linear in the controls.",
        "Control more flexibly, or estimate the response separately over bands of the dose.",
        DOSE,
    ),
    "concentrated_dose_weights": Rule(
        "The coefficient mostly describes extreme doses",
        "warning",
        "Over half of the weight lies outside the range that holds the middle 90% of doses. "
        "Unless the response is linear, the coefficient says little about a typical dose.",
        "Transform the dose, or estimate the response separately over bands of it.",
        DOSE,
    ),
    "treatment_interacted": Rule(
        "The treatment is interacted",
        "note",
        "The treatment's own coefficient is the effect where the variables it is interacted with "
        "are zero. It is not an average effect, and the additive theorem does not apply.",
        "Report the model's average effect. In a difference in differences, name the product as "
        "the treatment.",
        SLOCZYNSKI,
    ),
    "not_reproduced": Rule(
        "The reported numbers do not reproduce",
        "error; a note if another usual convention reproduces them",
        "The audit describes the model as the spec writes it, which may not be the paper's.",
        "Compare the sample, controls, weights and error type with the paper's code.",
    ),
    "few_clusters": Rule(
        "Few clusters",
        "warning",
        "With under 30 clusters, or under 10 in an arm, clustered errors tend to be too small.",
        "Confirm significance with a wild cluster bootstrap or randomisation inference.",
        "Cameron and Miller (2015), Journal of Human Resources 50(2).",
    ),
    "collinear": Rule(
        "Collinear controls were dropped",
        "note",
        "These columns repeat earlier ones or the absorbed effects. Dropping them leaves the "
        "treatment's coefficient as it is.",
        "Remove them from the formula.",
    ),
    "ambiguous_missing": Rule(
        "Text that may mean missing was read as a level",
        "note",
        "In a text column NA can be a real code, such as Namibia's, so its rows were kept.",
        'If it means missing, add missing = ["NA"] at the top of the spec.',
    ),
    "unused_ignore": Rule(
        "An ignore matches no finding",
        "warning",
        "Left in place, it would hide the finding if it came back.",
        "Delete it from the spec.",
    ),
}


def find_rule(name: str) -> Rule:
    if name not in RULES:
        raise AuditError(f"there is no rule `{name}`", suggest(name, RULES, "rules"))
    return RULES[name]
