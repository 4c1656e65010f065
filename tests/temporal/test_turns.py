"""A worker's turns on a real remote, with the test in Temporal's place."""

import json
import subprocess
import sys
from contextlib import contextmanager
from threading import Event

import pytest

from orchestrator.engine.driver.folder import Options
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import Refused
from orchestrator.journal.home import state_home
from orchestrator.policy.paths import RunPaths
from orchestrator.temporal import turns
from orchestrator.temporal.messages import Turn
from orchestrator.temporal.store import RunStore
from orchestrator.worktree.travel.run_refs import REFS, Overtaken
from tests.support import units
from tests.support.driver import Stage
from tests.support.machines import Machine, own_key
from tests.support.project import cli

pytestmark = pytest.mark.slow


def sent(project, workflow):
    run = project.start(workflow, "Edit")
    with Engine() as engine:
        RunStore(project.root, engine.home, []).save(engine, run, {}, None)
    return run


def post_of(machine, agent="echo done >> b.txt", setup=None):
    store = RunStore(machine.root, str(machine.home), [])
    return turns.Post(store, Options(agent_command=agent), setup, lambda run, news: None)


def test_of_two_workers_with_one_step_only_the_first_to_save_runs_its_command(shipping, ledger):
    run, machine = sent(shipping, "ships"), Machine(shipping.remote, "--depth=1")
    post = post_of(machine, setup="mkdir node_modules && touch node_modules/installed")
    first = turns.take(post, Turn(run, 0, 30, "one"), Event())
    assert (first.state, ledger.read_text()) == ("handed over", "")
    assert turns.take(post, Turn(run, 0, 30, "one"), Event()) == first  # its reply was lost
    before = post.store.refs.tips(run)[run]

    with post.store.opened(run) as read_by_the_zombie:
        last = turns.take(post, Turn(run, first.seq, 30, "two"), Event())
        after, zombie = post.store.refs.tips(run), post_of(machine)
        zombie.store.opened = contextmanager(lambda run: (yield read_by_the_zombie))
        with pytest.raises(turns.Dropped) as dropped:
            turns.take(zombie, Turn(run, first.seq, 30, "two"), Event())
    assert last.state == "finished" and isinstance(dropped.value.__cause__, Overtaken)
    assert len(ledger.read_text().splitlines()) == 1 and post.store.refs.tips(run) == after
    assert not list(machine.root.parent.glob("*.worktrees/*"))
    assert list(machine.home.glob(f"runs/{run}/*.log"))

    machine.git("push", "-qf", "origin", f"{before}:{REFS}{run}")
    with pytest.raises(Refused, match="set back"):
        turns.take(post, Turn(run, last.seq, 30, "three"), Event())


def test_a_worker_takes_only_trusted_runs_and_signed_answers(shipping):
    run, machine = sent(shipping, "asks"), Machine(shipping.remote)
    post = post_of(machine)
    waiting = turns.take(post, Turn(run, 0, 30, "one"), Event())
    tips, junk = post.store.refs.tips(run), ["", "[" * 9999, json.dumps({"claim": "approve"})]
    assert turns.take(post, Turn(run, 0, 30, "two", junk), Event()) == waiting
    assert waiting.state == "waiting" and post.store.refs.tips(run) == tips
    assert "not trusted" in cli("unpack", run, "--remote").err
    assert "has no run" in cli("unpack", "f" * 12, "--remote").err
    with pytest.raises(Refused, match="not trusted"):
        turns.take(post_of(Machine(shipping.remote)), Turn(run, 0, 30, "three"), Event())


def test_a_worker_builds_units_at_once_and_leaves_no_worktree(branch, tmp_path):
    stage = Stage(branch, tmp_path / "stage")
    units.begin(stage, [units.unit("x"), units.unit("y")])
    branch.publish()
    meet = f'touch "$STAGE/$U.began"; await x.began; await y.began; {units.WRITE}'
    stage.cast(code=units.scripts(meet))
    with Engine() as engine:
        RunStore(branch.root, engine.home, []).save(engine, stage.id, {}, None)
    machine = Machine(branch.remote)
    post = post_of(machine, stage.command)
    assert turns.take(post, Turn(stage.id, 0, 30, "one"), Event()).state == "finished"
    assert not list(machine.root.parent.glob("*.worktrees/*"))
    assert cli("unpack", stage.id, "--remote", "--key", machine.key).code == 0
    assert [(branch.root / f"{name}.txt").read_text() for name in "xy"] == ["x\n", "y\n"]


def test_g6_a_steps_agent_is_kept_from_the_workers_key(shipping):
    store = RunStore(shipping.root, state_home(), [])
    config = Engine().catalog().config()
    with store.passing_home() as home:
        assert RunPaths(shipping.root, home, config).private(str(own_key().with_suffix(".pem")))


def test_without_the_extra_the_flags_say_what_to_install(branch, monkeypatch):
    monkeypatch.setitem(sys.modules, "temporalio", None)
    commands = ("worker", "run quick", "approve 1", "reject 1", "abort 1", "waive a 1 --reason b")
    for words in commands:
        ran = cli(*words.split(), "--temporal", "127.0.0.1:1")
        assert ran.code == 2 and "modegate[temporal]" in ran.err, ran
    assert cli("run", "quick", "--agent-command", "echo done >> b.txt").code == 0


def test_no_command_loads_the_sdk_before_it_needs_it():
    script = (
        "import importlib, pkgutil, sys, orchestrator.cli as cli\n"
        "for each in pkgutil.walk_packages(cli.__path__, 'orchestrator.cli.'):\n"
        "    importlib.import_module(each.name)\n"
        "print('orchestrator.cli.run.worker' in sys.modules, 'temporalio' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"True", b"False"]
