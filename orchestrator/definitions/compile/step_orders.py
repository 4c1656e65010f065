"""Whether `allowed_transitions` lets an agent finish a workflow, in whatever order it goes.

A set of steps is an integer with one bit for each step, which keeps 10,000 steps quick.
"""

from collections.abc import Iterator, Mapping

from orchestrator.journal.snapshot import ModeSpec, WorkflowSpec

# After this much work the exhaustive search gives up, and assumes that a run can get stuck.
_SEARCH_BUDGET = 200_000


def has_edge(origin: ModeSpec, target: str) -> bool:
    allowed = origin["allowed_transitions"]
    return target == origin["name"] or allowed is None or target in allowed


class StepOrders:
    """The orders in which a workflow's steps can run."""

    def __init__(self, workflow: WorkflowSpec, modes: Mapping[str, ModeSpec]) -> None:
        self.order = workflow["order"]
        steps = [workflow["steps"][name] for name in self.order]
        index = {name: number for number, name in enumerate(self.order)}
        self.mode = [step["mode"] for step in steps]
        self.everything = (1 << len(steps)) - 1
        self.before = [0] * len(steps)
        self.after = [0] * len(steps)
        self.far_after = [0] * len(steps)  # later steps that cannot come directly next
        self.in_mode = dict.fromkeys(self.mode, 0)
        for number, step in enumerate(steps):
            self.in_mode[step["mode"]] |= 1 << number
            for need in step["needs"]:
                self.before[number] |= self.before[index[need]] | 1 << index[need]
        for number in reversed(range(len(steps))):
            for need in steps[number]["needs"]:
                self.after[index[need]] |= self.after[number] | 1 << number
                self.far_after[index[need]] |= self.after[number]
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
            possible = self.everything & ~self.before[number] & ~self.far_after[number]
            barred = possible & ~self.enterable[mode]
            while barred:
                other = next(_members(barred))
                pair = (self.order[number], self.order[other])
                missing.setdefault((mode, self.mode[other]), pair)
                barred &= ~self.in_mode[self.mode[other]]
        return list(missing.values()) if missing and self._can_get_stuck() else []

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


def _members(steps: int) -> Iterator[int]:
    while steps:
        lowest = steps & -steps
        yield lowest.bit_length() - 1
        steps ^= lowest
