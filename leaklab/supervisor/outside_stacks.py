"""What py-spy adds to the view from outside: the line of each fast rise, and every thread's stack at a stall."""

from __future__ import annotations

import contextlib
import os
import re
import time
from dataclasses import replace

import psutil

from leaklab.model.site import Site
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.supervisor import interpreters, py_spy
from leaklab.supervisor.job_stacks import DumpedFrame
from leaklab.supervisor.py_spy import SpiedThread
from leaklab.watcher.core.sources import Sources
from leaklab.watcher.core.timed_writer import TimedWriter
from leaklab.watcher.cpython.user_code import USER_FILES
from leaklab.watcher.stalls import thread_states, waits

_STANDARD_LIBRARY = re.compile(r"/lib(64)?/python\d[\d.]*/")  # The job's need not be leaklab's.
_MOST_FRAMES = 8
_MOST_THREADS = 40
_MOST_WORKERS = 16

_LOOK_FROM = 32 * MB  # Of a rise. It is looked at again each time that it has doubled.
_WRITTEN_AGAIN_AT = 1.1  # Times the rise in its last record, so that the record reaches to the top.
_OVER_AFTER_SECONDS = 1.0  # Without a new top.
_SECONDS_TO_SEE_A_RISE = 0.02
_LOOKS_FOR_ANY_RISE = 40  # Each starts a process, so later ones are only for rises that near the highest.
_NEAR_THE_HIGHEST = 0.8
_LATER_LOOKS_APART_SECONDS = 10.0

_MISSING = (
    "With py-spy installed (`pip install py-spy`), leaklab gives the line of each spike from outside, "
    "and every thread's stack at a stall."
)
_REFUSED = (
    "py-spy could not read the process, so there are no lines or stacks. "
    "It needs a CPython that it knows, and the right to trace it: often root, or SYS_PTRACE in a container."
)


