"""`secrets`: the run added no credential, to the tree or to its own commits."""

import re
from collections.abc import Iterator

from pydantic import Field

from orchestrator.gates.abilities import ChecksEarly
from orchestrator.gates.changes import PatternIndex
from orchestrator.gates.protocol import Context, Gate, Options, Result
from orchestrator.gates.wording import counted, few
from orchestrator.worktree.committed import algorithm_of, tree_id
from orchestrator.worktree.git import content_id
from orchestrator.worktree.seal_files import has_seal_path

_LOCK_FILE = re.compile(
    r"(?:\.lock|\.lockb|\.lockfile|[.-]lock\.(?:json|ya?ml|hcl)|npm-shrinkwrap\.json|\.sum"
    r"|(?:^|/)pylock\.[\w.]*toml|Package\.resolved)$"
)
_FILE = ("100", "120")  # how the mode of a file or a link begins


class SecretsOptions(Options):
    exclude: list[str] = Field([], description="Paths that hold made-up credentials")


class SecretsGate(Gate[SecretsOptions], ChecksEarly):
    options_model = SecretsOptions

    def check(self, context: Context) -> Result:
        lines, seen = [], set()
        for path, number, kind, secret in self._added(context, context.base_tree, context.tree):
            seen.add((path, secret))
            lines.append(f"{path}:{number}: {kind}")
        commits = _commits(context)
        in_history = False
        for commit, *parents in commits:
            # What a merge has from either side is not the merge's own.
            first, *others = (list(self._added(context, parent, commit)) for parent in parents)
            for path, number, kind, secret in (f for f in first if all(f in o for o in others)):
                in_history = True
                if (path, secret) not in seen:
                    seen.add((path, secret))
                    lines.append(f"{path}:{number} in commit {commit[:12]}: {kind}")
        if not lines:
            history = f" or its {counted(len(commits), 'commit')}" if commits else ""
            return Result("passed", f"no secret in the run's changes{history}")
        advice = ["Remove each one and read it from the environment; a person can waive a mistake."]
        if in_history:
            advice.append("A commit keeps what is deleted later: rewrite the run's commits too.")
        summary = f"the run added {counted(len(lines), 'likely secret')}"
        return Result("failed", summary, [*few(lines), *advice], {"found": len(lines)})

    def _added(self, context: Context, old: str, new: str) -> Iterator[tuple[str, int, str, str]]:
        """The path, line, kind and text of each credential that `new` has and `old` lacks."""
        # The detectors are slow to import, and every command that reads a workflow loads this gate.
        from orchestrator.gates.kinds.secrets import binary, credentials

        excluded = PatternIndex(self.options.exclude)
        worktree = context.worktree
        changes = [change for change in worktree.compare(old, new) if change[2].startswith(_FILE)]
        added = worktree.added_lines(old, new)
        seals = {path: entry for path, _, entry in changes if has_seal_path(path)}
        seals = dict(seals.items() - worktree.counted(seals).items())
        for path, before, entry in changes:
            if path in seals or any(excluded.covering(path)):
                continue
            if path in added:
                formats_only = _LOCK_FILE.search(path) is not None
                found = [
                    (number, kind, secret)
                    for number, line in added[path].items()
                    for kind, secret in credentials.find(line, formats_only=formats_only)
                ]
            elif content_id(before) != content_id(entry):
                found = binary.added(worktree, before, entry)
            else:
                continue
            known = binary.held(worktree, before, {secret for _, _, secret in found})
            reported = 0
            for number, kind, secret in found:
                # Every private key starts with the same words, so those prove nothing.
                if number != reported and (secret not in known or kind == credentials.PRIVATE_KEY):
                    reported = number
                    yield path, number, kind, secret


def _commits(context: Context) -> list[list[str]]:
    """Each of the change's commits, oldest first, followed by what it was built on."""
    head = context.worktree.head()
    if head in (None, context.base_commit):
        return []
    others = filter(None, (context.base_commit, *context.base_ancestors))
    span = [str(head), *(f"^{commit}" for commit in others)]
    nothing = tree_id({}, algorithm_of(context.tree))
    git, own = context.worktree.history, context.own_ancestors
    # A forge's merge or a teammate's commit may lie on top of those that the run has pushed.
    rows = git.line("rev-list", "--no-walk=unsorted", "--parents", *own).splitlines() if own else []
    rows += git.line("rev-list", "--reverse", "--parents", *span).splitlines()
    return [ids if ids[1:] else [*ids, nothing] for ids in map(str.split, rows)]
