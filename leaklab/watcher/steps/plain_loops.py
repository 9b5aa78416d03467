"""Finds steps in a hot loop that calls nothing that leaklab hooks.

The watcher thread reads the loop's own counter, which costs the loop nothing. A loop without one is traced now and
then, and its count between those times is estimated from its pace.
"""

from __future__ import annotations

import ast
import threading
import time
from dataclasses import dataclass
from time import perf_counter
from types import CodeType, FrameType

from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, frames, pending_calls, settrace, syntax, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.cpython.user_code import Site
from leaklab.watcher.steps import clocks as ranks
from leaklab.watcher.steps.clocks import Clock, Clocks

_QUIET_SECONDS = 0.1
_MOST_LOOPS = 200
_TRACED_SECONDS, _TRACED_SHARE = 0.25, 0.02


@dataclass
class _Loop:
    site: Site
    body_line: int
    counter: str | None
    start: int = 0
    stride: int = 1
    value: int | None = None
    highest: int = 0
    count: float = 0
    advances: int = 0
    restarts: int = 0
    polls: int = 0
    first_seen: float = 0.0
    last_seen: float = 0.0
    pace: float = 0.0  # Turns a second, when last traced.
    clock: Clock | None = None


class Loops:
    def __init__(self, recorder: Recorder, clocks: Clocks) -> None:
        self._recorder, self._clocks = recorder, clocks
        self._at_line: dict[tuple[CodeType, int], list[_Loop]] = {}
        self._loops: dict[Site, _Loop] = {}
        self._tracer: settrace.Tracer | None = None
        self._traced: _Loop | None = None
        self._next_trace = 0.0
        self._main_moved = (0.0, 0.0)  # The main thread's processor time, and when that last changed.

    @staticmethod
    def is_needless(clock: Clock | None) -> bool:
        """Whether this is a hooked clock that is ticking, which says more than any loop around it."""
        if clock is None or clock.rank <= ranks.LOOP or clock.count < 3:
            return False
        return clock.call is not None or perf_counter() - clock.last < _QUIET_SECONDS

    def poll(self, threads: list[int]) -> None:
        now = perf_counter()
        hooked = [c for c in list(self._clocks.by_key.values()) if c.rank > ranks.LOOP and c.count >= 3]
        if any(map(self.is_needless, hooked)):
            self.cancel()
            return
        stacks = frames.stacks(threads)
        for thread in threads:
            on_stack = list(user_code.user_frames(stacks.get(thread)))[-4:]
            found = [(frame, loop) for frame in reversed(on_stack) for loop in self._around(frame)][:3]
            for frame, loop in found:
                self._observe(frame, loop, thread, now)
            uncounted = [loop for _, loop in found if loop.polls >= 4 and not loop.counter]
            counted = any(loop.clock and loop.counter and loop.count >= 8 for _, loop in found)
            if uncounted and not counted and not hooked and thread == threading.main_thread().ident:
                self._trace_if_due(uncounted[0], now)

    def cancel(self) -> None:
        if self._tracer is not None:
            self._tracer.cancel()
        self._tracer = self._traced = None

    def _around(self, frame: Frame) -> list[_Loop]:
        key = (frame.f_code, frame.f_lineno)
        if key not in self._at_line:
            if len(self._at_line) > 10 * _MOST_LOOPS or len(self._loops) > _MOST_LOOPS:
                return []
            nodes = [node for node in syntax.enclosing(frame) if isinstance(node, (ast.For, ast.While))]
            made = [_described(frame.f_code.co_filename, node) for node in nodes]
            self._at_line[key] = [self._loops.setdefault(loop.site, loop) for loop in made]
        return self._at_line[key]

    def _observe(self, frame: Frame, loop: _Loop, thread: int, now: float) -> None:
        loop.polls += 1
        if loop.counter:
            value = frame_locals.look_up(frame, loop.counter)
            if type(value) is int:
                _advance(loop, value)
        elif loop is not self._traced and now - loop.last_seen < 1 and self._still_turns(loop, now):
            loop.count += loop.pace * (now - loop.last_seen)
        loop.first_seen, loop.last_seen = loop.first_seen or now, now
        # A loop that starts over between most polls is too fast to be counted from outside, and is no step.
        if loop.clock is None and loop.advances >= 2 and 4 * loop.restarts <= loop.advances:
            loop.clock = self._clocks.add(
                loop.site, "loop", "the loop", loop.site, ranks.LOOP, estimated=not loop.counter
            )
        if loop.clock is not None and (turns := int(loop.count) - loop.clock.count) > 0:
            loop.clock.thread = thread
            if loop.clock.tick(turns):
                self._clocks.attend(loop.clock)

    def _still_turns(self, loop: _Loop, now: float) -> bool:
        """An estimate must stop with the loop, or it would hide a hang. A thread that is stuck takes no time at all."""
        if not loop.pace or not hasattr(time, "pthread_getcpuclockid"):
            return True
        used = time.clock_gettime(time.pthread_getcpuclockid(threading.main_thread().ident or 0))
        if used != self._main_moved[0]:
            self._main_moved = used, now
        return now - self._main_moved[1] < 2 / loop.pace

    def _trace_if_due(self, loop: _Loop, now: float) -> None:
        if now < self._next_trace or not self._recorder.is_on("loop tracing"):
            return
        self._next_trace = now + 1  # Until the main thread has answered.
        pending_calls.on_main_thread(lambda: self._recorder.guard("loop tracing", self._trace, loop))

    def _trace(self, loop: _Loop) -> None:
        began = perf_counter()
        first, turns = 0.0, 0

        def on_event(frame: FrameType, event: str) -> None:
            nonlocal first, turns
            now = perf_counter()
            if event == "line" and frame.f_lineno == loop.body_line and frame.f_code.co_filename == loop.site[0]:
                loop.count += 1
                loop.advances += 1
                if first:
                    turns += 1
                    loop.pace = turns / (now - first)
                    if turns == 3 and loop.advances == 4:  # The turns made before the loop was noticed.
                        loop.count += loop.pace * (began - loop.first_seen)
                first = first or now
            if (turns >= 3 and now - began > _TRACED_SECONDS) or now - began > 20 * _TRACED_SECONDS:
                self._next_trace = now + min((now - began) / _TRACED_SHARE, now - loop.first_seen)
                self.cancel()

        tracer = settrace.Tracer(on_event)
        if tracer.start():
            self._tracer, self._traced = tracer, loop


