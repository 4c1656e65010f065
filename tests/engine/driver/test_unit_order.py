import random
from itertools import product

import pytest

from orchestrator.definitions.artifacts import Plan
from orchestrator.engine.driver.unit_order import UnitOrder, may_overlap
from orchestrator.policy.patterns import matches
from tests.support.units import unit


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [
        ("src/a.py", "./src/a.py", True),
        ("src/a.py", "src", True),
        ("src/**", "**/*.md", True),
        ("src/a*", "src/*.py", True),
        ("app/[id]/page.tsx", "app/[id]", True),
        ("src/a.py", "src/b.py", False),
        ("src/a.py", "**/*.md", False),
        ("src/*.py", "src/*.md", False),
        ("src/a_*", "src/b_*", False),
        ("src/*.py", "src/sub/*.py", False),
        ("src/**", "docs/**", False),
    ],
)
def test_overlap(one, other, overlap):
    assert may_overlap(one, other) == may_overlap(other, one) == overlap


def test_patterns_that_match_one_file_are_never_taken_to_be_apart():
    chance = random.Random(0)
    names = ["a", "b", "*", "**", "a*", "*b", "?", "{a,b}", "[ab]"]
    patterns = {"/".join(chance.choices(names, k=chance.randint(1, 3))) for _ in range(80)}
    paths = ["/".join(p) for depth in (1, 2, 3) for p in product(["a", "b", "ab"], repeat=depth)]
    covered = {pattern: {p for p in paths if matches(pattern, p)} for pattern in patterns}
    for one, other in product(patterns, repeat=2):
        assert may_overlap(one, other) or covered[one].isdisjoint(covered[other]), (one, other)


def test_the_longest_chain_goes_first_and_a_shared_file_keeps_the_plans_order():
    plan = [unit("a"), unit("b", writes=["*.txt"]), unit("c", writes=["c.md"]), unit("d", "c")]
    order = UnitOrder(Plan(goal="Go", units=plan))
    assert list(order.ready(list("abcd"))) == ["c", "a"]
    assert list(order.ready(list("bd"))) == ["b"]
    assert list(order.ready(["d"])) == ["d"]
