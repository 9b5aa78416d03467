"""Finds steps in a hot loop that calls nothing that leaklab hooks.

The watcher's thread reads the loop's own counter, which costs the loop nothing. A loop without one
is timed with settrace now and then, and its count between those times is estimated from its pace.
"""

from __future__ import annotations

import ast
import time
from types import CodeType, FrameType

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, frames, installed, pending_calls, syntax, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.cpython.settrace import LineHook
from leaklab.watcher.steps import ranks
from leaklab.watcher.steps.clocks import Clocks, LiveClock
from leaklab.watcher.steps.library_frames import LibraryFrames
from leaklab.watcher.steps.loop_counters import counter_of
from leaklab.watcher.steps.turns import TURNS_THAT_SUFFICE, Loop, Timing

_QUIET_SECONDS = 0.1  # Loops are looked for once the hooked clocks have been quiet for so long.

# These bound the watcher's memory, and the cost of a poll.
_MOST_LOOPS = 200
_MOST_LINES = 2000
_OUTERMOST_FRAMES = 4  # Of the user's on one stack. Steps are made by an outer loop.
_OUTERMOST_LOOPS = 3

_POLLS_BEFORE_TIMING = 4  # A loop without a counter must last so long to be worth settrace.
_LONGEST_ESTIMATE_SECONDS = 1.0  # A loop that was out of sight for longer may not have run meanwhile.
_LEFT_SECONDS = 2.0  # A library's loop that has been out of sight for so long leads no more.
_IDLE_TURNS = 2  # An estimate stops when the thread has not run for the time of so many turns.

_TIMED_SHARE = 0.02  # Of the time, in the long run: settrace slows the loop.
_ANSWER_SECONDS = 1.0  # The main thread is not asked again for so long.