class OutsideStacks:
    def __init__(self, writer: TimedWriter) -> None:
        self._writer = writer
        self._sources = Sources(writer)
        self._program = py_spy.find()
        self._has_read = False
        self._still_workers: list[int] = []
        self._surge = records.Surge(0, 0.0, 0, 0)  # The rise that goes on. It gets its id with its line.
        self._followed = 0  # Its pid.
        self._rose_at = 0.0
        self._rise_at_the_last_look = 0
        self._written_rise = 0
        self._looks = 0
        self._looked_at = 0.0
        self._highest = 0
        if self._program is None:
            writer.note("py-spy", _MISSING)

    def follow(self, process: psutil.Process, rss: int) -> None:
        """Take a reading of the job's largest process, and look at its stack if memory rises fast."""
        now = self._writer.now()
        surge = self._surge
        if process.pid != self._followed or rss < surge.base or now - self._rose_at > _OVER_AFTER_SECONDS:
            self._followed = process.pid
            self._begin_anew(now, rss)
            return
        if rss < surge.top + MB:
            return
        surge.top = rss
        self._rose_at = now
        self._highest = max(self._highest, rss)
        rise = rss - surge.base
        if rise >= max(_LOOK_FROM, 2 * self._rise_at_the_last_look) and self._may_look(now, rss):
            self._rise_at_the_last_look = rise
            self._look_at_the_rise(process)
        elif surge.id and rise >= _WRITTEN_AGAIN_AT * self._written_rise:
            self._write_the_surge()

    def main_frames(self, process: psutil.Process) -> list[DumpedFrame]:
        """Return the frames of a Python's main thread, or none if they cannot be read."""
        if not _is_python(process):
            return []
        return [frame for thread in self._dump(process.pid)[:1] for frame in thread.frames]

    def at_a_stall(self, family: list[psutil.Process]) -> list[records.ThreadState]:
        """Return the threads of the first Python among the processes, and record those of the others as workers'."""
        pythons = [process for process in family if _is_python(process)][:_MOST_WORKERS]
        if not pythons:
            return []
        for worker in pythons[1:]:
            if threads := self._states(worker.pid):
                self._still_workers.append(worker.pid)
                self._writer.add(records.Still(threads, pid=worker.pid))
        return self._states(pythons[0].pid)

    def after_a_stall(self) -> None:
        while self._still_workers:
            self._writer.add(records.Still(pid=self._still_workers.pop()))

    def _begin_anew(self, now: float, rss: int) -> None:
        self._surge = records.Surge(0, round(now, 4), rss, rss)
        self._rose_at = now
        self._rise_at_the_last_look = 0

    def _may_look(self, now: float, rss: int) -> bool:
        if self._looks < _LOOKS_FOR_ANY_RISE:
            return True
        return rss > _NEAR_THE_HIGHEST * self._highest and now - self._looked_at > _LATER_LOOKS_APART_SECONDS

    def _look_at_the_rise(self, process: psutil.Process) -> None:
        if not _is_python(process):
            return
        self._looks += 1
        self._looked_at = self._writer.now()
        threads = [thread for thread in self._dump(process.pid) if _users_frames(thread)]
        was_still_rising = _is_rising(process)
        self._rose_at = self._writer.now()
        surge = self._surge
        if not threads or (surge.id and not was_still_rising):  # The program may be at its next line by now.
            return
        at_work = min(threads, key=lambda thread: (not thread.has_the_gil, _is_blocked(thread)))
        surge.id = surge.id or self._looks
        surge.stack = self._stack_of(at_work)
        surge.site = surge.stack[0]
        self._write_the_surge()

    def _write_the_surge(self) -> None:
        self._written_rise = self._surge.top - self._surge.base
        self._writer.add(replace(self._surge))

    def _dump(self, pid: int) -> list[SpiedThread]:
        if self._program is None:
            return []
        threads = py_spy.dump(self._program, pid)
        self._has_read = self._has_read or bool(threads)
        if not self._has_read and psutil.pid_exists(pid):
            self._writer.note("py-spy", _REFUSED)
        return threads

    def _states(self, pid: int) -> list[records.ThreadState]:
        states = []
        for index, thread in enumerate(self._dump(pid)):
            stack = self._stack_of(thread)
            if index and not stack:
                continue
            innermost = thread.frames[0]
            inside = f"{os.path.basename(innermost.file)}:{innermost.function}"
            name = thread.name or "a thread"
            if not index:
                name = "MainThread"
            is_a_task = any(_named(frame) in thread_states.LOOPS_OF_POOLS for frame in thread.frames)
            states.append(records.ThreadState(name, stack, inside, _wait_of(thread), main=not index, task=is_a_task))
        return states[:_MOST_THREADS]

    def _stack_of(self, thread: SpiedThread) -> list[Site]:
        sites = [self._sources.site((frame.file, frame.line)) for frame in _users_frames(thread)]
        return list(dict.fromkeys(sites))[:_MOST_FRAMES]  # A comprehension has a frame of its own on the same line.


def _is_rising(process: psutil.Process) -> bool:
    before = process.memory_info().rss
    time.sleep(_SECONDS_TO_SEE_A_RISE)
    return bool(process.memory_info().rss > before)


def _is_python(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error, OSError):
        return interpreters.is_python(process.exe())
    return False


def _named(frame: DumpedFrame) -> tuple[str, str]:
    return os.path.basename(frame.file), frame.function


def _is_the_users(frame: DumpedFrame) -> bool:
    return USER_FILES[frame.file] and not _STANDARD_LIBRARY.search(frame.file)


def _users_frames(thread: SpiedThread) -> list[DumpedFrame]:
    """Return them without those that a forked worker has from its parent."""
    found = []
    for frame in thread.frames:
        if _is_the_users(frame):
            found.append(frame)
        elif _named(frame) in thread_states.STARTS_OF_WORKERS:
            break
    return found


def _wait_of(thread: SpiedThread) -> records.Wait | None:
    """Return the wait of the library that the user's code has called."""
    outermost = None
    for frame in thread.frames:
        if _is_the_users(frame):
            break
        outermost = waits.wait_in_library(*_named(frame)) or outermost
    return outermost


def _is_blocked(thread: SpiedThread) -> bool:
    """Whether it waits for something other than TensorFlow, which allocates on its behalf."""
    return _wait_of(thread) not in (None, "function", "session", "iterator")
