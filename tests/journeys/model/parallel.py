"""Journeys in which the driver builds a plan's units at once, and is stopped again and again."""

import contextlib
import json
import os
import shlex
import signal
import sqlite3
import sys
import tempfile
import threading
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from random import Random

import psutil

from orchestrator import Orchestrator
from orchestrator.cli.main import main
from tests.journeys.model import oracle, sample
from tests.journeys.model.agent import Agent
from tests.journeys.model.journey import Outcome
from tests.journeys.model.world import Violation, World, content, git

WORKFLOW = {"extends": "feature", "steps": {"code": {"each_unit": True, "parallel": True}}}
SHARED = "docs/parts.md"
WRONG, STRAY = "'wrong'", "# stray"
SLIPS = ("fails", "strays", "dies", "idles")
AGENT = f"""\
[ "$MODEGATE_STEP" = code ] || exit 127
U=$MODEGATE_UNIT; [ "$U" ] || exit 127
echo >> "$OUTSIDE/$U.tries"
slip=$(sed -n "$(wc -l < "$OUTSIDE/$U.tries")p" "$OUTSIDE/$U.slips")
sleep "$(cat "$OUTSIDE/$U.seconds")"
[ "$slip" = idles ] && exit 0
cp -R "$OUTSIDE/$U/." .
if [ -e "$OUTSIDE/$U.shares" ]; then grep -qx "$U" {SHARED} || echo "$U" >> {SHARED}; fi
case $slip in
fails) echo "def value(): return {WRONG}" > "shop/$U.py" ;;
strays) echo '{STRAY}' | tee README.md shop/u0.py shop/u1.py > shop/extra.py
        cp -R "$OUTSIDE/$U/." . ;;
dies) : > "shop/$U.py"; kill -9 $$ ;;
esac
"""
# SIGINT goes to the driver's whole process group, as a terminal sends it.
KILL, TERMINATE, CTRL_C, CTRL_C_HELD = "SIGKILL", "SIGTERM", "Ctrl-C", "Ctrl-C, held down"
HOWS = (KILL, KILL, KILL, TERMINATE, CTRL_C, CTRL_C_HELD)
LANDMARKS = (None, "agent.started", "agent.exited", "agent.exited", "gate.checked", "unit.finished")


@dataclass(frozen=True)
class Unit:
    """Its agents make one of the `slips` each, and the next does the work properly."""

    id: str
    needs: tuple = ()
    shares: tuple = ()  # a name or a glob for the file to which several units add a line
    slips: tuple = ()
    seconds: float = 0


@dataclass(frozen=True)
class Stop:
    """It comes `moment` programs or moves of a file after the driver records a `landmark`."""

    how: str
    landmark: str | None
    moment: int
    jobs: int = 4
    then_edit: bool = False  # the person adds a line to the shared file before the resume


@dataclass(frozen=True)
class ParallelJourney:
    seed: int
    traits: tuple
    units: tuple
    stops: tuple


def generate(seed):
    random, units = Random(seed), []
    traits = random.sample(["dirty", "reports", "database", "old failure"], random.randint(0, 2))
    for number in range(size := random.randint(2, 5)):
        needs = tuple(unit.id for unit in units if random.random() < 0.25)
        shares = random.choice([(), (), (SHARED,), ("docs/*.md",)])
        slips = tuple(random.choices(SLIPS, k=random.choice([0, 0, 1, 2])))
        units.append(Unit(f"u{number}", needs, shares, slips, round(random.uniform(0, 0.5), 2)))
    stops = tuple(
        Stop(
            random.choice(HOWS),
            random.choice(LANDMARKS),
            random.randrange(random.choice([4, 20, 80])),
            random.randint(2, 4),
            random.random() < 0.3,
        )
        for _ in range(random.randint(3, 3 * size))
    )
    return ParallelJourney(seed, tuple(traits), tuple(units), stops)


