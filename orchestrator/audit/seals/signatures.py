"""Checks the people's signatures in a seal, by keys and rules that the verifier has (G5)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.audit.seals.statement import Sealed, Signed
from orchestrator.definitions.load.approvers import read_approvers
from orchestrator.engine.moves.signatures import quorum_for_waivers, quorum_of_gate
from orchestrator.engine.run.flow import is_conditional
from orchestrator.engine.run.subjects import gates_waived_in
from orchestrator.errors import Refused
from orchestrator.gates import registry
from orchestrator.journal.answers import Answer, Claim, claim_of
from orchestrator.journal.approvers import ALLOWED, Approvers, Quorum, count_people
from orchestrator.journal.events import PLAN
from orchestrator.journal.snapshot import Snapshot, StepSpec


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    good: list[dict[str, Any]] = field(default_factory=list)


def check(sealed: Sealed, tree: str, root: Path, rules: Snapshot | None) -> Findings:
    """`root` has the keys. With no `rules`, the seal is held only to those that it states."""
    checker = _Checker(sealed, Approvers(read_approvers(root, [])))
    if rules and rules["workflow"]:
        steps = rules["workflow"]["steps"]
        for name, step in steps.items():
            if step.get("after_seal") or (name in sealed.skipped_steps and is_conditional(step)):
                continue
            for spec in (gate for gate in step["gates"] if not gate["skip"]):
                if quorum := quorum_of_gate(spec):
                    is_final = registry.recheck_of(spec) != "never" or [name] == _last(steps)
                    checker.gate(name, spec["name"], quorum, tree, is_final, _takes_a_plan(step))
        if quorum := quorum_for_waivers(rules["config"]):
            checker.waivers(quorum)
    checker.the_rest()
    return checker.found


def _last(steps: Mapping[str, StepSpec]) -> list[str]:
    """The steps that no other comes after, before the seal."""
    sealed = {name: step for name, step in steps.items() if not step.get("after_seal")}
    needed = {need for step in sealed.values() for need in step["needs"]}
    return [name for name in sealed if name not in needed]


def _takes_a_plan(step: StepSpec) -> bool:
    return any(
        registry.declared(gate).artifact == PLAN for gate in step["gates"] if not gate["skip"]
    )


def _asking(claim: Claim) -> tuple[str, str, str]:
    return claim["request"], claim["shown"], claim["tree"]


class _Checker:
    def __init__(self, sealed: Sealed, approvers: Approvers) -> None:
        self.found = Findings()
        self._sealed, self._approvers, self._seen = sealed, approvers, set[int]()

    def gate(
        self, step: str, gate: str, quorum: Quorum, tree: str, is_final: bool, takes_a_plan: bool
    ) -> None:
        """`is_final` means that by the rules it saw the files that were sealed."""
        what, sealed = f"Gate {gate} of step {step}", self._sealed
        passed_on = {
            each.request for each in sealed.gates if (each.step, each.gate) == (step, gate)
        }
        rows = (row for row in sealed.signatures if row.request in passed_on)
        claim = self._require(
            what, next((r for r in rows if (r.step, r.gate) == (step, gate)), None), quorum
        )
        # The machine chooses what it asks, so only the rules can say that a plan was the subject.
        if claim and claim["tree"] != tree and (claim["tree"] or not takes_a_plan):
            signed = f"tree {claim['tree'][:12]}" if claim["tree"] else "no files"
            other = f"{what} was signed for {signed}, and {tree[:12]} was sealed."
            if is_final:
                self.found.problems.append(f"{other} Run the workflow again.")
            else:
                self.found.notes.append(f"{other} A later step may change what was approved.")

    def waivers(self, quorum: Quorum) -> None:
        sealed = self._sealed
        waived = {g.gate for g in sealed.gates if g.status == "waived"}
        for gate in sorted(waived | {waiver.gate for waiver in sealed.waivers}):
            rows = (row for row in sealed.signatures if gate in gates_waived_in(row.subject))
            self._require(f"The waiver of gate {gate}", next(rows, None), quorum)

    def the_rest(self) -> None:
        """A signature that no rule asked for proves nothing if it fails, and harms nothing."""
        for row in self._sealed.signatures:
            if row.request not in self._seen:
                what = f"Request {row.request} of step {row.step}"
                into = self.found.problems if row.by else self.found.notes
                self._require(what, row, Quorum(row.by or ["*"], row.count), into)

    def _require(
        self, what: str, row: Signed | None, quorum: Quorum, into: list[str] | None = None
    ) -> Claim | None:
        """What they signed, if enough of the right people did."""
        signers, causes, first = [], [], None
        for given in row.answers if row else ():
            assert row
            answer = Answer(claim=given.claim, signature=given.signature)
            try:
                claim = claim_of(answer)
                said = claim["run"], claim["step"], claim["gate"], claim["subject"], claim["answer"]
                if said != (self._sealed.run, row.step, row.gate, row.subject, "approve"):
                    raise Refused("A signature is for another run, request or answer.")
                signer = self._approvers.identify(answer, quorum.by)
                first = first or claim
                if _asking(claim) != _asking(first):
                    raise Refused("The signatures are for different requests.")
                signers.append(signer)
            except Refused as error:
                causes.append(str(error))
        self._seen.add(row.request if row else 0)
        people = count_people(signer.labels for signer in signers)
        if row and first and people >= quorum.count:
            names = list(dict.fromkeys(signer.name for signer in signers))
            about = row.model_dump(include={"step", "gate", "subject"})
            self.found.good.append({**about, "title": first["title"], "signers": names})
            return first
        causes += ["One person counts once."] if people < len(signers) else []
        need = f"{what} needs the signatures of {quorum.count} of: {', '.join(quorum.by)}"
        onward = f"Mend {ALLOWED}, or run the workflow again."
        text = " ".join([f"{need}, and has {people}.", *dict.fromkeys(causes), onward])
        (self.found.problems if into is None else into).append(text)
        return None
