"""A run's state, as its events leave it. Nothing here reads a file or the store."""

from __future__ import annotations

from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from orchestrator.journal.chain import Event
    from orchestrator.policy.snapshot import GateSpec, ModeSpec, Snapshot, StepSpec

NO_MODE = ""  # the place of a bare run whose first mode waits to be entered


def is_person(actor: str) -> bool:
    return actor.startswith("person:")


class Visit:
    """One stay in a place: the event that began it, and the tree at that moment."""

    def __init__(self, seq: int, tree: str) -> None:
        self.seq = seq
        self.tree = tree
        self.replies: dict[str, Event] = {}  # people's answers, by subject

    def answers(self, type: str) -> dict[str, Event]:
        return {subject: reply for subject, reply in self.replies.items() if reply.type == type}


class Run:
    """A *place* is a step's name, a bare mode's name, or `STEP/MODE` for a detour from either."""

    def __init__(self, started: Event) -> None:
        data = started.data
        self.started = started
        self.id: str = data["run"]
        self.root: str = data["root"]
        self.task: str = data["task"]
        self.snapshot: Snapshot = data["snapshot"]
        self.workflow = self.snapshot["workflow"]
        self.steps: dict[str, StepSpec] = self.workflow["steps"] if self.workflow else {}
        self.base_tree: str = data["tree"]
        self.seq = started.seq  # of the last event applied
        self.moved = started.seq  # of the last transition

        self.place: str = data["step"]
        self.visits = {self.place: Visit(started.seq, self.base_tree)}
        self.open = [self.place]  # several only under the driver
        self.done: dict[str, int] = {}  # step -> seq of the transition that finished it
        self.path = [self.place] if self.place else []  # of a bare run
        self.set_by_person = self.workflow is None and is_person(started.actor)
        self.reworks = 0
        self.outcome: str | None = None
        self.seal: Event | None = None

        self.submissions: dict[str, dict[str, list[Event]]] = {}  # place -> artifact -> all so far
        self.plan: Event | None = None  # the submission that was approved
        self.units: list[dict[str, Any]] = []  # its ids and files, in dependency order
        self.units_done: dict[str, int] = {}  # each_unit step -> how many

        self.authors: set[str] = set()
        self.hosts: set[str] = set()  # that its sessions came through
        self.evidence: dict[tuple[str, str], Event] = {}  # (place, gate) -> latest result
        self.passes: dict[str, Event] = {}  # reusable, by key
        self.baselines: dict[str, Event] = {}
        self.leftovers: set[str] = set()

        self.requests: dict[int, Event] = {}  # unanswered, by id
        self.approvals: list[Event] = []
        self.waivers: dict[str, Event] = {}
        self.adopted: set[tuple[str, str]] = set()
        self.allowed_paths: set[str] = set()

        # Forgotten at each transition.
        self.warnings: dict[str, dict[str, Event | None]] = {}  # actor -> rule -> None once read
        self.warned_moves: set[str | None] = set()
        self.stops: dict[str, list[Event]] = {}  # by actor

    @property
    def step(self) -> str:
        return self.place.partition("/")[0]

    @property
    def in_detour(self) -> bool:
        return "/" in self.place

    @property
    def state(self) -> str:
        return self.outcome or ("waiting" if self.awaited() else "active")

    def awaited(self) -> list[Event]:
        """The requests that are all that stands in an agent's way."""
        return [request for request in self.requests.values() if request.data["blocking"]]

    def mode_name(self, place: str | None = None) -> str | None:
        step, _, detour = (self.place if place is None else place).partition("/")
        return detour or (self.steps[step]["mode"] if self.workflow else step) or None

    def mode(self, place: str | None = None) -> ModeSpec | None:
        name = self.mode_name(place)
        return self.snapshot["modes"][name] if name else None

    def declared_gates(self, place: str) -> list[GateSpec]:
        """A place's gates, skipped ones included."""
        if place in self.steps:
            return self.steps[place]["gates"]
        mode = self.mode(place)
        return mode["gates"] if mode else []

    def gates(self, place: str) -> list[GateSpec]:
        """The gates that must pass before a place is left."""
        left_out = self.started.data["left_out"]
        declared = self.declared_gates(place)
        return [g for g in declared if g["skip"] is None and g["name"] not in left_out]

    def active_unit(self, place: str) -> int | None:
        """The index of the only unit that may be written now, if the step goes unit by unit."""
        step = place.partition("/")[0]
        if not (step in self.steps and self.steps[step]["each_unit"]):
            return None
        index = self.units_done.get(step, 0)
        return index if index < len(self.units) else None

    def scope(self, place: str) -> list[str] | None:
        """What `$plan` stands for. None is the whole worktree."""
        index = self.active_unit(place)
        units = self.units if index is None else [self.units[index]]
        return [path for unit in units for path in unit["files"]] if self.plan else None

    def apply(self, event: Event) -> None:
        if handler := _HANDLERS.get(event.type):
            handler(self, event)
        self.seq = event.seq

    def _drop_requests(self, place: str | None = None, **fields: object) -> None:
        wanted = {**fields, "step": place} if place is not None else fields
        self.requests = {
            id: request
            for id, request in self.requests.items()
            if any(request.data.get(name) != value for name, value in wanted.items())
        }

    def _transition(self, event: Event) -> None:
        data = event.data
        kind, source, target = data["kind"], data["from"], data["to"]
        self.moved = event.seq
        self.warnings, self.warned_moves, self.stops = {}, set(), {}
        if "plan" in data:
            self._adopt_plan(source, data["plan"])
        if source in self.visits:
            self._drop_requests(source)
            replies = self.visits[source].replies
            # An approval of a move or a call is used once; a gate's stays for the final recheck.
            for subject in [s for s in replies if s.startswith(("move:", "call:"))]:
                del replies[subject]
        if kind in ("ahead", "complete", "finish") and self.workflow:
            self.done[source] = event.seq
            self.units_done[source] = len(self.units)
        for step in data["reopened"]:
            self.done.pop(step, None)
            self._drop_requests(step)
        self.reworks += kind == "rework"
        self.open = [p for p in self.open if p != source and p not in data["reopened"]]
        if target is not None:
            self._arrive(event)

    def _arrive(self, event: Event) -> None:
        kind, source, target, tree = (event.data[key] for key in ("kind", "from", "to", "tree"))
        if kind == "return":
            # What the detour's gates accepted is no change of the step's own making.
            if self.visits[target].tree == self.visits[source].tree:
                self.visits[target].tree = tree
        else:
            before, self.visits[target] = self.visits.get(target), Visit(event.seq, tree)
            # Going away and coming back with the same files does not undo their rejection (G5).
            rejected = before.answers(events.ApprovalRejected.TYPE) if before and tree else {}
            self.visits[target].replies = {s: r for s, r in rejected.items() if s.endswith(tree)}
        if kind == "detour":
            self.submissions.pop(target, None)
        elif kind != "return" and self.workflow is None:
            earlier = self.path[: self.path.index(target)] if target in self.path else self.path
            self.path, self.set_by_person = [*earlier, target], False
        self.place = target
        self.open.append(target)

    def _adopt_plan(self, place: str, plan: dict[str, Any]) -> None:
        submission = next(s for s in self.submissions[place]["plan"] if s.seq == plan["seq"])
        if not self.plan or self.plan.data["digest"] != submission.data["digest"]:
            self.units_done = {}
        self.plan, self.units = submission, plan["units"]

    def _submitted(self, event: Event) -> None:
        place = event.data["step"]
        self.submissions.setdefault(place, {}).setdefault(event.data["name"], []).append(event)
        self._drop_requests(place, kind="gate")
        # A revised plan or answer deserves a new hearing. An agent's verdict overrules no person.
        if event.data["name"] != "verdict":
            self.visits[place].replies = self.visits[place].answers(events.ApprovalGranted.TYPE)

    def _checked(self, event: Event) -> None:
        data = event.data
        self.evidence[data["step"], data["gate"]] = event
        if data["status"] in ("passed", "waived"):
            self._drop_requests(data["step"], gate=data["gate"])
        if data["status"] == "passed" and data.get("key"):
            self.passes.setdefault(data["key"], event)

    def _requested(self, event: Event) -> None:
        data = event.data
        replaces = "subject" if data["kind"] == "call" else "gate"
        self._drop_requests(data["step"], kind=data["kind"], **{replaces: data[replaces]})
        self.requests[event.seq] = event

    def _answered(self, event: Event) -> None:
        request = self.requests.pop(event.data["request"]).data
        self.visits[request["step"]].replies[request["subject"]] = event
        if event.type == events.ApprovalGranted.TYPE:
            self.approvals.append(event)
            self.adopted.update(request["adopts"].items())

    def _confirmed(self, event: Event) -> None:
        data = event.data
        self.allowed_paths.update(data["paths"])
        self.visits[data["step"]].replies.pop(data["subject"], None)
        self._drop_requests(subject=data["subject"])

    def _waived(self, event: Event) -> None:
        self.waivers[event.data["gate"]] = event
        self._drop_requests(gate=event.data["gate"])

    def _authored(self, event: Event) -> None:
        self.authors.add(event.actor)

    def _joined(self, event: Event) -> None:
        self.hosts.add(event.data["host"])

    def _warned(self, event: Event) -> None:
        for rule in event.data["warnings"]:
            self.warnings.setdefault(event.actor, {}).setdefault(rule, event)

    def _warnings_read(self, event: Event) -> None:
        self.warnings[event.actor] = dict.fromkeys(self.warnings.get(event.actor, ()))

    def _refused(self, event: Event) -> None:
        if event.data["code"] == "warned":
            self.warned_moves.add(event.data["to"])

    def _unit_finished(self, event: Event) -> None:
        self.units_done[event.data["step"]] = self.units_done.get(event.data["step"], 0) + 1

    def _baseline(self, event: Event) -> None:
        self.baselines.setdefault(event.data["key"], event)

    def _leftovers(self, event: Event) -> None:
        self.leftovers.update(event.data["paths"])

    def _stopped(self, event: Event) -> None:
        self.stops.setdefault(event.actor, []).append(event)

    def _sealed(self, event: Event) -> None:
        self.seal = event

    def _closed(self, event: Event) -> None:
        self.outcome, self.requests, self.open = event.data["outcome"], {}, []


_HANDLERS: dict[str, Callable[[Run, Event], None]] = {
    events.TransitionFired.TYPE: Run._transition,
    events.TransitionRefused.TYPE: Run._refused,
    events.ArtifactSubmitted.TYPE: Run._submitted,
    events.GateChecked.TYPE: Run._checked,
    events.GateWaived.TYPE: Run._waived,
    events.UnitFinished.TYPE: Run._unit_finished,
    events.BaselineTaken.TYPE: Run._baseline,
    events.LeftoversNoted.TYPE: Run._leftovers,
    events.ApprovalRequested.TYPE: Run._requested,
    events.ApprovalGranted.TYPE: Run._answered,
    events.ApprovalRejected.TYPE: Run._answered,
    events.CallConfirmed.TYPE: Run._confirmed,
    events.CallWarned.TYPE: Run._warned,
    events.WarningsRead.TYPE: Run._warnings_read,
    events.AuthorNoted.TYPE: Run._authored,
    events.SessionJoined.TYPE: Run._joined,
    events.StopHeld.TYPE: Run._stopped,
    events.StopUnverified.TYPE: Run._stopped,
    events.RunSealed.TYPE: Run._sealed,
    events.RunClosed.TYPE: Run._closed,
}
