"""What each thread is waiting for, and which thread holds it."""

from __future__ import annotations

import ast
import inspect
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from leaklab.recording.lines import Record
from leaklab.recording.wait_graph import chain_from
from leaklab.recording.records import EndedThread
from leaklab.recording.records.writing import _plain
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, frames, syntax, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.probes.thread_failures import files_named_in, may_feed, with_failure
from leaklab.watcher.stalls import locks
from leaklab.watcher.tensorflow import targets

_MOST_THREADS = 40

# The name of a library's file and the start of a function's in it, to the wait that such a frame stands for.
_LIBRARY_WAITS = {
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
# The name that a line calls, for the waits in C that leave no frame.
_CALLED_WAITS = {
    "sleep": "sleep",
    "input": "person",
    "pause": "input",
    "get": "queue",
    **dict.fromkeys(("read", "readline", "recv"), "pipe"),
}
_MERE_QUESTIONS = ("empty", "full", "qsize", "is_set", "len", "locked", "done", "ready", "is_alive")
_MERE_PASTIMES = ("sleep", "wait", "print", "time", "monotonic", "any", "all")


def thread_states(recorder: Recorder, stepping: int) -> dict[int, Record]:
    """By its ident, one record for each thread that runs the user's code, the one that steps first."""
    stacks = frames.stacks()  # It has the threads of `from_generator` too, which `threading` does not list.
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    main = threading.main_thread().ident or 0
    stepping = stepping if stepping in stacks else main
    watched = [ident for ident, top in stacks.items() if ident in (main, stepping) or any(user_code.user_frames(top))]
    watched = sorted(watched, key=lambda ident: (ident != stepping, ident != main, ident))[:_MOST_THREADS]
    states = {ident: _state(recorder, stacks[ident], names.get(ident)) for ident in watched}
    for ident, holder in _blockers(recorder, stacks, states):
        if holder in states:
            states[ident]["blocked_by"] = watched.index(holder)
    threads = list(states.values())
    holding_up, _ = chain_from(threads, 0 if threads else None)
    for index, ident in enumerate(watched):
        threads[index].update(stepping=ident == stepping, main=ident == main, holds_up=index in holding_up)
    return states


def failed_tasks(recorder: Recorder) -> list[Record]:
    """A pool keeps the exception of a task in its future and prints nothing, so a feeder can die unseen."""
    future = getattr(sys.modules.get("concurrent.futures"), "Future", None)
    errors = {}
    for top in frames.stacks().values() if future else ():
        for frame in list(user_code.user_frames(top))[:4]:
            for value in _members([*frame_locals.locals_of(frame).values(), *list(frame.f_globals.values())[:1000]]):
                if type(value) is future and (error := vars(value).get("_exception")) is not None:
                    errors[id(error)] = error
    failures = [with_failure(recorder, EndedThread("of a pool", t=recorder.now()), error) for error in list(errors.values())[:4]]
    return [_plain(failure) for failure in failures]


def _members(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from list(value[:64]) if type(value) in (list, tuple) else [value]


def _state(recorder: Recorder, top: Frame, name: str | None) -> Record:
    own = list(user_code.user_frames(top))
    wait = "spin" if own and _spins(own[0]) else library_wait(top)
    waiting = {"wait": wait} if wait else _wait_on_the_line(top)
    if wait == "event" and own and type(timeout := frame_locals.look_up(top, "timeout")) in (int, float):
        waiting = _sleep(own[0], timeout)
    return {
        "name": name or "a TensorFlow thread",
        "stack": [recorder.site(user_code.site_of(frame)) for frame in own[:8]],
        "inside": f"{os.path.basename(top.f_code.co_filename)}:{top.f_code.co_name}",
        **waiting,
        "feeds": any(may_feed(frame.f_code) or frame.f_code.co_flags & inspect.CO_GENERATOR for frame in own),
        "files": [path for frame in own[:2] for path in files_named_in(frame)],
    }


def library_wait(top: Frame) -> str | None:
    """The outermost match below the user's code: `Queue.get` says more than the `Condition.wait` inside it."""
    found = None
    frame: Frame | None = top
    while frame is not None and not user_code.USER_FILES[frame.f_code.co_filename]:
        file, function = os.path.basename(frame.f_code.co_filename), frame.f_code.co_name
        waits = (wait for (name, start), wait in _LIBRARY_WAITS.items() if file == name and function.startswith(start))
        found = "person" if found == "person" else next(waits, found)
        frame = frame.f_back
    return found


def _wait_on_the_line(frame: Frame) -> Record:
    if not user_code.USER_FILES[frame.f_code.co_filename] and "sleep" not in frame.f_code.co_names:
        return {"wait": None}  # Parsing one of TensorFlow's files would cost the job megabytes.
    statements = syntax.enclosing(frame)
    if statements and _loops_over_stdin(statements[-1], frame):
        return {"wait": "input"}
    calls = [node for node in ast.walk(statements[-1]) if isinstance(node, ast.Call)] if statements else []
    for call in calls:
        wait = _CALLED_WAITS.get(_called(call)) if call.lineno == frame.f_lineno else None
        if wait == "sleep":
            return _sleep(frame, _seconds(frame, call))
        if wait and user_code.USER_FILES[frame.f_code.co_filename]:
            return {"wait": "person" if "stdin" in (syntax.dotted(call.func) or "") else wait}
    return {"wait": None}


def _loops_over_stdin(statement: ast.stmt, frame: Frame) -> bool:
    if not isinstance(statement, ast.For) or statement.lineno != frame.f_lineno:
        return False
    return any("stdin" in (syntax.dotted(node) or "") for node in ast.walk(statement.iter))


def _sleep(frame: Frame, seconds: float | None) -> Record:
    loop = _innermost_loop(frame)
    if not isinstance(loop, ast.While):
        return {"wait": "sleep", "seconds": seconds}
    called = {_called(node) for node in ast.walk(loop) if isinstance(node, ast.Call)}
    # Any other call may look at a folder, a database or a broker, where the job's next input will appear.
    asks_outside = not called.issubset(_MERE_QUESTIONS + _MERE_PASTIMES)
    return {"wait": "poll", "seconds": seconds, "asks_outside": asks_outside}


def _innermost_loop(frame: Frame) -> ast.stmt | None:
    return next((node for node in reversed(syntax.enclosing(frame)) if isinstance(node, (ast.For, ast.While))), None)


def _spins(frame: Frame) -> bool:
    """Whether it is in a loop that does nothing but ask again."""
    if not isinstance(loop := _innermost_loop(frame), ast.While):
        return False
    asks = all(_called(node) in _MERE_QUESTIONS for node in ast.walk(loop.test) if isinstance(node, ast.Call))
    return asks and all(isinstance(statement, (ast.Pass, ast.Continue)) for statement in loop.body)


def _called(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else syntax.dotted(call.func) or ""


def _seconds(frame: Frame, call: ast.Call) -> float | None:
    value = None
    if call.args and isinstance(call.args[0], ast.Constant):
        value = call.args[0].value
    elif call.args and (name := syntax.dotted(call.args[0])):
        value = frame_locals.look_up(frame, name)
    return float(value) if issubclass(type(value), (int, float)) else None  # type: ignore[arg-type]


def _blockers(
    recorder: Recorder, stacks: dict[int, Frame], states: dict[int, Record]
) -> Iterator[tuple[int, int | None]]:
    """Each thread that waits for a lock or a thread, with the one that keeps it waiting."""
    held: dict[int, tuple[int, user_code.Site]] = {}
    taking: dict[int, list[locks.Claim]] = {}
    for ident in states:
        top = stacks[ident]
        taker = top.f_back if top.f_code.co_name == "__enter__" else top  # That of a Condition is Python.
        for frame in user_code.user_frames(top):
            for claim in locks.claims(frame):
                here = frame is taker and claim.line == frame.f_lineno and states[ident]["wait"] is None
                if here and locks.owner_of(claim.lock) != ident:
                    taking.setdefault(ident, []).append(claim)
                else:
                    held[id(claim.lock)] = ident, (frame.f_code.co_filename, claim.line)
    # Of `with a, b:`, a thread waits for the first that another is known to hold, and has those before it.
    wanted = {ident: next((c for c in claims if id(c.lock) in held), claims[-1]) for ident, claims in taking.items()}
    for ident, claims in taking.items():
        for claim in claims[: claims.index(wanted[ident])]:
            held[id(claim.lock)] = ident, (next(user_code.user_frames(stacks[ident])).f_code.co_filename, claim.line)
    for ident, claim in wanted.items():
        holder, since = held.get(id(claim.lock), (locks.owner_of(claim.lock), None))
        states[ident].update(wait="lock", lock=claim.name, held_since=recorder.site(since))
        yield ident, holder
    yield from ((ident, _joined(stacks[ident])) for ident, state in states.items() if state["wait"] == "join")


def _joined(top: Frame) -> int | None:
    frame: Frame | None = top
    while frame is not None and frame.f_code.co_name != "join":
        frame = frame.f_back
    if frame is not None:
        return getattr(frame_locals.look_up(frame, "self"), "ident", None)
    # The program has ended, and Python waits for every thread that is no daemon.
    return next((t.ident for t in threading.enumerate() if not t.daemon and t is not threading.main_thread()), None)
