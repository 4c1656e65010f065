"""Reads SARIF 2.1. A result counts whether or not the tool marks it as suppressed."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urljoin

from orchestrator.gates.reports.finding import Finding, Severity, severity_of
from orchestrator.gates.reports.produce import Unreadable
from orchestrator.gates.sources import ProjectFiles

_LEVELS: dict[str, Severity] = {"error": "high", "warning": "medium", "note": "low", "none": "low"}


def read_sarif(report: bytes, files: ProjectFiles) -> list[Finding]:
    document = json.loads(report)
    if not isinstance(document, dict) or not document.get("runs"):
        raise Unreadable("it holds no SARIF run")
    return [finding for run in document["runs"] for finding in _findings(run, files)]


def _findings(run: dict[str, Any], files: ProjectFiles) -> Iterator[Finding]:
    calls = run.get("invocations", [])
    if run.get("results") is None or any(c.get("executionSuccessful") is False for c in calls):
        raise Unreadable("the scanner says that it did not finish")
    rules = run.get("tool", {}).get("driver", {}).get("rules", [])
    by_id = {rule["id"]: rule for rule in rules}
    for result in run["results"]:
        if result.get("kind") in ("pass", "notApplicable"):
            continue
        index = result.get("ruleIndex", -1)
        rule = by_id.get(result.get("ruleId")) or (rules[index] if 0 <= index < len(rules) else {})
        place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
        name = _name(place.get("artifactLocation", {}), run)
        yield Finding(
            path=files.find(name) or name,
            line=place.get("region", {}).get("startLine"),
            message=result.get("message", {}).get("text", ""),
            rule=result.get("ruleId") or rule.get("id", ""),
            severity=_severity(result, rule),
        )


def _name(location: dict[str, Any], run: dict[str, Any]) -> str:
    base = run.get("originalUriBaseIds", {}).get(location.get("uriBaseId"), {}).get("uri", "")
    return unquote(urljoin(base, location.get("uri", ""))).removeprefix("file://")


def _severity(result: dict[str, Any], rule: dict[str, Any]) -> Severity:
    properties = {**rule.get("properties", {}), **result.get("properties", {})}
    stated = str(properties.get("security-severity", properties.get("issue_severity", "")))
    level = result.get("level") or rule.get("defaultConfiguration", {}).get("level", "warning")
    return severity_of(stated) or _LEVELS[level]
