"""A run's base, as its events leave it. The change is what differs from it to the worktree."""

from __future__ import annotations

from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from orchestrator.journal.shapes import BasePoint, MadeCommits, Rebased, Upstream

# How the subject of a request begins, when it asks whose some commits are. Their ids follow.
ABOUT_COMMITS = "move:commits:"
# A run that 0.1.0 began noted nothing, so a person is asked about every commit from elsewhere.
_NOT_NOTED: Upstream = {"target": None, "tips": [], "remotes": {}, "branch": None, "mark": "-"}


class Carried:
    """What a submission was made on, as those trees would be on the present base."""

    def __init__(self, tree: str, entry_tree: str) -> None:
        self.tree, self.entry_tree = tree, entry_tree
        self.rebased: Rebased = None


class Base:
    def __init__(self, started: events.RunStarted) -> None:
        self.first: BasePoint = started.base or {
            "commit": started.commit,
            "tree": started.tree,
            "dirty": started.dirty,
        }
        self.commit, self.tree = self.first["commit"], self.first["tree"]
        self.dirty = self.first["dirty"]  # where `tree` differs from `commit`
        self.upstream = started.upstream or _NOT_NOTED
        self.tips: Sequence[str] = ()  # the newest of upstream's commits that the base has gained
        self.own: Sequence[str] = ()  # the change's commits that those were built on
        self.moved = 0  # the seq of its last move
        self._was_given = started.base is not None

        self.branches = [self.upstream["branch"]]  # every one that the run has been on, in order
        self.marks = [self.upstream["mark"]]  # in the reflog: the start, then each pause and resume
        self.remotes: Mapping[str, str] = self.upstream["remotes"]
        self.made_before: MadeCommits = {"own": [], "elsewhere": [], "complete": True}
        self.trusted = set(self.upstream["tips"])  # upstream's, with their ancestors
        self.vouched: set[str] = set()  # upstream's by a person's word
        self.disowned: set[str] = set()  # not upstream's, by a person's word
        self.submissions: dict[int, Carried] = {}  # by seq

    @property
    def branch(self) -> str | None:
        return self.branches[-1]

    @property
    def is_late(self) -> bool:
        """Whether it was set when the change existed already, so no baseline came before that."""
        return self._was_given or bool(self.moved)

    def tree_of(self, submitted: events.ArtifactSubmitted) -> str:
        return self.submissions[submitted.seq].tree

    def carry(self, event: events.TreesCarried) -> None:
        moved = isinstance(event, events.BaseMoved)
        for each in self.submissions.values():
            if moved and each.rebased != "with conflicts":
                each.rebased = "with conflicts" if each.tree in event.conflicted else "cleanly"
            each.tree, each.entry_tree = event.of(each.tree), event.of(each.entry_tree)
        self.tree = event.of(self.tree)
        if isinstance(event, events.BaseMoved):
            self.commit, self.dirty, self.tips = event.commit, event.dirty, event.tips
            self.own, self.moved = event.own or (), event.seq
            self.trusted.update(event.tips)

    def arrive(self, event: events.RunArrived) -> None:
        """This clone has a reflog of its own, so `made_before` speaks for the earlier ones."""
        self.branches, self.marks = [event.branch], [event.mark]
        self.remotes, self.made_before = event.remotes, event.made

    def answer(self, subject: str, granted: bool) -> None:
        if subject.startswith(ABOUT_COMMITS):
            (self.vouched if granted else self.disowned).update(
                subject.removeprefix(ABOUT_COMMITS).split(",")
            )
