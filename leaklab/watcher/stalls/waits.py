"""Tells from a thread's stack and source what it is waiting for."""

from __future__ import annotations

import ast
import os
from typing import Any, NamedTuple

from leaklab.model import ranges
from leaklab.recording.records import Wait
from leaklab.watcher.cpython import frame_locals, frames, syntax, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.cpython.user_code import USER_FILES
from leaklab.watcher.tensorflow import targets

# The wait that a library's frame stands for, by the name of its file and the start of its function's.
_LIBRARY_WAITS: dict[tuple[str, str], Wait] = {
    **targets.WAITS,
    ("queue.py", "get"): "queue",
    ("queues.py", "get"): "queue",
    ("queue.py", "put"): "full-queue",
    ("queues.py", "put"): "full-queue",
    ("queue.py", "join"): "queue",
    ("threading.py", "join"): "join",
    ("threading.py", "_shutdown"): "join",
    ("threading.py", "wait"): "event",
    ("threading.py", "acquire"): "event",
    ("synchronize.py", "wait"): "event",
    ("_base.py", "result"): "future",
    ("_base.py", "as_completed"): "future",
    ("pool.py", "get"): "process",
    ("pool.py", "next"): "process",
    ("process.py", "join"): "process",
    ("subprocess.py", "wait"): "process",
    ("subprocess.py", "communicate"): "process",
    ("connection.py", "recv"): "pipe",
    ("bdb.py", "trace_dispatch"): "person",
    ("pdb.py", "interaction"): "person",
    ("pydevd.py", "do_wait_suspend"): "person",
    ("code.py", "interact"): "person",
    ("getpass.py", "unix_getpass"): "person",
    ("kernelbase.py", "raw_input"): "person",
    ("pyplot.py", "show"): "person",
    ("__init__.py", "mainloop"): "person",
    ("socketserver.py", "serve_forever"): "requests",
    ("socket.py", "accept"): "requests",
    ("socket.py", "readinto"): "network",
    ("fileinput.py", "__next__"): "input",
    ("base_events.py", "run_forever"): "requests",
    ("_server.py", "wait_for_termination"): "requests",
}
# The waits in C, which leave no frame, by the name that a line calls.
_CALLED_WAITS: dict[str, Wait] = {
    "sleep": "sleep",
    "input": "person",
    "pause": "input",
    "get": "queue",
    "read": "pipe",
    "readline": "pipe",
    "recv": "pipe",
}
# Calls that only ask about another part of the job, and calls that only pass the time.
_QUESTIONS = ("empty", "full", "qsize", "is_set", "len", "locked", "done", "ready", "is_alive")
_PASTIMES = ("sleep", "wait", "print", "time", "monotonic", "any", "all")


class ThreadWait(NamedTuple):
    """What a thread waits for. The fields are those of `records.ThreadState`."""

    wait: Wait | None = None
    seconds: float | None = None
    asks_outside: bool | None = None


def wait_of(top: Frame) -> ThreadWait:
    """Tell what the thread with this innermost frame waits for, apart from locks."""
    users_frame = next(user_code.user_frames(top), None)
    if users_frame is not None and _spins(users_frame):
        return ThreadWait("spin")
    wait = library_wait(top)
    if wait is None:
        return _wait_on_the_line(top)
    if wait == "event" and users_frame is not None:
        timeout = frame_locals.look_up(top, "timeout")
        if type(timeout) in (int, float):
            return _sleep_or_poll(users_frame, timeout)
    return ThreadWait(wait)


def library_wait(top: Frame) -> Wait | None:
    """Return the wait of the library that the user's code has called.

    The outermost frame decides, since `Queue.get` says more than the `Condition.wait` inside it.
    But a wait for a person, as in a debugger, is that whatever called it.
    """
    outermost = None
    for frame in frames.outward(top):
        if USER_FILES[frame.f_code.co_filename]:
            break
        outermost = wait_in_library(os.path.basename(frame.f_code.co_filename), frame.f_code.co_name) or outermost
        if outermost == "person":
            break
    return outermost


def wait_in_library(file: str, function: str) -> Wait | None:
    """Return the wait that a library's frame stands for, by its file's name without the folder."""
    for (known_file, known_function), wait in _LIBRARY_WAITS.items():
        if file == known_file and function.startswith(known_function):
            return wait
    return None


def _wait_on_the_line(frame: Frame) -> ThreadWait:
    """Find a wait in C among the calls on a frame's line. In a library, only a sleep is looked for."""
    is_the_users = USER_FILES[frame.f_code.co_filename]
    if not is_the_users and "sleep" not in frame.f_code.co_names:
        return ThreadWait()  # Parsing one of TensorFlow's files would cost the job megabytes.
    statements = syntax.enclosing(frame)
    if not statements:
        return ThreadWait()
    if _loops_over_stdin(statements[-1], frame):
        return ThreadWait("input")
    for call in _calls_in(statements[-1]):
        wait = _CALLED_WAITS.get(_name_called(call))
        if wait is None or call.lineno != frame.f_lineno:
            continue
        if wait == "sleep":
            return _sleep_or_poll(frame, _seconds_of(call, frame))
        if is_the_users and _names_stdin(call.func):
            return ThreadWait("person")
        if is_the_users:
            return ThreadWait(wait)
    return ThreadWait()


def _loops_over_stdin(statement: ast.stmt, frame: Frame) -> bool:
    """Whether a frame stands at the head of a loop such as `for line in sys.stdin`."""
    if not isinstance(statement, ast.For) or statement.lineno != frame.f_lineno:
        return False
    return any(map(_names_stdin, ast.walk(statement.iter)))


def _names_stdin(node: ast.AST) -> bool:
    return "stdin" in (syntax.dotted(node) or "")


def _sleep_or_poll(frame: Frame, seconds: float | None) -> ThreadWait:
    """Describe a sleep. In a `while` loop it is a poll, which lasts until something else happens."""
    loop = _innermost_loop(frame)
    if not isinstance(loop, ast.While):
        return ThreadWait("sleep", seconds)
    called = {_name_called(call) for call in _calls_in(loop)}
    # Any other call may look at a folder, a database or a broker, where the job's next input will appear.
    asks_outside = not called.issubset(_QUESTIONS + _PASTIMES)
    return ThreadWait("poll", seconds, asks_outside)


def _spins(frame: Frame) -> bool:
    """Whether a frame is in a loop that does nothing but ask again."""
    loop = _innermost_loop(frame)
    if not isinstance(loop, ast.While):
        return False
    only_asks = all(_name_called(call) in _QUESTIONS for call in _calls_in(loop.test))
    return only_asks and all(isinstance(statement, (ast.Pass, ast.Continue)) for statement in loop.body)


def _innermost_loop(frame: Frame) -> ast.stmt | None:
    for statement in reversed(syntax.enclosing(frame)):
        if isinstance(statement, (ast.For, ast.While)):
            return statement
    return None


def _calls_in(tree: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def _name_called(call: ast.Call) -> str:
    """Return the name of the function or method, whatever it is a method of."""
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    return syntax.dotted(call.func) or ""


def _seconds_of(sleep: ast.Call, frame: Frame) -> float | None:
    """Return the length of a sleep, if its argument is a number or a variable."""
    if not sleep.args:
        return None
    value: Any = ranges.literal(sleep.args[0])
    name = syntax.dotted(sleep.args[0])
    if name is not None:
        value = frame_locals.look_up(frame, name)
    if issubclass(type(value), (int, float)):
        return float(value)
    return None
