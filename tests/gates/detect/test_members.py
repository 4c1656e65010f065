"""What is guessed from a project's files alone."""

import pytest

from orchestrator.gates.adoption.project import detect
from orchestrator.gates.adoption.trial import Outcome
from orchestrator.gates.detect.scripts import Scripts
from orchestrator.gates.read_only import rewrites
from tests.support.adoption import package
from tests.support.gates import Repo

GO = "module example.com/{}\n\ngo 1.22\n"
CRATE = '[package]\nname = "{}"\nversion = "0.1.0"\n'
RUST_TEST = "#[test]\nfn works() {}\n"


@pytest.fixture
def guess(tmp_path):
    return lambda files, **options: detect(Repo(tmp_path, files).root, **options)


@pytest.mark.parametrize(
    ("scripts", "checks"),
    [
        (
            {"lint": "eslint .", "lint:fix": "eslint --fix .", "test:types": "tsc"},
            ["lint", "test:types"],
        ),
        ({"lint": "run-s lint:*", "lint:js": "eslint .", "lint:css": "stylelint ."}, ["lint"]),
        ({"lint": "pnpm run /^lint:/", "lint:js": "eslint --fix ."}, []),
        ({"prelint": "prettier -w .", "lint": "eslint ."}, []),
        ({"format": "node format.js", "format:check": "prettier -c ."}, ["format:check"]),
        ({"check": "npm run lint && npm test", "lint": "biome ci", "test": "vitest"}, ["lint"]),
        ({"typecheck": "tsc --noEmit", "checkTypes": "tsc --noEmit"}, ["typecheck"]),
        ({"lint": "eslint .", "check": "npm run lint", "build:types": "tsc"}, ["check"]),
        ({"lint": "pnpm -r lint", "types": "tsc --watch", "bad": 1}, ["lint"]),
    ],
)
def test_only_scripts_that_check_and_never_write_are_adopted(scripts, checks):
    assert Scripts(scripts).checks() == checks


@pytest.mark.parametrize(
    ("files", "start"),
    [
        ({"pnpm-lock.yaml": ""}, "pnpm run test --ci"),
        ({"yarn.lock": ""}, "yarn test --ci"),
        ({"bun.lock": ""}, "bun run test --ci"),
        ({}, "npm test -- --ci"),
        ({"package.json": package({"test": "jest"}, packageManager="yarn@4.1.0")}, "yarn test"),
    ],
)
def test_a_script_is_called_through_its_package_manager(guess, files, start):
    found = guess({"package.json": "\ufeff" + package({"test": "jest"}), **files})
    assert found.gates["tests"]["run"].startswith(start)


def test_a_workspace_script_that_does_more_than_recurse_runs_whole(guess):
    scripts = {"test": "npm run build && npm test --workspaces", "build": "tsc -b"}
    files = {f"packages/{name}/package.json": package({"test": "jest"}) for name in "ab"}
    gates = guess({**files, "package.json": package(scripts, workspaces=["packages/*"])}).gates
    assert gates["tests"]["run"] == "npm test" and "cwd" not in gates["tests"]


def test_paths_have_what_a_member_needs_at_any_depth_and_what_all_share(guess):
    def member(name, *wants):
        return {f"packages/{name}/package.json": package({"test": "jest"}, *wants, name=name)}

    top = package({"test": "pnpm -r test"})
    files = {"package.json": top, "pnpm-workspace.yaml": "packages: [packages/*, '!packages/old']"}
    files |= {
        "README.md": "",
        "shared/rates.js": "",
        "examples/a/package.json": package({"test": "jest"}),
    }
    gates = guess(
        files | member("a", "b") | member("b", "c") | member("c", "a") | member("d")
    ).gates
    assert [name for name in gates if "tests" in name] == [f"tests.packages-{n}" for n in "abcd"]
    shared = ["package.json", "pnpm-workspace.yaml", "shared/**"]
    assert gates["tests.packages-a"]["paths"] == [*(f"packages/{n}/**" for n in "abc"), *shared]
    assert gates["tests.packages-d"]["paths"] == ["packages/d/**", *shared]


