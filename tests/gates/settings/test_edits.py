"""Which edits count as edits to a tool's settings."""

import json

import pytest

from orchestrator.gates.settings.edits import SettingsEdits
from orchestrator.gates.settings.tools import COVERAGE, LINTERS, SCANNERS
from tests.support.gates import Repo

PYPROJECT = """\
[project]
version = "1"
[tool.ruff]
extend = "shared.toml"
lint.select = ["E", "F"]
[tool.pytest.ini_options]
addopts = "-q --cov-fail-under 90"
"""
SCRIPTS = {"lint": "npm run lint:js", "lint:js": "eslint .", "start": "node app.js"}
MAKEFILE = "lint: style\n\t@sh ci/lint.sh\nstyle:\n\tflake8\nserve:\n\tpython app.py\n"
FILES = {
    "pyproject.toml": PYPROJECT,
    "shared.toml": "line-length = 80\n",
    "setup.cfg": "[metadata]\nname = a\n[flake8]\nignore = E1\n",
    "package.json": json.dumps({"version": "1", "scripts": SCRIPTS}),
    "eslint.config.js": "import rules from './rules.js';\nexport default [rules];\n",
    "rules.js": "export default {};\n",
    "biome.jsonc": '{"linter": {"enabled": true}}',
    "Makefile": MAKEFILE,
    "ci/lint.sh": "ruff check .\n",
    "rules/taint.yaml": "rules: [a]\n",
    "app.py": "x = 1\n",
    "app.js": "f();\n",
}


def swapped(path, old, new):
    assert old in FILES[path]
    return {path: FILES[path].replace(old, new)}


@pytest.fixture(scope="module")
def shared_repo(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("settings"), FILES)


@pytest.fixture
def edited(shared_repo):
    def edited(command, edits, tools=(*LINTERS, *SCANNERS, *COVERAGE)):
        shared_repo.write(edits)
        try:
            found = SettingsEdits(shared_repo.context(), command, tools)
            return [*found.lines, *found.ignored(), *found.comments()]
        finally:
            shared_repo.write({path: FILES.get(path) for path in edits})

    return edited


@pytest.mark.parametrize(
    ("command", "edits", "shown"),
    [
        ("ruff check", swapped("pyproject.toml", ', "F"', ""), '- tool.ruff.lint.select = "F"'),
        ("ruff check", {"pkg/ruff.toml": ""}, "pkg/ruff.toml: + (this file)"),
        ("ruff check", {"pkg/pyproject.toml": "[tool.ruff]"}, "+ tool.ruff = {}"),
        ("ruff check", {"shared.toml": "line-length = 300"}, "+ line-length = 300"),
        ("ruff check", {".gitignore": "app.py", "app.py": "y = 1"}, "app.py: matched by"),
        ("ruff check", {"app.py": "import os  # noqa"}, "app.py: + import os  # noqa"),
        ("ruff check", {"app.py": "# ruff: noqa: F401"}, "app.py: + # ruff: noqa: F401"),
        ("flake8", swapped("setup.cfg", "E1", "E1\n  F"), '+ flake8.ignore = "F"'),
        (
            "pytest",
            swapped("pyproject.toml", "90", "9"),
            "+ pytest's addopts has --cov-fail-under 9",
        ),
        ("pytest", {"tox.ini": "[coverage:report]\nfail_under = 1"}, "coverage:report.fail_under"),
        ("npm run lint", swapped("package.json", "eslint .", "true"), '+ scripts.lint:js = "true"'),
        ("npm run lint", {"rules.js": "export default {rules: {}};"}, "rules.js: + export"),
        ("npm run lint", {"web/.eslintignore": "*.js"}, "web/.eslintignore: + *.js"),
        ("npm run lint", {"app.js": "/* eslint-disable */"}, "app.js: + /* eslint-disable */"),
        ("npx biome lint", {"biome.jsonc": None}, "biome.jsonc: - linter.enabled = true"),
        ("npx biome lint", {"app.js": "// biome-ignore lint: x"}, "app.js: + // biome-ignore"),
        ("npx jest", {"package.json": '{"jest": {"roots": ["a"]}}'}, '+ jest.roots = "a"'),
        ("make lint", swapped("Makefile", "flake8", "true"), "Makefile: + true"),
        ("make lint", {"ci/lint.sh": "ruff check ci"}, "ci/lint.sh: + ruff check ci"),
        ("semgrep --config rules", {"rules/taint.yaml": None}, '- rules = "a"'),
        ("unheard-of", {".flake8": "not ini"}, ".flake8: + not ini"),
    ],
)
def test_g10_an_edit_to_what_a_tool_reads_is_found(edited, command, edits, shown):
    assert shown in "\n".join(edited(command, edits))


@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("ruff check; pytest", swapped("pyproject.toml", '"1"', '"2"\ndependencies = ["a"]')),
        ("ruff check", swapped("pyproject.toml", '["E", "F"]', "[\n  'E',  # style\n  'F',\n]")),
        ("ruff check app.py", {"app.py": "import os  # noqa: F401", "a.md": "Use `# noqa`"}),
        ("ruff check", {"eslint.config.js": None, ".gitignore": "dist/"}),
        ("ruff check --isolated", {"ruff.toml": ""}),
        ("pytest", swapped("pyproject.toml", "-q", "-ra")),
        ("flake8", swapped("setup.cfg", "name = a", "name = b")),
        ("npm run lint", {**swapped("package.json", "node app", "node ./app"), "app.js": ""}),
        ("biome ci", {"biome.jsonc": '{\n  // On\n  "linter": {"enabled": true,},\n}'}),
        ("make lint", {**swapped("Makefile", "python", "python3"), "app.py": ""}),
    ],
)
def test_g11_other_edits_ask_nobody(edited, command, edits):
    assert edited(command, edits) == []
