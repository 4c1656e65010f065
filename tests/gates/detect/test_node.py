"""Test scripts of many shapes, run whole by the real package managers and runners."""

import json

import pytest

from tests.support.adoption import Adopter, package
from tests.support.project import APPROVE, cli, ok
from tests.support.tools import need

pytestmark = pytest.mark.service

DOUBLE = "exports.double = (x) => 2 * x;\n"
BROKEN = "exports.double = (x) => 3 * x;\n"
UNTESTED = "exports.other = function (x) {\n  x += 1;\n  x *= 2;\n  return x;\n};\n"
# Each passes only if the script's wrapper ran.
CHECKS = "assert.equal(double(2), 4); assert.equal(process.env.STAGE, 'test');"
REQUIRES = "const assert = require('assert'); const {double} = require('../calc.js');\n"
GLOBAL = f"{REQUIRES}it('doubles', () => {{ {CHECKS} }});\n"
NODE = f"const {{it}} = require('node:test');\n{GLOBAL}"
VITEST = (
    "import {it, assert} from 'vitest'; import {double} from '../calc.js';\n"
    f"it('doubles', () => {{ {CHECKS} }});\n"
)
TSCONFIG = {"compilerOptions": {"outDir": "dist", "strict": True, "types": [], "lib": ["es5"]}}


@pytest.fixture
def adopter(tmp_path, monkeypatch):
    need(monkeypatch, "pnpm", "jest")
    return lambda files: Adopter(tmp_path, monkeypatch, files)


@pytest.fixture
def orchestrator(adopter, monkeypatch):
    quiet = {"NX_DAEMON": "false", "NX_NO_CLOUD": "true", "TURBO_TELEMETRY_DISABLED": "1"}
    for name, value in {"STAGE": "test", "TURBO_NO_UPDATE_NOTIFIER": "1", **quiet}.items():
        monkeypatch.setenv(name, value)

    def make(script, settings):
        project = adopter(orchestrated(script, settings))
        project.shell("npm install --offline --no-audit")
        return project.link_modules()

    return make


@pytest.mark.parametrize(
    ("scripts", "test"),
    [
        ({"test": "cross-env STAGE=test jest --config x.js"}, GLOBAL),
        ({"test": "dotenv -e stage.vars -- vitest run"}, VITEST),
        ({"test": "STAGE=test vitest run --coverage.provider v8"}, VITEST),
        ({"test": "STAGE=test npx tsx --test --test-reporter spec test/calc.test.js"}, NODE),
        ({"test": "STAGE=test mocha --bail -R dot"}, GLOBAL),
        ({"test": "npm run unit && echo done", "unit": "STAGE=test c8 mocha"}, GLOBAL),
        ({"test": "STAGE=test jest --coverage --config x.js | cat"}, GLOBAL),
    ],
    ids=lambda value: value["test"] if isinstance(value, dict) else "",
)
def test_a_script_runs_whole_and_gives_both_reports(adopter, scripts, test):
    project = adopter(
        {
            "package.json": package(scripts, "@vitest/coverage-v8", "c8"),
            "x.js": "module.exports = {coverageThreshold: {global: {lines: 1}}};\n",
            "stage.vars": "STAGE=test\n",
            "calc.js": DOUBLE,
            "test/calc.test.js": test,
        }
    ).link_modules()
    assert "works: 1 test passed, with coverage" in project.init()
    assert "npm test" in project.gates["tests"]["run"]
    said = project.verdict({"calc.js": BROKEN + UNTESTED})
    assert "1 test failed" in said and "doubles" in said


def test_broken_source_does_not_pass_on_a_stale_build(adopter):
    test = "declare const require: any; import {double} from './calc';\n"
    test += "require('node:test')('doubles', () => require('assert').equal(double(2), 4));\n"
    project = adopter(
        {
            "package.json": package({"test": "tsc && node --test dist/"}, "typescript"),
            "tsconfig.json": json.dumps(TSCONFIG),
            "src/calc.ts": "export const double = (x: number) => 2 * x;\n",
            "src/calc.test.ts": test,
        }
    ).link_modules()
    assert "works: 1 test passed" in project.init()
    assert "none of the project's code" in project.gates["coverage"]["skip"]
    said = project.verdict({"src/calc.ts": "export const double = (x: number) => 3 * x;\n"})
    assert "1 test failed" in said


