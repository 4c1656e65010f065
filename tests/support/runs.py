"""A run in memory, with compiled definitions and real events, but no repository or journal."""

from orchestrator.definitions.artifacts import Plan
from orchestrator.engine.moves import machine
from orchestrator.engine.run import move_table
from orchestrator.engine.run.move_table import AGENT, CLEAR, ENGINE, SET, Intent
from orchestrator.engine.run.opening import first_event
from orchestrator.engine.run.state import Run
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from tests.support.definitions import Definitions, mode, workflow

WRITES = {"default_action": "allow"}
READS = {"tools": {"safe": ["filesystem.read"]}}
# A config for bare modes that can write, which would take these gates' slow baselines.
NO_BASELINES = {"gates": {name: {"skip": "Not here"} for name in ("tests", "lint", "coverage")}}
AUTHOR, PERSON = "agent:author", "person:tester"


def command(name, run="true", **keys):
    return {"name": name, "run": run, **keys}


def chain(**steps):
    """Steps that each need the one before."""
    names = list(steps)
    return {name: {"needs": names[:at][-1:], **steps[name]} for at, name in enumerate(names)}


def plan_of(*files, goal="Add double"):
    """A plan with one unit for each file, named after it."""
    return {"goal": goal, "units": [{"id": f, "writes": [f], "acceptance": "Done"} for f in files]}


def in_memory(root, modes, steps=None, *, at=None, config="", by=AUTHOR, started=None, **keys):
    """A workflow of `steps`, or else a bare run in the mode `at`. It begins on the tree "t0"."""
    files = {f"modes/{name}.md": mode(name=name, **fields) for name, fields in modes.items()}
    files["config.yaml"] = f"version: 1\n{config}"
    if steps:
        files["workflows/flow.yaml"] = workflow(steps, name="flow", **keys)
    catalog = Definitions(root, files).catalog
    snapshot = catalog.for_workflow("flow") if steps else catalog.for_mode(at or next(iter(modes)))
    place = next(iter(steps or modes)) if at is None else at
    draft = first_event("r1", str(root), snapshot, place, "api", task="The task")
    data = {**draft.data, "tree": "t0", **(started or {})}
    return MemoryRun(events.read_event(1, draft.type, "", by, data, "", ""))


class MemoryRun(Run):
    """Each method adds what the engine would record, and runs no gate."""

    def add(self, draft, actor=AUTHOR):
        event = events.read_event(self.seq + 1, draft.type, "", actor, draft.data, "", "")
        self.apply(event)
        return event

    def move_to(self, name=None, role=AGENT):
        """The move that `set` would come to, or `clear` with no name."""
        asked = machine.intent_to_set(self, role, name) if name else Intent(CLEAR, role, self.place)
        return machine.judge(self, asked)

    def go(self, *names, tree="t0"):
        for name in names:
            self.fire(self.move_to(name), tree)
        return self

    def enter(self, step):
        self.fire(machine.judge(self, machine.intent_for_step(self, SET, None, step)))

    def complete(self, step):
        self.fire(machine.judge(self, Intent(CLEAR, ENGINE, step)))

    def fire(self, move, tree="t0"):
        plans, plan = self.submitted(move.source, events.PLAN), None
        if plans and move_table.ADOPT_PLAN in move.row.effects:
            units = Plan.model_validate(plans[-1].artifact).ordered()
            plan = {"seq": plans[-1].seq, "units": [{"id": u.id, "files": u.files} for u in units]}
        where = {"source": move.source, "target": move.target, "reopened": move.reopened}
        return self.add(events.TransitionFired(kind=move.kind, tree=tree, plan=plan, **where))

    def check(self, gate, status, *, step=None, key=None, details=()):
        result = {"status": status, "summary": f"it {status}", "details": details, "key": key}
        return self.add(events.GateChecked(step=step or self.place, gate=gate, **result))

    def ask(self, subject, kind="gate", gate=None, *, step=None, blocking=True, adopts=None):
        about = {"kind": kind, "step": step or self.place, "gate": gate, "subject": subject}
        shown = {"title": f"Allow {subject}", "lines": ["Why"], "adopts": adopts or {}}
        return self.add(events.ApprovalRequested(**about, **shown, blocking=blocking))

    def answer(self, request, granted, reason=""):
        kind = events.ApprovalGranted if granted else events.ApprovalRejected
        return self.add(kind(request=request.seq, title=request.title, reason=reason), PERSON)

    def submit(self, name, artifact, actor=AUTHOR):
        content = {"artifact": artifact, "digest": digest(artifact), "tree": "t0", "facts": {}}
        return self.add(events.ArtifactSubmitted(step=self.place, name=name, **content), actor)

    def finish_unit(self):
        return self.add(events.UnitFinished(step=self.step))

    @property
    def subjects(self):
        return [request.subject for request in self.requests.values()]
