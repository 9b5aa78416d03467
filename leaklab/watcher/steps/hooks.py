"""Finds steps in Keras, tf.function, Session.run, GradientTape and dataset loops, with no change to the program."""

from __future__ import annotations

from collections.abc import Callable
from sys import _getframe
from threading import get_ident
from time import perf_counter
from types import FrameType
from typing import Any

from leaklab.watcher.core.patching import Function, Patches, Wrap
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.cpython.interrupts import raise_if_the_programs
from leaklab.watcher.cpython.user_code import USER_FILES
from leaklab.watcher.probes.device_usage import PROBE as DEVICE_MEMORY
from leaklab.watcher.probes.device_usage import Usage
from leaklab.watcher.probes.traces import Traces
from leaklab.watcher.steps import clocks as ranks
from leaklab.watcher.steps.clocks import Call, Clock, Clocks
from leaklab.watcher.tensorflow import autograph, functions, graphs, targets
from leaklab.watcher.tensorflow.shapes import Shapes, shapes_of

Describe = Callable[[Any, tuple[Any, ...], dict[str, Any]], dict[str, Any]]
Hook = tuple[str, Describe]  # The kind of its clocks, and how to describe one.

_KERAS_METHODS = {"train": "fit", "eval": "evaluate", "predict": "predict"}

user_code.add_source_mapper(autograph.origin)


class StepHooks:
    def __init__(self, recorder: Recorder, clocks: Clocks, traces: Traces, patches: Patches, usage: Usage) -> None:
        self._recorder, self._clocks, self._traces, self._usage = recorder, clocks, traces, usage
        self.on_first_ticks: dict[str, Callable[[Any], None]] = {}  # By kind of clock; told the object called.
        traces.is_calling = lambda: clocks.calling(get_ident()) is not None
        patches.wrap(targets.FUNCTION_CALL + targets.CONCRETE_CALL, self._counting("function", _function))
        patches.wrap(targets.SESSION_RUN, self._counting("session", _session))
        patches.wrap(targets.NEXT_ELEMENT, self._counting("dataset", _fixed("the dataset", ranks.ELEMENT)))
        patches.wrap(targets.GRADIENT, self._counting("gradient", _fixed("tape.gradient", ranks.TRAINING, "train")))
        patches.wrap(targets.GRADIENT, self._noting_gradients)
        patches.wrap(targets.CHECKPOINT, self._counting("checkpoint", _fixed("saving", ranks.NEVER, "checkpoint")))
        for phase, homes in targets.KERAS_BATCH_END.items():
            patches.wrap(homes, self._counting("keras", _keras(phase)))

    def mark(self, frame: FrameType | None) -> None:
        """A step that the user marked. All marks are one clock, whichever line makes them."""
        clock = self._clocks.by_key.get("marked")
        if clock is None:
            site = next(iter(user_code.user_stack(frame)), None)
            clock = self._clocks.add("marked", "marked", "leaklab.step()", site, ranks.MARKED)
        if clock is not None and clock.tick():
            clock.thread = get_ident()
            self._recorder.guard("steps", self._attend, clock, None)

    def _counting(self, kind: str, describe: Describe) -> Wrap:
        hook, tracing, unsettled = (kind, describe), self._traces.tracing, self._traces.unsettled

        def wrap(original: Function) -> Function:
            latest: Clock | None = None

            # TensorFlow leaves the processor's caches cold, so a usual step touches as few objects as it can.
            def call(*arguments: Any, **keywords: Any) -> Any:
                nonlocal latest
                if (tracing and get_ident() in tracing) or not arguments:
                    return original(*arguments, **keywords)
                clock, this_call, result = latest, (arguments, keywords), None
                try:
                    frame: Any = _getframe(1)
                except ValueError as error:  # Called from C, at the bottom of a thread's stack.
                    raise_if_the_programs(error)
                    frame = clock = None
                usual = clock is not None and frame.f_code is clock.code and frame.f_lasti == clock.instruction
                if not usual:
                    clock = latest = self._recorder.guard("steps", self._begin, hook, frame, this_call)
                del frame
                if clock is None:
                    return original(*arguments, **keywords)
                clock.call = this_call
                try:
                    result = original(*arguments, **keywords)
                finally:
                    clock.call = None
                    if unsettled:
                        self._recorder.guard("traces", self._after_tracing, clock, result)
                steps = 1 if usual else self._end(clock, this_call)
                clock.count += steps  # `Clock.tick`, without the call.
                clock.last = now = perf_counter()
                if clock.count >= clock.due_count or now >= clock.due_time:
                    self._recorder.guard("steps", self._attend, clock, this_call)
                return result

            return call

        return wrap

    def _begin(self, hook: Hook, caller: FrameType | None, call: Call) -> Clock | None:
        """Finds the call's clock. Where the caller alone tells it, the same call can skip this from now on."""
        kind, describe = hook
        clock = self._clock_for(kind, describe, caller, call)
        if clock is None:
            return None
        if self._is_metered(clock):
            self._recorder.guard(DEVICE_MEMORY, self._usage.begin, clock)
        elif caller and kind not in ("session", "keras") and USER_FILES[caller.f_code.co_filename]:
            clock.code, clock.instruction = caller.f_code, caller.f_lasti
        return clock

    def _end(self, clock: Clock, call: Call) -> int:
        """Returns the steps that the call made."""
        if self._is_metered(clock):
            self._recorder.guard(DEVICE_MEMORY, self._usage.end, clock, lambda: input_shapes(clock, call, _getframe()))
        if clock.record["kind"] == "keras":
            return self._recorder.guard("steps", _batches, call[0][0]) or 1
        return 1

    def _is_metered(self, clock: Clock) -> bool:
        return self._usage.wanted and clock.record["kind"] in ("function", "gradient")

    def _clock_for(self, kind: str, describe: Describe, caller: Any, call: Call) -> Clock | None:
        frame, (arguments, keywords) = caller, call
        while frame is not None and not USER_FILES[frame.f_code.co_filename]:
            frame = frame.f_back
        line = frame and (frame.f_code.co_filename, frame.f_code.co_firstlineno, frame.f_lasti)
        # An Estimator trains and evaluates from one line, through one caller.
        trains = kind == "session" and self._recorder.guard("session steps", graphs.trains, arguments[1:], keywords)
        # The direct caller is part of the key: one line of the user's can start a library's whole loop.
        key = (describe, id(caller and caller.f_code), line, trains)
        if clock := self._clocks.by_key.get(key):
            return clock
        if kind in self.on_first_ticks:
            self.on_first_ticks[kind](arguments[0])
        site = user_code.site_of(frame) if frame else None
        return self._clocks.add(key, kind, site=site, **describe(arguments[0], arguments[1:], keywords))

    def _noting_gradients(self, original: Function) -> Function:
        def gradient(*arguments: Any, **keywords: Any) -> Any:
            if self._traces.tracing:  # Replicas trace on threads of their own.
                self._traces.saw_gradient.update(self._traces.tracing)
            return original(*arguments, **keywords)

        return gradient

    def _after_tracing(self, clock: Clock, result: Any) -> None:
        if get_ident() in self._traces.saw_gradient:
            self._traces.saw_gradient.discard(get_ident())
            if clock.record["kind"] == "function" and clock.record["phase"] != "train":
                self._clocks.amend(clock, phase="train", rank=clock.rank + ranks.TRAINING - ranks.CALL)
        self._traces.settle(result)

    def _attend(self, clock: Clock, call: Call | None) -> None:
        clock.thread = get_ident()
        if call and clock.record["kind"] == "session":
            self.on_first_ticks["session"](call[0][0])
        if clock.seen < 40 or clock.count & 7 == 0:
            shapes = self._recorder.guard("input shapes", input_shapes, clock, call, _getframe())
            self._clocks.saw_shapes(clock, shapes or {})
        self._clocks.attend(clock)


