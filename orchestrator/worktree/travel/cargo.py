"""A worktree's commits, index and trees, in a form that any clone with the base can take in."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import Refused
from orchestrator.worktree import branches
from orchestrator.worktree.git import GITLINK, Entries, Git, as_alternate, content_id, records
from orchestrator.worktree.mirror import Mirror
from orchestrator.worktree.tree import Worktree

_ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
# Two git packfiles: one for the clone's own repository, and one for the run's private one.
COMMITS, TREES = "commits", "trees"


@dataclass(frozen=True)
class Cargo:
    base: str  # the commit that the other clone must have
    head: str
    branch: str | None
    staged: Entries  # where the index differs from `head`
    tree: str  # the fingerprint
    trees: list[str]  # it, and the earlier ones that come along
    frozen: Entries  # see `Worktree.leave_out`
    nested: dict[str, str | None]  # the commit of each repository inside the worktree


def load(
    worktree: Worktree,
    base: str | None,
    commits: Iterable[str],
    trees: Iterable[str],
    folder: Path,
    lent: Iterable[Path],
) -> Cargo:
    """Writes both packfiles to `folder`. Of `commits` and `trees`, any that is gone is left out."""
    git, reader = worktree.history, worktree.reader
    if not (base and (head := git.commit())):
        raise Refused(
            "The run began before this repository's first commit, so no other clone can have its "
            "base. Finish it here."
        )
    if half_done := branches.half_done(git):
        what = f"A git {half_done.command}" if half_done.command else "A conflict"
        raise Refused(f"{what} is half done in {git.root}. Finish or abort it, then try again.")
    tree, staged = worktree.fingerprint(), staged_in(git)
    both = apart(git, folder / "objects", reader.path("objects"), *lent)
    kept = both.existing(sorted({tree, *trees}))
    blobs = [content_id(e) for e in staged.values() if e and not e.startswith(GITLINK)]
    there = [f"^{base}", f"^{base}^{{tree}}"]
    _write(both, [head, *git.existing(list(commits)), *blobs, *there], folder / COMMITS)
    _write(both, [*kept, f"^{base}^{{tree}}", f"^{head}^{{tree}}"], folder / TREES)
    nested = {path: Git(git.root / path).commit() for path in worktree.listing().nested}
    frozen = Mirror(worktree.root, worktree.scratch / "git").frozen()
    return Cargo(base, head, branches.current(git), staged, tree, kept, frozen, nested)


def staged_in(git: Git) -> Entries:
    flags = ("--cached", "-z", "--no-renames", "--ita-invisible-in-index")
    rows = records(git("diff-index", *flags, "HEAD", "--"))
    fields = (row.split() for row in rows[::2])
    return {
        path: "" if status == "D" else f"{mode} {id_}"
        for (_, mode, _, id_, status), path in zip(fields, rows[1::2], strict=True)
    }


def apart(git: Git, objects: Path, *lent: Path) -> Git:
    """Reads what `git` does and the `lent` folders of objects, and writes only to `objects`."""
    (objects / "pack").mkdir(parents=True, exist_ok=True)
    folders = [*map(as_alternate, (git.path("objects"), *lent)), git.env.get(_ALTERNATES, "")]
    lending = os.pathsep.join(filter(None, folders))
    return Git(git.root, env={"GIT_OBJECT_DIRECTORY": str(objects), _ALTERNATES: lending})


def _write(git: Git, revisions: Iterable[str], file: Path) -> None:
    asked = "".join(f"{revision}\n" for revision in revisions).encode()
    whole = ("--revs", "--quiet", "--max-pack-size=1024g")
    name = git("pack-objects", *whole, str(file), stdin=asked).decode().strip()
    file.with_name(f"{file.name}-{name}.pack").rename(file)
