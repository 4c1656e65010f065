"""Which test a result belongs to, when its name holds parameters or differs on each run."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from orchestrator.gates.protocol import Context
from orchestrator.gates.reports.case import Case
from orchestrator.gates.sources import JAVASCRIPT, is_test, text_of

# A test as its source has it: one function or call, which may yield many cases.
Test = tuple[str, ...]

_RANDOM = re.compile(
    r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"  # a UUID
    r"|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*)?|\b\d\d:\d\d:\d\d(?:\.\d+)?"  # a date or a time
    r"|\d*\.?\d{9,}(?:\.\d+)?(?![\da-f])|0x[\da-f]{6,}|[\da-f]{16,}"  # a clock, an address, a hash
)
_STRING = r"""\(\s*(["'`])((?:\\.|(?!\1).)+)\1"""
_TITLE = re.compile(rf"\b(?:test|it|describe|suite|context|specify)(?:\.\w+)*{_STRING}\s*[,)]")
_ARGUMENT = re.compile(_STRING)
_GAP = re.compile(r"\$\{.*?\}|%[sdifjop#$]|\$[\w.#]+")


def steady(text: str) -> str:
    """`text` without the parts that look as if they came from a clock or from chance."""
    return _RANDOM.sub("*", text)


def random_parts(text: str) -> list[str]:
    return _RANDOM.findall(text)


def without_parameters(name: str) -> str:
    return name.partition("[")[0] if name.endswith("]") else name


class Tests:
    """Groups cases by the test that yields them, going by the source in one tree."""

    __test__ = False  # keeps pytest from collecting this class because of its name

    def __init__(self, context: Context, tree: str) -> None:
        self._context, self._tree = context, tree
        self._titles = cache(self._read_titles)

    def of(self, case: Case) -> Test:
        if not case.titles:
            return (case.group,)
        if not case.group or case.group.endswith(JAVASCRIPT):
            return (case.group, *(self._as_written(case.group, title) for title in case.titles))
        if case.titles[0].startswith("Test") and not case.group.endswith(".py"):
            return case.group, without_parameters(case.titles[0])  # Go's subtests are rows
        return (case.group, *case.titles[:-1], without_parameters(case.titles[-1]))

    def grouped(self, cases: Iterable[Case]) -> dict[Test, list[Case]]:
        groups: dict[Test, list[Case]] = defaultdict(list)
        for case in cases:
            groups[self.of(case)].append(case)
        return groups

    def _as_written(self, path: str, title: str) -> str:
        """The title if the source spells it out, else its template, else `*`."""
        literal, templates = self._titles(path)
        if title in literal:
            return title
        return next((text for text, pattern in templates if pattern.fullmatch(title)), "*")

    def _read_titles(self, path: str) -> tuple[set[str], list[tuple[str, re.Pattern[str]]]]:
        """With no path, as in Node's reports, the title may be in any file of tests."""
        worktree = self._context.worktree
        if path:
            source = text_of(self._context, self._tree, path)
        else:
            entries = worktree.entries(self._tree).items()
            ids = [
                entry.split()[1] for p, entry in entries if p.endswith(JAVASCRIPT) and is_test(p)
            ]
            source = b"\n".join(worktree.contents(ids)).decode(errors="replace")
        literal = {re.sub(r"\\(.)", r"\1", match[2]) for match in _TITLE.finditer(source)}
        gapped = {match[2] for match in _ARGUMENT.finditer(source) if _GAP.search(match[2])}
        most_exact_first = sorted(gapped, key=lambda text: (-len(_GAP.sub("", text)), text))
        return literal, [
            (text, re.compile(".*".join(map(re.escape, _GAP.split(text))), re.S))
            for text in most_exact_first
        ]