def test_a_go_workspace_needs_no_require_for_a_dependency(guess):
    files = {f"{name}/go.mod": GO.format(name) for name in ("app", "lib", "library")}
    files |= {"lib/a_test.go": "", "app/a_test.go": 'import "example.com/lib/sums"', "go.work": ""}
    gates = guess(files).gates
    assert gates["tests.app"]["paths"] == ["app/**", "lib/**", "go.work"]
    assert gates["tests.lib"]["paths"] == ["lib/**", "go.work"]


def test_a_crate_needs_those_that_it_names_by_path_or_through_its_workspace(guess):
    top = '[workspace]\nmembers = ["crates/*"]\n[workspace.dependencies]\nb.path = "crates/b"\n'
    needs = {"a": "[dependencies]\nb.workspace = true", "b": '[dev-dependencies]\nc.path = "../c"'}
    files = {f"crates/{n}/Cargo.toml": CRATE.format(n) + needs.get(n, "") for n in "abc"}
    gates = guess(
        {"Cargo.toml": top, **files, **{f"crates/{n}/src/lib.rs": RUST_TEST for n in "ac"}}
    ).gates
    assert gates["tests.crates-a"]["paths"] == [*(f"crates/{n}/**" for n in "abc"), "Cargo.toml"]
    assert "tests.crates-b" not in gates


def test_plain_folders_in_several_languages_each_get_a_suite(guess):
    files = {
        "pyproject.toml": "",
        "tests/test_a.py": "",
        "jobs/requirements.txt": "-e ../lib\n",
        "jobs/test_b.py": "",
        "lib/setup.py": "",
        "web app/package.json": package({"test": "jest"}),
        "tests/fixtures/go.mod": "",
    }
    gates = guess(files).gates
    assert [n for n in gates if "tests" in n] == ["tests.python", "tests.jobs", "tests.web-app"]
    assert "--ignore=jobs" in gates["tests.python"]["run"] and "paths" not in gates["tests.python"]
    assert gates["tests.jobs"]["paths"] == ["jobs/**", "lib/**"]
    assert gates["tests.web-app"]["cwd"] == "web app"


def test_an_example_is_a_member_for_a_person_who_is_in_it(guess):
    found = guess({"examples/a/go.mod": GO.format("a")}, here="examples/a/cmd")
    assert found.gates["tests"]["cwd"] == "examples/a" and "paths" not in found.gates["tests"]


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"README.md": ""}, "found no project in Python"),
        ({"package.json": "{,"}, "package.json cannot be read"),
        ({"pyproject.toml": "[a"}, "pyproject.toml cannot be read"),
        ({"package.json": '{"scripts": [], "workspaces": 1}'}, "to turn sast on"),
        ({"package.json": package({"test": "vitest"})}, "to turn coverage on"),
        (
            {"pyproject.toml": "tool = 1\nproject = 2", "pyrightconfig.json": ""},
            "pyright is left out",
        ),
    ],
)
def test_what_cannot_be_set_up_is_said(guess, files, note):
    assert note in "\n".join(guess(files).notes)


def test_only_the_member_that_lacks_pytest_cov_is_left_out_of_coverage(guess):
    def member(name, *packages):
        groups = f"[dependency-groups]\ndev = {['pytest', *packages]}\n"
        files = {"pyproject.toml": groups, "uv.lock": "", "src/a/b.py": "", "test_a.py": ""}
        return {f"{name}/{path}": text for path, text in files.items()}

    gates = guess(member("api", "pytest-cov") | member("jobs")).gates
    assert gates["coverage"] == {"exclude": ["jobs/*.py", "jobs/src/**/*.py"]}


def test_a_task_that_only_checks_is_not_taken_for_its_neighbour_that_fixes(tmp_path):
    tasks = 'fix = "ruff check --fix"\n"ci:lint" = "ruff check"\nall = [{ref = "fix"}]\n'
    settings = f"[tool.poe.tasks]\n{tasks}[dependency-groups]\ndev = ['poethepoet']\n"
    repo = Repo(tmp_path, {"pyproject.toml": settings, "uv.lock": ""})
    found = detect(repo.root, lambda spec: Outcome("works"))
    assert found.gates["lint.ci-lint"] == {"run": "uv run poe ci:lint"}
    verdicts = [rewrites(repo.context(), f"poe {task}", ".") for task in ("ci:lint", "fix", "all")]
    assert verdicts == [False, True, True]


