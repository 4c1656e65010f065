"""How to answer a run that waits. `flags` reach its workers, and are empty if it is here."""

from orchestrator.engine.run.state import Run
from orchestrator.journal.approvers import ALLOWED


def how_to_answer(run: Run, flags: str) -> str:
    if flags and "approvers" not in run.snapshot:
        return (
            f"Nobody can sign an answer, as the run began with no {ALLOWED}. Bring it here with "
            f"`modegate unpack {run.id} --remote`, and `approve` or `reject` it with no --temporal."
        )
    return (
        f"Answer with `modegate approve {run.id}{flags}` or "
        f"`modegate reject {run.id}{flags} --reason ...`."
    )
