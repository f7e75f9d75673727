"""A rule that fired, with this model's evidence."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["note", "warning", "error"]
RANK: dict[str, int] = {"note": 1, "warning": 2, "error": 3}


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    # The target, arm or column that it concerns, where a rule can fire more than once.
    subject: str = ""
    # Stands in for the rule's general remedy.
    remedy: str | None = None
    # The reason given in the spec's `ignore`.
    ignored: str | None = None

    @property
    def rank(self) -> int:
        return 0 if self.ignored else RANK[self.severity]

    @property
    def is_flag(self) -> bool:
        return self.rank >= RANK["warning"]
