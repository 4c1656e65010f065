"""Reads TRX, the test report of `dotnet test --logger trx`."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from orchestrator.gates.reports.case import Case, Outcome
from orchestrator.gates.sources import ProjectFiles

# Any other outcome, such as Timeout or Aborted, is a failure.
_OUTCOMES: dict[str, Outcome] = {
    "Passed": "passed", "NotExecuted": "skipped", "Inconclusive": "skipped",
    "NotRunnable": "broken",
}  # fmt: skip
_ABORTED = "test run was aborted"


def read_trx(report: bytes, files: ProjectFiles) -> list[Case]:
    root = fromstring(report.lstrip())
    methods = {
        test.get("id"): test.find("{*}TestMethod") for test in root.iterfind(".//{*}UnitTest")
    }
    cases = [_case(result, methods.get(result.get("testId")), files) for result in _results(root)]
    # When the test host crashes, the report lists only the tests that ended before it did.
    said = [text.text or "" for text in root.iterfind("{*}ResultSummary//{*}RunInfo/{*}Text")]
    crashes = [text for text in said if _ABORTED in text]
    return cases + [Case("dotnet", (), "broken", text) for text in crashes[:1]]


def _results(root: Element) -> Iterator[Element]:
    """MSTest nests the rows of a data-driven test inside one result for them all."""
    for result in root.iterfind("{*}Results//{*}UnitTestResult"):
        if result.find("{*}InnerResults/{*}UnitTestResult") is None:
            yield result


def _case(result: Element, method: Element | None, files: ProjectFiles) -> Case:
    # A class's name may be followed by its assembly's.
    dotted = ("" if method is None else method.get("className", "")).partition(",")[0]
    outer, *inner = dotted.rpartition(".")[2].split("+")
    name = result.attrib["testName"].removeprefix(f"{dotted}.")
    folders = dotted.partition("+")[0].split(".")
    names = (f"{'/'.join(folders[start:])}.cs" for start in range(len(folders)))
    path = next(filter(None, map(files.find, names)), None) if outer else None
    message, trace = (
        result.findtext(f"{{*}}Output/{{*}}ErrorInfo/{{*}}{part}", "")
        for part in ("Message", "StackTrace")
    )
    outcome = _OUTCOMES.get(result.get("outcome", ""), "failed")
    return Case(path or dotted, (*inner, name) if path else (name,), outcome, message, trace=trace)
