"""Tells from a command, and the scripts that it calls, whether it leaves the files alone."""

import re

from orchestrator.gates.protocol import Context
from orchestrator.gates.settings.reading import Settings
from orchestrator.gates.settings.tools import LINTERS

_REWRITES = re.compile(
    r"\s(--fix(?![\w-])|--write\b|--apply\b)|\b(pre-commit|prek|lint-staged|lefthook)\b"
    r"|\b(gofmt|gofumpt|goimports|shfmt|prettier)\b[^;&|\n]*\s-\w*w\b"
    r"|\b(black|isort|ruff format|rustfmt|cargo fmt|go fmt)\b(?![^;&|\n]*--(check|diff))"
)
_LAUNCHER = (
    r"(?:\w+=\S*\s+)*(?:(?:(?:uv|poetry|pdm|pipenv) run|uvx|npx|pnpm(?: exec)?|yarn)(?: --?\S+)* )?"
    r"(?:(?:'[^']*'|\S*python[\d.]*) -I?m )?(?:\S*/)?"
)
_CHECKERS = (
    r"ruff (?:check|format)|flake8|pyflakes|pycodestyle|pylint|mypy|(?:based)?pyright|ty check"
    r"|black|isort|bandit|semgrep|eslint|oxlint|prettier|stylelint|biome (?:lint|check|ci|format)"
    r"|(?:vue-)?tsc(?=.* --noEmit)|go vet|gofmt|golangci-lint run|cargo fmt|shellcheck|yamllint"
)
_CHECKS = re.compile(rf"{_LAUNCHER}(?:{_CHECKERS})(?: [^>`$]*)?")
_CALLS_A_SCRIPT = re.compile(r"(?:npm|pnpm|yarn) run(?: -\S+)* [\w:.-]+(?: [^>`$]*)?")


def rewrites(context: Context, command: str, cwd: str) -> bool:
    """Whether it plainly may edit the files that it is given."""
    return bool(_REWRITES.search(_with_scripts(context, command, cwd)))


def only_reads(context: Context, command: str, cwd: str) -> bool:
    """Whether each part of it is a checker that is known to write nothing but its own cache."""
    text = _with_scripts(context, command, cwd)
    parts = [part.strip() for part in re.split(r"[;&|\n]+", text) if part.strip()]
    others = [part for part in parts if not _CHECKS.fullmatch(part)]
    known = len(others) < len(parts) and all(map(_CALLS_A_SCRIPT.fullmatch, others))
    return known and not _REWRITES.search(text)


def _with_scripts(context: Context, command: str, cwd: str) -> str:
    return Settings(context, context.tree, command, LINTERS, cwd).command
