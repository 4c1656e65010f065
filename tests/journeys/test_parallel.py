"""Parallel units under kills. `python -m benchmarks.journeys --parallel` takes many more."""

import pytest

from tests.journeys.model.faults import FAULTS
from tests.journeys.model.parallel import (
    CTRL_C_HELD,
    KILL,
    ParallelJourney,
    Stop,
    Unit,
    generate,
    take,
)

pytestmark = pytest.mark.slow

NARROW_MOMENTS = {
    "lost-merge": (Stop(KILL, "unit.finished", 0), "G11: the driver did not get through the units"),
    "hasty-exit": (Stop(CTRL_C_HELD, "agent.started", 8), "a worktree was left behind"),
}


def stopped_at(*stops):
    return ParallelJourney(0, (), (Unit("u0"), Unit("u1")), stops)


def assert_sealed(outcome):
    assert outcome.cause is None, "\n".join(outcome.transcript)
    assert outcome.sealed_by and outcome.ran


@pytest.mark.parametrize("seed", [0, 3])
def test_g10_g11_units_that_are_stopped_at_random_end_in_a_true_seal(seed):
    assert_sealed(take(generate(seed)))


def test_g10_g11_so_do_units_that_are_stopped_at_the_worst_moments():
    assert_sealed(take(stopped_at(*(stop for stop, _ in reversed(NARROW_MOMENTS.values())))))


@pytest.mark.parametrize("fault", NARROW_MOMENTS)
def test_a_fault_that_is_put_in_is_found(fault):
    stop, cause = NARROW_MOMENTS[fault]
    with FAULTS[fault]():
        outcome = take(stopped_at(stop))
    assert outcome.cause == cause, "\n".join(outcome.transcript)
