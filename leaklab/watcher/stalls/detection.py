"""Notices that steps have stopped, and tells a hang from slow work.

The patience is how long the job may go without a step. After that it has stalled if its threads
wait for each other, if a stage of its input lets nothing through, or if it does no work and has no reason to
wait any longer.
"""

from __future__ import annotations

from collections import deque

from leaklab.recording.records import Resumed, Stall, StarvedFilter, ThreadState
from leaklab.recording.wait_graph import follow_waits
from leaklab.system import headcount
from leaklab.system.activity import Activity
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython.frames import main_thread_id
from leaklab.watcher.stalls.dry_stages import DryStages
from leaklab.watcher.stalls.inspector import StallInspector
from leaklab.watcher.stalls.outside_waits import INTENDED, Awaited
from leaklab.watcher.steps.clocks import Clocks

LEAST_PATIENCE = 60.0  # Seconds, unless the user gives the patience.
_GAPS_OF_PATIENCE = 5  # It grows to so many times the longest gap between two steps.

_SUSPENDED_SECONDS = 5.0  # A longer gap between polls means Ctrl-Z or a sleeping laptop.
_LONGEST_TEARDOWN_SECONDS = 180.0  # A dropped iterator waits for the elements that are being made.

# In multiples of the patience.
_FIRST_LOOK = 1 / 5  # A look opens files, which a busy program is spared.
_BETWEEN_LOOKS = 1 / 16
_ACTIVITY_KEPT = 0.8  # The rate of work is the average over so long, which leaves out the last step.
_STAGES_READ = 1 / 2  # From then on, each look reads what the stages of pipelines have let through.
_STILL_AFTER_MOVING = 1 / 2  # A thread that has moved must stay at its new place for so long.
_LOOK_AGAIN_WHEN_IDLE = 1 / 2
_LONGEST_CHECKPOINT = 10
_LONGEST_UNKNOWN_SLEEP = 4

_SLEEPS_AWAITED = 2  # A feeder that sleeps is given the time for so many sleeps, beyond the patience.

_FOR_THE_INPUT = ("iterator", "function", "session")  # The waits behind which a pipeline may run.

# A thread in one of these waits may yet do something without the help of the others.
_MAY_ACT = (None, "function", "session", "iterator", "pipe", "network", *INTENDED)


