"""Sorts the commits that HEAD has gained during a run into the run's own and upstream's."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.errors import CannotCheck
from orchestrator.worktree import branches, reflog, remotes
from orchestrator.worktree.git import Git

if TYPE_CHECKING:
    from orchestrator.journal.shapes import Upstream


class Commit(NamedTuple):
    id: str
    parents: list[str]
    tree: str
    author: str
    time: str  # when it was authored
    subject: str

    @property
    def signs(self) -> tuple[str, str, str]:
        """What a rebase keeps."""
        return self.author, self.time, self.subject


class Stretch(NamedTuple):
    """Upstream's work from one commit to another. `start` is None before the first commit."""

    start: str | None
    end: str
    over_own: bool  # it was built on the run's own commits, which somebody had pushed


def as_it_stands(git: Git, target: str | None) -> "Upstream":
    """What a run notes at its start, before any agent can have moved a branch."""
    addresses, refs = remotes.addresses(git), branches.refs(git)
    target = target or branches.default_target(git, list(addresses), refs)
    return {
        "target": target,
        "tips": branches.tips_of(target, list(addresses), refs) if target else [],
        "remotes": addresses,
        "branch": (branch := branches.current(git)),
        "stashes": branches.stashes(git, branch),
        "mark": reflog.mark(git),
    }


def _listed(git: Git, *revisions: str) -> dict[str, Commit]:
    """Parents first."""
    flags = ("--topo-order", "--reverse", "--format=%H%x00%P%x00%T%x00%an%x00%at%x00%s")
    output = git.line("rev-list", *flags, *revisions, "--")
    rows = (row.split("\0") for row in output.split("\n") if "\0" in row)
    return {row[0]: Commit(row[0], row[1].split(), *row[2:6]) for row in rows}


class NewCommits:
    """The commits from `base`, where the run's change began, up to `head`."""

    def __init__(self, git: Git, base: str | None, head: str) -> None:
        self._git, self._base, self._head = git, base, head
        self._since = [base] if base else []
        self.all = _listed(git, head, *(f"^{id_}" for id_ in self._since))

    def below(self, tips: Iterable[str]) -> set[str]:
        """Those that these commits have."""
        tips = self._git.existing(list(tips))
        return self._git.reachable(tips, self._since) & self.all.keys() if tips else set()

    def others_below(self, theirs: set[str]) -> list[str]:
        """The commits that `theirs` were built on and that are not among them, oldest first."""
        others = self.below(self.tips(theirs)) - theirs
        return [id_ for id_ in self.all if id_ in others]

    def copies_of(self, own: Collection[str]) -> set[str]:
        """These commits, and their copies, such as a forge makes when it rebases a branch."""
        found = self.all.keys() & own
        if gone := self._git.existing([id_ for id_ in own if id_ not in found]):
            originals = {c.signs: c.id for c in _listed(self._git, "--no-walk", *gone).values()}
            for commit in self.all.values():
                original = originals.get(commit.signs)
                if original and self._paths(original) == self._paths(commit.id):
                    found.add(commit.id)
        return found

    def from_elsewhere(self, branch: str | None) -> set[str]:
        """Those that another branch has, or that a merge or a pull brought."""
        refs = branches.refs(self._git)
        refs.pop(f"{branches.HEADS}{branch}", None)
        merged = [parent for commit in self.all.values() for parent in commit.parents[1:]]
        fetched = self._git.commit("FETCH_HEAD")
        return self.below({*refs.values(), *merged, *([fetched] if fetched else [])})

    def on_remotes(self, among: set[str], known: dict[str, str]) -> tuple[set[str], list[str]]:
        """Those that one of the `known` remotes has, and why any of them could not be asked."""
        found: set[str] = set()
        problems, present = [], remotes.addresses(self._git)
        for name, address in known.items():
            try:
                if present.get(name) != address:
                    raise CannotCheck("its address has changed since the run began")
                if wanted := sorted(among - found):
                    found |= remotes.commits_on(self._git, name, wanted, self._since)
            except CannotCheck as error:
                problems.append(f"{name} could not be asked: {error}")
        return found, problems

    def tips(self, among: Collection[str]) -> list[str]:
        """Those of them that are not the parent of another, oldest first."""
        parents = {parent for id_ in among for parent in self.all[id_].parents}
        return [id_ for id_ in self.all if id_ in among and id_ not in parents]

    def stretches(self, theirs: set[str], began_at: Sequence[str]) -> list[Stretch]:
        """What upstream did, with none of the run's own commits inside a stretch.

        `began_at` are the target's commits when the run began.
        """
        shared = self._shared(theirs)
        found = [Stretch(self._newest(edge), tip, False) for tip, edge in self._parts(shared)]
        if found and (dropped := self._dropped(began_at)):
            start = found[0].start
            if start is None or branches.contains(self._git, dropped, start):
                found[0] = found[0]._replace(start=dropped)
        for tip, edge in self._parts(theirs - shared):
            own = (edge & self.all.keys()) - theirs
            found.append(Stretch(self._newest(own or edge), tip, True))
        return found

    def _shared(self, theirs: set[str]) -> set[str]:
        """Upstream's commits that have none of the run's own below them."""
        found: set[str] = set()
        for commit in self.all.values():
            if commit.id in theirs and all(p in found or p not in self.all for p in commit.parents):
                found.add(commit.id)
        return found

    def _parts(self, among: set[str]) -> Iterator[tuple[str, set[str]]]:
        """Each tip, with the commits just below those that it brings and no earlier tip does."""
        left = set(among)
        for tip in self.tips(among):
            members, due = {tip}, [tip]
            while due:
                parents = left.intersection(self.all[due.pop()].parents)
                left -= parents
                members |= parents
                due += parents
            yield tip, {parent for id_ in members for parent in self.all[id_].parents} - members

    def _dropped(self, began_at: Sequence[str]) -> str | None:
        """The upstream commit that the run began on, if a forced push has taken it from HEAD."""
        if not self._base or self._has_base:
            return None
        fork = branches.merge_base(self._git, self._base, *self._git.existing(began_at))
        return fork if fork and not branches.contains(self._git, self._head, fork) else None

    @cached_property
    def _has_base(self) -> bool:
        return any(self._base in commit.parents for commit in self.all.values())

    def _newest(self, ids: set[str]) -> str | None:
        newest = self._git.line("merge-base", "--independent", *ids).split() if ids else []
        order = {id_: index for index, id_ in enumerate(self.all)}
        return max(sorted(newest), key=lambda id_: order.get(id_, -1), default=None)

    def _paths(self, commit: str) -> bytes:
        return self._git("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", commit)
