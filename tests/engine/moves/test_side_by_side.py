"""Commands run at once where that is safe, and in their order where it is not."""

import json
import os

from orchestrator.gates.read_only import only_reads, rewrites
from tests.support.gates import Repo
from tests.support.project import ok
from tests.support.suites import RUNNER

SUITE = {"run.sh": RUNNER, "tests/test_a.py": "test_a true\n"}


def verified(project, lint, tests):
    project.write(SUITE)
    project.define(
        modes={"work": {"default_action": "allow", "verify": ["lint", "tests"]}},
        workflows={"w": {"steps": {"work": {}}}},
        config={"gates": {"lint": lint, "tests": tests}},
    )
    project.start("w", "A change")
    project.write({"calc.py": "ONE = 1\n"})
    return project.agent.mode("verify")


def test_a_linter_that_only_reads_runs_while_the_suite_does(project, tmp_path):
    """Each waits for the other, so one after the other they would time out."""
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    lint = {"run": f"echo > {pipe}", "parallel": True, "timeout": 20}
    ok(verified(project, lint, {"run": f"read line < {pipe}; sh run.sh", "timeout": 20}))
    assert [event.problem for event in project.events("baseline.taken")] == [None, None]


def test_a_command_that_may_write_ends_before_the_next_begins(project, tmp_path):
    order = tmp_path / "order"
    lint = {"run": f"sleep 0.3; echo lint >> {order}"}
    ok(verified(project, lint, {"run": f"echo tests >> {order}; sh run.sh"}))
    assert order.read_text().split() == ["lint", "tests"] * 2


def test_g11_a_linter_that_the_suite_disturbed_runs_again_alone(project, tmp_path):
    busy, seen = tmp_path / "busy", tmp_path / "seen"
    wait = "until [ -e {0} ]; do sleep 0.02; done"
    lint = f"[ -e {seen} ] && exit; {wait.format(busy)}; touch {seen}; false"
    tests = f"touch {busy}; {wait.format(seen)}; sh run.sh"
    only_after_the_edit = "grep -q ONE calc.py || { sh run.sh; exit; }; "
    lint = {"run": f"grep -q ONE calc.py || exit 0; {lint}", "parallel": True, "timeout": 20}
    ok(verified(project, lint, {"run": only_after_the_edit + tests, "timeout": 20}))


def test_what_a_command_does_is_told_through_its_scripts(tmp_path):
    scripts = {
        "types": "tsc --noEmit",
        "lint": "eslint . && prettier -c .",
        "fix": "eslint --fix .",
    }
    scripts |= {"built": "tsc --noEmit", "prebuilt": "node generate.js"}
    context = Repo(tmp_path, {"package.json": json.dumps({"scripts": scripts})}).context()
    reading = ["uv run ruff check {changed}", ".venv/bin/python -m mypy src", "pnpm run types"]
    reading += ["npm run lint", "black --check {changed}", "go vet ./..."]
    unknown = ["tsc", "make lint", "npm run built", "npm run absent", "ruff check . > out.txt"]
    rewriting = [
        "npm run fix",
        "black {changed}",
        "pre-commit run --files {changed}",
        "gofmt -l -w .",
    ]
    commands = [*reading, *unknown, *rewriting]
    assert [command for command in commands if only_reads(context, command, ".")] == reading
    assert [command for command in commands if rewrites(context, command, ".")] == rewriting
