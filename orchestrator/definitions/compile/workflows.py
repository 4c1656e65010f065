"""Compiling a workflow's file."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import networkx as nx

from orchestrator.definitions.compile.gates import GateResolver, called
from orchestrator.definitions.compile.modes import LoadedMode, check_name
from orchestrator.definitions.compile.patterns import WrittenPattern
from orchestrator.definitions.compile.step_orders import has_edge, how_to_allow
from orchestrator.definitions.load.documents import Document, read_yaml
from orchestrator.definitions.load.extending import read_extended
from orchestrator.definitions.load.models import MAX_STEPS, NO_REASON, Step, Workflow
from orchestrator.definitions.load.sources import Fragment, Source
from orchestrator.definitions.load.validation import read_model
from orchestrator.definitions.problems import DefinitionError, Problem, hint, route
from orchestrator.journal.snapshot import GateSpec, StepSpec, WorkflowSpec

_BUDGETS = ("max_cost", "max_tokens")
_OPTIONAL = ("prompt", "output", "when", "foreach", "run", "env", "after_seal", "on_reject")


@dataclass(frozen=True)
class LoadedWorkflow:
    spec: WorkflowSpec
    model: Workflow
    document: Document
    patterns: list[WrittenPattern] = field(default_factory=list)  # those in its conditions


class WorkflowCompiler:
    def __init__(
        self,
        gates: GateResolver,
        names: Collection[str],
        mode: Callable[[str], LoadedMode | None],
        files: Sequence[Source],
    ) -> None:
        """`names` are those of the modes, and `files` all the workflows that could be extended."""
        self.files = files
        self.gates = gates
        self.names = names
        self.mode = mode

    def compile(self, source: Source, problems: list[Problem]) -> LoadedWorkflow | None:
        """Compile a workflow, appending to `problems`. `order` is empty if steps form a cycle."""
        try:
            document, _ = read_extended(source, _read, self.files)
            _refuse_too_many_steps(document)
        except DefinitionError as error:
            problems += error.problems
            return None
        model = read_model(Workflow, document, problems)
        if model is None:
            return None
        problems += check_name(model.name, document.at("name"))
        spec = WorkflowSpec(
            name=source.path.stem,
            description=" ".join(model.description.split()),
            source=source.label,
            max_rework=model.max_rework,
            require=model.require,
            steps={n: self._step(n, step, document, problems) for n, step in model.steps.items()},
            order=_order(model, document, problems),
        )
        spec.update(_written(model, "inputs", "on_max_rework", *_BUDGETS))
        if spec["order"]:
            _put_after_the_seal(spec)
        chains = _unit_chains(spec)
        if groups := [chain for chain in chains if self._loops(chain, spec, document, problems)]:
            spec["unit_groups"] = groups
        return LoadedWorkflow(spec, model, document)

    def _loops(
        self, chain: list[str], spec: WorkflowSpec, document: Document, problems: list[Problem]
    ) -> bool:
        """Whether an agent can go from the chain's end back to its start, for the next unit.

        If not, the steps go through the units one after the other, as they did in 0.1.0.
        """

        def reachable(names: Iterable[str]) -> Iterator[str]:
            for step in (spec["steps"][name] for name in names):
                yield step["mode"]
                if "when" not in step:
                    return

        for last, first in product(set(reachable(reversed(chain))), set(reachable(chain))):
            if (mode := self.mode(last)) and not has_edge(mode.spec, first):
                message = (
                    f"{route(chain)} cannot take each unit together, because mode '{last}' cannot "
                    f"move back to '{first}'; {how_to_allow(mode.spec, first)}"
                )
                location = document.key_at("steps", chain[-1], "each_unit")
                problems.append(location.problem("ungrouped-units", message))
                return False
        return True

    def _step(self, name: str, step: Step, document: Document, problems: list[Problem]) -> StepSpec:
        mode = "" if "run" in (document.data["steps"][name] or ()) else step.mode or name
        if mode and mode not in self.names:
            path = ("steps", name, "mode")
            location = document.at(*path) if step.mode else document.key_at(*path[:2])
            cause = "" if step.mode else "the step has no 'mode:', and "
            message = f"{cause}there is no mode '{mode}'{hint(mode, self.names)}"
            problems.append(location.problem("unknown-mode", message))
        spec = StepSpec(
            mode=mode,
            needs=list(dict.fromkeys(step.needs)),
            gates=self._gates(name, step, document, problems) if mode else [],
            each_unit=step.each_unit,
            agent=step.agent,
            model=step.model,
            attempts=step.attempts,
            timeout=step.timeout,
        )
        spec.update(_written(step, *_OPTIONAL, "parallel", *_BUDGETS))
        if step.when == "true":  # how an extension takes a condition off
            del spec["when"]
        return spec

    def _gates(
        self, name: str, step: Step, document: Document, problems: list[Problem]
    ) -> list[GateSpec]:
        mode = self.mode(step.mode or name)
        path = ("steps", name, "gates")
        gates = self.gates.extend(mode.gates if mode else {}, step.gates, document, path, problems)
        for index, (skipped, reason) in enumerate(step.skip.items()):
            if (written := ("steps", name, "skip", skipped)) in document.nulls:
                problems.append(document.at(*written).problem("invalid-value", NO_REASON))
            elif named := called(skipped, gates):
                why = reason or "skipped by the workflow"
                gates |= {gate.name: replace(gate, skip=why) for gate in named}
            elif mode:
                keyed = ("steps", name, "skip", skipped) in document.keys
                location = document.key_at("steps", name, "skip", skipped if keyed else index)
                message = f"step '{name}' has no gate '{skipped}' to skip{hint(skipped, gates)}"
                problems.append(location.problem("unknown-gate", message))
        return [gate.spec() for gate in gates.values()]


def _read(source: Source) -> Document:
    return read_yaml(Fragment(source, source.text))


def _written(model: Step | Workflow, *keys: str) -> Any:
    """Those of the keys that do not have their defaults."""
    return model.model_dump(include=set(keys), exclude_defaults=True)


def _put_after_the_seal(spec: WorkflowSpec) -> None:
    """Make the first steps with `after_seal` need the last steps without it."""
    steps = spec["steps"]
    late = {name for name, step in steps.items() if step.get("after_seal")}
    early = [name for name in spec["order"] if name not in late]
    needed = {need for name in early for need in steps[name]["needs"]}
    if not late or late & needed:  # the latter is reported as an error
        return
    last = [name for name in early if name not in needed]
    for step in (steps[name] for name in late):
        if late.isdisjoint(step["needs"]):
            step["needs"] = list(dict.fromkeys([*step["needs"], *last]))
    spec["order"] = [*early, *(name for name in spec["order"] if name in late)]


def _unit_chains(spec: WorkflowSpec) -> list[list[str]]:
    """The chains of `each_unit` steps, in which each is the only way on from the one before."""
    steps = spec["steps"]
    followers = Counter(need for step in steps.values() for need in step["needs"])
    chains: dict[str, list[str]] = {}  # by their last step
    for name in (name for name in spec["order"] if steps[name]["each_unit"]):
        needs = steps[name]["needs"]
        follows = len(needs) == 1 and followers[needs[0]] == 1
        chains[name] = chains.pop(needs[0], []) if follows else []
        chains[name].append(name)
    return [chain for chain in chains.values() if len(chain) > 1]


def _refuse_too_many_steps(document: Document) -> None:
    steps = document.data.get("steps") if isinstance(document.data, dict) else None
    if isinstance(steps, dict) and len(steps) > MAX_STEPS:
        message = f"{len(steps):,} steps are over the limit of {MAX_STEPS:,}"
        raise document.key_at("steps").failure("too-large", message)


def _order(model: Workflow, document: Document, problems: list[Problem]) -> list[str]:
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(model.steps)
    for name, step in model.steps.items():
        for index, need in enumerate(step.needs):
            if need in model.steps:
                graph.add_edge(need, name)
            elif need not in document.data["steps"]:
                message = f"there is no step '{need}'{hint(need, model.steps)}"
                location = document.at("steps", name, "needs", index)
                problems.append(location.problem("unknown-step", message))
    rank = {name: index for index, name in enumerate(model.steps)}
    try:
        return list(nx.lexicographical_topological_sort(graph, key=rank.__getitem__))
    except nx.NetworkXUnfeasible:
        for component in nx.strongly_connected_components(graph):
            first = min(component, key=rank.__getitem__)
            if len(component) > 1 or graph.has_edge(first, first):
                need = next(need for need in model.steps[first].needs if need in component)
                cycle = [*nx.shortest_path(graph, first, need), first]
                message = f"these steps form a cycle, so none can start: {route(cycle)}"
                location = document.at(
                    "steps", first, "needs", model.steps[first].needs.index(need)
                )
                problems.append(location.problem("step-cycle", message))
        return []
