"""What a move is, why one is refused, and what it owes, before any gate runs."""

import pytest

from orchestrator.definitions.artifacts import Verdict
from orchestrator.engine.moves import consent, machine, owed
from orchestrator.engine.moves.refusals import MoveDenied
from orchestrator.engine.run import move_table
from orchestrator.engine.run.move_table import AGENT, CLEAR, ENGINE, PERSON, SET, START, Intent
from orchestrator.journal import events
from tests.support.project import APPROVE
from tests.support.runs import AUTHOR, WRITES, chain, command, in_memory, plan_of

MODES = {
    "work": {**WRITES, "detours": ["aside"], "allowed_transitions": ["last", "aside"]},
    "aside": {**WRITES, "verify": [command("aside")]},
    "last": {"advertised": False},
}
STEPS = chain(a={"mode": "work"}, b={"mode": "work"}, c={"mode": "last"})


@pytest.fixture
def run(tmp_path):
    return in_memory(tmp_path, MODES, STEPS, max_rework=1)


def denial(run, intent):
    asked = machine.intent_to_set(run, AGENT, intent) if isinstance(intent, str) else intent
    with pytest.raises(MoveDenied) as caught:
        machine.judge(run, asked)
    return caught.value.code, str(caught.value).partition(" From here")[0], caught.value.extra


def test_an_actors_name_tells_a_subagent_from_its_parent():
    actors = ("agent:a", "agent:a/b", "person:domain/name", "engine")
    assert [move_table.role_of(actor) for actor in actors] == ["agent", "worker", PERSON, ENGINE]


def test_a_step_that_is_not_ready_names_what_it_needs(run):
    cause = "Step c needs b to finish first."
    assert denial(run, "c") == denial(run, "last") == ("step_not_ready", cause, {"needs": ["b"]})


def test_an_unknown_name_is_answered_with_the_advertised_modes(run):
    cause = "This run has no mode or step 'zzz'."
    assert denial(run, "zzz") == ("mode_not_found", cause, {"available_modes": ["aside", "work"]})
    assert denial(run, "asid")[1].endswith("Did you mean 'aside'?")
    assert denial(run, "work")[1] == "Several steps use work mode: a, b. Name the step."


def test_an_early_clear_lists_only_the_steps_still_to_come(run):
    refused = denial(run.go("b"), Intent(CLEAR, AGENT, "b"))
    assert refused == ("clear_denied", "Workflow flow has unfinished steps: c.", {})


def test_the_driver_is_told_which_step_is_not_ready_or_not_open(run):
    for step in "ac":
        refused = denial(run, machine.intent_for_step(run, SET, None, step))
        assert refused == ("step_not_ready", f"Step {step} is not ready to be opened.", {})
    assert denial(run, Intent(CLEAR, ENGINE, "b")) == ("step_not_ready", "Step b is not open.", {})


def test_g2_a_finished_step_is_not_opened_or_completed_again(run):
    run.complete("a")
    assert machine.permitted(run, machine.intent_for_step(run, SET, None, "a")) is None
    assert machine.permitted(run, Intent(CLEAR, ENGINE, "a")) is None


def test_a_session_finishes_a_run_whose_steps_the_driver_completed(run):
    run.go("b", "c").add(
        events.TransitionFired(kind="complete", source="c", target=None, reopened=[], tree="t0")
    )
    assert owed.on_leaving(run, run.move_to(), "t0") == []
    assert run.move_to().kind == "finish"


def test_g2_a_detour_leads_only_back_to_its_step_by_either_name(run):
    run.go("aside")
    assert run.move_to("a").target == run.move_to("work").target == "a"
    assert denial(run, "b")[::2] == ("transition_denied", {"allowed_transitions": ["a"]})
    assert denial(run, Intent(START, AGENT, run.place, "work"))[1] == "This is a detour."


def test_g2_a_bare_mode_has_no_edge_to_itself_but_may_start_a_workflow_in_itself(tmp_path):
    run = in_memory(tmp_path, MODES)
    cause, edges = "work mode has no transition to work.", ["last", "aside"]
    assert denial(run, "work") == ("transition_denied", cause, {"allowed_transitions": edges})
    assert machine.judge(run, Intent(START, AGENT, "work", "work")).kind == "leave"
    assert machine.permitted(run, Intent(START, AGENT, "work", "plan")) is None
    assert denial(run, Intent(CLEAR, PERSON, "work"))[1] == "No move leads out of this mode."
    assert denial(run, Intent(SET, PERSON, "work", "last"))[1] == "No move leads from here to last."


def test_g3_setting_the_same_bare_mode_again_is_no_way_around_its_gates(tmp_path):
    run = in_memory(tmp_path, {"a": {}, "b": {}}).go("b")
    assert (run.move_to("b").kind, run.move_to("a").kind) == ("ahead", "rework")


def needed(run, name=None, role=AGENT):
    missing = consent.missing(run, run.move_to(name, role))
    return missing and missing.code


def test_g2_the_rework_limit_binds_only_an_agent_that_goes_back(run):
    assert needed(run.go("b"), "a") is None
    assert needed(run.go("a"), "b") is None
    assert (needed(run.go("b"), "a"), needed(run, "a", PERSON)) == ("rework_limit", None)
    assert needed(run, "aside") is None


