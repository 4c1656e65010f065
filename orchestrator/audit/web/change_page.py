"""A run's diff, some files at a time."""

from starlette.requests import Request

from orchestrator.audit.reading.change import by_file, change_of
from orchestrator.audit.reading.checking import verified
from orchestrator.audit.reading.overview import overview_of, state_of
from orchestrator.audit.web.answering import number
from orchestrator.audit.web.pages import Values, paging
from orchestrator.engine import diffs
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.errors import CannotCheck, Refused
from orchestrator.journal.records import LocalRecords, Records

FILES, LINES = 100, 400  # on a page, and of each file there
_MISSING = (
    "Git does not have this content here, and the record holds no file contents. To see the diff "
    "of a sealed run, start `modegate serve` in a clone that has its commits."
)


def change(request: Request, records: Records) -> Values:
    listed = records.find(request.path_params["run"])
    overview = overview_of(records, listed, verify=verified)
    run = state_of(records.events(listed.id, routine=False))
    if not (run and overview.verification.state):
        raise Refused(f"No diff is shown of a damaged record. {overview.verification.sentence}")
    whole = "file" in request.query_params
    place, size = ("file", 1) if whole else ("page", FILES)
    first = (max(number(request.query_params.get(place, "1")), 1) - 1) * size
    diff = _diff(run, isinstance(records, LocalRecords), slice(first, first + size))
    files = diff.files or ([] if diff.patch is not None else change_of(run).files)
    if first and first >= len(files):
        raise Refused(f"This change has only {len(files):,} files.")
    found: dict[str, list[Values]] = {}
    for review in overview.reviews:
        for finding in review["findings"]:
            found.setdefault(finding["path"], []).append({**finding, "stale": review["stale"]})
    unnamed = (
        overview.change.lacks if overview.change.total > len(files) and listed.closed else None
    )
    return {
        **paging(request, len(files), FILES),
        "offset": first,
        "run": listed,
        "total": overview.change.total if unnamed else len(files),
        "files": files[first : first + size],
        "patches": by_file(diff.patch or ""),
        "withheld": diff.withheld,
        "found": found,
        "whole": whole,
        "line_limit": LINES,
        "missing": _MISSING if diff.patch is None else unnamed,
    }


def _diff(run: Run, is_local: bool, window: slice) -> diffs.Diff:
    with Engine() as engine:
        if is_local and run.base_tree and not (run.outcome or run.paused):
            try:
                return diffs.of_worktree(engine, run, window=window)
            except (CannotCheck, Refused):
                pass  # its folder is gone, and the record still names the files
        return diffs.of_record(engine, run, window)
