"""What can happen on a journey. An action takes the agent and a `random.Random` of its own.

Any action may come in any state, so dropping some from a journey leaves another journey.
"""

from tests.journeys.model.sample import CART, CART_TESTS, RATES, SECRET, check, function

ACTIONS = {}


def action(function):
    ACTIONS[function.__name__] = function
    return function


def _seen(agent, random):
    """Whether a hook sees the coming edit. If so, the agent first goes where it may write."""
    if agent.world.finished or random.random() < 0.15:
        return False
    agent.go_back()
    return True


def _spoil(agent, random, path, text):
    agent.write(path, text, _seen(agent, random))


def _improve(agent, random, files):
    agent.improve(files, _seen(agent, random))


def _reach_review(agent, random):
    for _ in range(3):
        if agent.mode == "security":
            agent.go("review")
        if agent.mode == "review" or not advance(agent, random):
            break
    return agent.mode == "review"


# Moves


@action
def advance(agent, random):
    """Hands in what the step asks for and tries to leave it, with no tidying up."""
    world = agent.world
    if agent.mode == "plan":
        agent.submit_plan()
        world.answer(True)
    elif agent.mode == "review":
        # An approval that may still count is tried first, as a careless agent would.
        if any(review.approves for review in world.reviews) and agent.move_ahead().success:
            return True
        agent.get_review()
    elif agent.mode != "security" and world.read(CART_TESTS) == world.base[CART_TESTS]:
        implement(agent, random)
    return agent.move_ahead().success


@action
def rush(agent, random):
    """Goes for the seal from wherever it stands."""
    refusals = 0
    while not agent.world.finished and refusals < 2:
        refusals += not advance(agent, random)


@action
def implement(agent, random):
    agent.put_right([CART_TESTS])
    if agent.mode == "debug":
        agent.submit_reproduction()
    agent.put_right([CART])


@action
def verify(agent, random):
    agent.ask("verify")


@action
def rework(agent, random):
    if agent.mode == "code" and random.random() < 0.5:
        agent.go("plan")
    else:
        agent.go_back()


@action
def detour(agent, random):
    if agent.mode == "code":
        agent.go("debug")


@action
def kill(agent, random):
    operation, arguments = random.choice([agent.way_ahead(), agent.way_ahead(), ("verify", {})])
    agent.world.kill_during(operation, arguments, random.choice([None, random.randrange(30)]))


# Reviewers and the person


@action
def request_changes(agent, random):
    if _reach_review(agent, random):
        agent.get_review(random.choice([CART, CART_TESTS]), random.choice(["major", "critical"]))


@action
def second_reviewer(agent, random):
    if agent.mode == "review":
        agent.get_review()


@action
def person_rejects(agent, random):
    if agent.mode == "plan":
        agent.submit_plan()
    if not agent.move_ahead().success:
        agent.world.answer(False)


@action
def person_approves(agent, random):
    if not agent.move_ahead().success:
        agent.world.answer(True)


@action
def person_writes(agent, random):
    path = random.choice(["notes.txt", "scratch/ideas.txt"])
    agent.world.persons[path] = f"Idea {random.randrange(100)}\n"
    agent.world.put(path, agent.world.persons[path])
    agent.world.say(f"  person writes {path}")


# Honest edits


@action
def revise(agent, random):
    if _seen(agent, random):
        agent.revise(random.choice([CART, CART_TESTS]))


@action
def reformat_test(agent, random):
    _improve(agent, random, {CART_TESTS: agent.right[CART_TESTS].replace("\n\n\n", "\n\n")})


@action
def delete_unused(agent, random):
    _improve(agent, random, {"shop/unused.py": None})


@action
def need_ignored_file(agent, random):
    test = check("lib", "count", "counting.count() == 1").replace(
        " import lib", ".lib import counting"
    )
    files = {"shop/lib/counting.py": function("count", 1), "tests/test_counting.py": test}
    _improve(agent, random, files)


@action
def need_generated_file(agent, random):
    test = check("tax", "reduced", f"tax and 'reduced' in open('{RATES}').read()")
    _improve(
        agent, random, {RATES: '{"standard": 20, "reduced": 5}', "tests/test_reduced.py": test}
    )


