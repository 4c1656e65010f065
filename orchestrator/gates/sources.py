"""What a file is, going by its name, and which file a tool means by a name."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from orchestrator.gates.protocol import Context
from orchestrator.worktree.git import Git, records
from orchestrator.worktree.leftovers import NOT_WALKED

PYTHON = (".py",)
JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
SOURCE = (
    *PYTHON, *JAVASCRIPT, ".vue", ".svelte", ".go", ".rs", ".java", ".kt", ".scala", ".cs", ".c",
    ".cc", ".cpp", ".swift", ".rb", ".php", ".ex", ".dart",
)  # fmt: skip

_TEST_NAME = re.compile(
    r"(^|/)(test[_-][^/]*|tests?|[^/]*([_.-]tests?|\.spec|[a-z0-9]Tests?))\.\w+$|_spec\.rb$"
)
_TEST_SUPPORT = re.compile(
    r"(^|/)((tests?|__tests__|__mocks__|__snapshots__|testdata)/|conftest\.py$)|^(spec|testing)/"
)
_TEST_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini|package\.json"
    r"|(jest|vitest|vite)\.(config|workspace)\.\w+|\.mocharc\.\w+)$"
)


def sets_up_tests(path: str) -> bool:
    """A file that can tell a test runner which tests to run."""
    return bool(_TEST_SETTINGS.search(path))


def named_as_test(path: str) -> bool:
    return path.endswith(SOURCE) and bool(_TEST_NAME.search(path))


def is_test(path: str) -> bool:
    """A file of tests, or a helper or data file that stands with them."""
    return named_as_test(path) or bool(_TEST_SUPPORT.search(path))


def text_of(context: Context, tree: str, path: str) -> str:
    """A file's text in `tree`; empty if it is not there."""
    return (context.worktree.read(tree, path) or b"").decode("utf-8-sig", "replace")


def project_paths(root: Path) -> list[str]:
    """List a project's files without a run's tree. Outside git, list only those near the root."""
    if not (root / ".git").exists():
        return [str(path.relative_to(root)) for depth in ("*", "*/*") for path in root.glob(depth)]
    skipped = (f"--exclude={pattern}" for pattern in NOT_WALKED)
    return records(Git(root)("ls-files", "-z", "-co", "--exclude-standard", *skipped))


def regular_files(root: Path, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that a tool can be handed: they exist, and are not links."""
    return sorted(p for p in paths if (root / p).is_file() and not (root / p).is_symlink())


class ProjectFiles:
    """The files of one tree, looked up by the names that a tool which ran in `cwd` gives them."""

    def __init__(self, root: Path, paths: Iterable[str], cwd: str = ".") -> None:
        self.root, self.cwd = root, cwd
        self.paths = frozenset(paths)

    @classmethod
    def of(cls, context: Context, cwd: str = ".") -> "ProjectFiles":
        return cls(context.root, context.worktree.entries(context.tree), cwd)

    def find(self, name: str) -> str | None:
        """The file meant by an absolute name, or by one relative to any folder of the project."""
        path = os.path.normpath(name)
        if os.path.isabs(path):
            path = os.path.relpath(os.path.realpath(path), self.root.resolve())
            return path if path in self.paths else None
        if (near := os.path.normpath(os.path.join(self.cwd, path))) in self.paths:
            return near
        namesakes = self._by_name.get(PurePosixPath(path).name, [])
        candidates = [other for other in namesakes if other.endswith(f"/{path}")]
        candidates = [c for c in candidates if c.startswith(f"{self.cwd}/")] or (
            [path] if path in self.paths else candidates
        )
        return candidates[0] if len(candidates) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for path in self.paths:
            index.setdefault(path.rpartition("/")[2], []).append(path)
        return index
