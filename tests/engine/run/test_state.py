"""What a run remembers and forgets as its events arrive."""

import pytest

from orchestrator.journal import events
from tests.support.project import APPROVE
from tests.support.runs import AUTHOR, PERSON, READS, WRITES, chain, command, in_memory, plan_of

MODES = {"work": {**WRITES, "detours": ["aside"]}, "aside": WRITES, "look": READS}
STEPS = chain(a={"mode": "look"}, b={"mode": "work", "each_unit": True}, c={"mode": "work"})
STEPS["a"]["gates"] = ["plan"]


@pytest.fixture
def run(tmp_path):
    return in_memory(tmp_path, MODES, STEPS)


@pytest.fixture
def planned(run):
    run.submit("plan", plan_of("x.py", "y.py"))
    return run.go("b")


def test_a_run_waits_only_for_a_request_that_blocks_it(run):
    run.ask("early", gate="one", blocking=False)
    assert (run.state, run.awaited()) == ("active", [])
    blocking = run.ask("late", gate="two")
    assert (run.state, run.awaited()) == ("waiting", [blocking])
    run.add(events.RunClosed(outcome="aborted", reason=""))
    assert (run.state, run.requests, run.open) == ("aborted", {}, [])


def test_a_gates_new_request_replaces_its_old_one_but_calls_wait_side_by_side(run):
    for subject, kind, gate in [
        ("old", "gate", "one"),
        ("other", "gate", "two"),
        ("new", "gate", "one"),
        ("call:1", "call", None),
        ("call:2", "call", None),
        ("call:1", "call", None),
    ]:
        run.ask(subject, kind, gate)
    assert run.subjects == ["other", "new", "call:2", "call:1"]


@pytest.mark.parametrize(
    ("status", "left"), [("passed", 1), ("waived", 1), ("failed", 2), ("waiting", 2)]
)
def test_a_gate_that_no_longer_objects_withdraws_its_own_request(run, status, left):
    run.ask("kept", gate="two"), run.ask("moot", gate="one")
    run.check("one", status)
    assert run.subjects == ["kept", "moot"][:left]


def test_a_waiver_withdraws_that_gates_request(run):
    run.ask("kept", gate="two"), run.ask("moot", gate="one")
    run.add(events.GateWaived(gate="one"), PERSON)
    assert (run.subjects, list(run.waivers)) == (["kept"], ["one"])


def test_g4_only_a_pass_with_a_key_can_be_reused_and_the_first_is_the_one_kept(run):
    run.check("one", "failed", key="k1"), run.check("one", "waived", key="k2")
    run.check("one", "passed")
    first, latest = (run.check("one", "passed", key="k3") for _ in range(2))
    assert run.passes == {"k3": first}
    assert run.evidence == {("a", "one"): latest}


def test_a_baseline_is_never_replaced(run):
    first, _ = (run.add(events.BaselineTaken(key="k")) for _ in range(2))
    assert run.baselines == {"k": first}


@pytest.mark.parametrize("granted", [False, True])
def test_g5_only_a_grant_approves_a_gate_and_adopts_its_files(run, granted):
    answer = run.answer(run.ask("edit", gate="scope", adopts={"x.py": "id"}), granted)
    assert run.requests == {}
    assert run.visits["a"].is_granted("edit") is granted
    assert run.visits["a"].granted_gates == ({"scope"} if granted else set())
    assert run.adopted == ({("x.py", "id")} if granted else set())
    assert run.approvals == [answer] * granted


def test_a_call_that_went_ahead_uses_up_its_grant_and_keeps_its_paths(run):
    run.answer(run.ask("call:1", "call"), True)
    run.ask("call:2", "call"), run.ask("call:3", "call")
    for subject in ("call:1", "call:2"):
        run.add(events.CallConfirmed(step="a", subject=subject, paths=[f"{subject}.py"]))
    assert (run.subjects, run.visits["a"].replies) == (["call:3"], {})
    assert run.allowed_paths == {"call:1.py", "call:2.py"}


@pytest.mark.parametrize(("name", "kept"), [("plan", {"yes"}), ("verdict", {"yes", "no"})])
def test_g5_a_revision_may_be_put_to_a_person_again_but_a_verdict_overrules_none(run, name, kept):
    run.answer(run.ask("yes"), True), run.answer(run.ask("no"), False)
    run.ask("about the old one"), run.ask("call:1", "call")
    run.submit(name, APPROVE)
    assert set(run.visits["a"].replies) == kept
    assert run.subjects == ["call:1"]


def test_leaving_uses_up_grants_of_moves_and_calls_but_not_of_gates(run):
    for subject in ("move:ahead:b", "call:1", "plan:1"):
        run.answer(run.ask(subject), True)
    run.ask("unanswered")
    run.go("b")
    assert (list(run.visits["a"].replies), run.requests) == (["plan:1"], {})


def test_leaving_one_step_keeps_the_requests_of_its_sibling(tmp_path):
    run = in_memory(tmp_path, MODES, {"a": {"mode": "look"}, "b": {"mode": "look"}})
    run.enter("b")
    run.ask("of a", step="a"), run.ask("of b", step="b")
    run.complete("a")
    assert (run.subjects, run.open, list(run.done)) == (["of b"], ["b"], ["a"])


