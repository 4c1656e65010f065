"""Where a worktree stands in git: its branch, the target, and an operation that is half done."""

from typing import NamedTuple

from orchestrator.worktree.git import Git, records

HEADS, REMOTES = "refs/heads/", "refs/remotes/"
# What git keeps in its folder until each operation has ended.
_IN_PROGRESS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class HalfDone(NamedTuple):
    command: str | None  # None for conflicts that no command waits on, as after `git stash pop`
    conflicts: list[str]

    @property
    def cause(self) -> str:
        if self.command:
            return f"A git {self.command} is half done"
        return "Git has conflicts that are not resolved"


def half_done(git: Git) -> HalfDone | None:
    folder = git.own_folder()
    command = next((name for file, name in _IN_PROGRESS.items() if (folder / file).exists()), None)
    rows = records(git("ls-files", "-z", "--unmerged"))
    conflicts = sorted({row.partition("\t")[2] for row in rows})
    return HalfDone(command, conflicts) if command or conflicts else None


def current(git: Git) -> str | None:
    """The branch that is checked out, or None if HEAD is detached."""
    return git.line("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).removeprefix(HEADS) or None


def refs(git: Git) -> dict[str, str]:
    """The commit of each local and remote-tracking branch, by its full name."""
    rows = git.line("for-each-ref", "--format=%(refname) %(objectname) %(symref)", HEADS, REMOTES)
    return {row[0]: row[1] for row in map(str.split, rows.splitlines()) if len(row) == 2}


def stashes(git: Git, branch: str | None) -> list[str]:
    """The stash's entries that were made on a branch."""
    if not git.commit("refs/stash"):
        return []
    flags = ("--walk-reflogs", "--no-show-signature", "--format=%H %gs")
    rows = (row.partition(" ") for row in git.line("log", *flags, "refs/stash", "--").split("\n"))
    return [id_ for id_, _, text in rows if text.startswith((f"WIP on {branch}:", f"On {branch}:"))]


def default_target(git: Git, remotes: list[str], branches: dict[str, str]) -> str | None:
    """The remote's default branch, else `main` or `master`."""
    for remote in sorted(remotes, key=lambda name: name != "origin"):
        folder = f"{REMOTES}{remote}/"
        if name := git.line("symbolic-ref", "--quiet", f"{folder}HEAD", ok=(0, 1)):
            return name.removeprefix(folder)
    return next((name for name in ("main", "master") if tips_of(name, remotes, branches)), None)


def tips_of(name: str, remotes: list[str], branches: dict[str, str]) -> list[str]:
    """A branch's commit here and on each remote. `name` may also be like `origin/main`."""
    spellings = [HEADS + name, REMOTES + name, *(f"{REMOTES}{r}/{name}" for r in remotes)]
    return sorted({branches[ref] for ref in spellings if ref in branches})


def contains(git: Git, commit: str, ancestor: str) -> bool:
    return git.status("merge-base", "--is-ancestor", ancestor, commit) == 0


def merge_base(git: Git, commit: str, *others: str) -> str | None:
    """The newest commit that `commit` shares with any of the others."""
    return (others and git.line("merge-base", commit, *others, ok=(0, 1))) or None
