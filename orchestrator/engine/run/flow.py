"""What a run knows of its conditions, loops, command steps and late steps. Standard library only.

A *round* is one item of a `foreach`, or one unit of a group of `each_unit` steps.
"""

from __future__ import annotations

import json

from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

    from orchestrator.journal.snapshot import StepSpec, WorkflowSpec

MAX_OUTPUT = 1 << 20  # bytes


def is_conditional(step: StepSpec) -> bool:
    return "when" in step or "foreach" in step


def is_the_engines(step: StepSpec) -> bool:
    """Whether the engine has something to do at this step before any agent can."""
    return "run" in step or is_conditional(step)


def first_place(workflow: WorkflowSpec) -> str:
    """Where a run begins. That is in no step, if the engine has something to evaluate first."""
    roots = (step for step in workflow["steps"].values() if not step["needs"])
    first = workflow["order"][0]
    return "" if "prompt" in workflow["steps"][first] or any(map(is_the_engines, roots)) else first


class Flow:
    def __init__(self, workflow: WorkflowSpec | None) -> None:
        self._steps = workflow["steps"] if workflow else {}
        self._order = workflow["order"] if workflow else []
        groups = workflow.get("unit_groups", []) if workflow else []
        self.groups = {step: group for group in groups for step in group}
        self.after_seal = {name for name, step in self._steps.items() if step.get("after_seal")}
        # Without any of these, every move leads straight from one agent's step to the next.
        self.is_used = bool(groups or self.after_seal) or any(
            is_the_engines(step) or "prompt" in step for step in self._steps.values()
        )

        self.change: events.ChangeMeasured | None = None
        self.conditions: dict[str, events.ConditionTaken] = {}  # since the step's needs were met
        self.skipped: set[str] = set()
        self.items: dict[str, list[Any]] = {}
        self.outputs: dict[str, list[Any]] = {}  # of a command or a foreach: one for each run
        self.prompts: dict[str, str] = {}

        self.running: str | None = None  # the command step that was started, and has not ended
        self.commands: list[events.CommandEnded] = []  # those that changed files
        self.failures: dict[str, events.StepFailed] = {}  # by command step, until one is settled
        self.stop: events.StepFailed | None = None  # the failure that holds the run now
        self.settled_tree: str | None = None  # as the last step or command left the files
        self.sealed_tree: str | None = None

    def is_due(self, step: str) -> bool:
        """Whether the step is to run, as far as its condition goes."""
        taken = self.conditions.get(step)
        return taken.holds if taken else not is_conditional(self._steps[step])

    def runs_left(self, step: str) -> int:
        """How many times a command or a foreach has still to run."""
        total = len(self.items.get(step, ())) if "foreach" in self._steps[step] else 1
        return total - len(self.outputs.get(step, ()))

    def item_index(self, step: str) -> int | None:
        """Which of the step's items is next, if it has any left."""
        left = step in self.items and self.runs_left(step) > 0
        return len(self.outputs.get(step, ())) if left else None

    def room(self, step: str) -> int:
        """The bytes left for the step's output. The items of a `foreach` share one limit."""
        earlier = self.outputs.get(step)
        return MAX_OUTPUT - (
            len(json.dumps(earlier, ensure_ascii=False).encode()) if earlier else 0
        )

    def following(self, step: str) -> set[str]:
        """The step, and all that need it."""
        found = {step}
        for name in self._order:
            if not found.isdisjoint(self._steps[name]["needs"]):
                found.add(name)
        return found

    def take(self, taken: events.ConditionTaken) -> None:
        step = taken.step
        self.conditions[step] = taken
        if self.stop and self.stop.step == step:
            self.stop = None
        if taken.items != self.items.get(step):
            self.items[step] = list(taken.items or ())
            self.outputs.pop(step, None)

    def end_command(self, ended: events.CommandEnded) -> None:
        self.running, self.settled_tree = None, ended.tree
        if ended.paths:
            self.commands.append(ended)
        if ended.succeeded:
            self.outputs.setdefault(ended.step, []).append(ended.output)

    def fail(self, failed: events.StepFailed) -> None:
        self.stop = failed
        if failed.how != events.UNEVALUATED:
            self.failures[failed.step] = failed

    def redo(self, steps: Collection[str]) -> None:
        """Forget what these steps gave, so that they run again from their first item."""
        for step in steps:
            # A command that did not exit by itself may have had its effect. It stays at that item
            # until a person decides.
            if step not in self.failures or self.failures[step].how == events.EXITED:
                self.outputs.pop(step, None)
                self.failures.pop(step, None)

    def reopen(self, steps: Collection[str], but: str | None = None) -> None:
        """These steps must be reached again, and all `but` one have their conditions retaken."""
        self.skipped.difference_update(steps)
        for step in steps:
            if step != but:
                self.conditions.pop(step, None)
            if step not in self.after_seal:
                self.sealed_tree = None
            # An agent's step is left once more through its gates. A command's result stands.
            if "run" not in self._steps[step] and self.outputs.get(step):
                del self.outputs[step][len(self.items[step]) - 1 :]