class ParallelWorld(World):
    def __init__(self, folder, traits, transcript):
        super().__init__(folder, "feature", traits, transcript)
        self.workflow = "parallel"
        self.base |= {".modegate/workflows/parallel.yaml": json.dumps(WORKFLOW), SHARED: ""}
        self._killed = False  # and no driver has taken over since

    def drive(self, stop=None):
        """`modegate run` in another process. Returns whether the stop came before its end."""
        self.api.close()  # a connection to SQLite must not cross a fork
        output, reached = self.outside / "driver", self.outside / "signalled"
        if not (child := os.fork()):
            try:
                os.setpgid(0, 0)
                signal.signal(signal.SIGINT, signal.default_int_handler)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                if stop:
                    self._arm_with(stop, reached)
                agent = f"sh {shlex.quote(str(self.outside / 'agent.sh'))}"
                options = ("--agent-command", agent, "--jobs", stop.jobs if stop else 4)
                self._run_driver(options, output)
            finally:
                os._exit(0)
        killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        stopped, said = reached.exists(), output.read_text()
        reached.unlink(missing_ok=True)
        self._killed = killed or (self._killed and "The run is still open" not in said)
        self.say(f"driver, with {stop}{'' if stopped else ', not stopped'}\n{said}")
        if "Traceback" in said or "bug in Modegate" in said:
            log = self.folder / "state/errors.log"
            raise Violation("the driver crashed", log.read_text() if log.exists() else "")
        self.api = Orchestrator(self.root)
        if killed:
            self.cli("diff")  # it waits until a trial that was cut short has been undone
        if not self._killed:
            _no_worktree_is_left(self)
        _only_passing_work_is_there(self)
        _no_process_is_left(self)
        self._observe(stopped)
        return stopped

    def _run_driver(self, options, output):
        with (
            output.open("w", buffering=1) as file,
            contextlib.redirect_stdout(file),
            contextlib.redirect_stderr(file),
        ):
            try:
                main(["run", "--resume", self.run, *map(str, options)])
            except Exception:
                traceback.print_exc()

    def _arm_with(self, stop, reached):
        countdown = iter(range(stop.moment))
        journal = sqlite3.connect(self.folder / "state/journal.db", check_same_thread=False)
        one_thread = threading.Lock()

        def landmarks():
            asked = "SELECT count(*) FROM events WHERE type = ?"
            with one_thread:
                return journal.execute(asked, [stop.landmark]).fetchall()

        before = landmarks()

        def count(event, _):
            if event not in ("subprocess.Popen", "os.rename"):
                return
            if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:  # the command has not begun
                return
            if (stop.landmark and landmarks() == before) or next(countdown, None) is not None:
                return
            if stop.how == CTRL_C_HELD or not reached.exists():
                reached.touch()
                if stop.how in (KILL, TERMINATE):
                    os.kill(os.getpid(), signal.Signals[stop.how])
                else:
                    os.killpg(0, signal.SIGINT)

        sys.addaudithook(count)

    def events(self, type):
        rows = map(json.loads, self.cli("export", self.run)[1].splitlines())
        return [row for row in rows if row["type"] == type]


def take(journey):
    outcome = Outcome([f"Seed {journey.seed}: parallel units, with {', '.join(journey.traits)}"])
    with (
        tempfile.TemporaryDirectory(prefix="journey-") as folder,
        ParallelWorld(Path(folder).resolve(), journey.traits, outcome.transcript) as world,
        outcome.noting_failure(world),
    ):
        _travel(journey, world, outcome)
    return outcome


