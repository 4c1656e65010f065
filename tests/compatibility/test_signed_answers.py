"""Signatures in the first format of a claim keep verifying."""

import json
from pathlib import Path

from orchestrator.engine.moves.statement import predicate_of
from orchestrator.journal.answers import claim_of
from orchestrator.journal.approvers import Approvers

STORED = Path(__file__).parent / "signed-answer-1"


def test_a_stored_seals_signatures_hold():
    sealed = predicate_of(json.loads((STORED / "seal.json").read_text()))
    approvers = Approvers(Approvers.pin((STORED / "allowed_signers").read_bytes(), b""))
    [row] = sealed["signatures"]
    signers = [approvers.identify(answer, row["by"]).name for answer in row["answers"]]
    assert signers == ["ana@example.com", "ben@example.com"]
    assert {claim_of(answer)["run"] for answer in row["answers"]} == {sealed["run"]}
