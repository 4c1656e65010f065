"""What a linter or scanner found, and how severe it is."""

import re
from dataclasses import dataclass
from typing import Literal

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")
_CVSS_FLOORS = (4.0, 7.0, 9.0)


@dataclass(frozen=True)
class Finding:
    path: str
    line: int | None
    message: str
    rule: str = ""
    severity: Severity = "medium"

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}:" if self.line else self.path and f"{self.path}:"
        return " ".join(f"{place} {self.rule} {self.message}".split()[:40])


def severity_of(stated: str) -> Severity | None:
    """The severity meant by a CVSS score or by a word."""
    if re.fullmatch(r"\d+(\.\d+)?", stated):
        return SEVERITIES[sum(float(stated) >= floor for floor in _CVSS_FLOORS)]
    word = stated.lower().replace("moderate", "medium")
    return next((severity for severity in SEVERITIES if severity == word), None)


def at_least(severity: Severity, threshold: Severity) -> bool:
    return SEVERITIES.index(severity) >= SEVERITIES.index(threshold)
