"""Where each tool keeps its settings, and the comments that silence it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

# Files that hold many things. Only a tool's own part of one counts.
SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml")


@dataclass(frozen=True)
class Tool:
    """`programs`, `files` and `keys` each hold words, with spaces between them."""

    programs: str  # regular expressions
    files: str  # patterns of file names, in any folder
    keys: str = ""  # its tables, sections and keys in the SHARED files
    silenced_by: str = ""  # a regular expression

    def owns(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        return any(fnmatchcase(name, pattern) for pattern in self.files.split())

    def is_called_in(self, text: str) -> bool:
        programs = "|".join(self.programs.split())
        return bool(re.search(rf"(?<![\w.-])(?:{programs})(?![\w/-]|\.(?!c?js\b))", text))


def called_in(text: str, tools: Sequence[Tool]) -> list[Tool]:
    """The tools that a command calls. One that names none of them may call any."""
    return [tool for tool in tools if tool.is_called_in(text)] or list(tools)


# A `noqa` or `type: ignore` that names its rules and covers one line is left to the reviewer.
_NOQA = r"(?i:#\s*noqa(?!:\s*[a-z]+\d)|#\s*(?:ruff|flake8)\s*:\s*(?:noqa|disable|file-ignore))"
_TYPE_IGNORE = r"#\s*(?:type:\s*ignore(?!\[)|mypy:|pyright:)"

RUFF = Tool("ruff", "ruff.toml .ruff.toml .ignore", "tool.ruff", f"{_NOQA}|# *fmt: *(?:off|skip)")
_ESLINT = Tool(
    "eslint standard xo next.lint",
    "eslint.config.* .eslintrc* .eslintignore eslint-suppressions.json",
    "eslintConfig eslintIgnore standard xo",
    r"(?://|/\*)\s*eslint(?:-disable|\s+[\w@/-]+\s*:)",
)
_GOLANGCI = Tool("golangci-lint", ".golangci.*", "", r"//\s*nolint")

LINTERS = (
    RUFF,
    _ESLINT,
    _GOLANGCI,
    Tool("flake8 pycodestyle", ".flake8 .pycodestyle", "flake8 tool.flake8 pycodestyle", _NOQA),
    Tool("pylint", "pylintrc* .pylintrc*", "pylint tool.pylint", r"#\s*pylint:\s*(?:disable|skip)"),
    Tool("mypy", "mypy.ini .mypy.ini", "mypy tool.mypy", _TYPE_IGNORE),
    Tool(
        "pyright basedpyright", "pyrightconfig.json", "tool.pyright tool.basedpyright", _TYPE_IGNORE
    ),
    Tool("black", "", "tool.black", r"#\s*fmt:\s*(?:off|skip)"),
    Tool("isort", ".isort.cfg", "isort tool.isort", r"#\s*isort:\s*(?:off|skip)"),
    Tool("biome", "biome.json* .biome.json*", "", r"(?://|/\*)\s*biome-ignore"),
    Tool("oxlint", ".oxlintrc* oxlint.config.* .eslintignore", "", r"(?:ox|es)lint-disable"),
    Tool("prettier", ".prettier* prettier.config.*", "prettier", r"(?://|/\*)\s*prettier-ignore"),
    Tool("tsc vue-tsc", "tsconfig*.json jsconfig.json", "", r"@ts-(?:ignore|nocheck|expect-error)"),
    Tool("stylelint", ".stylelint* stylelint.config.*", "stylelint", r"/\*\s*stylelint-disable"),
    Tool("staticcheck", "staticcheck.conf", "", r"//\s*lint:(?:file-)?ignore"),
    Tool("vet gofmt", ""),
    Tool(
        "cargo rustfmt",
        "clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml",
        "lints workspace.lints",
        r"#!?\[(?:allow|expect)\(",
    ),
    Tool("rubocop", ".rubocop*", "", r"#\s*rubocop:\s*(?:disable|todo)"),
    Tool("shellcheck", ".shellcheckrc shellcheckrc", "", r"#\s*shellcheck\s+disable"),
    Tool("yamllint", ".yamllint*", "", r"#\s*yamllint\s+disable"),
    Tool("markdownlint markdownlint-cli2", ".markdownlint*", "", r"<!--\s*markdownlint-disable"),
)

SCANNERS = (
    RUFF,
    _ESLINT,
    _GOLANGCI,
    Tool("bandit", ".bandit bandit.y*ml .bandit.y*ml", "bandit tool.bandit"),
    Tool("semgrep opengrep", ".semgrepignore .semgrep.y*ml"),
)

COVERAGE = (
    Tool(
        "pytest coverage.(?:run|xml|lcov)",
        ".coveragerc*",
        "coverage tool.coverage",
        # Lines that a comment leaves out of the report count as not run. Branches leave no trace.
        r"(?i:#\s*pragma:?\s*no\s*branch)",
    ),
    Tool("jest react-scripts", "jest.config.*", "jest"),
    Tool("vitest", "vitest.config.* vitest.workspace.* vite.config.*"),
    Tool("c8 nyc", ".c8rc* .nycrc* nyc.config.*", "c8 nyc"),
    Tool("--experimental-test-coverage", "node.config.json"),
    Tool("go cargo", "tarpaulin.toml .tarpaulin.toml"),
)

ADVISORIES = (Tool("osv-scanner", "osv-scanner.toml"),)

# Programs that run commands which the project wrote down. The first two read rules with recipes.
MAKERS = (Tool("make", "Makefile makefile GNUmakefile *.mk"), Tool("just", "[jJ]ustfile .justfile"))
TASK_RUNNERS = (
    Tool("task", "Taskfile.y*ml"),
    Tool("nox", "noxfile.py"),
    Tool("tox", "tox.toml", "tox testenv tool.tox"),
    Tool("pre-commit", ".pre-commit-config.yaml"),
    Tool("poe pdm hatch", "hatch.toml", "tool.poe tool.pdm.scripts tool.hatch.envs"),
)