class PlainLoops:
    """Gives a clock to each loop of the user's that keeps turning while no hooked clock ticks."""

    def __init__(self, recorder: Recorder, clocks: Clocks) -> None:
        self._recorder = recorder
        self._clocks = clocks
        self._now = clocks.now
        self._loops: dict[Site, Loop] = {}
        self._loops_around: dict[tuple[CodeType, int], list[Loop]] = {}  # By line.
        self._library_frames = LibraryFrames()
        self._hook: LineHook | None = None
        self._timed: Loop | None = None
        self._next_timing_at = 0.0
        self._main_cpu_time = 0.0
        self._main_ran_at = 0.0  # When that last changed.

    def is_needless(self, clock: LiveClock | None) -> bool:
        """Whether this is a hooked clock that is ticking, which says more than any loop around it."""
        if clock is None or not _is_hooked(clock):
            return False
        return clock.call is not None or self._now() - clock.last < _QUIET_SECONDS

    def poll(self, threads: list[int]) -> None:
        """Look at the loops that these threads are in."""
        now = self._now()
        hooked = [clock for clock in self._clocks.all() if _is_hooked(clock)]
        if any(map(self.is_needless, hooked)):
            self.cancel()
            return
        # The first call of a tf.function traces its graph, which takes twice as long under settrace.
        is_in_a_hooked_call = self._clocks.calling(frames.main_thread_id()) is not None
        if is_in_a_hooked_call:
            self.cancel()
        stacks = frames.stacks(threads)
        for thread in threads:
            found = self._outermost_loops(stacks.get(thread))
            for frame, loop in found:
                self._observe(frame, loop, now)
                self._tick(loop, thread, frame)
            if not hooked and not any(loop.count >= TURNS_THAT_SUFFICE for _, loop in found):
                self._poll_libraries(thread, stacks.get(thread), now)
            takes_pending_calls = thread == frames.main_thread_id()
            if takes_pending_calls and not (hooked or is_in_a_hooked_call):
                self._time_one_if_due([loop for _, loop in found], now)
        self._depose_a_librarys_loop(now)

    def cancel(self) -> None:
        """End the timing that is under way."""
        if self._hook is not None:
            self._hook.cancel()
        self._hook = None
        self._timed = None

    def _outermost_loops(self, top: Frame | None) -> list[tuple[Frame, Loop]]:
        """Look at the user's own frames apart from a package's, which may be those of a launcher around them."""
        inward = list(user_code.user_frames(top))[::-1]
        own = [frame for frame in inward if not installed.is_installed(frame.f_code.co_filename)]
        of_packages = [frame for frame in inward if installed.is_installed(frame.f_code.co_filename)]
        return self._loops_of(own[:_OUTERMOST_FRAMES]) + self._loops_of(of_packages[:_OUTERMOST_FRAMES])

    def _loops_of(self, inward: list[Frame]) -> list[tuple[Frame, Loop]]:
        return [(frame, loop) for frame in inward for loop in self._around(frame)][:_OUTERMOST_LOOPS]

    def _poll_libraries(self, thread: int, top: Frame | None, now: float) -> None:
        """Count the loops of a library that have a counter. Its lines are never traced."""
        for frame, loop in self._loops_of(self._library_frames.lasting(thread, top, now)):
            if loop.counter is not None:
                self._observe(frame, loop, now)
                self._tick(loop, thread, frame)

    def _depose_a_librarys_loop(self, now: float) -> None:
        """Let a job that goes on after such a loop be watched as one without steps."""
        leader = self._clocks.leader
        if leader is None or leader.rank != ranks.LIBRARY_LOOP:
            return
        if any(loop.clock is leader and now - loop.last_seen > _LEFT_SECONDS for loop in self._loops.values()):
            self._clocks.leader = None

    def _around(self, frame: Frame) -> list[Loop]:
        """Return the loops of a frame's function that enclose its line, outermost first."""
        line = (frame.f_code, frame.f_lineno)
        if line in self._loops_around:
            return self._loops_around[line]
        if len(self._loops_around) > _MOST_LINES or len(self._loops) > _MOST_LOOPS:
            return []
        loops = []
        for node in syntax.enclosing(frame):
            if isinstance(node, (ast.For, ast.While)):
                site = Site(frame.f_code.co_filename, node.lineno)
                loops.append(self._loops.setdefault(site, Loop(site, node.body[0].lineno, counter_of(node))))
        self._loops_around[line] = loops
        return loops

    def _observe(self, frame: Frame, loop: Loop, now: float) -> None:
        """Bring a loop's count up to date, from its counter or from its pace."""
        loop.polls += 1
        unseen_seconds = now - loop.last_seen
        if loop.counter is not None:
            value = frame_locals.look_up(frame, loop.counter.name)
            if type(value) is int:
                loop.saw_turn(loop.counter.turn_at(value))
        elif loop is not self._timed and unseen_seconds < _LONGEST_ESTIMATE_SECONDS and self._still_turns(loop, now):
            loop.count += loop.pace * unseen_seconds
        loop.first_seen = loop.first_seen or now
        loop.last_seen = now

    def _tick(self, loop: Loop, thread: int, frame: Frame) -> None:
        """Pass a loop's new turns on to its clock, which it gets once it may be the step."""
        if loop.clock is None and loop.may_be_the_step:
            loop.clock = self._clocks.register(loop.site, _described(loop, frame))
        if loop.clock is None:
            return
        turns = int(loop.count) - loop.clock.count
        if turns > 0:
            loop.clock.thread = thread
            if loop.clock.tick(turns):
                self._clocks.attend(loop.clock)

    def _still_turns(self, loop: Loop, now: float) -> bool:
        """Whether the main thread has run lately. One that is stuck takes no processor time at all.

        An estimate must stop with the loop, or it would hide a hang.
        """
        if not loop.pace or not hasattr(time, "pthread_getcpuclockid"):
            return True
        cpu_time = time.clock_gettime(time.pthread_getcpuclockid(frames.main_thread_id()))
        if cpu_time != self._main_cpu_time:
            self._main_cpu_time = cpu_time
            self._main_ran_at = now
        return now - self._main_ran_at < _IDLE_TURNS / loop.pace

    def _time_one_if_due(self, loops: list[Loop], now: float) -> None:
        """Ask the main thread to time the outermost of its loops that has no counter."""
        uncounted = [loop for loop in loops if loop.counter is None and loop.polls >= _POLLS_BEFORE_TIMING]
        if not uncounted or any(loop.is_well_counted for loop in loops):
            return
        if now < self._next_timing_at or not self._recorder.is_on("loop tracing"):
            return
        self._next_timing_at = now + _ANSWER_SECONDS
        pending_calls.on_main_thread(lambda: self._recorder.guard("loop tracing", self._time, uncounted[0]))

    def _time(self, loop: Loop) -> None:
        """Start a timing. It runs on the loop's own thread."""
        timing = Timing(loop, self._now())

        def on_event(frame: FrameType, event: str) -> None:
            now = self._now()
            if event == "line" and frame.f_lineno == loop.body_line and frame.f_code.co_filename == loop.site.file:
                timing.saw_a_turn_begin(now)
            if timing.is_over(now):
                # A young loop is timed again sooner, since its pace may still change.
                self._next_timing_at = now + min((now - timing.began) / _TIMED_SHARE, now - loop.first_seen)
                self.cancel()

        hook = LineHook(on_event)
        if hook.start():
            self._timed = loop
            self._hook = hook


def _described(loop: Loop, frame: Frame) -> records.Clock:
    """Describe a loop's clock. That of a library's loop stands at the user's line that calls it."""
    clock = records.Clock(0, "loop", "the loop", loop.site, rank=ranks.LOOP, estimated=loop.counter is None)
    if not user_code.USER_FILES[loop.site.file]:
        clock.site = next(iter(user_code.user_stack(frame, 1)), None)
        clock.library = loop.site
        clock.rank = ranks.LIBRARY_LOOP
    return clock


def _is_hooked(clock: LiveClock) -> bool:
    """Whether a hook ticks this clock, and has done so often enough for it to be the step."""
    return clock.rank > ranks.LOOP and clock.recurs