@pytest.mark.parametrize(
    ("by", "config", "leaving", "entering", "code"),
    [
        (AUTHOR, None, None, None, None),
        (AUTHOR, None, "confirm", None, None),
        (AUTHOR, None, None, "warn", "warned"),
        (AUTHOR, "warn", None, None, "warned"),
        (AUTHOR, "warn", None, "auto", None),
        (AUTHOR, "confirm", None, "auto", "approval_required"),
        ("person:p", None, None, None, "approval_required"),
        ("person:p", "auto", None, None, None),
        ("person:p", None, "auto", None, None),
        ("person:p", None, "warn", "auto", "warned"),
        ("person:p", "confirm", "auto", "auto", "approval_required"),
    ],
)
def test_g2_the_gate_policy_of_an_ungated_move(tmp_path, by, config, leaving, entering, code):
    policies = {"a": leaving, "b": entering}
    modes = {name: {"gate_policy": policy} if policy else {} for name, policy in policies.items()}
    run = in_memory(tmp_path, modes, by=by, config=f"gate_policy: {config}" if config else "")
    assert needed(run, "b") == code


def test_g2_a_persons_mode_is_left_through_its_gates_but_not_around_them(tmp_path):
    modes = {"a": {"verify": [command("check")], "detours": ["c"]}, "b": {}, "c": {}}
    run = in_memory(tmp_path, modes, by="person:p")
    assert (needed(run, "b"), needed(run, "c")) == (None, "approval_required")


def test_the_configs_gate_policy_is_not_a_workflows(tmp_path):
    assert needed(in_memory(tmp_path, MODES, STEPS, config="gate_policy: confirm"), "b") is None


def test_a_warning_and_an_answer_count_for_one_move(tmp_path):
    modes = {
        "a": {"allow_clear": False},
        "b": {"gate_policy": "warn"},
        "c": {"gate_policy": "warn"},
    }
    run = in_memory(tmp_path, modes)
    run.add(events.TransitionRefused(code="warned", target="b"))
    assert [needed(run, name) for name in ("b", "c", None)] == [None, "warned", "clear_denied"]
    assert consent.missing(run, run.move_to("c")).title == "Enter c mode"
    move = run.move_to()
    request = consent.request(move, consent.missing(run, move), blocking=True)
    run.answer(run.add(request), False)
    assert consent.rejection(run, move) == "no reason was given"
    assert consent.rejection(run, run.move_to("c")) is None
    run.answer(run.add(request), True)
    assert (needed(run), consent.rejection(run, move)) == (None, None)


def test_g5_leave_to_start_one_workflow_is_not_leave_to_start_another(tmp_path):
    run = in_memory(tmp_path, {"a": {}})
    moves = [machine.judge(run, Intent(START, AGENT, "a", mode)) for mode in ("plan", "code")]
    assert len({consent.subject(move) for move in (*moves, run.move_to())}) == 3


def names(placed):
    return [gate["name"] for _, gate in placed]


def test_g3_a_detour_owes_its_gates_unless_it_is_known_to_have_changed_nothing(run):
    back = run.go("aside").move_to("a")
    assert [names(owed.on_leaving(run, back, tree)) for tree in ("t0", "t1")] == [[], ["aside"]]
    run.submit("plan", plan_of("x.py"))
    assert names(owed.on_leaving(run, back, "t0")) == ["aside"]
    run.go("a").go("aside", tree="")  # as outside git
    assert names(owed.on_leaving(run, back, "")) == ["aside"]


@pytest.mark.parametrize(
    ("gates", "per_unit"),
    [
        (["scope", command("docs"), "tests", "approval"], ["scope", "tests"]),
        (["scope", command("docs"), "approval"], ["scope", "docs"]),
    ],
)
def test_a_unit_owes_scope_and_tests_or_with_no_tests_every_repeatable_gate(
    tmp_path, gates, per_unit
):
    run = in_memory(tmp_path, {"a": {"verify": gates}})
    assert names(owed.for_unit(run, "a")) == per_unit


@pytest.mark.parametrize("by_an_author", [False, True])
def test_g5_a_review_lacks_consent_until_somebody_independent_has_approved(tmp_path, by_an_author):
    run = in_memory(tmp_path, {"a": {"verify": ["verdict"]}}, {"a": {}})
    [gate] = run.gates("a")
    run.add(events.AuthorNoted(step="a"))
    assert owed.missing_consent(run, "a", gate, "t0")
    verdict = Verdict(**APPROVE).model_dump()
    run.submit("verdict", verdict, AUTHOR if by_an_author else "agent:reviewer")
    assert bool(owed.missing_consent(run, "a", gate, "t0")) is by_an_author


def test_g2_no_move_starts_from_a_step_where_the_run_does_not_stand(run):
    run.go("b")
    assert machine.permitted(run, Intent(SET, AGENT, "b", "work", "a"))
    assert machine.permitted(run, Intent(SET, AGENT, "c", "work", "a")) is None