def input_shapes(clock: Clock | None, call: Call | None, top: Frame | None) -> Shapes:
    """The arguments of a hooked call; for an eager step, the arrays that the user's frames have names for."""
    kind = clock.record["kind"] if clock else None
    if call and kind == "session":
        return shapes_of(graphs.feeds(call[0][1:], call[1]))
    if call and kind == "function":
        (function, *arguments), keywords = call
        names = functions.parameter_names(function)
        named = {names[i] if i < len(names) else f"argument {i}": value for i, value in enumerate(arguments)}
        return shapes_of({**named, **keywords})
    shapes: Shapes = {}
    for frame in list(user_code.user_frames(top))[:3] if kind not in ("keras", "checkpoint") else ():
        values = frame_locals.locals_of(frame) or {n: frame.f_globals.get(n) for n in frame.f_code.co_names[:200]}
        shapes = {**shapes_of(values), **shapes}
    return shapes


def _batches(callbacks: Any) -> int:
    steps = getattr(getattr(callbacks, "model", None), "__dict__", {}).get("steps_per_execution")
    return steps if type(steps) is int else 1


def _fixed(name: str, rank: int, phase: str | None = None) -> Describe:
    return lambda *_: {"name": name, "rank": rank, "phase": phase}


def _function(function: Any, _arguments: Any, _keywords: Any) -> dict[str, Any]:
    name = functions.name_of(function)
    trains = functions.was_traced_with_gradients(function)
    details = {"rank": ranks.TRAINING, "phase": "train"} if trains else {"rank": ranks.CALL}
    return {"name": name, "jit": functions.is_jit(function), **details}


def _session(_session: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    if graphs.trains(arguments, keywords):
        return {"name": "Session.run", "rank": ranks.TRAINING, "phase": "train"}
    return {"name": "Session.run", "rank": ranks.CALL, "bookkeeping": graphs.reads_the_global_step(arguments)}


def _keras(phase: str) -> Describe:
    def describe(callbacks: Any, _arguments: Any, _keywords: Any) -> dict[str, Any]:
        settings = getattr(callbacks, "params", None) or {}
        epochs, steps = settings.get("epochs"), settings.get("steps")
        return {
            "name": f"Keras {_KERAS_METHODS[phase]}",
            "rank": ranks.KERAS_TRAINING if phase == "train" else ranks.KERAS,
            "phase": phase,
            "planned": epochs * steps if type(epochs) is int and type(steps) is int else None,
        }

    return describe