def _advance(loop: _Loop, value: int) -> None:
    turn = (value - loop.start) // loop.stride + 1
    if loop.value is None:
        loop.count = max(turn, 0)
    elif turn > loop.value:
        loop.count += turn - loop.value
        loop.advances += 1
    elif turn < loop.value:
        loop.count += max(loop.highest - loop.value + turn, 0)
        loop.restarts += 1
    loop.value, loop.highest = turn, max(loop.highest, turn)


def _described(file: str, node: ast.For | ast.While) -> _Loop:
    loop = _Loop((file, node.lineno), node.body[0].lineno, None)
    source = node.iter if isinstance(node, ast.For) else None
    while isinstance(source, ast.Call) and source.args and _called(source) in ("tqdm", "track"):
        source = source.args[0]
    if isinstance(node, ast.For) and isinstance(source, ast.Call):
        numbers = [_constant(argument) for argument in source.args]
        called = _called(source)
        if called in ("range", "trange", "count"):
            start = numbers[0] if len(numbers) > 1 or (called == "count" and numbers) else 0
            stride = numbers[2] if len(numbers) > 2 else 1
            if start is not None and stride:
                loop.counter, loop.start, loop.stride = syntax.dotted(node.target), start, stride
        elif called == "enumerate" and isinstance(node.target, ast.Tuple):
            starts = [*numbers[1:], *(_constant(keyword.value) for keyword in source.keywords), 0]
            loop.counter, loop.start = syntax.dotted(node.target.elts[0]), starts[0] or 0
    for statement in node.body if loop.counter is None else ():
        if (
            isinstance(statement, ast.AugAssign)
            and isinstance(statement.op, ast.Add)
            and _constant(statement.value) == 1
        ):
            loop.counter, loop.start = syntax.dotted(statement.target), 1
    if loop.counter == "_":  # Inner loops reuse that name.
        inner = (found for statement in node.body for found in ast.walk(statement))
        if any(isinstance(found, ast.Name) and found.id == "_" for found in inner):
            loop.counter = None
    return loop


def _called(call: ast.Call) -> str:
    return (syntax.dotted(call.func) or "").rpartition(".")[2]


def _constant(node: ast.AST) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None
