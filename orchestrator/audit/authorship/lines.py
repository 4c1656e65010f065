"""Each line of a file with the run that wrote it: `modegate blame`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.audit.authorship.claims import Claims
from orchestrator.audit.authorship.works import Work, Works
from orchestrator.errors import BadInput
from orchestrator.gates.wording import few
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import Records
from orchestrator.worktree import blaming, line_marks, ranges, seal_files
from orchestrator.worktree.blaming import Source
from orchestrator.worktree.git import Git
from orchestrator.worktree.merging import Merger


@dataclass
class Blame:
    path: str
    lines: list[dict[str, Any]] = field(default_factory=list)  # line, run, commit, text
    runs: list[dict[str, Any]] = field(default_factory=list)  # run, workflow, time, task, trusted
    notes: list[str] = field(default_factory=list)


def blame(root: Path, path: str, records: Records) -> Blame:
    git, result = Git(root), Blame(path)
    _require_blamable(git, path)
    works, writers = Works(git), dict[Source, Work]()
    with Merger.beside(git) as merger:
        claims = Claims(git, merger, None)
        lines = claims.blame(path, None)
        names = {path, *(source.path for source, _ in lines)}
        for work in _of_files(git, works, records, names):
            for name in names & work.patch.keys():
                writers |= dict.fromkeys(claims.of(work, name, writers), work)
    for number, (source, text) in enumerate(lines, 1):
        result.lines.append(
            {
                "line": number,
                "run": writers[source].sealed.run if source in writers else None,
                "commit": source.commit if source.commit.strip("0") else None,
                "text": text.decode(errors="replace").removesuffix("\r"),
            }
        )
    used = dict.fromkeys(writers[source] for source, _ in lines if source in writers)
    ids = frozenset(work.sealed.run for work in used)
    tasks = {run.id: run.task for run in records.runs(Filter(ids=ids))}
    result.runs = [works.row(work) | {"task": tasks.get(work.sealed.run)} for work in used]
    if claims.unknown:
        result.notes.append(
            "These runs changed the file, but their seals have no line marks and this clone lacks "
            f"their content, so their lines show no run: {', '.join(few(sorted(claims.unknown)))}."
        )
    if ranges.is_shallow(git):
        result.notes.append(
            "This clone is shallow. For exact results, run `git fetch --unshallow`."
        )
    return result


def _require_blamable(git: Git, path: str) -> None:
    ranges.resolve(git, "HEAD")
    if not (file := git.root / path).exists():
        raise BadInput(f"There is no file {path}. If it was deleted, try `modegate runs --path`.")
    if not file.is_file():
        raise BadInput(f"{path} is not a file. For a folder, try `modegate runs --path`.")
    if not git.line("ls-tree", "HEAD", "--", path):
        raise BadInput(f"{path} is not committed. Commit it, or try `modegate runs --path`.")
    if b"\0" in (content := file.read_bytes()) or content.count(b"\n") > line_marks.MAX_LINES:
        raise BadInput(
            f"{path} is binary, or has over {line_marks.MAX_LINES:,} lines. "
            "For the runs that changed it, try `modegate runs --path`."
        )


def _of_files(git: Git, works: Works, records: Records, names: set[str]) -> list[Work]:
    """Newest first."""
    committed = works.brought_by(blaming.edits(git, "HEAD", "--", seal_files.FOLDER))
    found = {work.sealed.run: work for work in (*works.on_disk(), *committed)}
    known = records.ids(Filter(paths=frozenset(names)))
    others = works.recorded(records, known - found.keys())
    return sorted([*found.values(), *others], key=lambda work: work.sealed.time)[::-1]