def test_lint_type_and_format_scripts_are_adopted_and_none_rewrites(adopter):
    scripts = {
        "test": "node --test",
        "lint": "eslint calc.js",
        "test:types": "tsc --noEmit",
        "format": "prettier --write calc.js",
    }
    project = adopter(
        {
            "package.json": package(scripts, "eslint", "typescript", "prettier"),
            "eslint.config.mjs": "export default [{rules: {'no-debugger': 'error'}}];\n",
            "tsconfig.json": json.dumps(TSCONFIG),
            "calc.js": DOUBLE,
            "size.ts": "export const size: number = 1;\n",
        }
    ).link_modules()
    project.init()
    project.shell("node_modules/.bin/prettier --check .mcp.json .modegate .claude/commands")
    sloppy = f"{DOUBLE}debugger  ;\n"
    said = project.verdict({"calc.js": sloppy, "size.ts": "export const size: number = '1';\n"})
    assert "no-debugger" in said and "size.ts:1: error TS2322" in said
    assert "calc.js: is not formatted" in said
    assert (project.root / "calc.js").read_text() == sloppy


def test_a_runner_with_no_report_is_judged_by_its_exit_code(adopter):
    check = "require('assert').equal(require('./calc').double(2), 4);\n"
    files = {"package.json": package({"test": "node check.js"}), "check.js": check}
    project = adopter({**files, "calc.js": DOUBLE})
    assert "a deleted or skipped test goes unseen" in project.init()
    assert project.gates["tests"] == {"run": "npm test", "exit_code_only": True}
    assert project.verdict({"calc.js": BROKEN}).startswith("failed")


def workspace(manager):
    """`app` imports `lib` as its build; `other` imports nothing."""
    built = {"build": "mkdir -p dist && cp calc.js dist/"}
    test = "require('node:test')('{}', () => require('assert').equal({}, 4));\n"
    version = "*" if manager == "npm" else "workspace:*"
    return {
        "package.json": package({}, workspaces=["packages/*"], private=True),
        "packages/lib/package.json": package(built, name="lib", main="dist/calc.js"),
        "packages/lib/calc.js": DOUBLE,
        "packages/app/package.json": package(
            {"test": "node --test"}, name="app", dependencies={"lib": version}
        ),
        "packages/app/a.test.js": test.format("uses lib", "require('lib').double(2)"),
        "packages/other/package.json": package({"test": "node --test"}, name="other"),
        "packages/other/a.test.js": test.format("alone", "4"),
        **({"pnpm-workspace.yaml": "packages: [packages/*]\n"} if manager == "pnpm" else {}),
    }


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn"])
def test_a_change_runs_the_suites_of_the_members_that_depend_on_it(adopter, monkeypatch, manager):
    monkeypatch.setenv("YARN_ENABLE_IMMUTABLE_INSTALLS", "false")
    project = adopter(workspace(manager))
    project.shell(f"{manager} install")
    assert (project.root / ".pnp.cjs").exists() == (manager == "yarn")
    monkeypatch.chdir("packages/other")
    assert project.init().count("works: 1 test passed") == 2
    assert "packages/lib/**" not in project.gates["tests.packages-other"]["paths"]
    said = project.verdict({"packages/lib/calc.js": BROKEN})
    assert "1 test failed" in said and "uses lib" in said


def recursive(runner, test):
    """A pnpm workspace whose script runs whole. `app` depends on `lib`, so it comes second."""
    wanted = {"lib": "workspace:*"}
    return {
        "package.json": package({"pretest": "true", "test": "pnpm -r test"}),
        "pnpm-workspace.yaml": "packages: [lib, app]\n",
        "lib/package.json": package({"test": runner}, name="lib"),
        "app/package.json": package({"test": runner}, name="app", dependencies=wanted),
        **{f"{name}/calc.js": DOUBLE for name in ("lib", "app")},
        **{f"{name}/test/calc.test.js": test.replace("doubles", name) for name in ("lib", "app")},
    }


def test_g10_one_members_old_failure_does_not_hide_the_next_member(adopter, monkeypatch):
    monkeypatch.setenv("STAGE", "test")
    project = adopter({**recursive("node --test", NODE), "lib/calc.js": BROKEN})
    assert "1 test passed, with coverage; 1 failed" in project.init()
    assert "1 test failed" in project.verdict({"app/calc.js": BROKEN})


def orchestrated(script, settings):
    """An npm workspace in which `lib` already fails, and is tested before `app`."""
    top = {"name": "all", "workspaces": ["lib", "app"], "packageManager": "npm@10.8.2"}
    files = recursive("node --test", NODE)
    del files["pnpm-workspace.yaml"]
    return {
        **files,
        ".gitignore": "node_modules\n.nx\n",
        "package.json": package({"test": script}, **top),
        "app/package.json": package({"test": "node --test"}, name="app", dependencies={"lib": "*"}),
        "lib/calc.js": BROKEN,
        **{name: json.dumps(value) for name, value in settings.items()},
    }


