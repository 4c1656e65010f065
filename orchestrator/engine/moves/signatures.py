"""Which requests need signatures, and whether an answer's are good. The audit uses this too."""

from collections.abc import Sequence

from orchestrator.engine.run.pinned_gates import all_gates
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused
from orchestrator.gates import registry
from orchestrator.gates.abilities import NamesApprovers
from orchestrator.journal import answers, events
from orchestrator.journal.answers import Answer, Question
from orchestrator.journal.approvers import Approvers, Quorum, count_people
from orchestrator.journal.shapes import Signature
from orchestrator.journal.snapshot import ConfigSpec, GateSpec


def quorum_of_gate(spec: GateSpec) -> Quorum | None:
    kind = registry.declared(spec)
    return kind.quorum(spec["options"]) if issubclass(kind, NamesApprovers) else None


def quorum_for_waivers(config: ConfigSpec) -> Quorum | None:
    return Quorum(**config["waivers"]) if "waivers" in config else None


def quorum_of(run: Run, request: events.ApprovalRequested) -> Quorum | None:
    """By the pinned rules. To set a gate's failure aside is held to the rule for waivers."""
    for spec in run.gates(request.step) if request.kind == "gate" else ():
        if spec["name"] == request.gate and registry.declared(spec).needs_person:
            return quorum_of_gate(spec)
    lifts_a_gate = request.kind == "waiver" or request.overrules
    return quorum_for_waivers(run.snapshot["config"]) if lifts_a_gate else None


def with_quorum(run: Run, draft: events.ApprovalRequested) -> events.ApprovalRequested:
    if quorum := quorum_of(run, draft):
        draft.data = {**draft.data, "by": list(quorum.by), "count": quorum.count}
    return draft


def names_approvers(run: Run, gate: str) -> bool:
    return any(each.spec["name"] == gate and quorum_of_gate(each.spec) for each in all_gates(run))


def question(run: Run, request: events.ApprovalRequested) -> Question:
    """What a person signs to answer an open request."""
    asked = run.first_asking(request)
    return Question(
        run=run.id,
        step=asked.step,
        gate=asked.gate,
        request=asked.hash,
        subject=asked.subject,
        tree=asked.git_tree or "",
        title=asked.title,
        lines=list(asked.lines),
    )


def checked(
    run: Run, request: events.ApprovalRequested, answer: Answer, also_at: str | None = None
) -> Signature:
    """The answer with its signer, if it is to this very request and from one who may answer."""
    claim = answers.claim_of(answer)
    if not answers.naming(question(run, request)).items() <= claim.items():
        raise Refused(
            f"What was signed is not what request {request.seq} asks. Read it and sign again."
        )
    by = (quorum_of(run, request) or Quorum()).by
    signer = Approvers(run.snapshot.get("approvers")).identify(answer, by, also_at)
    return Signature(
        signer=signer.name,
        labels=sorted(signer.labels),
        claim=answer["claim"],
        signature=answer["signature"],
    )


def people_among(signatures: Sequence[Signature]) -> int:
    return count_people(signature["labels"] for signature in signatures)
