"""Edits that keep tests from running, where comparing with the baseline would not show it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from orchestrator.gates.identity import steady, without_parameters
from orchestrator.gates.kinds.tests.memory import Doubt
from orchestrator.gates.protocol import CannotCheck, Context
from orchestrator.gates.reports.case import Case
from orchestrator.gates.sources import JAVASCRIPT, is_test, named_as_test, sets_up_tests, text_of
from orchestrator.gates.suite import declared, title_pattern

_MARKS = {
    # These runners report a test that is expected to fail as one that passed.
    "marks a test as expected to fail": re.compile(
        r"\b(?:test|it)(?:\.\w+)*\.(?:fails|failing)\b|\{\s*fails: *true"
    ),
    "runs only some of the tests": re.compile(
        r"^\s*(?:(?:test|it|describe|suite|context)(?:\.\w+)*\.only\b|f(?:it|describe)\(\s*['\"`])"
    ),
}


def marks(context: Context, exempt: set[str]) -> Iterator[Doubt]:
    """The added lines of JavaScript that turn a test around, or turn the others off."""
    for path, lines in context.worktree.added_lines(context.base_tree, context.tree).items():
        if path.endswith(JAVASCRIPT) and is_test(path) and path not in exempt:
            for number, text in lines.items():
                for effect in (effect for effect, mark in _MARKS.items() if mark.search(text)):
                    yield Doubt(f"{path}:{number} {effect}", [path, text.strip()])


def undeclared(context: Context, paths: list[str]) -> Iterator[Case]:
    """The tests that the source of these files declared before the run, and no longer does."""
    for path in filter(named_as_test, paths):
        before, now = (_declared(context, t, path) for t in (context.base_tree, context.tree))
        yield from (Case(path, (title,), "passed") for title in before - now)


def left_out(
    context: Context, cases: list[Case], run_again: Callable[[], list[Case]], compared: bool
) -> list[Case]:
    """The tests that run only with the runner's settings as they were before the run.

    That costs another run of the suite. If the cases were `compared` with a baseline, only a new
    test can be missing unseen, so the suite is run again only if one is.
    """
    changes = context.worktree.changes(context.base_tree, context.tree)
    settings = [path for path in changes if sets_up_tests(path)]
    if not settings or (compared and all(_new_tests_ran(context, p, cases) for p in changes)):
        return []
    try:
        with context.worktree.showing(context.base_tree, settings):
            wider = run_again()
    except CannotCheck:
        return []  # the run is what made the suite work
    running = {_test(case) for case in cases}
    return [case for case in wider if case.titles and _test(case) not in running]


def _test(case: Case) -> str:
    return steady(without_parameters(case.id))


def _declared(context: Context, tree: str, path: str) -> Counter[str]:
    return Counter(declared(text_of(context, tree, path)))


def _new_tests_ran(context: Context, path: str, cases: list[Case]) -> bool:
    if not named_as_test(path):
        return True
    added = _declared(context, context.tree, path) - _declared(context, context.base_tree, path)
    own = [case for case in cases if case.group == path]
    own = own or [case for case in cases if not named_as_test(case.group)]
    titles = {without_parameters(title) for case in own for title in case.titles}
    return all(any(map(title_pattern([title]).fullmatch, titles)) for title in added)
