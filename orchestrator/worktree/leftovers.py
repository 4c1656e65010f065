"""Tells the files that tools leave behind from the files that somebody wrote."""

import re
from collections.abc import Container
from pathlib import PurePosixPath

from orchestrator.policy.generated import BUILD_FOLDERS, CACHE_FOLDERS

_INSTALLED = (
    "node_modules", ".venv/", "/venv/", ".tox/", ".nox/", ".eggs/", "*.egg-info/", "/htmlcov/",
    "/coverage/lcov-report/", "/target/debug/", "/target/release/", "/.claude/worktrees/",
)  # fmt: skip
# In .gitignore syntax: git need not look inside these.
NOT_WALKED = (*(f"{name}/" for name in CACHE_FOLDERS), *_INSTALLED)
# In .gitignore syntax: what is outside the tree while untracked, even if the project forgot to
# ignore it. Reports are matched at the root alone: deeper down, the same names are test fixtures.
CACHES = (
    *NOT_WALKED, "**/__pycache__/*.pyc", "**/__pycache__/*.pyc.[0-9]*", ".coverage",
    ".coverage.*.*", ".eslintcache", ".DS_Store", "/junit.xml", "/coverage.json",
    "/coverage/coverage-*.json",
    *(f"{folder}/{name}" for folder in ("", "/coverage")
      for name in ("lcov.info", "clover.xml", "*coverage*.xml", "*coverage*.out")),
)  # fmt: skip

_CACHE = re.compile(
    rf"(?:^|/)(?:(?:{'|'.join(map(re.escape, CACHE_FOLDERS))})/"
    r"|__pycache__/[^/]*\.pyc(?:\.\d+)?$|(?:\.coverage(?:\.[^/]*)?|\.eslintcache|\.DS_Store)$)"
    r"|^(?:junit\.xml|(?:coverage/)?(?:lcov\.info|clover\.xml|[\w-]*coverage[\w-]*\.(?:xml|out))"
    r"|coverage/coverage-\w+\.json|coverage\.json)$"
)
_REPORT = re.compile(
    r"(?:report|result|junit|coverage|lint|output).*\.(?:xml|json|html|txt|csv|out)$"
    r"|\.(?:log|sarif|lcov|info|tap|prof|tsbuildinfo)$|(?:^|/)(?:out|tests?)\.xml$",
    re.IGNORECASE,
)
# Code, and the files that say how code is built, tested or governed.
_SOURCE = re.compile(
    r"\.(?:py[iwx]?|pth|ipynb|[cm]?[jt]sx?|vue|svelte|s?css|go|rs|java|kts?|scala|groovy|gradle"
    r"|[ch](?:pp|xx)?|cc|hh|cs|fs|swift|mm?|rb|php|p[lm]|lua|r|jl|dart|exs?|erl|hs|ml|clj|zig"
    r"|(?:ba|z)?sh|ps1|bat|sql|proto|tf|nix|mk|cmake|toml|ini|cfg|ya?ml|env|pem|key)$"
    r"|(?:^|/)(?:(?:gnu)?makefile|dockerfile|justfile|gemfile|go\.mod|pom\.xml|package\.json"
    r"|tsconfig[^/]*\.json|requirements[^/]*\.txt|\.gitattributes|\.env[^/]*|\.[^/]*rc(?:\.json)?)$"
    r"|^\.(?:modegate|amplifier|claude|codex|gemini|opencode|pi|github)/|^\.mcp\.json$",
    re.IGNORECASE,
)


def is_source(path: str) -> bool:
    return _SOURCE.search(path) is not None


def is_prose(path: str) -> bool:
    """A document. A command that rewrites one is editing it, as a formatter does."""
    return path.lower().endswith((".md", ".mdx", ".rst", ".adoc"))


def is_cache(path: str) -> bool:
    """A well-known cache or report. The runs and seals of 0.1.0 leave out even tracked ones."""
    return _CACHE.search(path) is not None and not is_source(path)


def is_report(path: str) -> bool:
    return _REPORT.search(path) is not None and not is_source(path)


def is_built(path: str, source_folders: Container[str] = ()) -> bool:
    """Whether a file lies in a build folder, other than those that hold somebody's work."""
    folders = PurePosixPath(path).parents
    return any(f.name in BUILD_FOLDERS and str(f) not in source_folders for f in folders)
