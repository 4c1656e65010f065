"""A run's state, as its events leave it. Nothing here reads a file or the store."""

from __future__ import annotations

from orchestrator.engine.run import move_table
from orchestrator.engine.run.base import ABOUT_COMMITS, Base, Carried
from orchestrator.engine.run.loops import Loops
from orchestrator.engine.run.requests import OpenRequests
from orchestrator.engine.run.spending import Spending
from orchestrator.engine.run.subjects import (
    ABOUT_A_CALL,
    ABOUT_A_COMMAND,
    ABOUT_A_MOVE,
    COMMAND_OF,
    tree_in,
)
from orchestrator.engine.run.visits import Departure, Visit, files_of
from orchestrator.errors import Refused
from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.chain import Event
    from orchestrator.journal.shapes import AdoptedPlan
    from orchestrator.journal.snapshot import GateSpec


def is_person(actor: str) -> bool:
    return move_table.role_of(actor) == move_table.PERSON


class Run(Loops, OpenRequests):
    def __init__(self, started: events.RunStarted) -> None:
        Loops.__init__(self, started.snapshot, started.step)
        OpenRequests.__init__(self)
        self.started = started
        self.id, self.root, self.task = started.run, started.root, started.task
        self.base = Base(started)
        self.title = self.task  # what people know it by
        self.remote: str | None = None
        self.change: events.ChangeNoted | None = None
        self.paused = False
        self.arrivals: list[events.RunArrived] = []
        self.seq = started.seq  # of the last event applied
        self.moved = started.seq  # of the last transition

        self.visits = {self.place: Visit(started.seq, started.tree)}  # the latest at each place
        self.departures: dict[str, Departure] = {}
        self.set_by_person = self.workflow is None and is_person(started.actor)
        self.reworks = 0
        self.observed = self.snapshot["config"].get("observe", False)
        self.unheeded: list[events.MoveObserved] = []  # what it went past, if it is
        self.spending = Spending(self.workflow)
        self.outcome: str | None = None
        self.closed_because = ""
        self.seal: events.RunSealed | None = None

        self.plan: events.ArtifactSubmitted | None = None  # the one that was approved
        self.first_plan: events.ArtifactSubmitted | None = None

        self.authors: set[str] = set()
        self.hosts: set[str] = set()  # the hosts that the run's sessions used
        self.evidence: dict[tuple[str, str], events.GateChecked] = {}  # latest, by place and gate
        self.results: list[events.GateChecked] = []  # all of them, oldest first
        self.passes: dict[str, events.GateChecked] = {}  # reusable, by key
        self.baselines: dict[str, events.BaselineTaken] = {}
        self.leftovers: set[str] = set()

        self.approvals: list[events.ApprovalGranted] = []
        self.signed: list[tuple[events.ApprovalRequested, events.ApprovalGranted]] = []
        self.waivers: dict[str, events.GateWaived] = {}
        self.adopted: set[tuple[str, str]] = set()  # path and content id
        self.allowed_paths: set[str] = set()

        # These three are forgotten at each transition.
        # Actor -> rule -> the warning, or None once the actor has read it.
        self.warnings: dict[str, dict[str, events.CallWarned | None]] = {}
        self.warned_moves: set[str | None] = set()
        self.stops: dict[str, list[events.StopEvent]] = {}  # by actor

    @property
    def base_tree(self) -> str:
        return self.base.tree

    @property
    def state(self) -> str:
        if self.paused and not self.outcome:
            return "paused"
        if not self.outcome and self.flow.stop and self.flow.stop.how != events.CUT_SHORT:
            return "failed"
        return self.outcome or ("waiting" if self.awaited() else "active")

    def require_not_paused(self) -> None:
        if self.paused:
            raise Refused(f"Run {self.id} is paused. A person puts it back with `modegate resume`.")

    def remembered_trees(self) -> set[str]:
        """Every tree that a later one may be compared with, and some ids that are no tree's."""
        places: list[Visit | Departure] = [*self.visits.values(), *self.departures.values()]
        trees = {self.base_tree, self.flow.settled_tree or "", *(place.tree for place in places)}
        trees.update(t for s in self.base.submissions.values() for t in (s.tree, s.entry_tree))
        subjects = [subject for visit in self.visits.values() for subject in visit.replies]
        subjects += (request.subject for request in self.requests.values())
        trees.update(tree_in(subject) for subject in subjects)
        return {tree for tree in trees if len(tree) == len(self.base_tree) and tree.isalnum()}

    def declared_gates(self, place: str) -> list[GateSpec]:
        """A place's gates, skipped ones included."""
        if place in self.steps:
            return self.steps[place]["gates"]
        mode = self.mode(place)
        return mode["gates"] if mode else []

    def gates(self, place: str) -> list[GateSpec]:
        """The gates that must pass before a place is left."""
        declared, left_out = self.declared_gates(place), self.started.left_out
        return [gate for gate in declared if gate["skip"] is None and gate["name"] not in left_out]

    def scope(self, place: str) -> list[str] | None:
        """What `$plan` stands for. None is the whole worktree."""
        index = self.active_unit(place)
        return self.planned_files() if index is None else self.units[index]["files"]

    def planned_files(self) -> list[str] | None:
        return files_of(self.units)

    def apply(self, event: Event) -> None:
        match event:
            case events.TransitionFired():
                self._move(event)
            case events.TransitionRefused() if event.code == "warned":
                self.warned_moves.add(event.target)
            case events.MoveObserved():
                self.unheeded.append(event)
            case events.ArtifactSubmitted():
                self._submit(event)
            case events.GateChecked():
                self._keep_evidence(event)
            case events.GateWaived():
                self.waivers[event.gate] = event
                self._drop_requests(lambda request: request.gate == event.gate)
                self._count_as_done(event.gate)
            case events.ChangeMeasured():
                self.flow.change = event
            case events.ConditionTaken():
                self.flow.take(event)
            case events.PromptFilled():
                self.flow.prompts[event.step] = event.text
            case events.CommandEnded():
                self.flow.end_command(event)
            case events.StepFailed():
                self.flow.fail(event)
            case events.UnitFinished():
                self._finish_unit(event)
            case events.AgentStarted():
                self._start_agent(event)
            case events.AgentExited():
                self.apart.pop(event.session, None)
                self.spending.add(event.step, event.tokens, event.cost)
            case events.BaselineTaken():
                if event.key not in self.baselines or self.baselines[event.key].problem:
                    self.baselines[event.key] = event
            case events.LeftoversNoted():
                self.leftovers.update(event.paths)
            case events.ApprovalRequested():
                self._open_request(event)
                self.visits.setdefault(event.step, Visit(event.seq, ""))  # a command yet to run
            case events.ApprovalSigned():
                self._add_signature(event)
            case events.ApprovalAnswered():
                self._answer(event)
            case events.CallConfirmed():
                self.allowed_paths.update(event.paths)
                self.visits[event.step].replies.pop(event.subject, None)
                self._drop_requests_for_call(event.subject)
            case events.CallWarned():
                for rule in event.warnings:
                    self.warnings.setdefault(event.actor, {}).setdefault(rule, event)
            case events.WarningsRead():
                self.warnings[event.actor] = dict.fromkeys(self.warnings.get(event.actor, ()))
            case events.AuthorNoted():
                self.authors.add(event.actor)
            case events.SessionJoined():
                self.hosts.add(event.host)
            case events.StopEvent():
                self.stops.setdefault(event.actor, []).append(event)
            case events.TreesCarried():
                self._carry(event)
            case events.TaskNoted():
                self.title = self.task or event.text
            case events.RemoteNoted():
                self.remote = event.address
            case events.ChangeNoted():
                self.change = event
            case events.BranchSwitched():
                self.base.branches.append(event.branch)
            case events.RunPaused() | events.RunResumed():
                self.paused = isinstance(event, events.RunPaused)
                self.base.marks.append(event.mark)
            case events.RunArrived():
                self.root = event.root
                self.arrivals.append(event)
                self.base.arrive(event)
            case events.RunRelocated():
                self.root = event.root
            case events.RunSealed():
                self.seal = event
            case events.RunClosed():
                self.outcome, self.requests, self.open = event.outcome, {}, []
                self.closed_because, self.flow.running = event.reason, None
        self.seq = event.seq

    def _start_agent(self, agent: events.AgentStarted) -> None:
        self.spending.begin(agent.step)
        if agent.root:
            self.apart[agent.session] = agent
            self.drafted.add((agent.step, agent.unit))
        else:  # it takes the draft into the run's own worktree
            self.drafted.discard((agent.step, agent.unit))
        if agent.unit:  # what was asked about the unit's last attempt is about work that is undone
            self._drop_requests(lambda r: (r.step, r.unit) == (agent.step, agent.unit))

    def _carry(self, event: events.TreesCarried) -> None:
        same_files = event.of(self.base.tree) == self.base.tree
        self.base.carry(event)
        self.flow.settled_tree = self.flow.settled_tree and event.of(self.flow.settled_tree)
        for departure in self.departures.values():
            departure.tree = event.of(departure.tree)
        for visit in self.visits.values():
            visit.carry(event)
        self._drop_requests(lambda request: tree_in(request.subject) in event.carried)
        if isinstance(event, events.BaseMoved):
            # A second baseline of the same files could only excuse what the first did not.
            self.passes, self.baselines = {}, self.baselines if same_files else {}
            self._drop_requests(lambda r: bool(r.adopts) or r.subject.startswith(ABOUT_COMMITS))

    def _move(self, move: events.TransitionFired) -> None:
        row, flow = move_table.row_of(self, move.kind, move.source), self.flow
        effects, target = row.effects, move.target or ""
        self.moved, flow.stop = move.seq, None
        self.warnings, self.warned_moves, self.stops = {}, set(), {}
        self.reworks += move_table.COUNT_REWORK in effects
        left, was_open = {move.source, *move.reopened}, move.source in self.open
        self._drop_requests(lambda r: r.step in left or r.subject.startswith(ABOUT_A_COMMAND))
        self.open = [place for place in self.open if place not in left]
        if move.source is not None and move.source in self.visits:
            self._leave(move.source, move)
        if move_table.FINISH_STEP in effects and (was_open or move.source is None):
            self._finish(move.source or target, move, effects)
        if move_table.REOPEN_STEPS in effects:
            following = flow.following(target)
            if row.target == move_table.STEP:
                self._redo(following if move_table.REDO_STEPS in effects else [target])
            flow.reopen(following, but=target)
            self.seal = self.seal if flow.sealed_tree else None
        for step in move.reopened:
            self.done.pop(step, None)
        if move_table.SEAL in effects:
            flow.sealed_tree = flow.settled_tree = move.tree
        if move_table.START_COMMAND in effects:
            flow.running, self.visits[target] = target, Visit(move.seq, move.tree)
            flow.failures.pop(target, None)
        elif move.target is not None and row.target != move_table.UNATTENDED:
            self._arrive(move.target, move, effects)

    def _count_as_done(self, waived: str) -> None:
        """A person lets the run go on from a command that failed, with no output."""
        step = waived.removeprefix(COMMAND_OF)
        if step != waived and step in self.flow.failures:
            del self.flow.failures[step]
            self.flow.outputs.setdefault(step, []).append(None)
            self.flow.stop = None
            self._drop_requests(lambda request: request.step == step)

    def _leave(self, place: str, move: events.TransitionFired) -> None:
        self.departures[place] = Departure(move.tree, self.units)
        if move.plan:
            self._adopt_plan(place, move.plan)
        # An approval of a move or a call is used once. A gate's stays for the final recheck.
        used_once = (ABOUT_A_MOVE, ABOUT_A_CALL)
        self.visits[place].keep_replies(lambda subject: not subject.startswith(used_once))

    def _arrive(self, place: str, move: events.TransitionFired, effects: tuple[str, ...]) -> None:
        if move_table.RESUME_VISIT not in effects:
            self._begin_visit(place, move)
        elif self.visits[place].tree == self.visits[move.source or ""].tree:
            # The step had changed nothing itself, and the detour's gates accepted the rest.
            self.visits[place].tree = move.tree
        if move_table.FORGET_ARTIFACTS in effects:
            self.submissions.pop(place, None)
        if move_table.EXTEND_PATH in effects:
            earlier = self.path[: self.path.index(place)] if place in self.path else self.path
            self.path, self.set_by_person = [*earlier, place], False
        self.place = place
        self.open.append(place)

    def _begin_visit(self, place: str, move: events.TransitionFired) -> None:
        before, self.visits[place] = self.visits.get(place), Visit(move.seq, move.tree)
        # Leaving and returning with the same files does not undo a person's rejection (G5).
        if before and move.tree:
            before.keep_replies(lambda s: s.endswith(move.tree) and not before.is_granted(s))
            self.visits[place].replies = before.replies

    def _adopt_plan(self, place: str, plan: AdoptedPlan) -> None:
        submission = next(s for s in self.submitted(place, events.PLAN) if s.seq == plan["seq"])
        if not self.plan or self.plan.digest != submission.digest:
            self.units_done, self.merged, self.drafted = {}, {}, set()
        self.first_plan = self.first_plan or submission
        self.plan, self.units = submission, plan["units"]

    def _submit(self, event: events.ArtifactSubmitted) -> None:
        self.submissions.setdefault(event.step, {}).setdefault(event.name, []).append(event)
        self.base.submissions[event.seq] = Carried(event.tree, self.visits[event.step].tree)
        self._drop_requests(lambda request: (request.step, request.kind) == (event.step, "gate"))
        # A revised plan or answer may be put to a person again. A verdict cannot undo a rejection.
        if event.name != events.VERDICT:
            visit = self.visits[event.step]
            visit.keep_replies(visit.is_granted)

    def _keep_evidence(self, event: events.GateChecked) -> None:
        self.evidence[event.step, event.gate] = event
        self.results.append(event)
        if event.status in ("passed", "waived"):
            # A pass for one unit that was built apart says nothing of another.
            self._drop_requests(
                lambda r: (
                    (r.step, r.gate) == (event.step, event.gate) and event.unit in (None, r.unit)
                )
            )
        if event.status == "passed" and event.key:
            self.passes.setdefault(event.key, event)

    def _answer(self, answer: events.ApprovalAnswered) -> None:
        request = self.requests.pop(answer.request)
        visit = self.visits[request.step]
        if request.kind != "waiver":  # to refuse one is no objection to the step's work
            visit.replies[request.subject] = answer
        self.base.answer(request.subject, isinstance(answer, events.ApprovalGranted))
        if isinstance(answer, events.ApprovalGranted):
            visit.granted_gates.add(request.gate)
            self.approvals.append(answer)
            self.signed += [(request, answer)] if answer.signatures else []
            visit.signed_for.update([request.subject] if request.by else ())
            self.spending.grant(request.subject)
            self.allowed_paths.update(request.paths if answer.for_run else ())
            self.adopted.update(request.adopts.items())
            if request.subject.startswith(ABOUT_A_COMMAND):
                self.flow.stop = None
