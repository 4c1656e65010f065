"""A workspace whose members change after the config was written."""

import json

import pytest

from tests.support.adoption import Adopter, package
from tests.support.project import ok
from tests.support.tools import need

pytestmark = pytest.mark.service

CHECK = "require('node:test')('{}', () => require('assert').equal({}, 4));\n"
BROKEN = "exports.four = 5;\n"


def member(name, *needs, value="require('./index').four"):
    wanted = dict.fromkeys(needs, "*")
    manifest = package({"test": "node --test"}, name=name, version="1.0.0", dependencies=wanted)
    files = {"package.json": manifest, "index.js": "exports.four = 4;\n"}
    files["a.test.js"] = CHECK.format(name, value)
    return {f"packages/{name}/{path}": text for path, text in files.items()}


@pytest.fixture
def project(tmp_path, monkeypatch):
    need(monkeypatch, "pnpm")
    top = package({"test": "npm test --workspaces"}, workspaces=["packages/*"])
    project = Adopter(tmp_path, monkeypatch, {"package.json": top, **member("a"), **member("b")})
    project.shell("npm install --offline --no-audit")
    project.init("--no-try")
    project.define(config={"gates": {"tests": suites(project), "coverage": {"skip": "Not here"}}})
    project.commit()
    return project


def suites(project):
    entries = ((name.partition(".")[2], entry) for name, entry in project.gates.items())
    return [{"name": name, **entry} for name, entry in entries if name]


def test_g10_a_new_member_must_reach_the_lock_file_and_pass_its_tests(project):
    said = project.verdict({**member("c"), "packages/c/index.js": BROKEN})
    assert "package-lock.json (it lacks packages/c); run `npm install`" in said
    project.shell("npm install --offline --no-audit")
    said = project.verdict({})
    assert said.startswith("failed") and "packages/c, and its tests exited with 1" in said
    said = project.verdict(member("c"))
    assert said.startswith("passed") and "packages/c, and its tests exited with 0" in said


@pytest.mark.parametrize("manager", ["pnpm", "yarn"])
def test_g11_the_install_that_is_advised_puts_a_new_member_in_the_lock_file(
    tmp_path, monkeypatch, manager
):
    need(monkeypatch, manager)
    monkeypatch.setenv("YARN_ENABLE_IMMUTABLE_INSTALLS", "false")
    monkeypatch.delenv("CI", raising=False)
    files = {"package.json": package({}, workspaces=["packages/*"]), **member("a")}
    files |= {"pnpm-workspace.yaml": "packages: [packages/*]"} if manager == "pnpm" else {}
    project = Adopter(tmp_path, monkeypatch, files)
    project.shell(f"{manager} install")
    project.init("--no-try")
    assert f"(it lacks packages/c); run `{manager} install`" in project.verdict(member("c"))
    project.shell(f"{manager} install")
    assert "packages/c, and its tests exited with 0" in project.verdict({})


def test_a_member_is_not_tested_for_its_own_files_that_its_paths_leave_out(project):
    a, b = suites(project)
    narrow = {**b, "paths": ["packages/b/*.js"], "run": "false {report}"}
    project.define(config={"gates": {"tests": [a, narrow], "coverage": {"skip": "Not here"}}})
    project.commit()
    assert project.verdict({"packages/b/notes.txt": "Four\n"}).startswith("passed")


@pytest.mark.parametrize("name", ["b", "c"], ids=["a new dependency", "a new member"])
def test_g10_what_came_after_init_is_tested_in_later_runs_too(project, name):
    project.write(member(name, "a", value="require('a').four"))
    project.shell("npm install --offline --no-audit")
    project.commit()
    weakened = {"packages/a/index.js": BROKEN, "packages/a/a.test.js": CHECK.format("a", 4)}
    assert f"packages/{name}, and its tests exited with 1" in project.verdict(weakened)


def test_a_member_whose_suite_is_skipped_or_out_of_reach_is_left_alone(project):
    a, b = suites(project)
    gates = {"tests": [a, {**b, "skip": "Too slow"}], "coverage": {"skip": "Not here"}}
    project.define(config={"gates": gates})
    project.write({**member("c"), "packages/c/index.js": BROKEN})
    project.commit()
    assert project.verdict({"packages/b/index.js": BROKEN}).startswith("passed")


def test_g11_removing_a_member_needs_an_approval_and_no_waiver(project):
    project.verdict({})
    project.shell("git rm -rq packages/b")
    said = project.verdict({})
    assert "b no longer runs" in said and "removes_tests" not in said
    project.approve()
    said = json.dumps(ok(project.agent.mode("verify")).output)
    assert "not applicable: the change removes packages/b" in said
