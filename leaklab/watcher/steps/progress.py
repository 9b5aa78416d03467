"""Records, ever less often, how far the loops around the step have come. The job's length follows from that."""

from __future__ import annotations

import ast
import dis
import itertools
from collections.abc import Iterator
from types import CodeType

from leaklab.model.loop_lengths import length_of
from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frames, syntax, user_code, versions
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.steps.clocks import LiveClock
from leaklab.watcher.steps.live_names import LiveNames
from leaklab.watcher.tensorflow import keras_loops

_COUNT_DIVISOR = 2  # The next look comes when the count has risen by a half.
_MOST_LINES = 200  # Of those whose loops are remembered.
_MOST_LOOPS = 12  # Around one step. It keeps the record small.
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_FIRST_OF_A_HANDLER = ("PUSH_EXC_INFO", "CLEANUP_THROW")


class ProgressReader:
    """Is told of the leading clock's steps, from any thread."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._due_counts: dict[int, int] = {}  # By clock.
        self._statements: dict[tuple[CodeType, int], list[ast.For | ast.While]] = {}  # The loops around a line.
        self._stretches: dict[CodeType, list[range]] = {}  # The offsets that each of its loops spans.

    def stepped(self, clock: LiveClock) -> None:
        if clock.count < self._due_counts.get(clock.id, 0):
            return
        self._due_counts[clock.id] = clock.count + clock.count // _COUNT_DIVISOR + 1
        loops = self._loops_around(clock)
        if loops is not None:
            self._recorder.add(records.Progress(clock.id, clock.count, loops[:_MOST_LOOPS]))

    def _loops_around(self, clock: LiveClock) -> list[records.Loop] | None:
        """Return the loops that a tick is in, outermost first. None if a plain loop has been left meanwhile."""
        loops: list[records.Loop] = []
        for frame in _from_the_users_outermost(frames.stack_of(clock.thread)):
            if not (user_code.USER_FILES[frame.f_code.co_filename] or _has_the_loop(clock, frame)):
                loops += self._without_source(frame)
                continue
            statements = self._statements_around(frame)
            if not statements:  # It may be a comprehension.
                loops += self._without_source(frame)
            for statement in statements:
                loops.append(_of_the_user(statement, frame))
                if clock.kind == "loop" and _is_the_clock(clock, frame, statement):
                    return loops
        if clock.kind == "loop":
            return None
        return loops

    def _without_source(self, frame: Frame) -> list[records.Loop]:
        """Return Keras's loops, or one of unknown length if the frame is in any, as that of a tuner is."""
        of_keras = keras_loops.loops_of(frame)
        if of_keras:
            return of_keras
        code = frame.f_code
        if code not in self._stretches:
            if len(self._stretches) >= _MOST_LINES:
                self._stretches.clear()
            self._stretches[code] = _repeated_stretches(code)
        if any(frame.f_lasti in stretch for stretch in self._stretches[code]):
            return [records.Loop()]
        return []

    def _statements_around(self, frame: Frame) -> list[ast.For | ast.While]:
        line = (frame.f_code, frame.f_lineno)
        if line not in self._statements:
            if len(self._statements) >= _MOST_LINES:
                self._statements.clear()
            found = [node for node in syntax.enclosing(frame) if isinstance(node, (ast.For, ast.While))]
            self._statements[line] = found
        return self._statements[line]


def _from_the_users_outermost(top: Frame | None) -> Iterator[Frame]:
    """Yield the frames inward. Those outside the user's, such as a kernel's, only start the program."""
    users = list(user_code.user_frames(top))
    if not users:
        return
    has_begun = False
    for frame in reversed(list(frames.outward(top))):
        has_begun = has_begun or frame is users[-1]
        if has_begun and not user_code.is_ours(frame.f_code.co_filename):
            yield frame


def _has_the_loop(clock: LiveClock, frame: Frame) -> bool:
    """Whether the clock is a loop in the file of this frame of a library."""
    inside = clock.description.library
    return clock.kind == "loop" and inside is not None and inside.file == frame.f_code.co_filename


def _is_the_clock(clock: LiveClock, frame: Frame, statement: ast.stmt) -> bool:
    site = clock.description.library or clock.site
    if site is None or site.line != statement.lineno:
        return False
    return site.file == user_code.display_name(frame.f_code.co_filename)


def _of_the_user(statement: ast.For | ast.While, frame: Frame) -> records.Loop:
    """Return a loop's length. Without a counter, nothing will show whether each turn makes the step under an `if`."""
    loop = records.Loop(*length_of(statement, LiveNames(frame)))
    if loop.turns and loop.done is None:
        branches = [node for node in ast.walk(statement) if isinstance(node, ast.If)]
        if any(node.lineno < frame.f_lineno <= versions.last_line_of(node) for node in branches):
            loop.may_end_early = True
    return loop


def _repeated_stretches(code: CodeType) -> list[range]:
    """Return the offsets that each backward jump spans."""
    instructions: Iterator[dis.Instruction] = dis.get_instructions(code)
    if versions.HANDLERS_STAND_AT_THE_END:
        instructions = itertools.takewhile(lambda found: found.opname not in _FIRST_OF_A_HANDLER, instructions)
    jumps = [instruction for instruction in instructions if instruction.opcode in _JUMPS]
    return [range(jump.argval, jump.offset + 1) for jump in jumps if jump.argval <= jump.offset]
