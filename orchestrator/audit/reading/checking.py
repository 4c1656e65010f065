"""Verification for pages, which ask about the same runs again and again."""

from collections import OrderedDict
from threading import Lock

from orchestrator.audit.verifying.verification import Verification, verify_run
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from orchestrator.journal.records import ListedRun, Records

_KEPT = 5_000
_results: OrderedDict[object, Verification] = OrderedDict()
_lock = Lock()


def verified(records: Records, listed: ListedRun) -> Verification:
    """A result is reused only while every stored byte that it rests on is the same."""
    own_key = signing.public_key_path(state_home())
    basis = listed, records.digest(listed.id), own_key.exists() and own_key.read_bytes()
    with _lock:
        result = _results.get(basis)
    result = result or verify_run(records, listed)
    with _lock:
        _results[basis] = result
        _results.move_to_end(basis)
        if len(_results) > _KEPT:
            _results.popitem(last=False)
    return result
