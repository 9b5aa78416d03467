"""When a silence becomes a stall. The job, its threads and the time are all made up."""

import copy

import pytest

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.system.activity import Activity
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.stalls.detection import StallDetector
from leaklab.watcher.stalls.outside_waits import Awaited
from leaklab.watcher.steps import ranks
from leaklab.watcher.steps.clocks import Clocks
from leaklab.watcher.tensorflow.dropping_stages import Throughput
from tests.support.fake_clock import FakeClock

POLL_SECONDS = 0.5
PATIENCE = 60
SOON = 10  # Two looks, in seconds.
AN_HOUR = 3600


def thread(wait, line=1, **fields):
    return records.ThreadState("thread", [Site("train.py", line)], "train.py:main", wait, **fields)


class MadeUpJob:
    """Stands in for the inspector, and polls the detector as time passes."""

    def __init__(self, after=None):
        self.time = FakeClock()
        self.written = []
        recorder = Recorder(self.written.append, now=self.time)
        self.clocks = Clocks(recorder, lambda clock: None, self.time)
        self.clock = self.add_clock("function", ranks.TRAINING)
        self.detector = StallDetector(recorder, self.clocks, self, after)
        self.threads = [thread("queue")]
        self.standstill = Awaited.STUCK
        self.tears_down = False
        self.work = Activity()
        self.taken = 0
        self.passed = 0
        self.stage = {}
        self.moved = 0

    def add_clock(self, kind, rank, **details):
        return self.clocks.register(kind, records.Clock(0, kind, kind, rank=rank, **details))

    def step(self, times=5, seconds=1):
        for _ in range(times):
            assert self.wait(seconds, cpu=1) is None
            self.clock.tick()
        self.detector.poll()
        return self

    def wait(self, seconds, cpu=0, traffic=0, each_poll=lambda: None):
        """Let time pass, and return how much had when a stall was established, if one was."""
        for polls in range(1, int(seconds / POLL_SECONDS) + 1):
            self.time.advance(POLL_SECONDS)
            self.work = Activity(self.work.cpu + cpu * POLL_SECONDS, self.work.traffic + traffic * POLL_SECONDS)
            each_poll()
            if self.detector.poll():
                return polls * POLL_SECONDS
        return None

    def recorded(self):
        return [line["r"] for line in self.written if line["r"] != "clock"]

    def activity(self):
        return self.work

    def thread_states(self, stepping):
        return dict(enumerate(copy.deepcopy(self.threads)))

    def throughputs(self):
        return {1: Throughput(7, "filter", self.taken, self.passed, **self.stage)}

    def input_progress(self):
        return self.moved

    def is_tearing_down(self):
        return self.tears_down

    def judge(self, states, something_failed):
        return self.standstill

    def has_children(self):
        return False

    def ended_threads(self):
        return []

    def failed_children(self):
        return []

    def open_files(self):
        return []


@pytest.fixture
def job():
    return MadeUpJob().step()


def soon_after(seconds, slack=SOON):
    return pytest.approx(seconds + slack / 2, abs=slack / 2)


def test_a_hang_is_recorded_once_soon_after_the_patience(job):
    assert job.wait(AN_HOUR) == soon_after(PATIENCE)
    assert job.wait(AN_HOUR) is None
    assert job.recorded() == ["stall"]
    assert job.written[-1]["idle"] == soon_after(PATIENCE)


def test_the_patience_follows_the_longest_gap_between_steps(job):
    job.step(times=1, seconds=100).step()

    assert job.detector.patience == pytest.approx(500, abs=5)
    assert job.wait(AN_HOUR) == soon_after(500, slack=80)


def test_a_long_start_does_not_lengthen_the_patience():
    assert MadeUpJob().step(times=1, seconds=1000).step().detector.patience == PATIENCE


def test_a_patience_that_is_given_holds_whatever_the_pace():
    job = MadeUpJob(after=20).step(seconds=100)

    assert job.wait(AN_HOUR) == soon_after(20)


@pytest.mark.parametrize("work", [{"cpu": 0.1}, {"traffic": 100_000}])
def test_slow_work_is_no_stall_until_it_stops(job, work):
    assert job.wait(AN_HOUR, **work) is None
    assert job.wait(AN_HOUR) <= PATIENCE


def test_work_that_begins_just_as_the_patience_ends_is_no_stall(job):
    assert job.wait(PATIENCE) is None
    assert job.wait(AN_HOUR, cpu=0.2) is None