@pytest.mark.parametrize(("tree", "kept"), [("t1", ["no:t1"]), ("t2", []), ("", [])])
def test_g5_coming_back_with_the_same_files_keeps_their_rejection_alone(run, tree, kept):
    run.go("b", tree="t1")
    run.answer(run.ask("no:t1"), False), run.answer(run.ask("yes:t1"), True)
    run.go("a", "b", tree=tree)
    assert list(run.visits["b"].replies) == kept


def test_warnings_and_stops_are_forgotten_at_a_move(run):
    warning = run.add(events.CallWarned(warnings=["r1", "r2"]))
    run.add(events.CallWarned(warnings=["r1"]))
    assert run.warnings == {AUTHOR: {"r1": warning, "r2": warning}}
    run.add(events.WarningsRead())
    assert run.warnings == {AUTHOR: {"r1": None, "r2": None}}
    run.add(events.TransitionRefused(code="warned", target="b"))
    run.add(events.TransitionRefused(code="step_not_ready", target="c"))
    stop = run.add(events.StopHeld())
    assert (run.warned_moves, run.stops) == ({"b"}, {AUTHOR: [stop]})
    run.go("b")
    assert (run.warnings, run.warned_moves, run.stops) == ({}, set(), {})


def test_rework_reopens_what_follows_and_is_counted(run):
    run.go("b", "c")
    assert (list(run.done), run.reworks) == (["a", "b"], 0)
    run.go("b")
    assert (list(run.done), run.open, run.reworks) == (["a"], ["b"], 1)


def test_without_a_plan_the_scope_is_the_whole_worktree(run):
    run.go("b")
    assert (run.scope("b"), run.active_unit("b"), run.has_later_units("b")) == (None, None, False)


def test_g1_units_open_one_at_a_time_and_only_in_their_step(planned):
    assert (planned.scope("b"), planned.has_later_units("b")) == (["x.py"], True)
    assert (planned.scope("b/aside"), planned.has_later_units("b/aside")) == (["x.py"], False)
    assert (planned.scope("c"), planned.has_later_units("c")) == (["x.py", "y.py"], False)
    planned.finish_unit()
    assert (planned.scope("b"), planned.has_later_units("b")) == (["y.py"], False)


def test_rework_of_a_finished_step_opens_all_of_its_units(planned):
    planned.finish_unit()
    planned.go("c", "b")
    assert (planned.active_unit("b"), planned.scope("b")) == (None, ["x.py", "y.py"])


@pytest.mark.parametrize(("goal", "unit"), [("Add double", 1), ("Something else", 0)])
def test_a_new_plan_starts_its_units_afresh_and_the_same_plan_does_not(planned, goal, unit):
    planned.finish_unit()
    planned.go("a")
    latest = planned.submit("plan", plan_of("x.py", "y.py", goal=goal))
    planned.go("b")
    assert (planned.plan, planned.active_unit("b")) == (latest, unit)


@pytest.mark.parametrize(("left_on", "vouched"), [("t0", "t2"), ("t1", "t0")])
def test_g1_a_detour_vouches_for_the_files_only_if_its_step_had_changed_none(run, left_on, vouched):
    visit = run.go("b").visits["b"].seq
    run.go("aside", tree=left_on).go("b", tree="t2")
    assert (run.visits["b"].seq, run.visits["b"].tree) == (visit, vouched)
    assert (run.place, run.open, list(run.done)) == ("b", ["b"], ["a"])


def test_a_detour_starts_with_no_artifacts_and_a_reopened_step_keeps_its_own(planned):
    planned.go("aside").submit("answer", {"text": "Old"})
    planned.go("b", "aside")
    assert planned.submitted("b/aside", "answer") == []
    assert len(planned.go("b", "a").submitted("a", "plan")) == 1


def test_a_bare_runs_path_is_cut_back_by_a_return_to_an_earlier_mode(tmp_path):
    run = in_memory(tmp_path, {"a": {}, "b": {}, "c": {}}, by=PERSON)
    assert run.set_by_person
    assert run.go("b", "c").path == ["a", "b", "c"]
    assert (run.go("b").path, run.set_by_person, run.reworks) == (["a", "b"], False, 0)


def test_only_a_bare_mode_counts_as_set_by_a_person(tmp_path):
    assert not in_memory(tmp_path, MODES, STEPS, by=PERSON).set_by_person
    assert not in_memory(tmp_path, MODES, by=AUTHOR).set_by_person


def test_a_skipped_gate_and_one_left_out_are_declared_but_not_owed(tmp_path):
    gates = [command("kept"), "lint", command("absent")]
    config, started = "gates: {lint: {skip: Not here}}", {"left_out": {"absent": "why"}}
    run = in_memory(tmp_path, {"a": {"verify": gates}}, config=config, started=started)
    assert [gate["name"] for gate in run.declared_gates("a")] == ["kept", "lint", "absent"]
    assert [gate["name"] for gate in run.gates("a")] == ["kept"]
    assert run.gates("") == []
