"""What must hold of a workflow and its modes before a run may start."""

from collections.abc import Iterable, Iterator, Mapping

from orchestrator.definitions.compile.gates import Kinds
from orchestrator.definitions.compile.step_orders import StepOrders
from orchestrator.definitions.compile.workflows import LoadedWorkflow
from orchestrator.definitions.problems import Problem, nearest, route
from orchestrator.journal.snapshot import GateSpec, ModeSpec
from orchestrator.policy.rules import can_write

Modes = Mapping[str, ModeSpec]


def check_workflow(workflow: LoadedWorkflow, modes: Modes, kinds: Kinds) -> list[Problem]:
    """`modes` must hold every mode that the workflow can reach, and the steps must form a DAG."""
    return [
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


def _missing_edges(workflow: LoadedWorkflow, modes: Modes) -> Iterator[Problem]:
    steps = workflow.spec["steps"]
    for origin, target in StepOrders(workflow.spec, modes).missing_edges():
        mode, wanted, needs = steps[origin]["mode"], steps[target]["mode"], steps[target]["needs"]
        fix = f"add '{wanted}' to allowed_transitions in {modes[mode]['source']}"
        if origin in needs:
            location = workflow.document.at("steps", target, "needs", needs.index(origin))
        else:
            location = workflow.document.key_at("steps", target)
            fix += ", or order the two steps with 'needs'"
        message = f"step '{target}' can follow '{origin}', but mode '{mode}' cannot move to"
        yield location.problem("missing-edge", f"{message} '{wanted}'; {fix}")


def _missing_requirements(workflow: LoadedWorkflow, kinds: Kinds) -> Iterator[Problem]:
    """A run finishes only after every step has, so it is enough that one step runs the gate."""
    spec = workflow.spec
    gates = [gate for step in spec["steps"].values() for gate in step["gates"]]
    running = {key for g in gates if not g["skip"] for key in _meets(g, kinds)}
    skipped = {key: g["skip"] for g in gates if g["skip"] for key in _meets(g, kinds)}
    namesakes = {gate["name"]: gate["kind"] for gate in gates}
    for index, name in enumerate(spec["require"]):
        if name in running:
            continue
        if name in skipped:
            help_ = f"it is skipped ({skipped[name]})"
        elif name in namesakes:
            help_ = f"the gate called '{name}' has `uses: {namesakes[name]}`, so it does not count"
        elif match := nearest(name, running, cutoff=0.8):
            help_ = f"did you mean '{match}'?"
        else:
            help_ = "add it to a step's 'gates' or to its mode's 'verify'"
        message = f"a run could finish without '{name}': {route(spec['order'])}; {help_}"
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
        elif writes[step["mode"]] or not written.isdisjoint(step["needs"]):
            written.add(name)
        else:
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
