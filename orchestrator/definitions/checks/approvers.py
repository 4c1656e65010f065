"""Lints for named approvals: keys that cannot be read, and signatures that nobody could give."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.compile.modes import LoadedMode
from orchestrator.definitions.compile.workflows import LoadedWorkflow
from orchestrator.definitions.fields import Signers
from orchestrator.definitions.load.sources import Location
from orchestrator.definitions.problems import Problem
from orchestrator.journal.approvers import ALLOWED, REVOKED, Approvers
from orchestrator.journal.snapshot import GateSpec

_FORM = 'this line lets nobody sign; write NAME [OPTION="VALUE",...] KEY-TYPE KEY'


def of_project(catalog: Catalog) -> Iterator[Problem]:
    approvers, settings = Approvers(catalog.approvers), catalog.settings
    for name, lines, message in (
        (ALLOWED, approvers.bad_lines, _FORM),
        (REVOKED, approvers.bad_revocations, "this is no public key, so every signature fails"),
    ):
        yield from (Problem(name, n, 1, "bad-key", message, "", catalog.root / name) for n in lines)
    if waivers := settings.model.waivers:
        yield from _too_few(catalog, "a waiver", waivers, settings.document.key_at("waivers"))
    for name, gate in settings.gates.configured.items():
        where = settings.document.key_at("gates", gate.entry_of or name)
        yield from _of_gates(catalog, [gate.spec()], [], where)


def of_mode(catalog: Catalog, mode: LoadedMode) -> Iterator[Problem]:
    configured = (gate.spec() for gate in catalog.settings.gates.configured.values())
    return _of_gates(
        catalog, mode.spec["gates"], configured, mode.document.key_at("mode", "verify")
    )


def of_workflow(catalog: Catalog, workflow: LoadedWorkflow | None) -> Iterator[Problem]:
    configured = [gate.spec() for gate in catalog.settings.gates.configured.values()]
    for name, step in workflow.spec["steps"].items() if workflow else ():
        assert workflow
        where, mode = workflow.document.key_at("steps", name), catalog.sound_modes.get(step["mode"])
        reported = [*configured, *(mode.spec["gates"] if mode else ())]
        yield from _of_gates(catalog, step["gates"], reported, where)


def _of_gates(
    catalog: Catalog, gates: Iterable[GateSpec], reported: Iterable[GateSpec], where: Location
) -> Iterator[Problem]:
    known = [(gate["name"], gate["options"]) for gate in reported]
    for gate in gates:
        is_new = not gate["skip"] and (gate["name"], gate["options"]) not in known
        if (
            is_new
            and gate["options"]
            and (signers := _signers(catalog, gate["kind"], gate["options"]))
        ):
            yield from _too_few(catalog, f"gate '{gate['name']}'", signers, where)


def _signers(catalog: Catalog, kind: str, options: Mapping[str, Any]) -> Signers | None:
    if options.keys().isdisjoint(Signers.model_fields):
        return None  # without importing its kind
    model = catalog.settings.gates.kinds[kind].options_model
    try:
        return model.model_validate(options) if issubclass(model, Signers) else None
    except ValidationError:
        return None  # reported as an error


def _too_few(catalog: Catalog, what: str, signers: Signers, where: Location) -> Iterator[Problem]:
    approvers = Approvers(catalog.approvers)
    names = approvers.available(signers.by)
    if len(names) < signers.count and not approvers.has_authority:
        who = f"only {', '.join(names)}" if names else "nobody"
        yield where.problem(
            "too-few-approvers",
            f"{what} needs the signatures of {signers.count} of: {', '.join(signers.by)}, and "
            f"{who} can sign; add people with valid keys to {ALLOWED}",
        )
