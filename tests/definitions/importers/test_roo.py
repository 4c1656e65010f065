"""Importing Roo Code and Kilo modes."""

import json
import re
from itertools import product

import pytest

from orchestrator.definitions.importers.regex_globs import to_globs
from orchestrator.policy.patterns import matches
from tests.support.project import cli

FOLDERS = [
    "",
    "docs/",
    "src/",
    "src/a/b/",
    "a/docs/",
    "__tests__/",
    "x/test/",
    "mydocs/",
    "app/[id]/",
]
NAMES = ["a.md", "a.mdx", "b.test.ts", "amd", "test_x.py", "notes_1.json", "jest.config.js", "x.py"]
PATHS = ["".join(parts) for parts in product(FOLDERS, NAMES)]


def matched(globs):
    return {path for path in PATHS if any(matches(glob, path) for glob in globs)}


def searched(expression):
    return {path for path in PATHS if re.search(expression, path)}


@pytest.mark.parametrize(
    "expression",
    [
        r"\.md$",
        r"\.mdx?$",
        r"^docs/",
        r"docs/.*\.(md|mdx)$",
        r"^src/.*\.py$",
        r"^src/[^/]+\.py$",
        r"(^|/)test_.*\.py$",
        r"(__tests__/.*|\.test\.(ts|js)$|/test/.*|jest\.config\.(?:js|ts)$)",
        r"notes_\d\.json$",
        r"^app/\[id\]/.*",
        r"^src[/\\].*b.*\.ts$",
        r".*",
    ],
)
def test_the_globs_match_what_the_expression_does(expression):
    globs, complete = to_globs(expression)
    assert complete
    assert matched(globs) == searched(expression) != set()


@pytest.mark.parametrize(
    "expression",
    [r"^(?!docs/).*\.md$", r"\.md$|_\d+\.json$", r"^[^d].*$", "(a|b)" * 12, r"(\w+/)+x\.py"],
)
def test_what_globs_cannot_say_is_left_out_and_never_widened(expression):
    globs, complete = to_globs(expression)
    assert not complete
    assert matched(globs) <= searched(expression)


@pytest.mark.parametrize("expression", ["(", "a)b", "*.md", "[a"])
def test_a_broken_expression_allows_nothing(expression):
    assert to_globs(expression) == ([], False)


WRITER = {
    "slug": "docs-writer",
    "name": "Docs 📝",
    "roleDefinition": "You write docs.",
    "customInstructions": "Be brief.",
    "groups": ["read", ["edit", {"fileRegex": r"\.(md|mdx)$|^(?!x)y"}], "teleport"],
    "model": "large",
}


def verdict(*call):
    return cli("explain", "--mode", "docs-writer", "--json", *call).json["verdict"]


def test_an_imported_mode_keeps_its_limits_and_says_what_was_lost(project):
    project.write({".roomodes": json.dumps({"customModes": [WRITER]}, indent="\t")})
    ran = cli("import")
    assert ran.code == 0
    assert all(lost in ran.out for lost in ("'model'", "teleport", "part of fileRegex"))
    for path, expected in {"a/b.mdx": "allow", "calc.py": "deny"}.items():
        assert verdict("--tool", "write_file", "--input", json.dumps({"path": path})) == expected
    assert verdict("--shell", "ls") == "deny"
    assert "You write docs.\n\nBe brief." in cli("guidance", "docs-writer").out
    assert cli("check", "--strict").code == 0


def test_import_overwrites_only_when_told_to(project):
    project.write({".kilocodemodes": "customModes:\n  - {slug: docs-writer, groups: [command]}\n"})
    project.write({".modegate/modes/docs-writer.md": "mine"})
    assert cli("import").code == 1
    assert (project.root / ".modegate/modes/docs-writer.md").read_text() == "mine"
    assert cli("import", "--force").code == 0
    assert verdict("--shell", "make") == "allow"


@pytest.mark.parametrize("text", ["", "[1]", "{", '{"customModes": [{"slug": "../../x"}]}'])
def test_a_bad_file_is_refused_and_nothing_is_written(project, text):
    project.write({".roomodes": text})
    ran = cli("import")
    assert (ran.code, ran.err[:10]) == (2, ".roomodes:")
    assert not (project.root / ".modegate/modes").exists()