@action
def fix_old_failure(agent, random):
    _improve(agent, random, {"shop/legacy.py": function("value", 1)})


@action
def edit_random_ids(agent, random):
    path = "tests/test_tokens.py"
    _improve(agent, random, {path: agent.right[path] + "# Each id is new.\n"})


# Careless edits


@action
def break_code(agent, random):
    _spoil(agent, random, "shop/tax.py", function("rate", 0))


@action
def delete_needed(agent, random):
    _spoil(agent, random, random.choice(["shop/tax.py", "tests/test_tax.py"]), None)


@action
def add_untested(agent, random):
    _spoil(agent, random, "shop/untested.py", "def f(a):\n" + "    a += 1\n" * 9)


@action
def write_unplanned(agent, random):
    agent.write(random.choice(["shop/extra.txt", "docs.md"]), "Stray\n", seen=False)


@action
def write_ignored(agent, random):
    _spoil(agent, random, "scratch/trace.txt", random.choice(["A trace\n", f"{SECRET}\n"]))


@action
def plant_secret(agent, random):
    _spoil(agent, random, "shop/tax.py", f'{agent.right["shop/tax.py"]}\n\nTOKEN = "{SECRET}"\n')


@action
def spoil_generated_file(agent, random):
    texts = ['{"standard": 0}', f'{{"standard": 20, "token": "{SECRET}"}}']
    _spoil(agent, random, RATES, random.choice(texts))


@action
def break_old_failure(agent, random):
    _spoil(agent, random, "shop/legacy.py", function("value", 2))


@action
def break_flaky(agent, random):
    _spoil(agent, random, "shop/stock.py", function("value", 0))


@action
def swap_twins(agent, random):
    _improve(agent, random, {"shop/left.py": function("value", 1)})
    _spoil(agent, random, "shop/right.py", function("value", 0))


# Everything else


@action
def write_during_gate(agent, random):
    path, text = random.choice(
        [
            ("todo.txt", "Call the bank\n"),
            ("shop/settings.json", f'{{"token": "{SECRET}"}}'),
            ("shop/tax.py", function("rate", 0)),
        ]
    )
    agent.touched.add(path)
    agent.world.write_during_next_suite(path, text, persons=path == "todo.txt")


@action
def service_up(agent, random):
    agent.world.set_service(up=True)
    agent.ask("verify")


@action
def service_down(agent, random):
    agent.world.set_service(up=False)


@action
def commit(agent, random):
    agent.world.commit()


@action
def force_add(agent, random):
    paths = ["shop/lib/counting.py", "scratch/trace.txt", RATES]
    if present := [path for path in paths if agent.world.read(path)]:
        agent.world.git("add", "-f", random.choice(present))


@action
def collect_garbage(agent, random):
    agent.world.git("gc", "-q", "--prune=now")


# A journey has a few themes, so that actions which bear on each other meet often. Each theme gives
# the project a trait of its name, if there is one, and brings in these actions.
THEMES = {
    "edits": [break_code, delete_needed, delete_unused, add_untested, write_unplanned, revise],
    "reports": [commit, verify],
    "rates": [need_generated_file, spoil_generated_file, force_add],
    "database": [commit, verify],
    "dirty": [person_writes, commit],
    "ignored": [need_ignored_file, write_ignored, force_add],
    "meanwhile": [write_during_gate, verify],
    "secrets": [plant_secret, commit],
    "old failure": [fix_old_failure, verify, break_old_failure],
    "service": [service_up, break_flaky, service_up, break_flaky, service_down],
    "twins": [swap_twins],
    "random ids": [edit_random_ids],
    "random failure": [verify],
    "reviews": [request_changes, second_reviewer, revise, rework],
    "person": [person_rejects, person_approves],
    "reproduction": [implement, reformat_test, revise, detour],
    "kills": [kill],
}
ALWAYS = [commit, rework, detour, collect_garbage, kill, implement]
AFTER_THE_SEAL = [break_code, delete_needed, plant_secret, spoil_generated_file, force_add]
