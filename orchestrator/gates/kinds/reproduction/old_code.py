"""The tests as they now stand, on the code as it was before the fix."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from orchestrator.gates.protocol import Context
from orchestrator.gates.reports.case import Case
from orchestrator.gates.sources import is_test, text_of

_INLINE_TESTS = "#[cfg(test)]"  # by custom, this module ends a Rust file
_MISSING = re.compile(
    r"\s*(ImportError|ModuleNotFoundError"
    r"|(Error.*?: )?(Cannot find (module|package)|Failed to (load url|resolve import)))"
)
_FRAME = re.compile(r"""([^\s"'()]+\.\w+)(?::\d|", line \d)|from .*?([^\s"'()]+\.\w+)'?$""", re.M)
_INSTALLED = re.compile(r"node_modules/|site-packages/|/lib/python|^node:")


class OldCode:
    def __init__(self, context: Context, tree: str) -> None:
        self._context, self.tree = context, tree
        changes = context.worktree.changes(tree, context.tree)
        # What the tests are, as far as they differ from those in `tree`.
        self.tests = {path: content for path, content in changes.items() if is_test(path)}
        self.fix = [path for path in changes if path not in self.tests]
        self._spliced: dict[str, str] = {}
        for path in [path for path in self.fix if path.endswith(".rs")]:
            old, _, old_tests = text_of(context, tree, path).partition(_INLINE_TESTS)
            new, mark, tests = text_of(context, context.tree, path).partition(_INLINE_TESTS)
            if old.rstrip() == new.rstrip():
                self.fix.remove(path)
            elif old and tests != old_tests:
                self._spliced[path] = f"{old}\n{mark}{tests}"
            if tests != old_tests:
                self.tests[path] = tests

    @contextmanager
    def shown(self) -> Iterator[None]:
        """For the block, the fix is out of the worktree."""
        worktree, whole = self._context.worktree, set(self.fix) - set(self._spliced)
        spliced: dict[str, Callable[[Path], None]] = {
            path: partial(_write, text) for path, text in self._spliced.items()
        }
        with (
            worktree.showing(self.tree, whole),
            worktree.swaps.swapped(list(spliced), spliced, in_tree=True),
        ):
            yield

    def is_at_fault(self, case: Case) -> bool:
        """Whether a case fails because of this code, and not for a slip or a need of its own."""
        if case.outcome == "failed" and not _MISSING.match(case.message):
            return True
        return case.failing and (not self.tests or self._raised_in_code(case))

    def _raised_in_code(self, case: Case) -> bool:
        paths = self._context.worktree.entries(self.tree)
        for match in _FRAME.finditer(case.trace or case.message):
            name = match[1] or match[2]
            parts = [] if _INSTALLED.search(name) else name.split("/")
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            path = next((p for p in endings if p in paths or p in self.tests), None)
            if path and not is_test(path) and path not in self.tests:
                return True
        return False


def _write(text: str, file: Path) -> None:
    file.write_bytes(text.encode())