def test_a_thread_that_moves_is_at_work_however_little_time_it_gets(job):
    def move_every(seconds):
        job.threads = [thread(None, line=int(job.time()) // seconds)]

    assert job.wait(PATIENCE + SOON, each_poll=lambda: move_every(1)) is None
    assert job.wait(AN_HOUR, each_poll=lambda: move_every(20)) is None
    assert job.wait(AN_HOUR) <= PATIENCE


def test_a_step_ends_a_stall_and_another_can_follow(job):
    job.wait(AN_HOUR)
    job.step()
    job.wait(AN_HOUR)

    assert job.recorded() == ["stall", "resumed", "stall"]


def test_work_without_steps_ends_a_stall_only_if_the_stalled_thread_does_it(job):
    job.wait(AN_HOUR)
    job.wait(PATIENCE, cpu=1)
    assert job.recorded() == ["stall"]

    job.threads = [thread(None, line=2)]
    job.wait(PATIENCE, cpu=1)
    assert job.recorded() == ["stall", "resumed"]


def test_the_time_for_which_the_process_was_stopped_does_not_count(job):
    job.wait(PATIENCE - 5)
    job.time.advance(AN_HOUR)

    assert job.wait(AN_HOUR) == soon_after(PATIENCE)


def test_a_deadlock_is_a_stall_however_busy_the_job_is(job):
    job.threads = [thread("lock", blocked_by=1), thread("lock", line=2, blocked_by=0), thread(None)]
    job.standstill = Awaited.IDLE

    assert job.wait(AN_HOUR, cpu=1) == soon_after(PATIENCE)


@pytest.mark.parametrize(("other", "stalls"), [("queue", True), (None, False), ("network", False)])
def test_a_spin_is_a_stall_unless_another_thread_may_end_it(job, other, stalls):
    job.threads = [thread("spin"), thread(other)]

    assert (job.wait(AN_HOUR, cpu=1) is not None) == stalls


@pytest.mark.parametrize(("passes", "stalls"), [(0, True), (1, False)])
def test_a_filter_that_lets_nothing_through_is_a_stall(job, passes, stalls):
    def run_the_filter():
        job.taken += 1000
        job.passed += passes

    job.threads = [thread("iterator")]

    assert (job.wait(AN_HOUR, cpu=1, each_poll=run_the_filter) is not None) == stalls
    assert [line["starved"]["stage"] for line in job.written if line["r"] == "stall"] == [7] * stalls


def dropping(job, describe=dict):
    def drop():
        job.taken += 1000
        job.stage = describe()

    job.threads = [thread("function")]
    return drop


def test_a_dry_stage_may_end_the_job_only_once_its_input_has_come_round_again_and_again(job):
    drop = dropping(job, lambda: {"passes": (job.taken // 400_000,)})  # A pass takes 200 s.

    assert job.wait(AN_HOUR, cpu=1, each_poll=drop) == soon_after(1.5 * PATIENCE)
    assert job.detector.is_outside
    assert job.wait(AN_HOUR, cpu=1, each_poll=drop) > 4 * 200
    assert not job.detector.is_outside


@pytest.mark.parametrize("has_no_known_end", [False, True])
def test_a_long_run_of_unwanted_elements_in_files_never_ends_the_job(job, has_no_known_end):
    drop = dropping(job, lambda: {"has_no_known_end": has_no_known_end})
    job.wait(AN_HOUR, cpu=1, each_poll=drop)

    assert job.wait(8 * PATIENCE, cpu=1, each_poll=drop) is None
    assert (job.wait(AN_HOUR, cpu=1, each_poll=drop) is not None) == has_no_known_end


def test_a_small_set_that_repeats_does_not_stand_for_a_large_one_beside_it(job):
    job.wait(AN_HOUR, cpu=1, each_poll=dropping(job, lambda: {"passes": (job.taken, -1)}))

    assert job.detector.is_outside


def test_a_stage_that_waits_for_a_shuffle_to_fill_is_not_dry(job):
    filling = dropping(job, lambda: {"passes": (job.taken,), "held_up": (0, job.taken)})

    assert job.wait(AN_HOUR, cpu=1, each_poll=filling) is None


def test_a_shuffle_that_fills_from_a_slow_source_is_no_stall_until_that_stops(job):
    def trickle():
        job.moved = int(job.time()) // 20

    job.threads = [thread("iterator")]

    assert job.wait(AN_HOUR, each_poll=trickle) is None
    assert job.wait(AN_HOUR) <= PATIENCE + SOON


def test_a_sleep_of_the_thread_that_steps_is_no_stall(job):
    job.threads = [thread("sleep", seconds=10**6)]

    assert job.wait(AN_HOUR) is None


@pytest.mark.parametrize(
    ("sleeper", "seconds"),
    [
        (thread("sleep", seconds=100, feeds=True), PATIENCE + 2 * 100),
        (thread("poll", feeds=True), 4 * PATIENCE),
        (thread("sleep", seconds=100, feeds=False), PATIENCE),
    ],
)
def test_a_feeder_that_sleeps_is_waited_for(job, sleeper, seconds):
    job.threads.append(sleeper)

    assert job.wait(AN_HOUR) == soon_after(seconds)


def test_saving_is_given_ten_times_the_patience(job):
    job.add_clock("checkpoint", ranks.NEVER).call = ((), {})

    assert job.wait(AN_HOUR) == soon_after(10 * PATIENCE)


def test_the_teardown_of_an_iterator_is_given_three_minutes(job):
    job.tears_down = True

    assert job.wait(AN_HOUR) == soon_after(180)


@pytest.mark.parametrize(("wait", "stalls"), [(None, False), ("queue", True)])
def test_before_the_first_step_only_a_known_wait_counts(wait, stalls):
    job = MadeUpJob()
    job.threads = [thread(wait)]

    assert (job.wait(AN_HOUR) is not None) == stalls


def test_a_job_that_waits_for_its_input_gets_a_note_and_no_stall(job):
    job.standstill = Awaited.IDLE

    assert job.wait(AN_HOUR) is None
    assert job.recorded() == ["note"]


def test_a_stall_says_when_it_may_only_be_a_wait_for_the_outside(job):
    job.standstill = Awaited.OUTSIDE
    job.wait(AN_HOUR)

    assert job.detector.is_outside
    assert job.written[-1]["outside"]


def test_the_ticks_of_a_thread_that_only_logs_do_not_hide_a_hang(job):
    logger = job.add_clock("session", ranks.CALL)
    logger.thread += 1

    assert job.wait(AN_HOUR, each_poll=logger.tick) == soon_after(PATIENCE)


def test_an_estimated_loop_does_not_hide_a_hang_of_counted_steps(job):
    loop = job.add_clock("loop", ranks.LOOP, estimated=True)

    assert job.wait(AN_HOUR, each_poll=loop.tick) == soon_after(PATIENCE)
