"""How a seal names the rules that its run followed, in a way that outlives an upgrade.

`written` digests what each file says, so a new key or default changes nothing. `editions` keeps the
built-in rules of earlier versions, so an edit to them changes nothing. `legacy` is the digest that
0.1.0 used.
"""

from orchestrator.definitions.identity import legacy
from orchestrator.journal.chain import digest
from orchestrator.journal.snapshot import Snapshot


def workflow_digest(snapshot: Snapshot) -> str:
    """A digest that is equal for files with equal rules, on any machine and in any version."""
    if "file_digests" in snapshot:
        return digest(snapshot["file_digests"])
    return legacy.snapshot_digest(snapshot)
