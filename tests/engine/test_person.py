"""What a person does to a run: starting, answering, waiving and ending it."""

import pytest

from orchestrator.engine.default_workflow import start_default
from orchestrator.engine.people_only import require_person
from orchestrator.engine.person import Person
from orchestrator.engine.run import markers
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.errors import BadInput, Refused
from orchestrator.journal import events
from tests.support.project import code_of, ok
from tests.support.runs import WRITES, chain, command


@pytest.fixture
def engine(project):
    with Engine(project.root) as engine:
        yield engine


@pytest.fixture
def person(engine):
    return Person(engine, "cli")


def inside(engine, session):
    return Person(engine, "codex", Caller(session, str(engine.root)))


def begin(project, *gates):
    steps = chain(a={"mode": "work", "gates": list(gates)}, b={"mode": "work"})
    project.define({"work": WRITES}, {"flow": {"steps": steps}})
    return project.start("flow")


def modes(project):
    return [s.mode("current").output["active_mode"] for s in (project.agent, project.reviewer)]


@pytest.mark.parametrize(
    ("session", "unless", "refused"),
    [
        ("governed", None, True),
        ("governed", "other", True),
        ("governed", "governed", False),
        ("free", None, False),
        ("gate:r1", None, True),
        ("gate:r2", None, False),
    ],
)
def test_g5_only_an_open_runs_session_or_gate_is_not_a_person(
    tmp_path, monkeypatch, session, unless, refused
):
    markers.mark(str(tmp_path), "r1", "governed")
    monkeypatch.setenv("CODEX_THREAD_ID", session)
    if refused:
        with pytest.raises(Refused, match="CODEX_THREAD_ID shows"):
            require_person(str(tmp_path), unless=unless)
    else:
        require_person(str(tmp_path), unless=unless)


def test_a_workflow_replaces_every_bare_mode_and_no_workflow(project, person):
    ok(project.agent.mode("set", name="explore"))
    own = project.status()["run"]
    run = begin(project)
    assert project.status(own)["state"] == "finished"
    with pytest.raises(Refused, match=rf"Run {run} \(workflow flow\)"):
        person.prepare(person.engine.catalog().for_workflow("flow"), "")


def test_a_mode_set_from_a_session_is_its_own_unless_the_worktree_has_one(project, engine, person):
    ok(project.reviewer.mode("set", name="explore"))
    for name in ("plan", "ask"):
        inside(engine, "agent").set_mode(name)
        assert modes(project) == [name, "explore"]
    person.set_mode("plan")
    assert len(engine.store.open_runs(str(engine.root))) == 1
    inside(engine, "agent").set_mode("ask")
    assert modes(project) == ["ask", "ask"]


def test_turning_modes_off_finishes_them_all_but_aborts_a_workflow(project, engine, person):
    assert person.mode_off() == "No mode was active."
    for session in (project.agent, project.reviewer):
        ok(session.mode("set", name="explore"))
    assert person.mode_off() == "No mode is active now."
    assert (project.status()["state"], markers.all_marked(engine.home)) == ("finished", {})
    run = begin(project)
    assert person.mode_off().startswith(f"Aborted run {run}.")


@pytest.mark.parametrize("way_out", [Person.mode_off, Person.abort])
def test_g7_a_session_whose_run_was_lost_is_released_from_outside_it(engine, person, way_out):
    markers.mark(engine.home, "lost", "agent")
    assert "Released from lost" in way_out(person)
    assert markers.all_marked(engine.home) == {}


def test_g7_a_lost_run_does_not_divert_the_abort_of_another(project, engine, person):
    run = begin(project)
    markers.mark(engine.home, "lost", "elsewhere")
    assert person.abort().startswith(f"Aborted run {run}.")
    with pytest.raises(Refused, match=f"Run {run} is already aborted"):
        person.abort(run)


def test_with_no_run_or_no_question_a_person_is_told_so(project, person):
    with pytest.raises(Refused, match="No run is open here"):
        person.abort()
    begin(project)
    with pytest.raises(Refused, match=r"Nothing in run \w+ waits"):
        person.questions()
    with pytest.raises(Refused, match="Request 99 is not open"):
        person.questions(request=99)


def ask(engine, run, title, kind, blocking=True, overrules=False):
    about = {"kind": kind, "step": "a", "gate": title, "subject": title, "title": title}
    draft = events.ApprovalRequested(
        **about, lines=[], adopts={}, blocking=blocking, overrules=overrules
    )
    with engine.ledger.writing(run) as entry:
        return entry.add("agent:agent", draft)


def test_g5_one_answer_covers_one_thing_that_was_asked(project, engine, person):
    run = begin(project)
    ask(engine, run, "not yet", "gate", blocking=False)
    first = ask(engine, run, "call 1", "call")
    ask(engine, run, "call 2", "call")
    ask(engine, run, "overrule", "gate", overrules=True)
    ask(engine, run, "gate", "gate"), ask(engine, run, "move", "move")
    assert [request.title for request in person.questions(request=first.seq)[1]] == ["call 1"]
    answered = [[request["title"] for request in project.approve()] for _ in range(6)]
    assert answered == [["gate"], ["move"], ["overrule"], ["call 2"], ["call 1"], ["not yet"]]


def test_a_person_can_approve_before_the_agent_asks_and_no_slow_gate_runs(project, person):
    begin(project, "approval", command("slow", "touch ../ran"))
    run, [request] = person.questions()
    assert (request.gate, run.state) == ("approval", "active")
    assert not (project.root.parent / "ran").exists()


def test_a_waiver_needs_a_reason_and_a_gate_of_this_run(project, person):
    begin(project, command("check", "false"))
    with pytest.raises(BadInput, match="needs a reason"):
        person.waive("check", " ")
    with pytest.raises(BadInput, match=r"no gate 'chek'\. Did you mean 'check'\? It has: check"):
        person.waive("chek", "Broken")
    assert code_of(project.agent.mode("verify")) == "verification_failed"
    person.waive("check", "Broken")
    [gate] = ok(project.agent.mode("verify")).output["gates"]
    assert gate["summary"] == f"Waived by {person.actor.removeprefix('person:')}: Broken"


def test_a_fresh_session_starts_the_default_workflow_once(project, engine):
    first, second = (Caller(name, str(project.root)) for name in ("agent", "reviewer"))
    assert start_default(engine, first) is None
    project.define(config={"default_workflow": "feature"})
    ok(project.reviewer.mode("set", name="explore"))
    assert start_default(engine, second) is None
    assert start_default(engine, first).workflow["name"] == "feature"
    assert start_default(engine, first) is None
