"""Problems as SARIF 2.1.0, which code-scanning services and editors read."""

from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from orchestrator.definitions.problems import Problem
from orchestrator.definitions.rules import RULES


def sarif(problems: list[Problem], root: Path) -> dict[str, Any]:
    rules = [
        {
            "id": name,
            "shortDescription": {"text": meaning},
            "defaultConfiguration": {"level": level},
        }
        for name, (level, meaning) in RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": "modegate", "version": version("modegate"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(problem, root) for problem in problems],
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


def _result(problem: Problem, root: Path) -> dict[str, Any]:
    path = problem.path
    uri = quote(path.relative_to(root).as_posix()) if path.is_relative_to(root) else path.as_uri()
    region = {
        "startLine": problem.line,
        "startColumn": problem.column,
        "snippet": {"text": problem.excerpt},
    }
    return {
        "ruleId": problem.rule,
        "level": problem.severity,
        "message": {"text": problem.message},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    }
