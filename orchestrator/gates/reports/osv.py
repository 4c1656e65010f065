"""Reads the JSON that osv-scanner and pip-audit write."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.gates.reports.finding import SEVERITIES, Severity, severity_of
from orchestrator.gates.reports.produce import Unreadable
from orchestrator.gates.sources import ProjectFiles


@dataclass(frozen=True)
class Advisory:
    id: str
    severity: Severity | None
    package: str  # name@version
    source: str  # the lock file
    fixed: tuple[str, ...]

    @property
    def flaw(self) -> str:
        """What stays the same when a package moves to another version with this advisory."""
        return f"{self.package.rpartition('@')[0]} {self.id}"

    def __str__(self) -> str:
        fix = f", fixed in {' or '.join(self.fixed)}" if self.fixed else ""
        return f"{self.source}: {self.package} has {self.id} ({self.severity or 'unrated'}{fix})"


def read_osv(report: bytes, files: ProjectFiles) -> list[Advisory]:
    document = json.loads(report)
    if isinstance(document, dict) and isinstance(document.get("dependencies"), list):
        return list(_pip_audit(document["dependencies"]))
    if not isinstance(document, dict) or "results" not in document:
        raise Unreadable("it is not the JSON of osv-scanner or pip-audit")
    advisories: list[Advisory] = []
    for result in document["results"] or []:
        source = result["source"]["path"]
        for entry in result["packages"]:
            advisories += _advisories(entry, files.find(source) or source)
    return advisories


def _pip_audit(dependencies: list[dict[str, Any]]) -> Iterator[Advisory]:
    """It rates no advisory and names no lock file. A package that it skipped has no `vulns`."""
    for entry in dependencies:
        for flaw in [] if "skip_reason" in entry else entry["vulns"]:
            package = f"{entry['name']}@{entry['version']}"
            yield Advisory(flaw["id"], None, package, "pip-audit", tuple(flaw["fix_versions"]))


def _advisories(entry: dict[str, Any], source: str) -> Iterator[Advisory]:
    """One for each group of aliases, rated by the worst rating that any of them has."""
    records = {record["id"]: record for record in entry.get("vulnerabilities") or []}
    name, version = entry["package"]["name"], entry["package"].get("version", "")
    for group in entry.get("groups") or [{"ids": [id_]} for id_ in records]:
        members = [records.get(id_, {"id": id_}) for id_ in group["ids"]]
        stated = [group.get("max_severity", ""), *map(_stated, members)]
        ratings = [rating for text in stated if (rating := severity_of(str(text)))]
        severity = max(ratings, key=SEVERITIES.index) if ratings else None
        fixed = dict.fromkeys(fix for record in members for fix in _fixes(record, name))
        yield Advisory(group["ids"][0], severity, f"{name}@{version}", source, tuple(fixed))


def _stated(record: dict[str, Any]) -> str:
    # Reports of malicious packages carry no score.
    if record["id"].startswith("MAL-"):
        return "critical"
    return str((record.get("database_specific") or {}).get("severity", ""))


def _fixes(record: dict[str, Any], name: str) -> Iterator[str]:
    for affected in record.get("affected", []):
        if affected.get("package", {}).get("name") == name:
            for span in affected.get("ranges", []):
                if span.get("type") != "GIT":
                    yield from (event["fixed"] for event in span["events"] if "fixed" in event)
