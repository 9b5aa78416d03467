"""Describes what each thread that runs the user's code is doing."""

from __future__ import annotations

import inspect
import os
import threading
from types import CodeType

from leaklab.recording.records import ThreadState
from leaklab.recording.wait_graph import follow_waits
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frames, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.probes.thread_failures import files_named_in, may_feed
from leaklab.watcher.stalls import blockers, waits

# These keep the record of a stall small.
_MOST_THREADS = 40
_MOST_FRAMES = 8
_FRAMES_WITH_FILES = 2  # The innermost, whose variables may name the file that is being read.

# By file and function.
STARTS_OF_WORKERS = (("process.py", "_bootstrap"),)
LOOPS_OF_POOLS = (("pool.py", "worker"), ("thread.py", "_worker"), ("process.py", "_process_worker"))


def thread_states(recorder: Recorder, stepping: int) -> dict[int, ThreadState]:
    """Return the state of each thread that runs the user's code, by ident. The one that steps is first."""
    all_stacks = frames.stacks()  # With the threads of `from_generator`, which `threading` does not list.
    main = frames.main_thread_id()
    if stepping not in all_stacks:
        stepping = main
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    stacks = _stacks_worth_showing(all_stacks, stepping, main)
    states = {thread: _state(recorder, top, names.get(thread)) for thread, top in stacks.items()}
    if not states:
        return {}
    _note_who_blocks_whom(recorder, stacks, states)
    holding_up, _ = follow_waits(list(states.values()), 0)
    for index, (thread, state) in enumerate(states.items()):
        state.stepping = thread == stepping
        state.main = thread == main
        state.holds_up = index in holding_up
    return states


def own_frames(top: Frame) -> list[Frame]:
    """Return the user's frames, innermost first. Those that a forked worker has from its parent are left out."""
    inherited: list[Frame] = []
    for frame in frames.outward(top):
        if _is_in(frame, STARTS_OF_WORKERS):
            inherited = list(user_code.user_frames(frame))
            break
    found = list(user_code.user_frames(top))
    return found[: len(found) - len(inherited)]


def _runs_a_task(users_frames: list[Frame]) -> bool:
    """Whether a pool has called the user's code, so that someone may wait for what that returns."""
    return bool(users_frames) and any(_is_in(frame, LOOPS_OF_POOLS) for frame in frames.outward(users_frames[-1]))


def _is_in(frame: Frame, functions: tuple[tuple[str, str], ...]) -> bool:
    file = frame.f_code.co_filename
    return (os.path.basename(file), frame.f_code.co_name) in functions and not user_code.USER_FILES[file]


def _stacks_worth_showing(stacks: dict[int, Frame], stepping: int, main: int) -> dict[int, Frame]:
    """Return those of the thread that steps, the main one, and the others with a frame of the user's."""
    threads = [thread for thread in stacks if thread in (main, stepping) or any(user_code.user_frames(stacks[thread]))]
    threads.sort(key=lambda thread: (thread != stepping, thread != main, thread))
    return {thread: stacks[thread] for thread in threads[:_MOST_THREADS]}


def _state(recorder: Recorder, top: Frame, name: str | None) -> ThreadState:
    users_frames = own_frames(top)
    waiting = waits.wait_of(top)
    state = ThreadState(
        name=name or "a TensorFlow thread",
        stack=[recorder.site(user_code.site_of(frame)) for frame in users_frames[:_MOST_FRAMES]],
        inside=f"{os.path.basename(top.f_code.co_filename)}:{top.f_code.co_name}",
        wait=waiting.wait,
        seconds=waiting.seconds,
        asks_outside=waiting.asks_outside,
        feeds=any(_hands_over(frame.f_code) for frame in users_frames),
        task=_runs_a_task(users_frames),
    )
    for frame in users_frames[:_FRAMES_WITH_FILES]:
        state.files += files_named_in(frame)
    return state


def _hands_over(code: CodeType) -> bool:
    """Whether a function yields or sends something that another thread could be waiting for."""
    return may_feed(code) or bool(code.co_flags & inspect.CO_GENERATOR)


def _note_who_blocks_whom(recorder: Recorder, stacks: dict[int, Frame], states: dict[int, ThreadState]) -> None:
    """Fill in the waits for locks, and `blocked_by` for those and for joins."""
    index_of: dict[int | None, int] = {thread: index for index, thread in enumerate(states)}
    unexplained = {thread for thread, state in states.items() if state.wait is None}
    for thread, wait in blockers.lock_waits(stacks, unexplained).items():
        state = states[thread]
        state.wait = "lock"
        state.lock = wait.name
        state.held_since = recorder.site(wait.held_since)
        state.blocked_by = index_of.get(wait.holder)
    for thread, state in states.items():
        if state.wait == "join":
            state.blocked_by = index_of.get(blockers.joined_thread(stacks[thread]))
