"""Modes and steps that cannot be reached or left."""

from collections.abc import Iterator

import networkx as nx

from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.compile.modes import LoadedMode
from orchestrator.definitions.compile.workflow_checks import (
    asks_approval,
    side_modes,
    writing_route,
)
from orchestrator.definitions.compile.workflows import LoadedWorkflow
from orchestrator.definitions.problems import Problem, route
from orchestrator.policy.rules import can_write

_OUT = ""  # the node for "no mode is active"


class ModeGraph:
    """The moves between a project's modes, for finding modes that cannot be reached or left."""

    def __init__(self, catalog: Catalog, workflows: list[LoadedWorkflow]) -> None:
        self.modes = catalog.modes()
        self.kinds = catalog.settings.gates.kinds
        self.led_to = {step["mode"] for each in workflows for step in each.spec["steps"].values()}
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_node(_OUT)
        for name, mode in self.modes.items():
            allowed = mode["allowed_transitions"]
            self.led_to.update(allowed or (), side_modes(mode))
            graph.add_edges_from((name, other) for other in allowed or ())
            # A detour always returns, and a delegate's mode ends with its subagent.
            graph.add_edges_from((other, name) for other in side_modes(mode))
            if mode["allow_clear"] or allowed is None:
                graph.add_edge(name, _OUT)
        # The last step that an agent takes finishes a workflow, whatever `allow_clear` says.
        for spec in (each.spec for each in workflows):
            for step in (spec["steps"][name] for name in reversed(spec["order"])):
                graph.add_edge(step["mode"], _OUT)
                if step["mode"] and not step.keys() & {"when", "foreach", "after_seal"}:
                    break
        self.can_leave = nx.ancestors(graph, _OUT)

    def lint(self, mode: LoadedMode) -> Iterator[Problem]:
        spec, at = mode.spec, mode.document.at
        name = spec["name"]
        if self.modes.get(name) is not spec:
            return
        if name not in self.can_leave:
            message = (
                f"an agent can never get out of '{name}', here or through a mode that it leads to; "
                "set allow_clear: true, or add a transition"
            )
            yield at("mode", "allow_clear").problem("dead-end", message)
        if not (spec["advertised"] or spec["shortcut"] or name in self.led_to):
            message = f"nothing leads to '{name}'; advertise it, or give it a shortcut or a step"
            yield at("mode", "advertised").problem("unreachable-mode", message)
        approval_first = asks_approval(spec["gates"], self.kinds) and not can_write(spec)
        if approval_first and (chain := writing_route(name, self.modes)):
            key = "detours" if chain[1] in spec["detours"] else "delegates"
            message = f"{route(chain)} could write before this mode's approval; remove it"
            yield at("mode", key).problem("early-write", message)


def unconnected_steps(workflow: LoadedWorkflow) -> Iterator[Problem]:
    steps = workflow.spec["steps"]
    needed = {need for step in steps.values() for need in step["needs"]}
    for name in workflow.spec["order"][1:]:
        if not steps[name]["needs"] and name not in needed:
            message = f"no step leads to '{name}', so it may run at any time; give it 'needs'"
            yield workflow.document.key_at("steps", name).problem("unreachable-step", message)
