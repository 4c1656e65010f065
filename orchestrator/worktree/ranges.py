"""A range of history, read as one line of commits from where it leaves its base to its head."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from operator import itemgetter

from orchestrator.errors import BadInput
from orchestrator.worktree import committed
from orchestrator.worktree.git import Entries, Git, records

_UNSHALLOW = "Run `git fetch --unshallow`, or set `fetch-depth: 0` or `GIT_DEPTH: 0` in CI."


def resolve(git: Git, revision: str) -> str:
    if not (git.root / ".git").exists():
        raise BadInput(
            f"{git.root} is not a git repository. Verify a seal in a checkout of the code."
        )
    if commit := git.commit(revision):
        return commit
    advice = "Commit or fetch it first."
    if is_shallow(git):
        advice = (
            "This clone is shallow, and may have one branch only. Run `git fetch --unshallow "
            "origin '+refs/heads/*:refs/remotes/origin/*'`, or set `fetch-depth: 0` in CI."
        )
    raise BadInput(f"'{revision}' is not a commit in this repository. {advice}")


def is_shallow(git: Git) -> bool:
    return git.line("rev-parse", "--is-shallow-repository") == "true"


class Range:
    """`commits[0]` is the merge base, and each later commit is a child of the one before it.

    What a merge brings in counts as that commit's own work. A commit's index is its "position".
    """

    def __init__(self, git: Git, base: str, head: str) -> None:
        self.git, self.base, self.head = git, resolve(git, base), resolve(git, head)
        self.fork = self._fork(base, head)
        self.commits = self._line()

    def _fork(self, base: str, head: str) -> str:
        forks = self.git.line("merge-base", "--all", self.base, self.head, ok=(0, 1)).split()
        if not forks and is_shallow(self.git):
            raise BadInput(
                f"This clone is shallow, and lacks the commit where {head} left {base}. "
                + _UNSHALLOW
            )
        if not forks:
            raise BadInput(f"{base} and {head} have no commit in common. Give another base.")
        if len(forks) > 1:
            # Git would merge against a blend of them, so no one diff shows what a merge would do.
            raise BadInput(
                f"{head} has {len(forks)} merge bases with {base}, so its change is ambiguous. "
                f"Merge {base} into it, or rebase it on {base}."
            )
        return forks[0]

    def _line(self) -> list[str]:
        span = f"{self.fork}..{self.head}"
        rows = self.git.line("rev-list", "--ancestry-path", "--parents", span).splitlines()
        parents = {commit: others for commit, *others in map(str.split, rows)}
        line = [self.head]
        while line[-1] != self.fork:
            line.append(next(p for p in parents[line[-1]] if p in parents or p == self.fork))
        return line[::-1]

    @cached_property
    def first(self) -> Entries:
        return self.git.entries(self.fork)

    @cached_property
    def last(self) -> Entries:
        return self.git.entries(self.head)

    @cached_property
    def before(self) -> Entries:
        """The first commit's files, without the seals."""
        return committed.counted(self.git, self.first, exact=True)

    @cached_property
    def after(self) -> Entries:
        return committed.counted(self.git, self.last, exact=True)

    def merged_at(self, position: int) -> Iterator["Range"]:
        """The branches that a commit merges into the line, if they can be read as ranges."""
        line, commit = self.commits[position - 1 : position + 1]
        for parent in self.git.line("rev-parse", f"{commit}^@").split():
            if parent != line:
                with suppress(BadInput):
                    yield Range(self.git, line, parent)

    @cached_property
    def edits(self) -> dict[str, list[tuple[int, str]]]:
        """For each path that changes, the positions at which it does, and its entry from there."""
        pairs = zip(self.commits[1:], self.commits, strict=False)
        asked = "".join(f"{commit} {parent}\n" for commit, parent in pairs).encode()
        flags = ("--stdin", "--always", "-r", "-z", "--no-renames", "--ignore-submodules=none")
        rows = iter(records(self.git("diff-tree", *flags, stdin=asked)))
        edits: dict[str, list[tuple[int, str]]] = {}
        position = 0
        for row in rows:
            if row.startswith(":"):
                _, mode, _, id_, status = row.split()
                entry = "" if status == "D" else f"{mode} {id_}"
                edits.setdefault(next(rows), []).append((position, entry))
            else:
                position += 1
        return edits

    def version(self, path: str, position: int) -> tuple[int, str]:
        """The position since which a path has the entry that it has there, and that entry."""
        edits = self.edits.get(path, [])
        index = bisect_right(edits, position, key=itemgetter(0))
        return edits[index - 1] if index else (0, self.first.get(path, ""))

    def earlier_entries(self, path: str, position: int, limit: int) -> list[str]:
        """The entries that a path had up to there, latest first, also from before the range."""
        flags = ("--format=", "--raw", "--no-abbrev", "--no-renames", "-z", "-m", "--first-parent")
        commits = (f"--max-count={limit}", "--root", self.commits[position])
        rows = records(self.git("log", "--no-show-signature", *flags, *commits, "--", path))
        fields = (row.split() for row in rows[::2])
        return [f"{mode} {id_}" for _, mode, _, id_, status in fields if status != "D"]
