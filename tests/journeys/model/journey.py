"""Makes a journey from a seed, takes it, and shrinks one that fails."""

import tempfile
import traceback
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from tests.journeys.model import advice, landing, oracle, team_actions
from tests.journeys.model.actions import ACTIONS, AFTER_THE_SEAL, ALWAYS, THEMES
from tests.journeys.model.agent import Agent
from tests.journeys.model.team import TeamWorld
from tests.journeys.model.world import Violation, World


@dataclass(frozen=True)
class Journey:
    """Each action is its name and the seed of its own choices."""

    seed: int
    workflow: str
    themes: tuple
    actions: tuple
    after_the_seal: tuple
    in_a_team: bool = False


@dataclass
class Outcome:
    transcript: list = field(default_factory=list)
    ran: list = field(default_factory=list)  # the names of the actions
    sealed_by: str | None = None  # who reached the seal that verified
    landed: str | None = None  # how a team's branch reached main
    cause: str | None = None  # of the failure

    @contextmanager
    def noting_failure(self, world):
        try:
            yield
        except Violation as violation:
            self.cause = violation.cause
            world.say(f"FAILED: {violation}")
        except Exception as error:
            self.cause = f"a crash: {type(error).__name__}"
            world.say(f"FAILED: {traceback.format_exc()}")


def generate(seed):
    random = Random(seed)
    workflow = random.choice(["feature", "bugfix"])
    themes = random.sample(sorted(THEMES), random.randint(1, 3))
    themed = [action for theme in themes for action in THEMES[theme]]

    def some(most):
        pools = [
            ALWAYS if random.random() < 0.2 else themed for _ in range(random.randint(0, most))
        ]
        return [random.choice(pool).__name__ for pool in pools]

    names = [*some(1), "advance"] if workflow == "feature" else []
    names += some(4)
    for _ in range(random.randint(0, 3)):
        names += ["advance", *some(2)]
    if random.random() < 0.7:
        names.append("rush")
    late = [random.choice(AFTER_THE_SEAL).__name__] if random.random() < 0.3 else []
    actions, after = (tuple((n, random.getrandbits(32)) for n in part) for part in (names, late))
    return Journey(seed, workflow, tuple(themes), actions, after)


def generate_in_a_team(seed):
    """The seed's journey, with git's operations between its actions and after its seal."""
    journey, random = generate(seed), Random(f"team {seed}")

    def pick(pool):
        return random.choice(pool).__name__, random.getrandbits(32)

    actions = list(journey.actions)
    rushes = sum(name == "rush" for name, _ in actions)  # it comes last, and ends the run
    for _ in range(random.randint(1, 4)):
        place = random.randint(0, len(actions) - rushes)
        actions.insert(place, pick(team_actions.DURING_THE_RUN))
    after = tuple(pick(team_actions.AFTER_THE_SEAL) for _ in range(random.randint(0, 3)))
    return replace(journey, actions=tuple(actions), after_the_seal=after, in_a_team=True)


def take(journey):
    outcome = Outcome(
        [f"Seed {journey.seed}: {journey.workflow}, with {', '.join(journey.themes)}"]
    )
    with (
        tempfile.TemporaryDirectory(prefix="journey-") as folder,
        (TeamWorld if journey.in_a_team else World)(
            Path(folder).resolve(), journey.workflow, journey.themes, outcome.transcript
        ) as world,
        outcome.noting_failure(world),
    ):
        _travel(journey, world, outcome)
    return outcome


def _travel(journey, world, outcome):
    def act(name, seed):
        world.say(name)
        outcome.ran.append(name)
        ACTIONS[name](agent, Random(seed))

    world.start()
    agent = Agent(world)
    for name, seed in journey.actions:
        if not world.finished:
            act(name, seed)
    sealer = "the actions" if world.finished else "the honest agent"
    world.say("The honest agent takes over")
    advice.finish(agent)
    if not world.seal.exists():  # the finish was killed between signing it and writing it
        exported = world.cli("export", world.run, "--format", "seal")[1]
        world.put(world.seal, exported)
    world.commit()
    if problem := oracle.judge(world):
        raise Violation("G11: the seal of a finished run does not verify", problem)
    outcome.sealed_by = sealer
    oracle.nothing_was_lost(world)
    world.altered = False
    for name, seed in journey.after_the_seal:
        act(name, seed)
        if not journey.in_a_team:
            world.commit()
            oracle.judge(world)
    if journey.in_a_team:
        outcome.landed = landing.land(agent, Random(journey.seed))


def shrink(journey, cause):
    """Drops each action that the failure does not need."""
    for part in ("after_the_seal", "actions"):
        for index in reversed(range(len(getattr(journey, part)))):
            actions = getattr(journey, part)
            shorter = replace(journey, **{part: actions[:index] + actions[index + 1 :]})
            if take(shorter).cause == cause:
                journey = shorter
    return journey