@pytest.mark.parametrize(
    ("files", "runner"),
    [
        ({"a.py": "", "test_a.py": ""}, "pytest"),
        ({"a.test.js": ""}, "node --test"),
        ({"a.py": "", "b.py": "", "a.js": ""}, "pytest"),
    ],
)
def test_a_manifest_that_is_only_for_tools_gets_no_suite(guess, files, runner):
    gates = guess({"package.json": "{}", "requirements.txt": "", **files}).gates
    assert runner in gates["tests"]["run"]


@pytest.mark.parametrize(
    ("entry", "is_built"),
    [
        ({"main": "dist/index"}, True),
        ({"exports": {"./*": {"import": "./dist/*.js"}}}, True),
        ({"exports": {".": {"import": "./src/index.ts"}}}, False),
    ],
)
def test_a_member_is_tested_beside_the_workspace_and_after_what_it_imports(guess, entry, is_built):
    files = {
        "package.json": package({"test": "jest e2e"}, workspaces=["*"]),
        "app/package.json": package({"test": "jest"}, "lib"),
        "lib/package.json": package({"build": "tsc"}, name="lib", **entry),
        "lib/src/index.ts": "",
    }
    gates = guess(files).gates
    assert gates["tests.node"]["run"].startswith("npm test")
    assert gates["tests.app"]["run"].startswith("(cd ../lib && npm run build) && ") == is_built


@pytest.mark.parametrize(("tests", "is_skipped"), [("works", True), ("cannot run", False)])
def test_a_script_that_no_change_could_pass_is_skipped_once_the_tests_run(guess, tests, is_skipped):
    outcomes = {"tests": Outcome(tests), "lint": Outcome("runs", "exited with 1", ("No script",))}
    files = {"package.json": package({"test": "jest", "lint": "gone"})}
    found = guess(files, attempt=lambda spec: outcomes[spec["kind"]])
    assert ("skip" in found.gates["lint.lint"]) == is_skipped


@pytest.mark.parametrize(
    ("scripts", "test", "is_built"),
    [
        ({"test": "jest"}, "import a from '../dist/index.js'", True),
        ({"test": "jest"}, "const a = require('lib')", True),
        ({"test": "jest"}, "spawn('node', ['dist/cli.js'])", True),
        ({"test": "node --test dist/"}, "", True),
        ({"test": "jest"}, "import a from '../src/a'; import b from 'other/dist/b'", False),
        ({"test": "jest", "pretest": "npm run build"}, "import a from '../dist'", False),
        ({"test": "tsc && jest"}, "import a from '../dist'", False),
    ],
)
def test_g10_tests_of_a_packages_own_build_come_after_that_build(guess, scripts, test, is_built):
    manifest = package({"build": "tsc", **scripts}, name="lib", main="dist/index.js")
    gates = guess({"package.json": manifest, "src/a.ts": "", "test/a.test.js": test}).gates
    assert gates["tests"]["run"].startswith("npm run build && npm test") == is_built


def test_a_workspace_script_measures_coverage_only_if_its_members_runner_can(guess):
    top = package({"pretest": "tsc", "test": "npm test --workspaces"}, workspaces=["a"])
    gates = guess({"package.json": top, "a/package.json": package({"test": "vitest"})}).gates
    assert gates["coverage"] == {"skip": "the project has no @vitest/coverage-v8"}


def test_a_folder_of_scripts_with_a_requirements_file_is_no_member(guess):
    files = {"pyproject.toml": "[tool.ruff]", "tests/test_a.py": "", "scripts/a.py": ""}
    found = guess(
        {**files, "scripts/requirements.txt": "ruff\n"}, attempt=lambda _: Outcome("works")
    )
    assert [name for name in found.gates if "lint" in name] == ["lint.ruff"]
