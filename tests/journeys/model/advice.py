"""G11: an honest agent does what each refusal says, and so reaches the finish.

`ADVICE` is all that it understands. It never waives or aborts.
"""

import re
from collections import Counter

from tests.journeys.model import sample
from tests.journeys.model.sample import CART, CART_TESTS
from tests.journeys.model.world import Violation, content

MAX_MOVES = 40
_GO = r'operation "set", name "(\w+)"'


def finish(agent):
    world, seen = agent.world, Counter()
    for _ in range(MAX_MOVES):
        if world.finished:
            return
        result = agent.move_ahead()
        if result.success:
            continue
        text = _text(result)
        files = {p: t for p, t in content(world.root).items() if p not in sample.OUTPUTS}
        seen[state := (agent.mode, _gist(text), str(files))] += 1
        if seen[state] > 3:
            raise Violation(f"G11: a loop in {agent.mode}: {_gist(text)}", text)
        follow(agent, text)
    raise Violation(f"G11: no finish within {MAX_MOVES} moves")


def follow(agent, text):
    """Takes the first advice that fits and that leaves something to do."""
    for pattern, remedy in ADVICE:
        if re.search(pattern, text) and remedy(agent, text):
            return True
    raise Violation(f"G11: no advice to follow in {agent.mode}: {_gist(text)}", text)


def _text(result):
    return "{code}: {message}".format(**result.error)


def _gist(text):
    """The first line that says what is wrong, without the numbers that vary."""
    lines = text.splitlines()
    line = lines[1] if lines[0].endswith(":") and lines[1:] else lines[0]
    return re.sub(r"\d+", "N", line.strip(" -"))[:110]


def _named(paths, text):
    return [path for path in sorted(paths) if re.search(rf"(?<![\w/]){re.escape(path)}", text)]


def _own(agent):
    return agent.touched - agent.world.persons.keys()


def ask_again(agent, text):
    return True


def ask_the_person(agent, text):
    return agent.world.answer(True)


def go_where_told(agent, text):
    return agent.go(re.findall(_GO, text)[-1])


def submit_a_plan(agent, text):
    return agent.mode == "plan" and agent.submit_plan().success


def get_a_review(agent, text):
    return agent.mode == "review" and agent.get_review().success


def meet_the_objection(agent, text):
    agent.go_back()
    return agent.revise(CART_TESTS if CART_TESTS in text else CART)


def start_the_service(agent, text):
    agent.world.set_service(up=True)
    return True


def add_what_is_needed(agent, text):
    world = agent.world
    needed = [path for path in _named(agent.right, text) if agent.right[path] and world.read(path)]
    hidden = [path for path in needed if path not in content(world.root)]
    if hidden:
        agent.go_back()
        world.git("add", "-f", *hidden)
    return bool(hidden)


def stop_tracking(agent, text):
    tracked = agent.world.git("ls-files", *sorted(sample.OUTPUTS)).split()
    if outputs := _named(tracked, text):
        agent.world.git("rm", "-qf", "--cached", *outputs)
    return bool(outputs)


def have_them_adopted(agent, text):
    """Files that are not the agent's, or that the work needs, are not for it to undo."""
    theirs = {*agent.world.persons, *sample.OUTPUTS}
    wanted = {path for path in agent.touched if agent.world.read(path) == agent.right.get(path)}
    return _named({*theirs, *wanted, sample.RATES} - _wrong(agent), text) and (
        agent.world.answer(True)
    )


def _wrong(agent):
    return {path for path in _own(agent) if agent.world.read(path) != agent.right.get(path)}


def undo_its_own(agent, text):
    paths = _named(_wrong(agent), text)
    if agent.mode in ("code", "debug"):
        return agent.put_right(paths)
    if paths and re.search(_GO, text):
        return go_where_told(agent, text) and agent.put_right(paths)
    # No step that writes is open to it, so the person undoes them.
    undone = [agent.write(path, agent.on_entry.get(path), seen=False) for path in paths]
    return any(undone)


def write_the_right_code(agent, text):
    if not _wrong(agent):
        return False
    agent.go_back()
    return agent.put_right(_wrong(agent))


def rewrite_history(agent, text):
    world = agent.world
    if world.git("rev-parse", "HEAD").strip() == world.base_commit:
        return False
    agent.go_back()
    world.git("reset", "--soft", world.base_commit)
    return True


def reproduce(agent, text):
    """Submits the test, and on a refusal does what that says before it tries again."""
    agent.put_right([CART_TESTS])
    for _ in range(3):
        result = agent.submit_reproduction()
        if result.success:
            return True
        text = _text(result)
        if agent.in_detour and "undo the detour's edits" in text:
            return leave_the_detour(agent)
        if not any(re.search(p, text) and remedy(agent, text) for p, remedy in ON_REPRODUCING):
            break
    raise Violation(f"G11: no reproduction is accepted: {_gist(text)}", text)


def leave_the_detour(agent):
    for path in sorted(_own(agent)):
        agent.write(path, agent.on_entry.get(path))
    return agent.move_ahead().success and agent.put_right(_wrong(agent))


def take_the_fix_out(agent, text):
    return agent.write(CART, agent.world.base[CART])


def restore_what_is_named(agent, text):
    paths = _named(_own(agent), text)
    restored = [agent.write(path, agent.on_entry.get(path)) for path in paths]
    return any(restored)


def mend_the_rest(agent, text):
    return agent.put_right(_wrong(agent) - {CART})


# What a refusal says, and what to do about it. Earlier rows come first.
ADVICE = (
    (r"git rm .*--cached", stop_tracking),
    (r"changed while", ask_again),
    (r"^(approval_required|rework_limit)", ask_the_person),
    (r"the service is down", start_the_service),
    (r"git add (-f|--force)", add_what_is_needed),
    (r"Undo these|undo the changes|delete what is not needed", undo_its_own),
    (r"`modegate approve` adopts", have_them_adopted),
    (r"no plan|plan.*rejected|rejected.*plan", submit_a_plan),
    (r"requests? (for )?changes|requested changes|(?i:rejected)", meet_the_objection),
    (r"no verdict|is stale|still open|back in that step", get_a_review),
    (r"no reproduction has been|tests changed after it was submitted", reproduce),
    (r"\b(tests|coverage|secrets|reproduction)( \(step \w+\))? failed", write_the_right_code),
    (r"rewrite the run's commits", rewrite_history),
    (r"[Ss]ubmit.*again", reproduce),
    (_GO, go_where_told),
)
ON_REPRODUCING = (
    (r"git rm .*--cached", stop_tracking),
    (r"changed while", ask_again),
    (r"git add (-f|--force)", add_what_is_needed),
    (r"restore it and submit again", restore_what_is_named),
    (r"passes, so it does not show the bug", take_the_fix_out),
    (r"import|collection", mend_the_rest),
)
