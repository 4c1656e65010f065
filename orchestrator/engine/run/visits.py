"""A stay in a place with the answers that people gave there, and how the place was left."""

from __future__ import annotations

from orchestrator.engine.run.subjects import tree_in
from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from orchestrator.journal.shapes import PlannedUnit


class Visit:
    """One stay in a place: the event that began it, and the tree at that moment."""

    def __init__(self, seq: int, tree: str) -> None:
        self.seq = seq
        self.tree = tree
        self.replies: dict[str, events.ApprovalAnswered] = {}  # people's answers, by subject
        self.granted_gates: set[str | None] = set()  # those whose request a person granted
        self.signed_for: set[str] = set()  # the subjects that named approvers granted

    def is_granted(self, subject: str) -> bool:
        return isinstance(self.replies.get(subject), events.ApprovalGranted)

    def keep_replies(self, keep: Callable[[str], bool]) -> None:
        self.replies = {subject: reply for subject, reply in self.replies.items() if keep(subject)}

    def carry(self, event: events.TreesCarried) -> None:
        """An answer about a tree goes with the same patch, and is void after a conflict.

        Named approvers' answer stays with the tree that they signed, which is all a seal can prove.
        """
        self.tree = event.of(self.tree)
        self.replies = {
            subject.removesuffix(tree) + event.of(tree): reply
            for subject, reply in self.replies.items()
            if (tree := tree_in(subject)) not in event.conflicted
            and not (subject in self.signed_for and event.of(tree) != tree)
        }


class Departure:
    """How a place was last left: the tree, and the units of the plan that was in force."""

    def __init__(self, tree: str, units: list[PlannedUnit]) -> None:
        self.tree = tree
        self._units = units

    @property
    def plan(self) -> list[str] | None:
        return files_of(self._units)


def files_of(units: list[PlannedUnit]) -> list[str] | None:
    """A plan has at least one unit, so with none there is no plan."""
    return [path for unit in units for path in unit["files"]] if units else None
