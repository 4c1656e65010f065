"""Holds a seal to an organisation's policy.

What an agent was stopped from doing leaves no trace in a commit, so the run must have had every
rule in force. What the seal does show, its gates, waivers and files, is checked again besides.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from orchestrator.audit.seals.statement import Sealed
from orchestrator.definitions.organisation import (
    Organisation,
    files_in_force,
    is_older,
    lacking_rules,
)
from orchestrator.definitions.problems import DefinitionError
from orchestrator.gates.registry import kinds
from orchestrator.gates.wording import few
from orchestrator.journal.snapshot import OrganisationSpec
from orchestrator.policy.patterns import covered_by_list


class Policies:
    """Those of this machine and those given. It raises if one is missing or broken."""

    def __init__(self, given: Sequence[Path], root: Path) -> None:
        organisation = Organisation(files_in_force(given), kinds(), root)
        if organisation.mistakes:
            raise DefinitionError(organisation.mistakes)
        self._policies = organisation.policies

    def notes(self) -> list[str]:
        return [f"Held to the organisation's policy in {path}." for path in self._policies]

    def problems(self, sealed: Sealed, changed: Iterable[str]) -> list[str]:
        paths = sorted(changed)
        return [
            f"By the organisation's policy ({path}), {breach}"
            for path, policy in self._policies.items()
            for breach in (*_not_in_force(policy, sealed), *_broken(policy, sealed, paths))
        ]


def _not_in_force(policy: OrganisationSpec, sealed: Sealed) -> Iterator[str]:
    had = sealed.organisation
    lacking = lacking_rules(policy, [each.model_dump() for each in had.policies] if had else [])
    again = "Run the workflow again with the policy in force."
    if not had and (lacking or policy["min_version"]):
        yield f"a run must be made under its rules, and this one had no policy. {again}"
    elif lacking:
        names = "; ".join(few(lacking))
        yield f"a run must be made under its rules, and this one's policy lacked {names}. {again}"
    if had and is_older(had.version, policy["min_version"]):
        yield (
            f"a run needs Modegate {policy['min_version']} or later, and this one had "
            f"{had.version}. Upgrade, and run the workflow again."
        )


def _broken(policy: OrganisationSpec, sealed: Sealed, changed: Sequence[str]) -> Iterator[str]:
    ran = {gate.kind for gate in sealed.gates}
    for kind in (kind for kind in policy["require"] if kind not in ran):
        yield f"a {kind} gate is required, and the seal has no result of one."
    waived = {waiver.gate for waiver in sealed.waivers}
    for name in dict.fromkeys(
        gate.gate
        for gate in sealed.gates
        if gate.kind in policy["unwaivable"] and (gate.status == "waived" or gate.gate in waived)
    ):
        yield f"gate {name} cannot be waived, and it was. --allow-waivers does not lift that."
    if touched := [path for path in changed if covered_by_list(policy["protect"], path)]:
        names = ", ".join(few(touched))
        yield f"no run may change {names}. Take that out, and land it separately."
