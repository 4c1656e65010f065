"""What must hold of a workflow and its modes before a run may start."""

import re
from collections.abc import Iterable, Iterator, Mapping

from orchestrator.definitions.compile.gates import Kinds
from orchestrator.definitions.compile.step_checks import StepChecks
from orchestrator.definitions.compile.step_orders import (
    StepOrders,
    has_edge,
    how_to_allow,
    is_skippable,
)
from orchestrator.definitions.compile.workflows import LoadedWorkflow
from orchestrator.definitions.problems import Problem, nearest, route
from orchestrator.journal.snapshot import GateSpec, ModeSpec, StepSpec
from orchestrator.policy.rules import can_write

Modes = Mapping[str, ModeSpec]

SEAL, VERDICT = "seal", "verdict"
_CHANGED_FILES = re.compile(r"(?<![\w.])change\W+files\b")
_UNCERTAIN = {
    "after_seal": "runs after the seal",
    "when": "is skipped unless its 'when' holds",
    "foreach": "does nothing if its list is empty",
}


def check_workflow(checked: StepChecks, modes: Modes) -> list[Problem]:
    """`modes` must hold every mode that the workflow can reach, and the steps must form a DAG."""
    workflow, kinds = checked.workflow, checked.kinds
    return [
        *_misplaced_after_seal(workflow),
        *_own_say(checked, modes),
        *_early_lists(checked, modes),
        *_missing_edges(workflow, modes),
        *_missing_requirements(workflow, kinds),
        *_early_writes(workflow, modes, kinds),
    ]


def side_modes(mode: ModeSpec) -> list[str]:
    """The mode's detours and its delegates' modes, where work happens without leaving the step."""
    return [*mode["detours"], *mode["delegates"].values()]


def writing_route(name: str, modes: Modes) -> list[str] | None:
    """The shortest chain of detours and delegates from a mode to another that can write."""
    routes = [[name]]
    seen = {name}
    for chain in routes:
        for other in side_modes(modes[chain[-1]]):
            if other in modes and other not in seen:
                if can_write(modes[other]):
                    return [*chain, other]
                seen.add(other)
                routes.append([*chain, other])
    return None


def asks_approval(gates: Iterable[GateSpec], kinds: Kinds) -> bool:
    return any(not gate["skip"] and kinds[gate["kind"]].needs_person for gate in gates)


def _misplaced_after_seal(workflow: LoadedWorkflow) -> Iterator[Problem]:
    steps, document = workflow.spec["steps"], workflow.document
    late = dict.fromkeys(name for name, step in steps.items() if step.get("after_seal"))
    early = {name: step for name, step in steps.items() if name not in late}
    if late and not any(_runs(step, SEAL) for step in early.values()):
        message = "no earlier step has the gate 'seal'; add it to one, or remove 'after_seal'"
        location = document.key_at("steps", next(iter(late)), "after_seal")
        yield location.problem("misplaced-step", message)
    for name, step in early.items():
        for index, need in enumerate(step["needs"]):
            if need in late:
                message = f"'{need}' runs after the seal, so give '{name}' after_seal: true too"
                yield document.at("steps", name, "needs", index).problem("misplaced-step", message)


def _own_say(checked: StepChecks, modes: Modes) -> Iterator[Problem]:
    """Find the reviews that an agent can turn off by what it reports.

    In a host one agent takes every step, so it does not matter which of them gave the output.
    """
    spec, document = checked.workflow.spec, checked.document
    writes = {name for name, m in modes.items() if can_write(m) or writing_route(name, modes)}
    written: set[str] = set()  # the steps by whose end an agent may have written
    speaker: dict[str, str] = {}  # the agent's step that each output comes from, through commands
    for name in spec["order"]:
        step = spec["steps"][name]
        follows_work = not written.isdisjoint(step["needs"])
        if follows_work or step["mode"] in writes:
            written.add(name)
        relayed = (speaker[read] for read in checked.sources[name] if read in speaker)
        if origin := name if step["mode"] else next(relayed, None):
            speaker[name] = origin
        deciding = next((speaker[read] for read in checked.deciders[name] if read in speaker), None)
        judges = _runs(step, VERDICT) or asks_approval(step["gates"], checked.kinds)
        if deciding and follows_work and judges and is_skippable(step):
            message = (
                f"an agent's own output in '{deciding}' decides whether its work is reviewed in "
                f"'{name}'; decide by the change, as with changed(), or by an input"
            )
            key = "when" if "when" in step else "foreach"
            yield document.at("steps", name, key).problem("self-decided-review", message)


def _early_lists(checked: StepChecks, modes: Modes) -> Iterator[Problem]:
    """Find the loops over the changed files that can be done while an agent has yet to write.

    A review is no such loop, as a later edit opens it again with a new list.
    """
    spec, ancestry = checked.workflow.spec, checked.ancestry
    writers = sum(
        1 << ancestry.index[name]
        for name, step in spec["steps"].items()
        if step["mode"] and can_write(modes[step["mode"]]) and not step.get("after_seal")
    )
    for name, step in spec["steps"].items():
        if not _CHANGED_FILES.search(step.get("foreach", "")) or _runs(step, VERDICT):
            continue
        number = ancestry.index[name]
        if later := writers & ~(ancestry.before[number] | 1 << number):
            writer = spec["order"][later.bit_length() - 1]
            message = (
                f"the files are listed when '{name}' begins, so it will miss those that "
                f"'{writer}' changes later; put '{name}' after '{writer}'"
            )
            yield checked.document.at("steps", name, "foreach").problem("early-list", message)