def _travel(journey, world, outcome):
    world.start()
    right = _plan(world, journey.units)
    lines = [unit.id for unit in journey.units if unit.shares]
    before = _git_state(world)
    for number, stop in enumerate(journey.stops):
        if world.status["step"] == "code" and world.drive(stop):
            outcome.ran.append(stop.how)
            if stop.then_edit and lines and world.status["step"] == "code":
                lines.append(f"the person's line {number}")
                world.say(f"the person adds a line to {SHARED}")
                world.put(SHARED, f"{world.read(SHARED)}{lines[-1]}\n")
    world.drive()
    if world.status["step"] != "review":
        raise Violation("G11: the driver did not get through the units")
    if _git_state(world) != before:
        raise Violation("the person's index or branches changed")
    if wrong := [path for path, text in right.items() if world.read(path) != text]:
        raise Violation("G11: a unit's work was lost", str(wrong))
    if sorted(world.read(SHARED).splitlines()) != sorted(lines):
        raise Violation("G11: a line of the shared file was lost", world.read(SHARED))
    merged = sorted(event["data"]["unit"] for event in world.events("unit.finished"))
    if merged != [unit.id for unit in journey.units]:
        raise Violation("a unit was not merged exactly once", str(merged))
    _every_agent_is_on_the_record(world)
    _review_and_seal(world)
    outcome.sealed_by = "the driver's units"


def _plan(world, units):
    """Takes the run to step `code`. Returns what the units' own files must hold in the end."""
    planned, right, outside = [], {}, world.outside
    (outside / "agent.sh").write_text(AGENT)
    for unit in units:
        name, code, tests = unit.id, f"shop/{unit.id}.py", f"tests/test_{unit.id}.py"
        imports = "".join(f"from shop import {need}\n" for need in unit.needs)
        value = " + ".join(["1", *(f"0 * {need}.value()" for need in unit.needs)])
        files = {code: imports + sample.function("value", value)}
        files[tests] = sample.check(name, name, f"{name}.value() == 1")
        for path, text in files.items():
            world.put(outside / name / path, text)
        if unit.shares:
            (outside / f"{name}.shares").touch()
        (outside / f"{name}.slips").write_text("".join(f"{slip}\n" for slip in unit.slips))
        (outside / f"{name}.seconds").write_text(str(unit.seconds))
        world.say(str(unit))
        scope = {"writes": [code, *unit.shares], "tests": [tests]}
        planned.append({"id": name, "needs": [*unit.needs], **scope, "acceptance": "It is 1"})
        right |= files
    world.mode("submit", name="plan", artifact={"goal": "Add the parts", "units": planned})
    world.answer(True)
    world.mode("set", name="code")
    return right


def _every_agent_is_on_the_record(world):
    started, exited = (
        sorted(e["data"]["session"] for e in world.events(type) if e["data"]["step"] == "code")
        for type in ("agent.started", "agent.exited")
    )
    if started != exited:
        raise Violation("G8: an agent's end is not on the record once")
    if {f"agent:{each}" for each in started} - {e["actor"] for e in world.events("author.noted")}:
        raise Violation("G5: a unit's agent is no author")


def _review_and_seal(world):
    agent = Agent(world)
    if not all(move().success for move in (agent.get_review, agent.move_ahead, agent.move_ahead)):
        raise Violation("G11: the merged work did not reach a seal")
    if world.cli("verify", world.run)[0]:
        raise Violation("the record does not verify")
    world.commit()
    if problem := oracle.judge(world):
        raise Violation("G11: the seal of a finished run does not verify", problem)
    oracle.nothing_was_lost(world)


def _only_passing_work_is_there(world):
    oracle.nothing_was_lost(world)
    for path, text in content(world.root).items():
        if WRONG in text or STRAY in text:
            raise Violation("G3: work that did not pass is in the worktree", path)


def _git_state(world):
    return [git(world.root, *asked) for asked in (["ls-files", "-s"], ["for-each-ref"])]


def _no_worktree_is_left(world):
    listed = git(world.root, "worktree", "list").splitlines()
    if len(listed) > 1 or list(world.folder.glob("*.worktrees")):
        raise Violation("a worktree was left behind", str(listed))


def _no_process_is_left(world):
    deadline = time.monotonic() + 10
    while any(
        (process.info["environ"] or {}).get("MODEGATE_RUN") == world.run
        for process in psutil.process_iter(["environ"])
    ):
        if time.monotonic() > deadline:
            raise Violation("an agent's process was left behind")
        time.sleep(0.05)
