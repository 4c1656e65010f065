"""The table of moves is what the engine allows, offers, replays and draws."""

import random
from pathlib import Path

import pytest

from orchestrator.engine.moves import diagram
from orchestrator.engine.moves.machine import intent_to_set, permitted
from orchestrator.engine.run import move_table, offers
from orchestrator.engine.run.move_table import AGENT, CLEAR, PERSON, WORKER, Intent
from orchestrator.engine.run.progress import Progress
from tests.support.project import cli, code_of, ok

WORK = {"default_action": "allow"}
CHAIN = {"a": {}, "b": {"needs": ["a"]}}


@pytest.fixture
def delete(monkeypatch):
    def delete(kind):
        rows = tuple(row for row in move_table.TABLE if row.kind != kind)
        monkeypatch.setattr(move_table, "TABLE", rows)

    return delete


def begin(project):
    modes = {
        "a": {**WORK, "detours": ["aside"]},
        "b": {**WORK, "detours": ["aside"]},
        "aside": WORK,
    }
    project.define(modes, {"two": {"steps": CHAIN}})
    return project.start("two")


def ask(project, name):
    return project.agent.mode("set", name=name) if name else project.agent.mode("clear")


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize(
    ("kind", "before", "name", "offer"),
    [
        ("ahead", [], "b", "move to: b"),
        ("return", ["aside"], "a", "move to: a"),
        ("finish", ["b"], None, '"clear" finishes'),
        ("rework", ["b"], "a", None),
        ("detour", [], "aside", None),
    ],
)
def test_g2_deleting_a_row_changes_what_is_allowed_offered_and_drawn(
    project, delete, deleted, kind, before, name, offer
):
    if deleted:
        delete(kind)
    begin(project)
    for earlier in before:
        ok(ask(project, earlier))
    if offer:
        assert (offer in project.agent.mode("current").output["next"]) != deleted
    assert ask(project, name).success != deleted
    labels = [line.partition(": ")[2] for line in diagram.diagram().splitlines()]
    assert (kind in " ".join(labels)) != deleted
    assert (f"\n| {kind} |" in diagram.table()) != deleted


def test_g8_the_audit_replays_a_record_through_the_table(project, delete):
    begin(project)
    for name in ("b", "a"):
        ok(ask(project, name))
    assert cli("verify").code == 0
    delete("rework")
    assert "allow no 'rework' move from b to a" in cli("verify").out


def test_the_manual_shows_the_table_as_it_is():
    page = (Path(__file__).parents[3] / "docs/architecture.md").read_text()
    assert diagram.diagram() in page and diagram.table() in page


def random_run(chance):
    names = ["m", "n", "o", "p"]
    modes = {
        name: {
            "name": name,
            "advertised": True,
            "allowed_transitions": chance.sample(names, chance.randrange(5)),
            "detours": chance.sample(names, chance.randrange(2)),
        }
        for name in names
    }
    order = [f"s{number}" for number in range(5)]
    steps = {
        step: {"mode": chance.choice(names), "needs": chance.sample(order[:at], min(at, 1))}
        for at, step in enumerate(order)
    }
    workflow = {"steps": steps, "order": order} if chance.random() < 0.7 else None
    run = Progress({"workflow": workflow, "modes": modes}, "s0" if workflow else "m")
    if workflow:
        finished = chance.randrange(5)
        run.done, run.place = dict.fromkeys(order[:finished], 0), order[finished]
    else:
        run.path = chance.sample(names, chance.randrange(1, 4))
        run.place = run.path[-1]
    run.open = [run.place]
    return run


def kind_of(run, name, role=AGENT):
    move = permitted(run, intent_to_set(run, role, name))
    return move and move.kind


def test_g2_the_offers_are_exactly_the_moves_that_the_machine_permits():
    chance = random.Random(12)
    for run in (random_run(chance) for _ in range(300)):
        kinds = {name: kind_of(run, name) for name in run.steps or run.snapshot["modes"]}
        onward = ("ahead",) if run.workflow else ("ahead", "detour", "rework")
        assert set(offers.next_moves(run)) == {n for n, kind in kinds.items() if kind in onward}
        assert set(offers.ways_back(run)) == {n for n, kind in kinds.items() if kind == "rework"}
        cleared = permitted(run, Intent(CLEAR, AGENT, run.place))
        assert offers.finishes(run, run.place) == bool(cleared and cleared.kind == "finish")


def test_g2_a_worker_makes_no_move_and_a_person_only_a_workflows():
    chance = random.Random(13)
    for run in (random_run(chance) for _ in range(100)):
        for name in run.steps or run.snapshot["modes"]:
            assert kind_of(run, name, WORKER) is None
            assert kind_of(run, name, PERSON) == (kind_of(run, name) if run.workflow else None)


@pytest.mark.parametrize(
    ("before", "name", "code", "says"),
    [
        ([], "a", "transition_denied", "already in step a. From here you can move to: b."),
        ([], "bb", "mode_not_found", "no mode or step 'bb'. Did you mean 'b'?"),
        ([], "ask", "transition_denied", "ask is no step of this workflow, nor a detour."),
        ([], None, "clear_denied", "Workflow two has unfinished steps: b."),
        (["aside"], "b", "transition_denied", "aside is a detour from a, and leads only back"),
        (["aside"], None, "clear_denied", "This is a detour. From here you can move to: a."),
    ],
)
def test_a_refusal_names_its_cause_and_is_on_the_record(project, before, name, code, says):
    begin(project)
    for earlier in before:
        ok(ask(project, earlier))
    refused = ask(project, name)
    assert code_of(refused) == code
    assert says in refused.error["message"]
    [event] = project.events("transition.refused")
    assert (event.target, event.code, event.message) == (name, code, refused.error["message"])
