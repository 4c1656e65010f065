"""A quick share of the generated journeys. `python -m benchmarks.journeys` takes many more."""

import pytest

from tests.journeys.model.faults import FAULTS
from tests.journeys.model.journey import Journey, generate, generate_in_a_team, take

pytestmark = pytest.mark.slow

# A change to the actions or the themes gives each seed another journey: choose these again.
SEEDS = (4, 10, 14, 70, 72, 441, 484, 912, 2360, 2436)
TEAM_SEEDS = (0, 1)
FOUND_BY = {
    "dropped-objection": (136, "G10: an objection was dropped"),
    "revived-excuse": (
        441,
        "G10: tests/test_stock.py fails, and is excused though it is no old failure",
    ),
    "ignored-file": (4, "G10: tests/test_counting.py fails in a fresh clone"),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_g10_g11_a_journey_ends_in_a_true_seal(seed):
    outcome = take(generate(seed))
    assert outcome.cause is None, "\n".join(outcome.transcript)
    assert outcome.sealed_by


@pytest.mark.parametrize("fault", FOUND_BY)
def test_a_fault_that_is_put_back_is_found(fault):
    seed, cause = FOUND_BY[fault]
    with FAULTS[fault]():
        outcome = take(generate(seed))
    assert outcome.cause == cause, "\n".join(outcome.transcript)


@pytest.mark.parametrize("seed", TEAM_SEEDS)
def test_g10_g11_a_teams_journey_ends_in_a_branch_that_verifies(seed):
    outcome = take(generate_in_a_team(seed))
    assert outcome.cause is None, "\n".join(outcome.transcript)
    assert outcome.landed


def test_a_merge_that_undoes_upstreams_work_unseen_is_found():
    late = (("drop_upstreams_work", 1),)
    with FAULTS["unseen-undo"]():
        outcome = take(Journey(0, "bugfix", (), (), late, in_a_team=True))
    assert outcome.cause.startswith("upstream's work is undone"), "\n".join(outcome.transcript)
