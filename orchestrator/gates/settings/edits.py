"""An edit that may narrow what a gate measures counts only once a person has approved it (G10)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import unified_diff

from orchestrator.gates.protocol import Context, Request, Result
from orchestrator.gates.settings.reading import WHOLE_FILE, Settings
from orchestrator.gates.settings.tools import Tool
from orchestrator.gates.sources import SOURCE
from orchestrator.gates.wording import few
from orchestrator.journal.chain import digest
from orchestrator.worktree.git import Git, records

_UNDO = "undo these edits, in a step that may write, and meet the check as it was"
# The gate may be running before its own step, where a person has nothing to answer yet.
_ASK = "Or, in this gate's step, ask the user to run `modegate approve`, and end your turn."
_PROSE = (".md", ".rst", ".txt")


class SettingsEdits:
    """What the run changed in the settings of the tools that `command` calls."""

    def __init__(
        self, context: Context, command: str, known: Sequence[Tool], cwd: str = "."
    ) -> None:
        self._context = context
        self.before = Settings(context, context.base_tree, command, known, cwd)
        self.now = Settings(context, context.tree, command, known, cwd)
        self.lines = list(_difference(self.before.lines, self.now.lines))

    def comments(self) -> list[str]:
        """The added lines that tell one of the tools to overlook something."""
        context, found = self._context, []
        signs = [tool.silenced_by for tool in self.now.tools if tool.silenced_by]
        for path, added in context.worktree.added_lines(context.base_tree, context.tree).items():
            # Prose may quote a comment. Only an HTML comment has any effect there.
            usable = [sign for sign in signs if sign.startswith("<!--") == path.endswith(_PROSE)]
            if usable:
                silences = re.compile("|".join(usable)).search
                found += [f"{path}: + {text.strip()}" for text in added.values() if silences(text)]
        return found

    def ignored(self) -> list[str]:
        """Changed code that an edited .gitignore matches. Tools that walk folders pass it by."""
        context = self._context
        changes = context.worktree.changes(context.base_tree, context.tree)
        if not any(path.rpartition("/")[2] == ".gitignore" for path in changes):
            return []
        listed = Git(context.root)("ls-files", "-zci", "--exclude-per-directory=.gitignore")
        code = (path for path in records(listed) if changes.get(path) and path.endswith(SOURCE))
        return [f"{path}: matched by .gitignore, which the run edited" for path in code]


def once_approved(
    context: Context, passed: Result, edits: Sequence[str], effects: Sequence[str] = ()
) -> Result:
    """A gate's pass, held until a person approves `edits`. They are shown `effects` too.

    The answer is tied to the edits alone, so it outlasts other work. No reused pass can skip the
    question, as the edits follow from the tree, and only an approved pass is kept for that tree.
    """
    if not edits:
        return passed
    subject = f"settings:{digest(list(edits))[:32]}"
    title = "Accept edits that may narrow what a check measures"
    request = Request(subject, title, [*edits, *effects])
    # A reply lasts for one visit. The fact that is recorded below lasts for the run.
    earlier = (e.facts for e in context.earlier if e.facts.get("settings") == subject)
    approver = next((facts["by"] for facts in earlier), None)
    if approver is None or subject in context.replies:
        answer = context.ask(request)
        shown = [*few(edits), *few(effects)]
        if answer.status == "waiting":
            return replace(answer, details=[*shown, f"Either {_UNDO}.", _ASK])
        if answer.status == "failed":
            return replace(answer, details=[*shown, f"To go on, {_UNDO}."])
        approver = answer.facts["by"]
    return replace(
        passed,
        summary=f"{passed.summary}; {approver} approved the edits to what it measures",
        facts={**passed.facts, "settings": subject, "by": approver},
    )


def _difference(before: dict[str, list[str]], now: dict[str, list[str]]) -> Iterator[str]:
    for path in sorted(before.keys() | now.keys()):
        old, new = before.get(path, []), now.get(path, [])
        # A line of code or of an ignore file means little without its neighbours.
        is_parsed = all(" = " in line or line == WHOLE_FILE for line in (*old, *new))
        around = 0 if is_parsed or WHOLE_FILE not in (*old, *new) else 2
        for line in list(unified_diff(old, new, n=around))[2:]:
            if not line.startswith("@@") and line != f" {WHOLE_FILE}":
                yield f"{path}: {line[0]} {line[1:]}"