def _runs(step: StepSpec, kind: str) -> bool:
    return any(gate["kind"] == kind and not gate["skip"] for gate in step["gates"])


def _missing_edges(workflow: LoadedWorkflow, modes: Modes) -> Iterator[Problem]:
    steps = workflow.spec["steps"]
    orders = StepOrders(workflow.spec, modes)
    for origin, target in orders.missing_edges():
        mode, wanted, needs = steps[origin]["mode"], steps[target]["mode"], steps[target]["needs"]
        fix = how_to_allow(modes[mode], wanted)
        across = ""
        if origin in needs:
            location = workflow.document.at("steps", target, "needs", needs.index(origin))
        elif orders.ancestry.precedes(origin, target):
            location = workflow.document.key_at("steps", target)
            across = ", across steps that are commands or can be skipped"
        else:
            location = workflow.document.key_at("steps", target)
            if has_edge(modes[wanted], mode):
                # This loosens no mode, and suits two branches of which only one runs.
                skips = ", as a skipped step holds nothing up" * is_skippable(steps[target])
                fix = f"add '{target}' to the 'needs' of '{origin}'{skips}; or {fix}"
            else:
                fix += ", or order the two steps with 'needs'"
        message = f"step '{target}' can follow '{origin}'{across}, but mode '{mode}' cannot move to"
        yield location.problem("missing-edge", f"{message} '{wanted}'; {fix}")


def _missing_requirements(workflow: LoadedWorkflow, kinds: Kinds) -> Iterator[Problem]:
    """A run finishes only after every step has, so one step that cannot be skipped is enough."""
    spec = workflow.spec
    gates = [gate for step in spec["steps"].values() for gate in step["gates"]]
    running: set[str] = set()
    uncertain: dict[str, list[str]] = {}
    for place, step in spec["steps"].items():
        for gate in (gate for gate in step["gates"] if not gate["skip"]):
            # A workflow is sealed even if the step with the seal was skipped.
            certain = not step.get("after_seal") and (
                gate["kind"] == SEAL or not is_skippable(step)
            )
            for key in _meets(gate, kinds):
                uncertain.setdefault(key, []).append(place)
                running.update([key] if certain else ())
    skipped = {key: g["skip"] for g in gates if g["skip"] for key in _meets(g, kinds)}
    namesakes = {gate["name"]: gate["kind"] for gate in gates}
    for index, name in enumerate(spec["require"]):
        if name in running:
            continue
        avoided = set(uncertain.get(name, ()))
        if avoided:
            place = uncertain[name][0]
            why = next(why for key, why in _UNCERTAIN.items() if key in spec["steps"][place])
            help_ = f"step '{place}' {why}, so add the gate to a step that always runs before"
            help_ += " the seal" if "after_seal" in spec["steps"][place] else " the finish"
        elif name in skipped:
            help_ = f"it is skipped ({skipped[name]})"
        elif name in namesakes:
            help_ = f"the gate called '{name}' has `uses: {namesakes[name]}`, so it does not count"
        elif match := nearest(name, running, cutoff=0.8):
            help_ = f"did you mean '{match}'?"
        else:
            help_ = "add it to a step's 'gates' or to its mode's 'verify'"
        path = route([step for step in spec["order"] if step not in avoided]) or "no step"
        message = f"a run could finish without '{name}': {path}; {help_}"
        yield workflow.document.at("require", index).problem("missing-requirement", message)


def _meets(gate: GateSpec, kinds: Kinds) -> list[str]:
    """The names under `require:` that a gate meets: its kind, and its own name.

    Its own name does not count if a kind has that name. Otherwise any command could be called
    `approval`.
    """
    names = (gate["name"], gate.get("entry_of"))
    return [gate["kind"], *(name for name in names if name and name not in kinds)]


def _early_writes(workflow: LoadedWorkflow, modes: Modes, kinds: Kinds) -> Iterator[Problem]:
    """Find the detours and delegates that could write before an approval.

    If no step up to an approval can write, the author means it to come before any change.
    """
    steps = workflow.spec["steps"]
    writes = {name: can_write(mode) for name, mode in modes.items()}
    written: set[str] = set()
    approved: set[str] = set()
    early: dict[str, str] = {}
    for name in workflow.spec["order"]:
        step = steps[name]
        if not approved.isdisjoint(step["needs"]):
            approved.add(name)
        elif writes.get(step["mode"]) or not written.isdisjoint(step["needs"]):
            written.add(name)
        elif step["mode"]:
            early.setdefault(step["mode"], name)
            if asks_approval(step["gates"], kinds):
                approved.add(name)
    for mode, name in early.items() if approved else ():
        if chain := writing_route(mode, modes):
            message = (
                f"step '{name}' could write before the approval, by the detour or delegate "
                f"{route(chain)}; remove it from {modes[mode]['source']}"
            )
            yield workflow.document.key_at("steps", name).problem("early-write", message)
