"""Reads test results: JUnit XML, TRX, or the output of a runner that writes neither unaided."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from orchestrator.gates.reports.case import Case, Outcome
from orchestrator.gates.reports.junit import MOCHA_HOOK, read_junit
from orchestrator.gates.reports.produce import Unreadable
from orchestrator.gates.reports.trx import read_trx
from orchestrator.gates.sources import ProjectFiles

_OUTCOMES: dict[str, Outcome] = {
    "passed": "passed", "pass": "passed", "ok": "passed",
    "failed": "failed", "fail": "failed", "FAILED": "failed",
}  # fmt: skip
_CARGO_TARGET = re.compile(r"^ +(?:Running (?:unittests )?(.+) \(.*\)|(Doc-tests .+))$", re.M)
_CARGO_TEST = re.compile(r"^test (.+?) \.\.\. (ok|FAILED|ignored)\b", re.M)


def read_cases(report: bytes, files: ProjectFiles) -> list[Case]:
    text = report.decode("utf-8-sig", "replace")
    if re.match(r"\s*(<[?!][^>]*>\s*)*<TestRun\b", text):
        return read_trx(report, files)
    if text.lstrip().startswith("<"):
        return read_junit(report, files)
    if text.lstrip().startswith("{") and '"testResults"' in text:
        return list(_jest(json.loads(text), files))
    if text.lstrip().startswith("{") and '"stats"' in text and '"pending"' in text:
        return list(_mocha(json.loads(text), files))
    if re.search(r'^\{.*"Action":', text, re.M):
        return list(_go(text))
    if re.search(r"^running \d+ tests?$", text, re.M):
        return list(_cargo(text, files))
    if build := re.search(r"^error(\[E\d+\])?: .+(\n +--> .+)?(?=[\s\S]*not compile)", text, re.M):
        return [Case("cargo", (), "broken", build[0])]
    raise Unreadable("it is not a test report")


def _jest(report: dict[str, Any], files: ProjectFiles) -> Iterator[Case]:
    for suite in report["testResults"]:
        path = files.find(suite["name"]) or suite["name"]
        tests = suite["assertionResults"]
        if suite["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            message = suite["message"].replace("● Test suite failed to run", "")
            yield Case(path, (), "broken", message)
        for test in tests:
            outcome = "skipped" if test.get("failing") else _OUTCOMES.get(test["status"], "skipped")
            trace = "".join(test["failureMessages"] or [])
            titles = (*test["ancestorTitles"], test["title"])
            yield Case(path, titles, outcome, trace.partition("\n    at ")[0], trace=trace)


def _mocha(report: dict[str, Any], files: ProjectFiles) -> Iterator[Case]:
    hooks = [test for test in report["failures"] if MOCHA_HOOK.match(test["title"])]
    pending = {(test.get("file"), test["fullTitle"]) for test in report["pending"]}
    for test in (*report["tests"], *hooks):
        path, error = files.find(test.get("file") or "") or "", test["err"]
        message = str(error.get("message", ""))
        if test in hooks:
            yield Case(path, (), "broken", message)
            continue
        group = test["fullTitle"].removesuffix(test["title"]).strip()
        skipped = "speed" not in test and (test.get("file"), test["fullTitle"]) in pending
        outcome: Outcome = "failed" if error else "skipped" if skipped else "passed"
        yield Case(path, (group, test["title"]) if group else (test["title"],), outcome, message)


def _go(text: str) -> Iterator[Case]:
    """The events of `go test -json`. A test that started and never ended took its package down."""
    events = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    output: dict[tuple[str, str], list[str]] = defaultdict(list)
    outcomes: dict[tuple[str, str], Outcome] = {}
    for event in events:
        package = event.get("Package") or event.get("ImportPath", "").partition(" ")[0]
        key, action = (package, event.get("Test", "")), event["Action"]
        if action.endswith("output") and not event["Output"].lstrip().startswith(("===", "---")):
            output[key].append(event["Output"])
        elif action in ("run", "pass", "fail", "skip"):
            outcomes[key] = "failed" if action == "run" else _OUTCOMES.get(action, "skipped")
    explained = {key[0] for key, outcome in outcomes.items() if key[1] and outcome == "failed"}
    for (package, test), outcome in outcomes.items():
        message = "".join(output[package, test])
        if test:
            yield Case(package, tuple(test.split("/")), outcome, message)
        elif outcome == "failed" and package not in explained:
            yield Case(package, (), "broken", message)


def _cargo(text: str, files: ProjectFiles) -> Iterator[Case]:
    """The text of `cargo test`: the stable toolchain has no format for machines."""
    before, *parts = _CARGO_TARGET.split(text)
    targets = [(parts[at] or parts[at + 1], parts[at + 2]) for at in range(0, len(parts), 3)]
    for target, section in targets or [("", before)]:
        # Unit tests are reported under the crate's root, whichever file holds them.
        group = (target.startswith("tests/") and files.find(target)) or f"[{target}]"
        if "\ntest result: " not in section:
            yield Case(group, (), "broken", "the test program ended before its last test")
        listing = section.partition("\nfailures:\n")[0]
        for name, result in _CARGO_TEST.findall(listing):
            said = re.search(rf"^---- {re.escape(name)} stdout ----\s+((?:.+\n)+)", section, re.M)
            titles = tuple(re.sub(r" \(line \d+\)", "", name).split("::"))
            message = said[1].partition("stack backtrace:")[0] if said else ""
            yield Case(group, titles, _OUTCOMES.get(result, "skipped"), message)
