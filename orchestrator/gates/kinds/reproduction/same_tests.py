"""Tells an edit that only adds tests from one that could change the tests already there."""

import ast
import re

from orchestrator.gates.suite import declared

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Names that a test runner calls by itself, without any test referring to them.
_IMPLICIT = re.compile(r"(?i)pytest|setup|teardown|__|run$")


def split_inline_tests(rust: str) -> tuple[str, str]:
    """A Rust file's code, and the test module that by custom ends it."""
    code, _, tests = rust.partition("#[cfg(test)]")
    return code.rstrip(), tests


def keeps_tests(path: str, old: str, new: str) -> bool:
    if path.endswith(".py"):
        try:
            before, after = ast.parse(old), ast.parse(new)
        except (SyntaxError, ValueError):
            return False
        return _only_adds(before.body, after.body, set(re.findall(r"\w+", ast.unparse(before))))
    if path.endswith(".rs") and split_inline_tests(old)[1]:
        old, new = (split_inline_tests(text)[1].rstrip().removesuffix("}") for text in (old, new))
    old, new = old.rstrip(), new.rstrip()
    added = declared(new.removeprefix(old))
    appended = new.startswith(old) and bool(added) and not set(added) & set(declared(old))
    return old == new or appended


def _only_adds(old: list[ast.stmt], new: list[ast.stmt], taken: set[str]) -> bool:
    """Whether `new` is `old` in order, plus imports and definitions of names not yet used."""
    remaining = old[::-1]
    for statement in new:
        if remaining and _same(remaining[-1], statement, taken):
            remaining.pop()
        elif not _harmless(statement, taken):
            return False
    return not remaining


def _same(old: ast.stmt, new: ast.stmt, taken: set[str]) -> bool:
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        return _heading(old) == _heading(new) and _only_adds(old.body, new.body, taken)
    if isinstance(old, ast.ImportFrom) and isinstance(new, ast.ImportFrom):
        added = _bound(new) - _bound(old)
        kept = set(map(ast.dump, old.names)) <= set(map(ast.dump, new.names))
        return (old.module, old.level) == (new.module, new.level) and kept and not added & taken
    return ast.dump(old) == ast.dump(new)


def _heading(node: ast.ClassDef) -> list[str]:
    return [node.name, *map(ast.dump, [*node.decorator_list, *node.bases, *node.keywords])]


def _bound(node: ast.Import | ast.ImportFrom) -> set[str]:
    return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}


def _harmless(statement: ast.stmt, taken: set[str]) -> bool:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return not _bound(statement) & {*taken, "*"}
    if not isinstance(statement, _DEFINITIONS):
        return False
    automatic = any("autouse" in ast.dump(mark) for mark in statement.decorator_list)
    return not (automatic or statement.name in taken or _IMPLICIT.match(statement.name))
