"""SIGKILL at any moment, and a resume, end where an undisturbed run does."""

import json
import os
import random
import time

import pytest

from orchestrator.journal import events
from tests.support.driver import eventually, step, submit
from tests.support.project import APPROVE, cli

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("MODEGATE_KILL_SEEDS", "2"))
STEPS = {
    "code": step("build", check="grep -q second notes.txt"),
    "review": step("judge", "code"),
    "scan": step("look", "code", check="grep -q safe notes.txt"),
    "join": {**step("look", "review", "scan"), "gates": ["seal"]},
}
# It acts on its prompt alone, so a driver that forgot a failure or a rework would never finish.
CODE = """\
prompt="$STAGE/code-$N.prompt"
if grep -q 'sent the run back' "$prompt"; then echo second safe
elif grep -q 'check failed' "$prompt"; then echo second
else echo first; fi > "$STAGE/draft"
sleep 0.1; mv "$STAGE/draft" notes.txt"""


def kill_at_random(driver, chance):
    """Some way into what it prints, and then a moment later. Returns how it ended."""
    with driver:
        for _ in range(chance.randint(1, 6)):
            driver.stdout.readline()
        time.sleep(chance.uniform(0, 0.6) ** 2)
        driver.kill()
        output = driver.communicate()[0]
    assert driver.returncode in (0, -9), output
    return driver.returncode


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_run_killed_again_and_again_ends_the_same(stage, project, seed, record_property):
    chance = random.Random(seed)
    stage.define(STEPS)
    stage.cast(code=CODE, review=submit("verdict", APPROVE), scan="sleep 0.1")
    kills = 0
    while kills < 12 and kill_at_random(stage.spawn(*resuming(stage)), chance):
        kills += 1
    record_property("kills", kills)
    assert kills and stage.resume().code == 0

    assert project.status()["state"] == "finished"
    assert (project.root / "notes.txt").read_text() == "second safe\n"
    moves = [move for move in stage.moves() if move[0] != "enter"]
    rework = moves.index(("rework", "scan"))
    assert moves[:rework] in (
        [("complete", "code")],
        [("complete", "code"), ("complete", "review")],
    )
    assert sorted(name for _, name in moves[rework + 1 :]) == sorted(STEPS)
    started = [event.data["session"] for event in project.events(events.AgentStarted.TYPE)]
    assert sorted(started) == sorted(data["session"] for data in stage.exits())
    ended_well = [data["step"] for data in stage.exits() if not data["problem"]]
    assert [ended_well.count(name) for name in ("code", "scan", "join")] == [3, 2, 1]
    assert json.loads((project.root / f".modegate/seals/{stage.id}.json").read_text())
    assert cli("verify").code == 0
    eventually(lambda: not stage.survivors())


def resuming(stage):
    return ("--resume", stage.id) if stage.id else ()
