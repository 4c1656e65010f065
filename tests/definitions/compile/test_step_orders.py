"""`check` refuses exactly those workflows in which the real engine can leave an agent stuck."""

import copy
import random

import pytest

from orchestrator.definitions.compile.step_orders import StepOrders
from orchestrator.engine.moves.machine import intent_to_set, permitted
from orchestrator.engine.scenarios import simulated_run
from tests.support.definitions import mode, workflow

MODES = ("alpha", "beta", "gamma")


def random_project(folder, chance):
    count = chance.randint(2, 5)
    steps = {
        f"s{n}": {
            "mode": chance.choice(MODES),
            "needs": [f"s{need}" for need in range(n) if chance.random() < 0.5],
        }
        for n in range(count)
    }
    for name in MODES:
        allowed = [other for other in MODES if other != name and chance.random() < 0.6]
        folder.write({f"modes/{name}.md": mode(allowed_transitions=allowed)})
    catalog = folder.write({"workflows/w.yaml": workflow(steps)}).catalog
    loaded, problems = catalog.load_workflow(catalog.workflow_files["w"])
    return catalog.for_mode(None) | {"workflow": loaded.spec}, problems


def engine_can_strand(snapshot):
    order = snapshot["workflow"]["order"]
    pending, seen = [simulated_run("/", snapshot, order[0])], set()
    while pending:
        run = pending.pop()
        if (state := (frozenset(run.done), run.place)) in seen:
            continue
        seen.add(state)
        onward = len(run.done) + 1 == len(order)
        for step in order:
            if not (move := permitted(run, intent_to_set(run, "agent", step))):
                continue
            onward |= move.kind == "ahead"
            after = copy.copy(run)
            done = [*run.done, run.place] if move.kind == "ahead" else run.done
            after.done = {name: 0 for name in done if name not in move.reopened}
            after.place, after.open = step, [step]
            pending.append(after)
        if not onward:
            return True
    return False


def test_g2_check_agrees_with_the_engine_on_random_workflows(folder):
    chance, outcomes = random.Random(5), []
    for _ in range(150):
        snapshot, problems = random_project(folder, chance)
        outcomes.append(engine_can_strand(snapshot))
        assert bool(problems) == outcomes[-1], snapshot["workflow"]
    assert 30 < sum(outcomes) < 120


@pytest.mark.parametrize("name", ["feature", "bugfix", "parallel"])
def test_the_built_in_workflows_strand_nobody(folder, name):
    assert not engine_can_strand(folder.catalog.for_workflow(name))


def test_a_workflow_too_wide_to_search_gets_the_cautious_answer(folder):
    steps = {f"s{n}": {"mode": "review"} for n in range(300)} | {"last": {"mode": "explore"}}
    catalog = folder.write({"workflows/w.yaml": workflow(steps)}).catalog
    spec = catalog.load_workflow(catalog.workflow_files["w"])[0].spec
    assert StepOrders(spec, catalog.modes()).missing_edges() == [("s0", "last")]
