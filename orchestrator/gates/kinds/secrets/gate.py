"""`secrets`: the run added no credential, to the tree or to its own commits."""

import codecs
import re
from collections.abc import Iterator, Mapping

from pydantic import Field

from orchestrator.gates.abilities import ChecksEarly
from orchestrator.gates.changes import PatternIndex
from orchestrator.gates.kinds.secrets import credentials
from orchestrator.gates.protocol import Context, Gate, Options, Result
from orchestrator.gates.wording import counted, few
from orchestrator.worktree.committed import algorithm_of, tree_id
from orchestrator.worktree.git import GITLINK, Git, content_id
from orchestrator.worktree.leftovers import is_seal

_LOCK_FILE = re.compile(
    r"(?:\.lock|\.lockb|\.lockfile|[.-]lock\.(?:json|ya?ml|hcl)|npm-shrinkwrap\.json|\.sum"
    r"|(?:^|/)pylock\.[\w.]*toml|Package\.resolved)$"
)
_READABLE = re.compile(r"[ -~]{16}")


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
        for commit, parent in commits:
            for path, number, kind, secret in self._added(context, parent, commit):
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
        excluded = PatternIndex(self.options.exclude)
        for path, lines, is_text in _new_lines(context, old, new):
            if is_seal(path) or any(excluded.covering(path)):
                continue
            formats_only = not is_text or _LOCK_FILE.search(path) is not None
            found = [
                (number, kind, secret)
                for number, line in lines.items()
                for kind, secret in credentials.find(line, formats_only=formats_only)
            ]
            before = _text(context.worktree.read(old, path) or b"") if found else ""
            reported = 0
            for number, kind, secret in found:
                # Every private key starts with the same words, so those prove nothing.
                if number != reported and (secret not in before or kind == credentials.PRIVATE_KEY):
                    reported = number
                    yield path, number, kind, secret


def _new_lines(
    context: Context, old: str, new: str
) -> Iterator[tuple[str, Mapping[int, str], bool]]:
    added = context.worktree.added_lines(old, new)
    yield from ((path, lines, True) for path, lines in added.items())
    # One NUL byte makes git call a file binary, and must not hide it.
    others = {path for path, id_ in context.worktree.changes(old, new).items() if id_} - set(added)
    entries = context.worktree.entries(new) if others else {}
    for path in sorted(others):
        if not entries[path].startswith(GITLINK):
            (content,) = context.worktree.contents([content_id(entries[path])])
            if b"\0" in content or b"\0" in (context.worktree.read(old, path) or b""):
                lines = enumerate(_text(content).split("\n"), 1)
                yield path, {n: line for n, line in lines if _READABLE.search(line)}, False


def _text(content: bytes) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8", "replace")


def _commits(context: Context) -> list[tuple[str, str]]:
    """Each commit made since the run began, oldest first, with what it was built on."""
    head = context.worktree.head()
    if head in (None, context.base_commit):
        return []
    span = f"{context.base_commit}..{head}" if context.base_commit else str(head)
    nothing = tree_id({}, algorithm_of(context.tree))
    rows = Git(context.root).line("rev-list", "--reverse", "--parents", span).splitlines()
    return [(ids[0], ids[1]) for ids in ([*row.split(), nothing] for row in rows)]
