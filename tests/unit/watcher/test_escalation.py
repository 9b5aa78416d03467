"""When a census, a window or another costly look is taken, on made-up samples and a fake clock."""

from types import SimpleNamespace

import pytest

from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.session.escalation import Escalation
from leaklab.watcher.session.escalation_schedule import Look, looks_after, may_exceed_the_allowance
from tests.support.fake_clock import FakeClock

WALK, TYPES, DEEP, LINES, ALLOCATIONS = Look
STEP_SECONDS = 0.1


class Job:
    """A loop under an escalation. It stands in for the censuses and the windows, and lists what was asked of them."""

    def __init__(self, has_a_known_holder=True, look_seconds=0.0, census_seconds=0.0, parts_of_a_walk=1):
        self.has_a_known_holder = has_a_known_holder
        self.look_seconds = look_seconds
        self.census_seconds = census_seconds
        self.parts_of_a_walk = parts_of_a_walk
        self.time = FakeClock()
        self.clock = SimpleNamespace(count=0, due_count=None, rank=5, thread=1)
        self.kept = 0
        self.census_steps = []
        self.looks = []
        self.steps_of_looks = []
        self.is_open = False
        self.line_windows_tried = 0
        self.seconds_spent = 0.0
        self.native = SimpleNamespace(consider=lambda *_: False, has_found_a_line=False)
        recorder = Recorder(lambda line: None, now=self.time)
        self.escalation = Escalation(recorder, self, self, now=self.time, cpu_time=self.time.cpu_time)

    def run(self, steps, leak=0):
        for _ in range(steps):
            self.time.advance(STEP_SECONDS)
            self.clock.count += 1
            self.kept += leak
            used = 100 * MB + self.kept
            self.escalation.stepped(self.clock, records.Sample(rss=used, malloc_used=used))
        return self

    def take(self, thread, deep):
        if deep:
            self.look(DEEP)
        else:
            self.census_steps.append(self.clock.count)
            self.time.work(self.census_seconds)
        if not self.has_a_known_holder:
            return records.Census()
        return records.Census(holders=[records.Holder("kept", None, "list", self.kept, length=self.clock.count)])

    def count_types(self):
        self.look(TYPES)

    def walk_the_whole_heap(self, thread):
        self.look(WALK)
        return self.looks.count(WALK) % self.parts_of_a_walk != 0

    def open_line_window(self, clock):
        self.line_windows_tried += 1
        self.look(LINES)

    def open_allocation_window(self, clock):
        self.look(ALLOCATIONS)

    def look(self, look):
        self.looks.append(look)
        self.steps_of_looks.append(self.clock.count)
        self.time.work(self.look_seconds)


def test_a_steady_job_gets_ever_rarer_censuses_and_nothing_else():
    job = Job().run(1000)

    assert job.census_steps == [3, 8, 21, 53, 133, 333, 833]
    assert (job.looks, job.escalation.grew) == ([], False)


def test_the_leftovers_of_a_step_or_two_are_no_rise():
    job = Job().run(60).run(2, leak=500 * MB).run(1, leak=-1000 * MB).run(60)

    assert job.census_steps == [3, 8, 21, 53]


def test_one_jump_gets_a_census_at_once_and_is_not_yet_growth():
    job = Job().run(70).run(1, leak=50 * MB).run(60)

    assert job.census_steps == [3, 8, 21, 53, 73, 110]  # The last shows that its holder has stopped.
    assert not job.escalation.grew


def test_small_growth_is_noticed_and_gets_no_costly_look():
    job = Job().run(250, leak=10_000)

    assert (job.looks, job.escalation.grew) == ([], True)


def test_the_looks_end_when_the_holder_is_known():
    job = Job().run(20_000, leak=200_000)

    assert job.looks == [TYPES, DEEP, LINES, ALLOCATIONS, TYPES, DEEP]
    assert job.suspects == ["kept"]


def test_the_search_goes_on_while_no_holder_is_known_and_takes_one_look_at_a_step():
    job = Job(has_a_known_holder=False).run(20_000, leak=200_000)

    assert job.looks[:9] == [DEEP, TYPES, DEEP, LINES, DEEP, LINES, WALK, LINES, DEEP]
    assert job.looks.count(LINES) == 6
    assert job.steps_of_looks[-1] > 5000
    assert len(set(job.steps_of_looks)) == len(job.looks)


def test_an_unfinished_walk_goes_on_at_the_next_steps_and_a_census_follows_it():
    job = Job(has_a_known_holder=False, parts_of_a_walk=3).run(100, leak=200_000)

    first = job.steps_of_looks[job.looks.index(WALK)]
    walked = [step for step, look in zip(job.steps_of_looks, job.looks, strict=True) if look is WALK]
    assert walked[:3] == [first, first + 1, first + 2]
    assert first + 3 in job.census_steps


def test_slow_walks_keep_to_their_share_of_a_long_run():
    job = Job(has_a_known_holder=False, parts_of_a_walk=10, look_seconds=0.3).run(3000, leak=200_000)

    assert 2 <= job.looks.count(WALK) / 10 <= 3  # Of three seconds each, in five minutes.


def test_slow_looks_get_rarer_but_never_end():
    quick = Job(has_a_known_holder=False).run(2000, leak=200_000)
    slow = Job(has_a_known_holder=False, look_seconds=5).run(2000, leak=200_000)

    assert len(slow.looks) < len(quick.looks) / 2
    assert slow.steps_of_looks[-1] > 300


def test_a_census_that_is_too_slow_for_its_budget_is_still_taken_whenever_the_growth_has_doubled():
    job = Job(census_seconds=100).run(1000, leak=200_000)

    assert job.census_steps == [3, 9, 16, 30, 58, 114, 226, 450, 898]


@pytest.mark.parametrize(
    ("large", "unexplained", "looks"),
    [
        (1, None, []),
        (2, None, [TYPES, DEEP]),
        (3, None, [LINES]),
        (5, None, [ALLOCATIONS]),
        (7, None, [TYPES, DEEP]),
        (20, 1, [DEEP]),
        (20, 2, [DEEP, LINES]),
        (20, 3, [DEEP, WALK]),
        (20, 4, [LINES]),
        (20, 6, [LINES, WALK]),
        (20, 8, [LINES]),
        (20, 11, [DEEP]),
        (20, 18, [LINES, WALK]),
        (2, 2, [TYPES, DEEP, LINES]),
    ],
)
def test_the_schedule(large, unexplained, looks):
    assert looks_after(large, unexplained) == looks


def test_the_rises_that_may_exceed_the_allowance():
    assert list(filter(may_exceed_the_allowance, range(1, 40))) == [1, 2, 4, 8, 16, 32]


def test_a_container_that_gains_too_little_for_a_rise_is_followed_to_the_end():
    job = Job(census_seconds=0.04).run(120, leak=5_000)

    assert job.census_steps == [3, 8, 13, 20, 31, 47, 71, 107]
    assert (job.looks, job.escalation.grew) == ([], False)


def test_a_list_of_numbers_gets_no_more_censuses():
    assert Job().run(1000, leak=40).census_steps == Job().run(1000).census_steps
