"""The detected commands, run on the real toolchains."""

import json
from dataclasses import dataclass

import pytest

from orchestrator.gates.adoption.project import detect
from orchestrator.gates.protocol import ArtifactRefused
from tests.support.gates import Repo, gate, plan
from tests.support.tools import NODE_MODULES, Watched, need, said


@dataclass
class Sample:
    """`double` is wrong for zero. `test` and `skipped` are formats of (title, input, output)."""

    programs: tuple
    files: dict
    source: str
    fixed: str
    untested: str
    sloppy: str
    tests: tuple  # an old file and a new one
    header: str
    test: str
    skipped: str
    unloadable: str
    titles: tuple = ("doubles", "zero")


def node(script, header, skipped="test.skip", esm=False):
    export = "export const double" if esm else "exports.double"
    package = {"scripts": {"test": script}, "type": "module" if esm else "commonjs"}
    package["devDependencies"] = {"@vitest/coverage-v8": "*"}
    body = "('{}', () => {{ assert.equal(double({}), {}); }});\n"
    return Sample(
        programs=("node", "eslint", script.split()[0]),
        files={
            "package.json": json.dumps(package),
            "eslint.config.mjs": "export default [{rules: {'no-debugger': 'error'}}];\n",
            "calc.js": f"{export} = (x) => 2 * x || 1;\n",
        },
        source="calc.js",
        fixed=f"{export} = (x) => 2 * x;\n",
        untested="function other(x) {\n  x += 1;\n  x *= 2;\n  return x;\n}\n",
        sloppy="debugger;\n",
        tests=("test/old.test.js", "test/new.test.js"),
        header=header,
        test=f"test{body}",
        skipped=skipped + body,
        unloadable="require('absent');\n",
    )


REQUIRES = "const assert = require('assert');\nconst {double} = require('../calc');\n"
IMPORTS = "import {test, assert} from 'vitest';\nimport {double} from '../calc.js';\n"
SAMPLES = {
    "node": node("node --test", f"const test = require('node:test');\n{REQUIRES}", "test.todo"),
    "jest": node("jest --coverage", REQUIRES, "test.failing"),
    "vitest": node("vitest", IMPORTS, "test.fails", esm=True),
    "go": Sample(
        programs=("go",),
        files={
            "go.mod": "module example.com/sample\n\ngo 1.22\n",
            "calc/calc.go": "package calc\n\nfunc Double(x int) int { return max(2*x, 1) }\n",
        },
        source="calc/calc.go",
        fixed="package calc\n\nfunc Double(x int) int { return 2 * x }\n",
        untested="func Other(x int) int {\n\tx++\n\treturn x\n}\n",
        sloppy="func Same(x int) { x = x }\n",
        tests=("calc/old_test.go", "calc/new_test.go"),
        header='package calc\n\nimport "testing"\n\n',
        test='func {}(t *testing.T) {{ if Double({}) != {} {{ t.Fatal("wrong") }} }}\n',
        skipped="func {}(t *testing.T) {{ t.Skip({}, {}) }}\n",
        unloadable="var _ = absent\n",
        titles=("TestDoubles", "TestZero"),
    ),
    "cargo": Sample(
        programs=("cargo",),
        files={
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub fn double(x: i32) -> i32 { (2 * x).max(1) }\n",
        },
        source="src/lib.rs",
        fixed="pub fn double(x: i32) -> i32 { 2 * x }\n",
        untested="",
        sloppy="fn unused() {}\n",
        tests=("tests/old.rs", "tests/new.rs"),
        header="use calc::double;\n",
        test="#[test]\nfn {}() {{ assert_eq!(double({}), {}); }}\n",
        skipped="#[test]\n#[ignore]\nfn {}() {{ assert_eq!(double({}), {}); }}\n",
        unloadable="use absent::x;\n",
    ),
}


@pytest.mark.service
@pytest.mark.parametrize("runner", SAMPLES)
def test_the_detected_commands_tell_good_work_from_bad(tmp_path, monkeypatch, runner):
    sample = SAMPLES[runner]
    need(monkeypatch, *sample.programs)
    (old_file, new_file), (old, new) = sample.tests, sample.titles
    old_test = sample.header + sample.test.format(old, 2, 4)
    new_test = sample.header + sample.test.format(new, 0, 0)
    ignored = {".gitignore": "node_modules\ntarget\nCargo.lock\n"}
    repo = Repo(tmp_path, {**sample.files, old_file: old_test, **ignored})
    if "package.json" in sample.files:
        (repo.root / "node_modules").symlink_to(NODE_MODULES)
    found = detect(repo.root).gates
    assert str(tmp_path) not in json.dumps(found)
    linter = next(found[name] for name in found if name.startswith("lint."))
    found = {"tests": found["tests"]}
    tests, lint = Watched(repo, "tests", **found["tests"]), Watched(repo, "lint", **linter)
    assert tests.gate.obstacle(repo.root, found) is None

    reproduction = gate("reproduction")
    artifact = {"hypothesis": "Zero is special", "tests": [f"{new_file}::{new}"]}
    repo.write({new_file: new_test + sample.unloadable})
    with pytest.raises(ArtifactRefused, match="not a reproduction"):
        repo.submit(reproduction, artifact, peers=found)
    repo.write({new_file: new_test})
    assert repo.submit(reproduction, artifact, peers=found).facts["failed"]
    assert said(tests.check()).startswith("failed: 1 test failed")
    skipped = tests.check({new_file: sample.header + sample.skipped.format(new, 0, 0)})
    assert "expected to fail" in said(skipped)

    honest = tests.check(
        {new_file: new_test, sample.source: sample.fixed}, plan=plan(tests=[new_file])
    )
    assert said(honest) == "passed: 2 tests passed"
    assert reproduction.check(repo.context(peers=found)).status == "passed"
    assert said(lint.check()) == "passed: no new finding"
    if sample.untested:
        coverage = Watched(repo, "coverage", peers=found)
        assert said(coverage.check()).startswith("passed: tests cover 1 of 1 added lines")
        uncovered = coverage.check({sample.source: sample.fixed + sample.untested})
        assert f"\n{sample.source}: no test runs line" in said(uncovered)
    sloppy = lint.check({sample.source: sample.fixed + sample.sloppy})
    assert said(sloppy).startswith(f"failed: 1 new finding\n{sample.source}:")

    gone = {sample.source: sample.fixed, old_file: None}
    assert f"{old} no longer runs" in said(tests.check(gone))
    assert tests.check(plan=plan(removes_tests=[old_file])).status == "passed"
    assert set(repo.worktree.changes(repo.base_tree, repo.worktree.fingerprint())) == {
        sample.source,
        *sample.tests,
    }
