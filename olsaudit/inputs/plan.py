"""A model's formula and expressions, parsed before any data are read."""

from collections.abc import Mapping
from dataclasses import dataclass

from olsaudit.errors import AuditError
from olsaudit.inputs import expressions
from olsaudit.inputs.evaluation import evaluate
from olsaudit.inputs.expressions import Expression
from olsaudit.inputs.formula import Formula, parse_formula
from olsaudit.inputs.table import Table
from olsaudit.spec import ModelSpec, Source, as_list


@dataclass(frozen=True)
class Plan:
    spec: ModelSpec
    formula: Formula
    subset: Expression | None
    derived: Mapping[str, Expression]
    # False if code that starts from the user's own data could not rebuild the sample.
    portable: bool

    @classmethod
    def of(cls, spec: ModelSpec, source: Source) -> "Plan":
        subset = expressions.parse(spec.subset) if spec.subset.strip() else None
        formula = parse_formula(spec.formula, source.sets)
        return cls(
            spec, formula, subset, parse_derived(source), not (spec.sample or source.missing)
        )

    @property
    def clusters(self) -> list[list[str]]:
        """Each clustering's columns; `a^b` clusters on their cells."""
        names = dict.fromkeys(as_list(self.spec.cluster))
        return [[part.strip().strip("`") for part in name.split("^")] for name in names]

    @property
    def weights(self) -> str:
        return self.spec.weights.strip("`")

    @property
    def panel(self) -> list[str]:
        return [name.strip("`") for name in (self.spec.unit, self.spec.time) if name]

    @property
    def variables(self) -> set[str]:
        """Every column that must be present on the estimation sample."""
        named = [
            *as_list(self.weights),
            *self.panel,
            *(n for names in self.clusters for n in names),
        ]
        return self.formula.variables | set(named)

    @property
    def columns(self) -> set[str]:
        filters = [*self.derived.values(), *([self.subset] if self.subset else [])]
        return self.variables | {name for each in filters for name in each.variables}


def parse_derived(source: Source) -> dict[str, Expression]:
    parsed = {}
    for name, text in source.derive.items():
        try:
            parsed[name] = expressions.parse(text)
        except AuditError as error:
            raise error.at(f"[derive] {name}") from None
    return parsed


def add_derived(table: Table, source: Source) -> None:
    for name, expression in parse_derived(source).items():
        try:
            table.derived[name] = evaluate(expression, table).rename(name)
        except AuditError as error:
            raise error.at(f"[derive] {name}") from None
        table.labels.pop(name, None)
        table.value_labels.pop(name, None)