class StallDetector:
    """Records a stall when steps have stopped for good, and records when they resume.

    `after` is the patience in seconds. Without it, that follows the run's own pace.
    """

    def __init__(self, recorder: Recorder, clocks: Clocks, inspector: StallInspector, after: float | None) -> None:
        self._recorder = recorder
        self._clocks = clocks
        self._now = clocks.now
        self._inspector = inspector
        self._after = after
        self._stepping_thread = main_thread_id()
        self._last_tick = 0.0
        self._longest_gap = 0.0
        self._stall: Stall | None = None  # The one that goes on.
        self.is_outside = False  # Whether the last stall may end by itself, as a wait for the job's input does.
        self._activities: deque[tuple[float, Activity]] = deque()  # At each look, with its time.
        self.start_over()

    @property
    def patience(self) -> float:
        return self._after or max(LEAST_PATIENCE, _GAPS_OF_PATIENCE * self._longest_gap)

    def start_over(self) -> None:
        """Count the silence from now, and forget what earlier looks have found."""
        now = self._now()
        self._quiet_since = now
        self._polled_at = now
        self._look_at = now + _FIRST_LOOK * self.patience
        self._activities.clear()
        self._dry_stages = DryStages()
        self._input_progress: object = None
        self._input_moves_until = 0.0
        self._earlier_endless_waits: list[object] = []
        self._earlier_place: object = None  # Of the thread that steps.
        self._still_from = 0.0

    def poll(self) -> bool:
        """Look at the job if that is due. Return True at the moment when a stall is established."""
        now = self._now()
        tick = self._latest_tick()
        if now - self._polled_at > _SUSPENDED_SECONDS:
            self.start_over()
        self._polled_at = now
        if tick != self._last_tick:
            self._saw_a_step(tick, now)
            return False
        if now < self._look_at:
            return False
        self._look_at = now + _BETWEEN_LOOKS * self.patience
        self._measure_activity(now)
        quiet = now - self._quiet_since
        if quiet > _STAGES_READ * self.patience:
            self._look_at_the_input(now)
        if quiet < self.patience or len(self._activities) < 2:
            return False
        if self._stall is not None and not self._is_now_for_ever(self._stall, now):
            self._see_if_work_has_resumed(self._stall)
            return False
        return self._examine(quiet, now)

    def _latest_tick(self) -> float:
        """Return the time of the last tick on the main thread or on the one with the surest steps.

        A thread that merely logs or feeds shows no progress.
        """
        clocks = self._clocks.all()
        main = main_thread_id()
        if not clocks:
            self._stepping_thread = main
            return 0.0
        surest = max(clocks, key=lambda clock: (clock.recurs, clock.rank, clock.thread == main))
        self._stepping_thread = surest.thread
        if surest.kind != "loop":  # Beside steps that are counted, an estimate proves nothing.
            clocks = [clock for clock in clocks if not clock.description.estimated]
        return max((clock.last for clock in clocks if clock.thread in (main, self._stepping_thread)), default=0.0)

    def _saw_a_step(self, tick: float, now: float) -> None:
        if self._last_tick:  # The time before the first step is no gap between steps.
            self._longest_gap = max(self._longest_gap, now - self._quiet_since)
        self._last_tick = tick
        self._resume()

    def _resume(self) -> None:
        self.start_over()
        if self._stall is not None:
            self._stall = None
            self._recorder.add(Resumed())

    def _measure_activity(self, now: float) -> None:
        self._activities.append((now, self._inspector.activity()))
        while len(self._activities) > 2 and now - self._activities[0][0] > _ACTIVITY_KEPT * self.patience:
            self._activities.popleft()

    def _look_at_the_input(self, now: float) -> None:
        """A shuffle that fills from a slow source takes hardly any processor time, so its elements are counted."""
        self._dry_stages.look(now, self._inspector.throughputs())
        earlier = self._input_progress
        self._input_progress = self._inspector.input_progress()
        if earlier is not None and earlier != self._input_progress:
            self._input_moves_until = now + self.patience

    def _rate_since_look(self, index: int) -> Activity:
        """Return the rate of work from one of the looks that are kept to the latest."""
        then, before = self._activities[index]
        now, after = self._activities[-1]
        return after.rate_since(before, now - then)

    def _see_if_work_has_resumed(self, stall: Stall) -> None:
        """End the stall if the job works again, at something that has no steps."""
        if not self._rate_since_look(0).is_busy:
            return
        threads = list(self._inspector.thread_states(self._stepping_thread).values())
        if threads and threads[0].wait is None and threads[0].stack != stall.threads[0].stack:
            self._resume()

    def _examine(self, quiet: float, now: float) -> bool:
        """Record a stall if the threads show one, and return whether they do."""
        states = self._inspector.thread_states(self._stepping_thread)
        threads = list(states.values())
        if not threads:
            return False
        rate = self._rate_since_look(0)
        starved = self._dry_stage(threads[0], now)
        # These two compare with the last look, so both are asked at each.
        is_endless = self._waits_endlessly(threads)
        stands_still = self._stands_still(threads[0], now)
        is_overdue = stands_still and not rate.is_busy and self._has_waited_too_long(threads, quiet)
        if threads[0].wait in _FOR_THE_INPUT and now < self._input_moves_until:
            is_overdue = False
        only_launches = threads[0].wait == "process" or not self._last_tick
        if only_launches and headcount.seconds_since_a_step() < self.patience:
            is_overdue = False
        if not (starved or is_endless or is_overdue):
            return False

        stall = Stall(idle=round(quiet, 1), cpu=round(rate.cpu, 3), threads=threads, starved=starved)
        stall.ended = self._inspector.ended_threads()
        stall.children = self._inspector.failed_children()
        standstill = self._kind_of_standstill(stall, states)
        if standstill is Awaited.IDLE:
            self._recorder.note("idle", "For a while the program was idle: it waited for input or for requests.")
            self._look_at = now + _LOOK_AGAIN_WHEN_IDLE * self.patience
            return False
        self._stall = stall
        self.is_outside = standstill is Awaited.OUTSIDE
        stall.outside = self.is_outside
        stall.files = self._inspector.open_files()
        self._recorder.add(stall)
        return True

    def _kind_of_standstill(self, stall: Stall, states: dict[int, ThreadState]) -> Awaited:
        """Ask what the job waits for, unless nothing from outside could help it."""
        _, met_again = follow_waits(stall.threads, 0)
        if stall.starved and stall.starved.may_end:
            return Awaited.OUTSIDE
        if stall.starved or met_again is not None:
            return Awaited.STUCK
        a_feeder_failed = any(thread.error and thread.feeds for thread in stall.ended)
        return self._inspector.judge(states, a_feeder_failed or bool(stall.children))

    def _dry_stage(self, stepping: ThreadState, now: float) -> StarvedFilter | None:
        """Find a stage that lets nothing through, which keeps the processor busy."""
        if stepping.wait not in _FOR_THE_INPUT:
            return None
        return self._dry_stages.driest(now, self.patience)

    def _is_now_for_ever(self, stall: Stall, now: float) -> bool:
        """Whether a dry stage, which might have found an element yet, has shown that it will not."""
        if stall.starved is None or not stall.starved.may_end:
            return False
        driest = self._dry_stage(stall.threads[0], now)
        return driest is not None and not driest.may_end

    def _waits_endlessly(self, threads: list[ThreadState]) -> bool:
        """Whether two looks in a row have found the same waits that never end."""
        earlier = self._earlier_endless_waits
        self._earlier_endless_waits = self._endless_waits(threads)
        return bool(earlier) and earlier == self._earlier_endless_waits

    def _endless_waits(self, threads: list[ThreadState]) -> list[object]:
        """Describe a deadlock, or a spin that nothing can end. Neither shows in how busy the job is."""
        path, met_again = follow_waits(threads, 0)
        if met_again is not None:
            return [threads[index].stack for index in path]
        others_may_act = any(thread.wait in _MAY_ACT or self._time_to_wake(thread) for thread in threads[1:])
        if threads[0].wait == "spin" and not others_may_act and not self._inspector.has_children():
            return ["spin"]
        return []

    def _stands_still(self, stepping: ThreadState, now: float) -> bool:
        """Whether the thread that steps has stayed in one place, with no work done since the last look.

        Work that has just begun after a wait, or that a crowded machine starves, hardly shows in
        the average.
        """
        place = (stepping.stack, stepping.inside)
        earlier = self._earlier_place
        self._earlier_place = place
        if earlier is None:
            return False
        if earlier != place:
            self._still_from = now + _STILL_AFTER_MOVING * self.patience
            return False
        return now >= self._still_from and not self._rate_since_look(-2).is_busy

    def _has_waited_too_long(self, threads: list[ThreadState], quiet: float) -> bool:
        """Whether a job that does no work has waited for longer than there is reason to."""
        wait = threads[0].wait
        if wait == "sleep":
            return False
        # With no step yet, only a wait that is known for one counts: workers wait for each other to start.
        if wait is None and not self._last_tick:
            return False
        allowed_seconds = [0.0]
        if self._inspector.is_tearing_down():
            allowed_seconds.append(_LONGEST_TEARDOWN_SECONDS)
        calling = self._clocks.calling(self._stepping_thread)
        if calling is not None and calling.kind == "checkpoint":
            allowed_seconds.append(_LONGEST_CHECKPOINT * self.patience)
        if wait is not None:
            allowed_seconds += map(self._time_to_wake, threads)
        return quiet > max(allowed_seconds)

    def _time_to_wake(self, thread: ThreadState) -> float:
        """Return how long to wait for a thread that sleeps, and may feed the steps once it wakes."""
        if thread.wait not in ("sleep", "poll") or not (thread.feeds or thread.holds_up or thread.task):
            return 0.0
        if thread.wait == "poll" and not (thread.feeds or thread.holds_up):  # A pool can also run a monitor.
            return 0.0
        if thread.seconds is None:
            return _LONGEST_UNKNOWN_SLEEP * self.patience
        return self.patience + _SLEEPS_AWAITED * thread.seconds
