"""Caps and budgets within a process."""

import os
from datetime import UTC, datetime, timedelta

import pytest

import tollgate

NOON = datetime(2030, 5, 15, 12, tzinfo=UTC)


def test_slots_are_capped_and_freed_once():
    throttle = tollgate.Throttle()
    with throttle.try_slot(2) as first, throttle.try_slot(2):
        with pytest.raises(tollgate.CapacityExceeded):
            throttle.try_slot(2)
        first.release()
        first.release()
        assert throttle.in_flight == 1
    assert throttle.in_flight == 0


def test_a_budget_lasts_for_its_minute():
    throttle = tollgate.Throttle()
    assert [throttle.charge("ann", 2, at=NOON) for _ in range(3)] == [True, True, False]
    assert throttle.charged_to("ann", at=NOON.timestamp()) == 2
    assert throttle.charge("ann", 2, at=NOON + timedelta(minutes=1))


def test_a_refused_admission_holds_and_costs_nothing():
    throttle = tollgate.Throttle()
    with throttle.admit(1, "ann", 1, at=NOON), pytest.raises(tollgate.CapacityExceeded):
        throttle.admit(1, "bob", 1, at=NOON)
    with pytest.raises(tollgate.BudgetExceeded) as refusal:
        throttle.admit(1, "ann", 1, at=NOON + timedelta(seconds=15))
    assert refusal.value.retry_after == 45
    assert (throttle.in_flight, throttle.charged_to("bob", at=NOON)) == (0, 0)


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_child_starts_with_nothing_in_flight():
    throttle = tollgate.Throttle()
    with throttle.try_slot(1):
        if (child := os.fork()) == 0:
            os._exit(throttle.in_flight)
        assert os.waitpid(child, 0)[1] == 0
