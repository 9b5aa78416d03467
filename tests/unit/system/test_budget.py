"""How a budget spreads a probe's cost."""

import pytest

from leaklab.system.budget import Budget
from tests.support.fake_clock import FakeClock

EARLY, LASTING = 0.1, 0.01
POLL = 0.01


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def budget(clock):
    return Budget(EARLY, LASTING, now=clock, cpu_time=clock.cpu_time)


def share_used(budget, clock, seconds, cost=0.02, generosity=1):
    """Work whenever the budget allows it, and return the share of the time that this took."""
    until, used_before = clock() + seconds, clock.cpu_time()
    while clock() < until:
        if budget.allows(generosity):
            with budget:
                clock.work(cost)
        clock.advance(POLL)
    return (clock.cpu_time() - used_before) / seconds


def test_the_first_work_is_allowed(budget):
    assert budget.allows()


def test_a_run_is_generous_at_first_and_frugal_in_the_end(budget, clock):
    assert share_used(budget, clock, 3) == pytest.approx(EARLY, rel=0.15)
    clock.advance(3600)
    assert share_used(budget, clock, 200) == pytest.approx(LASTING, rel=0.05)


def test_slower_work_is_done_less_often_at_the_same_share(budget, clock):
    share_used(budget, clock, 1)
    clock.advance(3600)
    assert share_used(budget, clock, 500, cost=0.2) == pytest.approx(LASTING, rel=0.05)


def test_generosity_multiplies_the_share(budget, clock):
    share_used(budget, clock, 1)
    clock.advance(3600)
    assert share_used(budget, clock, 200, generosity=3) == pytest.approx(3 * LASTING, rel=0.1)


def test_starting_over_brings_the_early_share_back(budget, clock):
    share_used(budget, clock, 1)
    clock.advance(3600)
    budget.start_over()
    assert share_used(budget, clock, 3) == pytest.approx(EARLY, rel=0.15)


def test_waiting_for_a_busy_machine_is_not_charged(budget, clock):
    with budget:
        clock.work(0.001)
        clock.advance(1)
    assert not budget.allows()
    clock.advance(0.01)
    assert budget.allows()


def test_work_that_fails_is_charged(budget, clock):
    with pytest.raises(KeyError), budget:
        clock.work(1)
        raise KeyError
    clock.advance(1)
    assert not budget.allows()


def test_the_processes_of_a_crowd_split_the_share(budget, clock, monkeypatch):
    monkeypatch.setattr(Budget, "sharers", 4)
    share_used(budget, clock, 1)
    clock.advance(3600)
    assert share_used(budget, clock, 800) == pytest.approx(LASTING / 4, rel=0.05)
