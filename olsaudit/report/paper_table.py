"""The paper's table: a column per model, with its verdicts beneath."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from olsaudit.report.story import STATUS_NAMES, worst
from olsaudit.results import ModelAudit, ModelFailure, Study
from olsaudit.text import count, number, percent

MOST_COLUMNS = 5
MOST_TERMS = 6


@dataclass(frozen=True)
class Cell:
    text: str = ""
    status: str = ""


@dataclass(frozen=True)
class PaperTable:
    names: list[str]
    # Coefficients, the models' make-up, and the audit: each a list of (label, cells).
    panels: list[list[tuple[str, list[Cell]]]]


Entry = tuple[int, tuple[str, str], Cell]


def paper_tables(study: Study) -> list[PaperTable]:
    """Several, of about equal width, if one would not fit a page."""
    parts = -(-len(study.models) // MOST_COLUMNS)
    width = -(-len(study.models) // parts)
    return [_table(study.models[i : i + width]) for i in range(0, len(study.models), width)]


def _table(models: Sequence[ModelAudit | ModelFailure]) -> PaperTable:
    sections: dict[int, dict[tuple[str, str], list[Cell]]] = {}
    for column, model in enumerate(models):
        failed = [(30, ("Audit", ""), Cell("Failed", "diverges"))]
        for section, key, cell in _entries(model) if isinstance(model, ModelAudit) else failed:
            sections.setdefault(section, {}).setdefault(key, [Cell()] * len(models))[column] = cell
    panels: dict[int, list[tuple[str, list[Cell]]]] = {}
    for section, rows in sorted(sections.items()):
        panels.setdefault(section // 10, []).extend(
            (label, cells) for (label, _), cells in rows.items()
        )
    return PaperTable([model.name for model in models], list(panels.values()))


def _status(status: str) -> Cell:
    return Cell(STATUS_NAMES[status], status)


def _entries(model: ModelAudit) -> Iterator[Entry]:
    """(section, row, cell). Sections order the rows, and their tens digit is the panel."""
    results, sample = model.diagnostics, model.diagnostics["sample"]
    regressors = model.regressors
    shown = (
        list(dict.fromkeys([*model.treatment.terms, *(results["slopes"] or ())]))
        if model.treatment
        else regressors[:MOST_TERMS]
    )
    yield 10, ("Outcome", ""), Cell(f"`{model.outcome}`")
    for term in shown:
        found = model.coefficients[term]
        yield (
            11,
            (model.captions.get(term) or f"`{term}`", term),
            Cell(number(found.estimate, found.se)),
        )
        yield 11, ("", term), Cell(f"({number(found.se)})")
    yield 20, ("Other regressors", ""), Cell(count(len(regressors) - len(shown)))
    for name in sample.absorbed:
        yield 21, (f"`{name}` effects", ""), Cell("Yes")
    if model.weights:
        yield 22, ("Weights", ""), Cell(model.weights.rpartition(" ")[0])
    clusters = ", ".join(f"`{way.name}`" for way in sample.clusters)
    yield (
        23,
        ("Errors", ""),
        Cell(
            f"by {clusters}"
            if clusters
            else model.errors.removeprefix("robust (").removesuffix(")")
        ),
    )
    yield 24, ("Observations", ""), Cell(count(model.n))
    yield 25, ("R²", ""), Cell(f"{model.r2:z.3f}")
    if results["replication"]:
        yield 31, ("Reproduces", ""), _status(results["replication"].status)
    if results["panel"]:
        yield (
            33,
            ("Negative cell weights", ""),
            Cell(f"{results['panel'].n_negative:,} of {results['panel'].n_treated_cells:,}"),
        )
    elif results["aple"]:
        yield 32, ("Treated share of sample", ""), Cell(percent(results["aple"].rho))
        yield 32, ("Treated share of weight", ""), Cell(percent(results["aple"].w1))
    for target, verdict in (results["verdicts"] or {}).items():
        if effect := verdict.reference:
            label = f"Estimated {target}" + ", supported rows only" * (
                verdict.status == "not_identified"
            )
            yield 34, (label, ""), Cell(number(effect.estimate, effect.se))
            yield 34, ("", label), Cell(f"({number(effect.se)})")
        yield 35, (f"OLS as the {target}", ""), _status(verdict.status)
    if arms := list((results["contamination"] or {}).values()):
        yield (
            36,
            ("Worst arm as its own effect", ""),
            _status(worst(a.contamination.status for a in arms)),
        )
        for target in arms[0].verdicts:
            yield (
                37,
                (f"Worst arm as the {target}", ""),
                _status(worst(a.verdicts[target].status for a in arms)),
            )
    if results["dose"]:
        yield 38, ("Dose weights", ""), _status(results["dose"].status)
    yield 39, ("Errors and warnings", ""), Cell(count(len(model.flags)) if model.flags else "None")
