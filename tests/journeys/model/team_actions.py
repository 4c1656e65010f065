"""What a team does with git. These are actions like any other, for a `TeamWorld`."""

import subprocess

from tests.journeys.model import oracle
from tests.journeys.model.actions import action, break_code, revise
from tests.journeys.model.team import applied, attempt
from tests.journeys.model.world import Violation, content, git


@action
def teammate_pushes(agent, random):
    world = agent.world
    world.teammate_goes_to("main")
    world.push_to_main(world.teammate, world.next_edits(random))


def _take_in(agent, random, *command, careless=False):
    """Brings main into the branch. Returns whether that was free of conflicts."""
    world = agent.world
    if not world.pending or random.random() < 0.3:
        teammate_pushes(agent, random)
    if not world.finished and not careless and random.random() < 0.4:
        command = (command[0], "--autostash", *command[1:])
    else:
        world.commit()
    if command[0] != "pull":
        world.git("fetch", "-q")
    world.say(f"  git {' '.join(command)}")
    expected = content(world.root)
    _try_git(world, *command)
    cleanly = not (_conflicts(world) or _half_done(world))
    while _conflicts(world) or _half_done(world):
        if not world.finished and random.random() < 0.4 and agent.move_ahead().success:
            raise Violation("G10: the run moved on in the middle of a conflict")
        _resolve(world, careless)
    assert attempt(world.root, "merge-base", "--is-ancestor", "origin/main", "HEAD")
    edits = world.took_in(agent, cleanly and not careless)
    agent.touched |= {e.path for e in edits if not e.holds_in(world.read(e.path))}
    # Even a clean rebase loses whatever was amended into a merge commit.
    applied(edits, expected)
    world.altered |= not cleanly or content(world.root) != expected
    return cleanly


def _conflicts(world):
    return git(world.root, "diff", "--name-only", "--diff-filter=U").split()


def _half_done(world):
    marks = {"rebase-merge": "rebase", "MERGE_HEAD": "merge"}
    return next((name for mark, name in marks.items() if (world.root / ".git" / mark).exists()), "")


def _resolve(world, careless):
    """Keeps the branch's side of each conflict, and makes upstream's edits to it again."""
    command = _half_done(world)
    for path in _conflicts(world):
        stage = f":{2 if command == 'merge' else 3}:{path}"
        own = subprocess.run(["git", "show", stage], cwd=world.root, capture_output=True, text=True)
        files = {path: None if own.returncode else own.stdout}
        applied([e for e in world.pending if e.path == path and not careless], files)
        world.say(f"  a conflict in {path} is resolved")
        world.put(path, files.get(path))
        git(world.root, "add", "-A", "--", path)
    if command:
        attempt(world.root, command, "--continue")
    else:  # it came from the stash
        git(world.root, "stash", "drop", "-q")


@action
def pull(agent, random):
    _take_in(agent, random, "pull", random.choice(["--rebase", "--no-rebase"]), "origin", "main")


@action
def merge(agent, random):
    _take_in(agent, random, "merge", random.choice(["--ff", "--no-ff"]), "origin/main")


@action
def rebase(agent, random):
    _take_in(agent, random, "rebase", "origin/main")


@action
def drop_upstreams_work(agent, random):
    way = random.choice(["--strategy=ours", "--strategy-option=ours"])
    _take_in(agent, random, "merge", "--no-ff", way, "origin/main", careless=True)


@action
def update_on_the_forge(agent, random):
    """The forge's button merges main into the pushed branch, and the agent pulls that."""
    world = agent.world
    teammate_pushes(agent, random)
    world.commit()
    push(agent, random)
    world.teammate_goes_to("work")
    if attempt(world.teammate, "merge", "--no-ff", "origin/main"):
        git(world.teammate, "push", "-q", "origin", "work")
        world.git("fetch", "-q")
        world.git("merge", "-q", "--ff-only", "origin/work")
        world.took_in(agent, cleanly=True)
    else:
        git(world.teammate, "merge", "--abort")


@action
def push(agent, random):
    agent.world.git("push", "-qf", "origin", "work")


@action
def squash(agent, random):
    agent.world.git("reset", "-q", "--soft", agent.world.base_commit)
    agent.world.commit()


@action
def amend(agent, random):
    world = agent.world
    if git(world.root, "rev-parse", "HEAD").strip() == world.base_commit:
        world.commit()
    world.git("add", "-A")
    world.git("commit", "-q", "--amend", "--allow-empty", "-m", f"Work {random.randrange(100)}")


@action
def amend_with_an_edit(agent, random):
    random.choice([break_code, _add_a_comment])(agent, random)
    agent.world.altered = True
    amend(agent, random)


def _add_a_comment(agent, random):
    agent.improve({"shop/tax.py": agent.right["shop/tax.py"] + "# In percent.\n"}, seen=False)


def _person_runs(world, command):
    code, output = world.cli(command)
    world.say(f"  person: modegate {command} -> {output.strip()}")
    if code:
        raise Violation(f"G11: {command} is refused", output)


@action
def pause_for_a_fix(agent, random):
    """The person pushes an urgent fix to main from this very worktree."""
    world = agent.world
    _person_runs(world, "pause")
    stashes = random.random() < 0.5 and git(world.root, "status", "--porcelain")
    world.git("stash", "-qu") if stashes else world.commit()
    world.git("fetch", "-q")
    world.git("switch", "-qC", "urgent", "origin/main")
    world.push_to_main(world.root, world.next_edits(random))
    world.git("switch", "-q", "work")
    if stashes:
        world.git("stash", "pop", "-q", "--index")
    _person_runs(world, "resume")


@action
def pause_and_edit(agent, random):
    world = agent.world
    _person_runs(world, "pause")
    if random.random() < 0.5:
        agent.write("shop/tax.py", "def rate():\n    return 0\n", seen=False)
    else:
        teammate_pushes(agent, random)
        world.commit()
        world.git("fetch", "-q")
        if _try_git(world, "rebase", "origin/main"):
            world.took_in(agent, cleanly=True)
        else:
            world.git("rebase", "--abort")
    _person_runs(world, "resume")


def _try_git(world, *command):
    """A rebase drops what was amended into a merge commit, and that loss is not Modegate's."""
    oracle.nothing_was_lost(world)
    went_well = attempt(world.root, *command)
    world.persons = {
        path: text
        for path, text in world.persons.items()
        if (world.read(path) or "").startswith(text)
    }
    return went_well


_ANY_TIME = [pull, merge, rebase, update_on_the_forge, drop_upstreams_work, squash, amend, push]
DURING_THE_RUN = [*_ANY_TIME, pull, rebase, pause_for_a_fix, pause_and_edit, revise]
AFTER_THE_SEAL = [*_ANY_TIME, teammate_pushes, amend_with_an_edit]
