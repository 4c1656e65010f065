"""How much of a branch's change is sealed."""

from pathlib import Path

from starlette.requests import Request

from orchestrator.audit.seals.coverage import verify_range
from orchestrator.audit.web.pages import Values, here
from orchestrator.errors import BadInput
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import Records
from orchestrator.worktree import branches
from orchestrator.worktree.git import Git


def branch(request: Request, records: Records) -> Values:
    root = here()
    base, head = (request.query_params.get(name, "").strip() for name in ("base", "head"))
    values: Values = {"root": root, "report": None, "problem": None, "names": []}
    try:
        if not (root / ".git").exists():
            raise BadInput("Start `modegate serve` in a git repository to see its branches.")
        git = Git(root)
        refs = branches.refs(git)
        values["names"] = [ref.split("/", 2)[2] for ref in refs]
        base, head = base or _target(git, refs), head or branches.current(git) or "HEAD"
        values |= _coverage(root, base, head, records)
    except BadInput as error:
        values["problem"] = str(error)
    return values | {"base_name": base, "head_name": head}


def _target(git: Git, refs: dict[str, str]) -> str:
    name = branches.default_target(git, git.line("remote").split(), refs) or "main"
    return f"origin/{name}" if f"{branches.REMOTES}origin/{name}" in refs else name


def _coverage(root: Path, base: str, head: str, records: Records) -> Values:
    """A seal counts here with its waivers, and after a rebase. The page names both."""
    if not (base + head).isprintable():
        raise BadInput("That is not the name of a branch or a commit.")
    report = verify_range(root, base, head, allow_waivers=True, allow_rebase=True)
    ids = frozenset(seal["run"] for seal in report.seals)
    return {
        "report": report,
        "covered": max(report.changed - len(report.uncovered), 0),
        "known": {run.id: run for run in records.runs(Filter(ids=ids))},
    }
