"""Whether `allowed_transitions` lets an agent finish a workflow, in whatever order it goes.

A set of steps is an integer with one bit for each step, which keeps 10,000 steps quick.
"""

from collections.abc import Iterator, Mapping

from orchestrator.definitions.language.syntax import listed_length
from orchestrator.definitions.load.sources import BUILT_IN
from orchestrator.journal.snapshot import ModeSpec, StepSpec, WorkflowSpec

# After this much work the exhaustive search gives up, and assumes that a run can get stuck.
_SEARCH_BUDGET = 200_000


def has_edge(origin: ModeSpec, target: str) -> bool:
    allowed = origin["allowed_transitions"]
    return target == origin["name"] or allowed is None or target in allowed


def how_to_allow(origin: ModeSpec, target: str) -> str:
    name = origin["name"]
    if not origin["source"].startswith(BUILT_IN):
        return f"add '{target}' to allowed_transitions in {origin['source']}"
    keys = f"mode: {{extends: {name}, allowed_transitions: [{target}]}}"
    return f"create .modegate/modes/{name}.md with the frontmatter `{keys}`"


def is_skippable(step: StepSpec) -> bool:
    """Whether a run can finish with no work done in this step. A loop may have no items."""
    return "when" in step or ("foreach" in step and not listed_length(step["foreach"]))


class Ancestry:
    """Which steps must finish before each one."""

    def __init__(self, workflow: WorkflowSpec) -> None:
        self.index = {name: number for number, name in enumerate(workflow["order"])}
        self.before = [0] * len(self.index)
        for name, number in self.index.items():
            for need in (
                self.index[n] for n in workflow["steps"][name]["needs"] if n in self.index
            ):
                self.before[number] |= self.before[need] | 1 << need

    def precedes(self, earlier: str, later: str) -> bool:
        return bool(self.before[self.index[later]] >> self.index[earlier] & 1)


class StepOrders:
    """The orders in which a workflow's steps can run."""

    def __init__(self, workflow: WorkflowSpec, modes: Mapping[str, ModeSpec]) -> None:
        self.order = workflow["order"]
        steps = [workflow["steps"][name] for name in self.order]
        self.ancestry = Ancestry(workflow)
        index, self.before = self.ancestry.index, self.ancestry.before
        self.mode = [step["mode"] for step in steps]
        self.everything = (1 << len(steps)) - 1
        # An agent passes straight over a command step, and may pass over a skippable one.
        self.certain = [bool(step["mode"]) and not is_skippable(step) for step in steps]
        self.after_seal = sum(1 << n for n, step in enumerate(steps) if step.get("after_seal"))
        self.after = [0] * len(steps)
        self.far_after = [0] * len(steps)  # later steps that cannot come directly next
        self.in_mode = dict.fromkeys(self.mode, 0)
        for number, step in enumerate(steps):
            self.in_mode[step["mode"]] |= 1 << number
        self.commands = self.in_mode.pop("", 0)
        tied = [0] * len(steps)  # the later steps that are skipped whenever this one is
        for number in reversed(range(len(steps))):
            beyond = self.after[number] if self.certain[number] else self.far_after[number]
            beyond |= tied[number]
            if _is_tied_to_its_need(steps[number], workflow):
                tied[index[steps[number]["needs"][0]]] |= tied[number] | 1 << number
            for need in steps[number]["needs"]:
                self.after[index[need]] |= self.after[number] | 1 << number
                self.far_after[index[need]] |= beyond
        self.enterable = {
            name: sum(bits for other, bits in self.in_mode.items() if has_edge(modes[name], other))
            for name in self.in_mode
        }

    def missing_edges(self) -> list[tuple[str, str]]:
        """The pairs of steps that can run one after the other, but whose modes have no edge.

        Only one pair of steps is given for each pair of modes. The list is empty if no run can get
        stuck despite such pairs.
        """
        missing: dict[tuple[str, str], tuple[str, str]] = {}
        for number, mode in enumerate(self.mode):
            if not mode:
                continue
            possible = self.everything & ~self.before[number] & ~self.far_after[number]
            # The engine, not the agent, opens the step that follows the seal.
            possible &= ~(self.commands | (0 if self.after_seal >> number & 1 else self.after_seal))
            barred = possible & ~self.enterable[mode]
            while barred:
                other = next(_members(barred))
                pair = (self.order[number], self.order[other])
                missing.setdefault((mode, self.mode[other]), pair)
                barred &= ~self.in_mode[self.mode[other]]
        searchable = all(self.certain) and not self.after_seal
        harmless = not missing or (searchable and not self._can_get_stuck())
        return [] if harmless else list(missing.values())

    def _can_get_stuck(self) -> bool:
        """Try every run, rework included. A state is the finished steps and the current one."""
        seen, pending, work = {(0, 0)}, [(0, 0)], 0
        while pending:
            done, current = pending.pop()
            work += len(self.order)
            if work > _SEARCH_BUDGET:
                return True
            enterable, closed = self.enterable[self.mode[current]], done | 1 << current
            ahead = [n for n in _members(enterable & ~closed) if not self.before[n] & ~closed]
            if not ahead and closed != self.everything:
                return True
            behind = _members(enterable & done)
            states = {(closed, n) for n in ahead}
            states |= {(done & ~self.after[n] & ~(1 << n), n) for n in behind}
            pending += states - seen
            seen |= states
        return False


def _is_tied_to_its_need(step: StepSpec, workflow: WorkflowSpec) -> bool:
    """Whether it has the condition of the agent's step before it, so both are skipped at once."""
    if "when" not in step or len(step["needs"]) != 1:
        return False
    need = workflow["steps"][step["needs"][0]]
    alike = need.get("when") == step["when"] and need["each_unit"] == step["each_unit"]
    return alike and bool(need["mode"]) and "foreach" not in need


def _members(steps: int) -> Iterator[int]:
    while steps:
        lowest = steps & -steps
        yield lowest.bit_length() - 1
        steps ^= lowest
