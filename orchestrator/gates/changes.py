"""Which changes somebody has vouched for, and how to show the others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from orchestrator.gates.protocol import Context, Request, Result
from orchestrator.gates.wording import counted, few
from orchestrator.journal.chain import digest
from orchestrator.policy.patterns import has_wildcard, matches


class PatternIndex:
    """Finds the patterns that cover a path without trying each one: plans can have thousands."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._by_start: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for pattern in patterns:
            names = PurePosixPath(pattern.lstrip("/")).parts  # a leading slash is the root
            start = takewhile(lambda name: not has_wildcard(name), names)
            self._by_start[tuple(start)].append(pattern)

    def covering(self, path: str) -> Iterator[str]:
        names = PurePosixPath(path).parts
        for depth in range(len(names) + 1):
            yield from (p for p in self._by_start.get(names[:depth], ()) if matches(p, path))


def unadopted(context: Context, since: str) -> dict[str, str]:
    """The changes since a tree, without those that a person adopted as they now stand."""
    changes = context.worktree.changes(since, context.tree)
    return dict(change for change in changes.items() if change not in context.adopted)


def allowed_among(context: Context, changes: Mapping[str, str]) -> set[str]:
    """The files whose change a person consented to, in a call that they were asked about.

    Consent for a folder covers deleting from it, and filling it if it is new. Were it to cover
    edits too, one `git checkout .` would free the whole worktree for the rest of the run.
    """
    allowed = context.allowed_paths
    before = context.worktree.entries(context.base_tree) if allowed and changes else {}
    old_folders = {folder for path in before for folder in _folders(path)}
    return {
        path
        for path, content in changes.items()
        if path in allowed
        or any(f in allowed and not (content and f in old_folders) for f in _folders(path))
    }


def _folders(path: str) -> list[str]:
    return [".", *(path[:end] for end, mark in enumerate(path) if mark == "/")]


def described(changes: Mapping[str, str]) -> list[str]:
    return [path if content else f"{path} (deleted)" for path, content in changes.items()]


def tree_subject(gate: str, tree: str) -> str:
    return f"{gate}:{tree}"


def tree_request(context: Context, gate: str, title: str) -> Request:
    """Asks a person about the files as they now stand."""
    changes = context.worktree.changes(context.base_tree, context.tree) if context.tree else {}
    heading = f"{counted(len(changes), 'file')} changed from the run's base."
    lines = [heading, *(f"  {line}" for line in described(changes))] if context.tree else []
    return Request(tree_subject(gate, context.tree), title, lines)


def refusal(
    context: Context, summary: str, changes: Mapping[str, str], lines: Sequence[str], remedy: str
) -> Result:
    """A failure that a person can lift by adopting exactly these changes."""
    title = f"Adopt changes to {counted(len(changes), 'file')}"
    request = Request(f"adopt:{digest(changes)}", title, lines, changes)
    reply = context.replies.get(request.subject)
    if reply and not reply.granted:
        person = [f"{reply.actor} declined to adopt them: {reply.reason or 'no reason given'}"]
    elif context.on_trial:  # the request lapses with the next attempt, so the driver offers it
        person = []
    else:
        person = ["If a person made or wants these changes, `modegate approve` adopts them."]
    return Result(
        "failed", summary, [*few(lines), remedy, *person], {"files": len(changes)}, request
    )
