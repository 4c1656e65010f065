"""A quick share of the generated journeys. `python -m benchmarks.journeys` takes many more."""

import pytest

from tests.journeys.model.faults import FAULTS
from tests.journeys.model.journey import generate, take

# A change to the actions or the themes gives each seed another journey: choose these again.
SEEDS = (4, 10, 14, 70, 72, 441, 484, 912, 2360, 2436)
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


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_that_is_put_back_is_found(fault):
    seed, cause = FOUND_BY[fault]
    with FAULTS[fault]():
        outcome = take(generate(seed))
    assert outcome.cause == cause, "\n".join(outcome.transcript)