@pytest.mark.parametrize(
    ("script", "settings"),
    [
        ("turbo run test", {"turbo.json": {"tasks": {"test": {"dependsOn": ["^test"]}}}}),
        ("nx run-many -t test", {"nx.json": {"targetDefaults": {"test": {"cache": True}}}}),
    ],
    ids=["turbo", "nx"],
)
def test_g10_an_orchestrator_tests_each_member_afresh(orchestrator, script, settings):
    project = orchestrator(script, settings)
    assert "1 test passed, with coverage; 1 failed, which blocks no run" in project.init()
    assert "1 test passed; 1 failed before the run too" in project.verdict({"notes.txt": "a\n"})
    assert "1 test failed" in project.verdict({"app/calc.js": BROKEN})


def test_g10_members_tests_with_one_name_are_told_apart(orchestrator):
    project = orchestrator("turbo run test", {"turbo.json": {"tasks": {"test": {}}}})
    for name in ("lib", "app"):
        manifest = json.loads((project.root / name / "package.json").read_text())
        manifest["scripts"]["test"] = "vitest run"
        project.write(
            {f"{name}/package.json": json.dumps(manifest), f"{name}/test/calc.test.js": VITEST}
        )
    assert "lib/test/calc.test.js::doubles" in project.init()
    said = project.verdict({"lib/calc.js": DOUBLE, "app/calc.js": BROKEN})
    assert "1 test failed" in said and "app/test/calc.test.js::doubles" in said


def test_g10_an_old_finding_does_not_hide_the_next_linter_of_a_script(adopter):
    scripts = {
        "test": "node --test",
        "lint": "eslint old.js && npm run types",
        "types": "tsc --noEmit",
    }
    project = adopter(
        {
            "package.json": package(scripts, "eslint", "typescript"),
            "eslint.config.mjs": "export default [{rules: {'no-debugger': 'error'}}];\n",
            "tsconfig.json": json.dumps(TSCONFIG),
            "old.js": "debugger;\n",
            "size.ts": "export const size: number = 1;\n",
        }
    ).link_modules()
    project.init()
    said = project.verdict({"size.ts": "export const size: number = 2;\n"})
    assert "no new finding; 1 from before the run" in said
    said = project.verdict({"size.ts": "export const size: number = '1';\n"})
    assert "1 new finding" in said and "size.ts:1: error TS2322" in said


def test_g10_a_member_that_nx_leaves_out_does_not_pass(orchestrator):
    in_order = {"nx.json": {"targetDefaults": {"test": {"dependsOn": ["^test"]}}}}
    project = orchestrator("nx run-many -t test", in_order)
    project.write({"lib/a.test.js": "require('node:test')('passes', () => {});\n"})
    assert "keeps the later suites from running" in project.init()
    assert "an old failure keeps the later suites" in project.verdict({"app/calc.js": BROKEN})


def test_g11_a_person_may_accept_what_an_old_failure_keeps_from_running(adopter, monkeypatch):
    monkeypatch.setenv("STAGE", "test")
    scripts = {"test": "npm run unit", "unit": "node --test", "posttest": "node smoke.js"}
    old = "require('node:test')('old', () => { throw 1; });\n"
    files = {"calc.js": DOUBLE, "test/calc.test.js": NODE, "test/old.test.js": old}
    project = adopter({"package.json": package(scripts), "smoke.js": "process.exit(3);\n", **files})
    assert "keeps `node smoke.js` from running" in project.init()
    said = project.verdict({"calc.js": DOUBLE.replace("2 * x", "x + x")})
    assert said.startswith("failed") and "already failing: old" in said
    project.approve()
    assert project.verdict({"calc.js": DOUBLE.replace("2 * x", "x * 2")}).startswith("passed")
    ok(project.agent.mode("set", name="review"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))
    ok(project.agent.mode("clear"))
    project.commit()
    (seal,) = (project.root / ".modegate/seals").iterdir()
    verified = cli("verify", "--seal", str(seal), "--rerun")
    assert verified.code == 0 and "`node smoke.js` (never run" in verified.out


@pytest.mark.parametrize("scripts", [{}, {"test": "bun test"}])
def test_buns_own_runner_gives_both_reports(adopter, monkeypatch, scripts):
    need(monkeypatch, "bun")
    monkeypatch.setenv("STAGE", "test")
    files = {"calc.js": DOUBLE, "test/calc.test.js": NODE.replace("node:test", "bun:test")}
    project = adopter({"package.json": package(scripts), **files})
    assert "works: 1 test passed, with coverage" in project.init()
    assert "1 test failed" in project.verdict({"calc.js": BROKEN})


def test_a_coverage_tool_that_writes_nothing_is_done_without(adopter):
    files = {"package.json": package({"test": "node c8.js && node --test"}), "c8.js": ""}
    project = adopter({**files, "a.test.js": "require('node:test')('passes', () => {});\n"})
    assert "works: 1 test passed" in project.init()
    assert "skip" in project.gates["coverage"]
