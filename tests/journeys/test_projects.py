"""`feature` and `bugfix`, from `init` to a verified seal, with each project's real tools."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.project import APPROVE, Project, cli, code_of, ok
from tests.support.tools import CRITICAL, NODE_MODULES, advisory_database, need

pytestmark = pytest.mark.slow


@dataclass
class Language:
    """`mean` fails on an empty list. The tests are of that, and of a new function."""

    files: dict
    environment: tuple
    source: str
    fixed: str
    function: str
    tests: str
    bug_test: str
    function_test: str
    bug_name: str


PYTHON = Language(
    files={
        "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n',
        "src/stats.py": "def mean(xs):\n    return sum(xs) / len(xs)\n",
        "tests/test_stats.py": "import stats\n\n\ndef test_mean():\n"
        "    assert stats.mean([1]) == 1\n",
    },
    environment=(".venv", Path(sys.executable).parents[1]),
    source="src/stats.py",
    fixed="def mean(xs):\n    return sum(xs) / max(len(xs), 1)\n",
    function="\n\ndef spread(xs):\n    return max(xs) - min(xs)\n",
    tests="tests/test_stats.py",
    bug_test="\n\ndef test_empty():\n    assert stats.mean([]) == 0\n",
    function_test="\n\ndef test_spread():\n    assert stats.spread([1, 3]) == 2\n",
    bug_name="test_empty",
)
TOOLS = {"vitest": "^3", "@vitest/coverage-v8": "^3"}
MANIFEST = {"type": "module", "scripts": {"test": "vitest"}, "devDependencies": TOOLS}
LOCK = {
    "lockfileVersion": 3,
    "packages": {"": MANIFEST, "node_modules/vitest": {"version": "3.2.4"}},
}
MEAN = "export const mean = (xs) => xs.reduce((a, b) => a + b, 0) / {};\n"
NODE = Language(
    files={
        "package.json": json.dumps(MANIFEST),
        "package-lock.json": json.dumps(LOCK),
        "eslint.config.js": "export default [{rules: {'no-unused-vars': 'error'}}];\n",
        "src/stats.js": MEAN.format("xs.length"),
        "src/stats.test.js": "import {test, expect} from 'vitest';\n"
        "import * as stats from './stats.js';\n"
        "test('mean', () => expect(stats.mean([1])).toBe(1));\n",
    },
    environment=("node_modules", NODE_MODULES),
    source="src/stats.js",
    fixed=MEAN.format("Math.max(xs.length, 1)"),
    function="export function spread(xs) {\n  return Math.max(...xs) - Math.min(...xs);\n}\n",
    tests="src/stats.test.js",
    bug_test="test('mean of nothing', () => expect(stats.mean([])).toBe(0));\n",
    function_test="test('spread', () => expect(stats.spread([1, 3])).toBe(2));\n",
    bug_name="mean of nothing",
)


@pytest.fixture(params=["python", pytest.param("node", marks=pytest.mark.service)])
def language(request, tmp_path, monkeypatch):
    if request.param == "python":
        return PYTHON
    need(monkeypatch, "node", "vitest", "eslint", "osv-scanner")
    advisory_database(monkeypatch, tmp_path, "npm", {"vitest": CRITICAL})
    return NODE


@pytest.fixture
def project(language, tmp_path, monkeypatch):
    link, target = language.environment
    with Project(tmp_path / "the project", {**language.files, ".gitignore": link}) as made:
        (made.root / link).symlink_to(target)
        monkeypatch.chdir(made.root)
        assert cli("init", "--host", "claude-code").code == 0
        made.commit()
        yield made


def refusal(result):
    assert code_of(result) == "verification_failed"
    return result.error["message"]


def seal_and_verify(project, language, workflow):
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))
    seal = ok(project.agent.mode("clear")).output["seal"]
    project.commit()
    verify = ("verify", "--seal", seal, "--commit", "HEAD", "--require", workflow, "--json")
    report = cli(*verify, "--rerun").json
    assert report["ok"], report
    assert report["waivers"] == []
    assert [skip["gate"] for skip in report["skips"]] == ([] if language is PYTHON else ["sast"])

    project.write({language.source: language.files[language.source]})
    project.commit()
    assert cli(*verify).json["differing"] == [language.source]


def test_feature_runs_to_a_verified_seal(project, language):
    source, tests = language.source, language.tests
    project.start("feature", "Add spread")
    unit = {"id": "spread", "writes": [source], "tests": [tests], "acceptance": "It subtracts"}
    ok(project.agent.mode("submit", name="plan", artifact={"goal": "Spread", "units": [unit]}))
    project.approve()
    ok(project.agent.mode("set", name="code"))

    project.edit({tests: language.files[tests] + language.function_test})
    assert "1 test failed" in refusal(project.agent.mode("set", name="review"))
    project.edit({source: language.files[source] + language.function})
    ok(project.agent.mode("set", name="review"))
    seal_and_verify(project, language, "feature")


def test_bugfix_runs_to_a_verified_seal_through_rework(project, language):
    source, tests = language.source, language.tests
    project.start("bugfix", "The mean of nothing")
    project.edit({tests: language.files[tests] + language.bug_test})
    reproduction = {"hypothesis": "It divides by zero", "tests": [f"{tests}::{language.bug_name}"]}
    ok(project.agent.mode("submit", name="reproduction", artifact=reproduction))
    project.edit({source: language.fixed + language.function})
    assert f"{source}: no test runs line" in refusal(project.agent.mode("set", name="review"))
    project.edit({source: language.fixed})
    ok(project.agent.mode("set", name="review"))

    ok(project.agent.mode("set", name="debug"))
    project.edit({source: language.fixed + language.function})
    project.edit({tests: language.files[tests] + language.bug_test + language.function_test})
    ok(project.agent.mode("set", name="review"))
    seal_and_verify(project, language, "bugfix")
