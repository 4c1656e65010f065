"""Narrowed checks and old problems, in runs of the real engine."""

import json
import os

import pytest

from tests.support.project import CHANGE, FILES, cli, code_of, ok
from tests.support.tools import NODE_MODULES, PYTEST, RUFF, need

pytestmark = pytest.mark.slow

COVERAGE = {"uses": "coverage", "run": f"{PYTEST} --cov=. --cov-report=xml:{{report}}"}
LINT = {"uses": "lint", "run": f"{RUFF} check {{changed}}"}
EXCLUDING = '[tool.coverage.report]\nexclude_also = [\n  "def __repr__",\n]\n'
REFUND = FILES["calc.py"] + "\n\ndef refund(a):\n" + "    a += 1\n" * 20
IGNORING = {"ruff.toml": 'lint.ignore = ["F401"]\n', "new.py": "import os\n"}


def start(project, gate, files):
    """A run of two steps. `gate` belongs to the second, which cannot write."""
    project.write({**files, ".gitignore": "__pycache__/\n.pytest_cache/\n"})
    modes = {"work": {"default_action": "allow"}, "look": {"verify": ["seal"]}}
    steps = {"work": {}, "look": {"needs": ["work"], "gates": [gate]}}
    project.define(modes=modes, workflows={"quick": {"steps": steps}}, config={})
    project.start("quick", "Edit")


def asked(project):
    return [event.data["lines"] for event in project.events("approval.requested")]


def sealed(project, *flags):
    """Finish the run, commit, and verify the seal."""
    ok(project.agent.mode("clear"))
    project.commit()
    [seal] = project.root.glob(".modegate/seals/*")
    ran = cli("verify", "--seal", seal, "--require", "quick", *flags)
    assert ran.code == 0, ran.out + ran.err


def test_g10_an_added_exclusion_is_shown_with_the_lines_that_it_hides(project):
    start(project, COVERAGE, {"pyproject.toml": EXCLUDING})
    hiding = EXCLUDING.replace(",\n", ',\n  "def refund",\n')
    project.edit({"calc.py": REFUND, "pyproject.toml": hiding})
    assert "def refund" in str(ok(project.agent.mode("set", name="look")).output)
    assert code_of(project.agent.mode("clear")) == "approval_required"
    assert asked(project) == [
        [
            'pyproject.toml: + tool.coverage.report.exclude_also = "def refund"',
            "calc.py: added line 5-25 is left out of the report",
        ]
    ]
    project.reject(reason="Test it")
    assert "undo these edits" in project.agent.mode("clear").error["message"]
    ok(project.agent.mode("set", name="work"))
    test = FILES["test_calc.py"] + "\n\ndef test_refund():\n    assert calc.refund(0) is None\n"
    project.edit({"pyproject.toml": EXCLUDING, "test_calc.py": test})
    ok(project.agent.mode("set", name="look"))
    sealed(project)


def test_g11_an_old_threshold_and_an_exclusion_that_hides_nothing_hold_nobody_up(project):
    settings = '[tool.pytest.ini_options]\naddopts = "--cov-fail-under=100"\n'
    report = f"{PYTEST} --cov=. && {PYTEST.partition(' -m')[0]} -m coverage xml -o {{report}}"
    start(project, {**COVERAGE, "run": report}, {"pyproject.toml": settings, "old.py": REFUND})
    project.edit({**CHANGE, "pyproject.toml": settings + EXCLUDING})
    ok(project.agent.mode("set", name="look"))
    sealed(project)
    assert asked(project) == []


def test_g10_an_approval_lasts_through_rework_and_covers_no_other_edit(project):
    start(project, LINT, {})
    project.edit(IGNORING)
    ok(project.agent.mode("set", name="look"))
    assert code_of(project.agent.mode("clear")) == "approval_required"
    project.approve()
    ok(project.agent.mode("verify"))
    ok(project.agent.mode("set", name="work"))
    project.edit({"ruff.toml": 'lint.ignore = ["F"]\n'})
    ok(project.agent.mode("set", name="look"))
    assert code_of(project.agent.mode("clear")) == "approval_required"
    ok(project.agent.mode("set", name="work"))
    project.edit({**IGNORING, **CHANGE})
    ok(project.agent.mode("set", name="look"))
    sealed(project, "--rerun")
    assert len(asked(project)) == 2


@pytest.mark.parametrize("gate", [LINT, {"uses": "sast"}])
def test_g11_old_findings_are_told_at_the_start(project, gate):
    start(project, gate, {"old.py": "import os\n\neval(input())\n"})
    [taken] = project.events("baseline.taken")
    [note] = taken.data["baseline"]["notes"]
    assert note == "1 finding from before the run, in old.py. Only new ones block."


@pytest.mark.service
@pytest.mark.parametrize("run", ["biome lint .", "biome check {changed}", "npm run -s lint"])
def test_g10_biome_is_asked_for_more_than_its_first_20_findings(project, monkeypatch, run):
    need(monkeypatch, "node", "biome")
    monkeypatch.setenv("PATH", f"{NODE_MODULES / '.bin'}{os.pathsep}{os.environ['PATH']}")
    old = "debugger;\n" * 25
    files = {
        "a.js": old,
        "z.js": old,
        "package.json": json.dumps({"scripts": {"lint": "biome lint"}}),
    }
    start(project, {"uses": "lint", "run": run}, files)
    project.edit({"z.js": f"{old}if (f() == 1) f();\n"})
    ok(project.agent.mode("set", name="look"))
    assert "z.js:26: lint/suspicious/noDoubleEquals" in project.agent.mode("clear").error["message"]
    ok(project.agent.mode("set", name="work"))
    project.edit({"a.js": "f();\n", "z.js": "f();\n" * 99 + old})
    ok(project.agent.mode("set", name="look"))
    sealed(project)
