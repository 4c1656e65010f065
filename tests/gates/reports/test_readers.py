"""Dialects and oddities that the gates' own tests, on real tools, do not reach."""

import json
from pathlib import Path

import pytest

from orchestrator.gates.reports.coverage import Line, merged, read_coverage
from orchestrator.gates.reports.linters import read_text
from orchestrator.gates.reports.osv import read_osv
from orchestrator.gates.reports.runners import read_cases
from orchestrator.gates.reports.sarif import read_sarif
from orchestrator.gates.sources import ProjectFiles

PATHS = ["web/my app.ts", "src/test/java/org/a/SumTest.java", "a/util.py", "b/util.py"]
FILES = ProjectFiles(Path("/project"), PATHS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_junit_from_the_jvm_with_or_without_a_bom(encoding):
    report = """<testsuite>\r
      <testcase classname="org.a.SumTest" name="été"><error message="null"/></testcase>\r
      <testcase classname="Other" name="later" status="notrun"/></testsuite>"""
    assert [(case.id, case.outcome) for case in read_cases(report.encode(encoding), FILES)] == [
        ("src/test/java/org/a/SumTest.java::été", "failed"),
        ("Other::later", "skipped"),
    ]


def test_xml_entities_are_refused():
    with pytest.raises(ValueError, match="EntitiesForbidden"):
        read_cases(b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', FILES)


def test_a_go_test_that_never_ended_has_failed():
    events = [
        {"Action": "run", "Package": "p", "Test": "TestA"},
        {"Action": "fail", "Package": "p"},
    ]
    (case,) = read_cases("\n".join(map(json.dumps, events)).encode(), FILES)
    assert (case.id, case.outcome) == ("p::TestA", "failed")


def test_a_rust_doctest_keeps_its_name_when_it_moves():
    text = "   Doc-tests a\nrunning 1 test\ntest src/lib.rs - f (line {}) ... ok\ntest result: ok"
    first, moved = (read_cases(text.format(line).encode(), FILES) for line in (1, 9))
    assert first == moved
    assert [case.outcome for case in first] == ["passed"]


def test_coverage_is_not_credited_to_a_namesake():
    lines = '<lines><line number="1" hits="1"/></lines>'
    report = f'<coverage><source>{{}}</source><class filename="util.py">{lines}</class></coverage>'
    for source, covered in {"/project/b": ["b/util.py"], "/elsewhere": []}.items():
        assert list(merged(read_coverage(report.format(source).encode(), FILES))) == covered


def test_lcov_records_of_one_file_are_merged():
    first = "\ufeffSF:my app.ts\r\nDA:1,0\r\nBRDA:1,0,0,-\r\nBRDA:1,0,1,-\r\nend_of_record\r\n"
    second = "SF:/project/web/my app.ts\nDA:1,3,sum\nBRDA:1,0,0,3\nBRDA:1,0,1,0\nend_of_record\n"
    records = read_coverage((first + second).encode(), FILES)
    assert merged(records) == {"web/my app.ts": {1: Line(ran=True, taken=1, branches=2)}}


def test_sarif_takes_the_rules_level_and_resolves_uris():
    location = {"artifactLocation": {"uri": "my%20app.ts", "uriBaseId": "SRC"}}
    run = {
        "tool": {"driver": {"rules": [{"id": "r", "defaultConfiguration": {"level": "error"}}]}},
        "originalUriBaseIds": {"SRC": {"uri": "file:///project/web/"}},
        "results": [{"ruleIndex": 0, "locations": [{"physicalLocation": location}]}],
    }
    (finding,) = read_sarif(json.dumps({"runs": [run]}).encode("utf-8-sig"), FILES)
    assert (finding.path, finding.rule, finding.severity) == ("web/my app.ts", "r", "high")


def test_a_malicious_package_is_critical():
    entry = {"package": {"name": "a", "version": "1"}, "vulnerabilities": [{"id": "MAL-1"}]}
    report = {"results": [{"source": {"path": "uv.lock"}, "packages": [entry]}]}
    assert [a.severity for a in read_osv(json.dumps(report).encode(), FILES)] == ["critical"]


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        ("\x1b[1m./a/util.py\x1b[0m:3:1: E302 blank", ["a/util.py:3: E302 blank"]),
        ("a/util.py:3: error: bad\na/util.py:3: note: see", ["a/util.py:3: error: bad"]),
        ("web/my app.ts(4,2): error TS1: no", ["web/my app.ts:4: error TS1: no"]),
        ("  /project/web/my app.ts:2:15: Extra semicolon.", ["web/my app.ts:2: Extra semicolon."]),
        ("  ! no-debugger\n   ,-[web/my app.ts:4:1]", ["web/my app.ts:4: ! no-debugger"]),
        ("would reformat /project/a/util.py", ["a/util.py: is not formatted"]),
        ("12:30:01 checked a/util.py\na/util.py", []),
    ],
)
def test_the_text_of_linters(text, findings):
    assert [str(finding) for finding in read_text(text, FILES)] == findings


