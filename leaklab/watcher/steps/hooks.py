"""Counts the steps of Keras, tf.function, Session.run, GradientTape and dataset loops.

It wraps those calls, so the program needs no change.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from sys import _getframe
from threading import get_ident
from time import perf_counter
from types import FrameType
from typing import TYPE_CHECKING, Any

from leaklab.recording import records
from leaklab.watcher.core.patching import Function, Patches, Wrap
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.interrupts import raise_if_the_programs
from leaklab.watcher.cpython.user_code import USER_FILES
from leaklab.watcher.steps import keras_batch_hook
from leaklab.watcher.steps.clocks import MARKED_KEY, Call, Clocks, LiveClock
from leaklab.watcher.steps.counted_calls import COUNTED_CALLS, KERAS_BATCHES, CountedCall
from leaklab.watcher.steps.input_shapes import input_shapes
from leaklab.watcher.tensorflow import autograph, graphs, objects, targets
from leaklab.watcher.tensorflow.keras_loops import BatchCounter

if TYPE_CHECKING:
    from typing import Protocol

    class TracesUnderWay(Protocol):
        """What the hooks need of the probe of graph traces."""

        tracing: set[int]  # The threads that are inside a trace.
        saw_gradient: set[int]  # Those in whose current trace a gradient was taken.

        @property
        def unsettled(self) -> Mapping[int, object]:
            """Empty unless a trace is waiting for its first call to return."""

        def settle(self, result: Any) -> None: ...

    class DeviceMeter(Protocol):
        """What the hooks need of the probe that measures each step on the devices."""

        wanted: bool

        def begin(self, clock: LiveClock) -> None: ...

        def end(self, clock: LiveClock, shapes: Callable[[], records.Shapes]) -> None: ...


_INPUTS_ALWAYS_SEEN = 40  # So many of a clock's first inputs have their shapes looked at.
_LATER_INPUTS_APART = 8  # After those, only a step whose count is a multiple of this.

user_code.add_source_mapper(autograph.origin)


class StepHooks:
    """Ticks a clock for each call that may be a step.

    `on_session` is told a `Session` now and then while it runs. `on_iterator` is told the first
    iterator that each line takes an element from.
    """

    def __init__(
        self,
        recorder: Recorder,
        clocks: Clocks,
        traces: TracesUnderWay,
        patches: Patches,
        devices: DeviceMeter,
        on_session: Callable[[Any], None],
        on_iterator: Callable[[Any], None],
    ) -> None:
        self._recorder = recorder
        self._clocks = clocks
        self._traces = traces
        self._devices = devices
        self._on_session = on_session
        self._on_iterator = on_iterator
        self._batch_counters: dict[int, BatchCounter] = {}  # By id, for the clocks that Keras's own loops tick.
        for counted in COUNTED_CALLS:
            patches.wrap(counted.targets, self._counting(counted))
        by_phase = {phase: self._counting(counted) for phase, counted in KERAS_BATCHES.items()}
        patches.wrap(targets.KERAS_BATCH_HOOK, keras_batch_hook.counting_ends(by_phase))
        patches.wrap(targets.GRADIENT, self._noting_gradients)

    def mark(self, frame: FrameType | None) -> None:
        """Count a step that the user has marked in this frame."""
        clock = self._clocks.by_key.get(MARKED_KEY)
        if clock is None:
            site = next(iter(user_code.user_stack(frame)), None)
            clock = self._clocks.register_marked("leaklab.step()", site)
        if clock is not None and clock.tick():
            clock.thread = get_ident()
            self._recorder.guard("steps", self._attend, clock, None)

    def _counting(self, counted: CountedCall) -> Wrap:
        """Return what wraps a function, so that each of its calls ticks a clock."""
        tracing = self._traces.tracing
        unsettled = self._traces.unsettled

        def wrap(original: Function) -> Function:
            latest: LiveClock | None = None

            # TensorFlow leaves the processor's caches cold, so a usual step calls nothing of
            # leaklab's, and touches as few objects as it can.
            def call(*arguments: Any, **keywords: Any) -> Any:
                nonlocal latest
                if (tracing and get_ident() in tracing) or not arguments:
                    return original(*arguments, **keywords)

                clock = latest
                this_call = (arguments, keywords)
                try:
                    frame: Any = _getframe(1)
                except ValueError as error:  # Called from C, at the bottom of a thread's stack.
                    raise_if_the_programs(error)
                    frame = None
                    clock = None
                is_usual = clock is not None and frame.f_code is clock.code and frame.f_lasti == clock.instruction
                if not is_usual:
                    clock = self._recorder.guard("steps", self._begin, counted, frame, this_call)
                    latest = clock
                del frame
                if clock is None:
                    return original(*arguments, **keywords)

                result = None
                clock.call = this_call
                try:
                    result = original(*arguments, **keywords)
                finally:
                    clock.call = None
                    if unsettled:
                        self._recorder.guard("traces", self._after_tracing, clock, result)

                # What follows is `LiveClock.tick` on the real time, without the call.
                if is_usual:
                    clock.count += 1
                else:
                    steps = self._end(clock, this_call)
                    clock.count += steps
                now = perf_counter()
                clock.last = now
                if clock.count >= clock.due_count or now >= clock.due_time:
                    self._recorder.guard("steps", self._attend, clock, this_call)
                return result

            return call

        return wrap

    def _begin(self, counted: CountedCall, caller: FrameType | None, call: Call) -> LiveClock | None:
        """Find a call's clock. Where the caller alone tells it, the same call skips this from now on."""
        if self._traces.tracing and objects.building_graph():
            return None  # A replica's thread does its part of another thread's trace.
        clock = self._clock_for(counted, caller, call)
        if clock is None:
            return None
        is_the_users_call = caller is None or USER_FILES[caller.f_code.co_filename]
        if clock.kind == "keras" and not is_the_users_call and clock.id not in self._batch_counters:
            self._batch_counters[clock.id] = BatchCounter()
        if self._is_metered(clock):
            self._recorder.guard("device memory", self._devices.begin, clock)
        elif caller and clock.kind not in ("session", "keras") and is_the_users_call:
            clock.instruction = caller.f_lasti
            clock.code = caller.f_code
        return clock

    def _end(self, clock: LiveClock, call: Call) -> int:
        """Finish a call that `_begin` has seen, and return the number of steps that it made."""
        if self._is_metered(clock):

            def shapes() -> records.Shapes:
                return input_shapes(clock, call, _getframe())

            self._recorder.guard("device memory", self._devices.end, clock, shapes)
        if clock.id in self._batch_counters:
            arguments, _ = call
            return self._recorder.guard("steps", self._batch_counters[clock.id].batches_in, arguments) or 1
        return 1

    def _is_metered(self, clock: LiveClock) -> bool:
        return self._devices.wanted and clock.kind in ("function", "gradient")

    def _clock_for(self, counted: CountedCall, caller: Any, call: Call) -> LiveClock | None:
        """Return the clock of the place that makes a call, which is made at the first call."""
        user_frame = caller
        while user_frame is not None and not USER_FILES[user_frame.f_code.co_filename]:
            user_frame = user_frame.f_back
        place = None
        if user_frame is not None:
            code = user_frame.f_code
            place = (code.co_filename, code.co_firstlineno, user_frame.f_lasti)
        trains: bool | None = False
        if counted.kind == "session":  # An Estimator trains and evaluates from one line, through one caller.
            arguments, keywords = call
            trains = self._recorder.guard("session steps", graphs.trains, arguments[1:], keywords)
        # The direct caller is part of the key: one line of the user's can start a library's whole loop.
        key = (counted.describe, id(caller and caller.f_code), place, trains)
        return self._clocks.by_key.get(key) or self._new_clock(key, counted, user_frame, call)

    def _new_clock(
        self, key: Hashable, counted: CountedCall, user_frame: FrameType | None, call: Call
    ) -> LiveClock | None:
        if counted.kind == "session":
            self._on_session(_object_called(call))
        elif counted.kind == "dataset":
            self._on_iterator(_object_called(call))
        description = records.Clock(id=0, kind=counted.kind, name="")
        if user_frame is not None:
            description.site = user_code.site_of(user_frame)
        counted.describe(description, call)
        return self._clocks.register(key, description)

    def _noting_gradients(self, original: Function) -> Function:
        """Wrap `tape.gradient`, to learn which traces are those of a training step."""

        def gradient(*arguments: Any, **keywords: Any) -> Any:
            if self._traces.tracing:  # It counts for all threads, since replicas trace on their own.
                self._traces.saw_gradient.update(self._traces.tracing)
            return original(*arguments, **keywords)

        return gradient

    def _after_tracing(self, clock: LiveClock, result: Any) -> None:
        """Take in what a trace has shown, now that the call which made it has returned."""
        if get_ident() in self._traces.saw_gradient:
            self._traces.saw_gradient.discard(get_ident())
            self._clocks.saw_training(clock)
        self._traces.settle(result)

    def _attend(self, clock: LiveClock, call: Call | None) -> None:
        """Do what is too slow for every step, now that a clock is due."""
        clock.thread = get_ident()
        if call and clock.kind == "session":
            self._on_session(_object_called(call))
        is_due = clock.inputs_seen < _INPUTS_ALWAYS_SEEN or clock.count % _LATER_INPUTS_APART == 0
        if is_due or self._clocks.may_feed_the_steps(clock):
            shapes = self._recorder.guard("input shapes", input_shapes, clock, call, _getframe())
            self._clocks.saw_shapes(clock, shapes or {})
        self._clocks.attend(clock)


def _object_called(call: Call) -> Any:
    arguments, _ = call
    return arguments[0]
