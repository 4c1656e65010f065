"""Parallel units under kills. `python -m benchmarks.journeys --parallel` takes many more."""

import pytest

from tests.journeys.model.faults import FAULTS
from tests.journeys.model.parallel import (
    CTRL_C_HELD,
    KILL,
    SHARED,
    ParallelJourney,
    Stop,
    Unit,
    generate,
    take,
)

pytestmark = pytest.mark.slow

FOUND_BY = {
    "lost-agent": (Stop(KILL, "agent.started", 0), "G8: an agent's end is not on the record once"),
    "hasty-exit": (Stop(CTRL_C_HELD, "agent.started", 8), "a worktree was left behind"),
}


def stopped_at(*stops):
    return ParallelJourney(0, (), (Unit("u0", shares=(SHARED,)), Unit("u1")), stops)


def assert_sealed(outcome):
    assert outcome.cause is None, "\n".join(outcome.transcript)
    assert outcome.sealed_by and outcome.ran


@pytest.mark.parametrize("seed", [0, 117])
def test_g10_g11_units_that_are_stopped_at_random_end_in_a_true_seal(seed):
    assert_sealed(take(generate(seed)))


def test_g10_g11_so_do_units_that_are_stopped_at_the_worst_moments():
    edit_after_a_merge = Stop(KILL, "unit.finished", 0, then_edit=True)
    assert_sealed(take(stopped_at(FOUND_BY["hasty-exit"][0], edit_after_a_merge)))


@pytest.mark.parametrize("fault", FOUND_BY)
def test_a_fault_that_is_put_in_is_found(fault):
    stop, cause = FOUND_BY[fault]
    with FAULTS[fault]():
        outcome = take(stopped_at(stop))
    assert outcome.cause == cause, "\n".join(outcome.transcript)
