"""What an agent or a person is told when git has moved under a run."""

import shlex
from collections.abc import Sequence

from orchestrator.engine.run.offers import ways_back
from orchestrator.engine.run.state import Run
from orchestrator.gates.wording import counted, few
from orchestrator.journal import events
from orchestrator.policy.rules import can_write
from orchestrator.worktree.branches import HalfDone
from orchestrator.worktree.upstream import Commit

_COMMITS_SHOWN = 50


def half_done(run: Run, found: HalfDone) -> str:
    command, conflicts = found
    steps = []
    if conflicts:
        steps.append(
            f"resolve the conflicts in {', '.join(few(conflicts))}, keeping upstream's work as "
            "well as yours, and `git add` each file"
        )
    if command:
        steps.append(f"run `GIT_EDITOR=true git {command} --continue`")
    advice = ", then ".join(steps)
    writers = [p for p in (run.place, *ways_back(run)) if (m := run.mode(p)) and can_write(m)]
    if not writers:
        advice = f"ask the person to {advice}"
    elif writers[0] != run.place:
        advice = f'go back with operation "set", name "{writers[0]}"; there, {advice}'
    undo = f" `git {command} --abort` undoes it instead." if command else ""
    return f"{found.cause}, so no gate has run. To go on, {advice}. Then ask again.{undo}"


def other_branch(run: Run, branch: str | None) -> str:
    own = run.base.branch or ""
    return (
        f"Run {run.id} is about branch {own}, and the worktree is now on {_named(branch)}, so no "
        f"gate has run. To go on with the run, go back: `git switch {shlex.quote(own)}`. For other "
        "work, ask the person to run `modegate pause` first. If the run's work has moved to this "
        "branch, they run `modegate resume --here`."
    )


def branch_followed(old: str | None, new: str | None) -> str:
    return (
        f"The worktree went from {_named(old)} to {_named(new)}, and the run goes on there. If "
        "this is other work, ask the person to run `modegate pause`."
    )


def base_moved(moved: events.BaseMoved) -> str:
    if not moved.commits:
        return "The branch no longer has upstream's new commits, so the base is back at the start."
    return (
        f"The base is now {(moved.commit or '')[:12]}, with {counted(moved.commits, 'commit')} "
        "that upstream made since the run began. They are no part of the change: leave their "
        'work as it is. Operation "diff" shows the change.'
    )


def rules_changed(run: Run, parts: Sequence[str]) -> str:
    # By its id: the local branch of the target's name may be behind.
    newest = run.base.tips[0] if len(run.base.tips) == 1 else run.base.commit or ""
    command = shlex.join(["modegate", "start", run.started.workflow or "", "--base", newest[:12]])
    return (
        f"Upstream has changed the rules since the run began, in {', '.join(few(parts))}. This run "
        "keeps the earlier ones, so `verify --range` will not accept its seal. Keep the work, and "
        f"tell the person: once this run is finished or aborted, `{command}` judges it by the new."
    )


def doubt(commits: Sequence[Commit], why: Sequence[str]) -> str:
    unasked = f" ({'; '.join(why)})" if why else ""
    return (
        f"The branch has gained {counted(len(commits), 'commit')} from elsewhere that no remote is "
        f"known to have{unasked}. Only a person can say whether that is upstream's work or this "
        "run's, so do not undo it."
    )


def question(
    commits: Sequence[Commit], paths: Sequence[str], why: Sequence[str]
) -> tuple[str, list[str]]:
    """A request's title and lines."""
    listed = [f"  {c.id[:12]} {c.author}: {c.subject}" for c in reversed(commits)]
    return f"Take {counted(len(commits), 'commit')} as upstream's work", [
        "No remote is known to have these commits:",
        *few(listed, _COMMITS_SHOWN),
        *why,
        "If you approve, no gate or reviewer judges what they did to these files. If you reject, "
        "it is part of the run's change.",
        *(f"  {path}" for path in paths),
    ]


def _named(branch: str | None) -> str:
    return f"branch {branch}" if branch else "a detached HEAD"