def test_trx_names_each_row_its_file_and_a_crash():
    failure = "<Output><ErrorInfo><Message>Not 4</Message></ErrorInfo></Output>"
    report = f"""\ufeff<?xml version="1.0" encoding="utf-8"?>
    <TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
      <UnitTestResult testId="1" testName="Shop.Tests.CartTests.Adds(n: 1.5)" outcome="Passed"/>
      <UnitTestResult testId="1" testName="Later" outcome="NotExecuted"/>
      <UnitTestResult testId="2" testName="Rows" outcome="Failed"><InnerResults>
        <UnitTestResult testId="2" testName="Rows (2)" outcome="Timeout">{failure}</UnitTestResult>
      </InnerResults></UnitTestResult></Results>
      <TestDefinitions>
        <UnitTest id="1"><TestMethod className="Shop.Tests.CartTests" name="Adds"/></UnitTest>
        <UnitTest id="2"><TestMethod className="Shop.Other, Shop.Tests" name="Rows"/></UnitTest>
      </TestDefinitions>
      <ResultSummary><RunInfos><RunInfo><Text>The active test run was aborted.</Text></RunInfo>
      </RunInfos></ResultSummary></TestRun>"""
    cases = read_cases(report.encode(), ProjectFiles(Path("/project"), ["Shop.Tests/CartTests.cs"]))
    assert [(case.id, case.outcome, case.message) for case in cases] == [
        ("Shop.Tests/CartTests.cs::Adds(n: 1.5)", "passed", ""),
        ("Shop.Tests/CartTests.cs::Later", "skipped", ""),
        ("Shop.Other::Rows (2)", "failed", "Not 4"),
        ("dotnet", "broken", "The active test run was aborted."),
    ]


def test_a_jvm_class_that_could_not_be_set_up_is_broken_as_a_whole():
    report = b"""<testsuite>
      <testcase classname="org.a.SumTest" name="classMethod"><error message="down"/></testcase>
      <testcase classname="org.a.SumTest$Zero" name="adds"/>
      <testcase classname="a.util" name="a.util"/></testsuite>"""
    assert [(case.titles, case.outcome) for case in read_cases(report, FILES)] == [
        ((), "broken"),
        (("Zero", "adds"), "passed"),
        (("a.util",), "passed"),
    ]


def test_jacoco_gives_lines_and_branches():
    report = b"""<!DOCTYPE report PUBLIC "-//JACOCO//DTD Report 1.1//EN" "report.dtd">
    <report><group><package name="org/a"><sourcefile name="SumTest.java">
      <line nr="3" mi="1" ci="2" mb="1" cb="1"/><line nr="4" mi="2" ci="0" mb="0" cb="0"/>
    </sourcefile></package></group></report>"""
    assert merged(read_coverage(report, FILES)) == {PATHS[1]: {3: Line(True, 1, 2), 4: Line()}}


@pytest.mark.parametrize(
    ("printed", "line"),
    [
        ("  /project/a/util.py:3:9 - error: Not an int (reportReturnType)", 3),
        ("[ERROR] /project/a/util.py:[3,9] cannot find symbol", 3),
        ("[ant:checkstyle] [WARN] /project/a/util.py:3:9: Line is too long", 3),
        ("Diff in /project/a/util.py:3:", None),
        ("ERROR: /project/a/util.py Imports are incorrectly sorted and/or formatted.", None),
    ],
)
def test_type_checkers_and_formatters_name_their_findings(printed, line):
    assert [(f.path, f.line) for f in read_text(printed, FILES)] == [("a/util.py", line)]
