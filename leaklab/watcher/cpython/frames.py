"""The stacks of all threads, read without holding another thread's frames.

A frame that is held when its function returns keeps that function's variables alive, so a file
that Python would have closed stays open. Another thread's frames are therefore touched only inside
`at_once`, and handed out as copies.
"""

from __future__ import annotations

import operator
import sys
import threading
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, compress, repeat, takewhile
from types import FrameType
from typing import Any

from leaklab.system import switches
from leaklab.watcher.cpython.atomic import at_once, effect_of, result_of
from leaklab.watcher.cpython.frame_copy import Frame, FrameCopy
from leaklab.watcher.cpython.user_code import is_ours

_FACTS = operator.attrgetter("f_code", "f_lineno", "f_lasti", "f_globals")
_READS_OTHER_THREADS = not switches.is_free_threaded()  # Without a GIL, nothing holds them still.


def stacks(threads: Iterable[int] | None = None) -> dict[int, Frame]:
    """Return the innermost frame of each thread, or of these.

    For this thread it is the innermost that is not leaklab's.
    """
    if threads is None:
        threads = running_threads()
    wanted = list(threads)
    this_thread = threading.get_ident()
    found = _copies([thread for thread in wanted if thread != this_thread])
    if this_thread in wanted:
        for frame in outward(sys._getframe(1)):
            if not is_ours(frame.f_code.co_filename):
                found[this_thread] = frame
                break
    return found


def stack_of(thread: int) -> Frame | None:
    """Return the innermost frame of a thread, or None if it has ended."""
    return stacks([thread]).get(thread)


def running_threads() -> list[int]:
    """List the threads, with leaklab's own and those of `from_generator`, which `threading` omits."""
    if not _READS_OTHER_THREADS:
        return [threading.get_ident()]
    return at_once(chain.from_iterable(result_of(sys._current_frames)))


def main_thread_id() -> int:
    return threading.main_thread().ident or 0


def outward(frame: Frame | None) -> Iterator[Frame]:
    """Yield a frame and then its callers."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def instruction_of(frame: Frame) -> tuple[int, int]:
    """Identify the instruction that a frame is at, without keeping its code alive."""
    return id(frame.f_code), frame.f_lasti


def finding(copy: FrameCopy, found: list[FrameType]) -> Iterator[Any]:
    """Return an action for `at_once` that puts the real frame in `found`.

    It does so only if the same function still runs at that depth.
    """
    stack: list[FrameType] = []
    candidates: list[FrameType] = []
    top = map(operator.methodcaller("get", copy.thread), result_of(sys._current_frames))
    at_that_depth = slice(-copy.depth - 1, -copy.depth or None)
    frames_at_that_depth = chain.from_iterable(result_of(stack.__getitem__, at_that_depth))
    their_code = map(operator.attrgetter("f_code"), candidates)
    has_the_same_code = map(operator.is_, their_code, repeat(copy.f_code))
    return chain(
        effect_of(stack.extend, chain.from_iterable(_walks(top))),
        effect_of(candidates.extend, frames_at_that_depth),
        effect_of(found.extend, compress(candidates, has_the_same_code)),
        effect_of(stack.clear),
        effect_of(candidates.clear),
    )


def _copies(threads: list[int]) -> dict[int, Frame]:
    """Copy the stacks of other threads, and return the innermost frame of each."""
    if not (threads and _READS_OTHER_THREADS):
        return {}
    tops: dict[int, FrameType] = {}
    take_the_tops: Iterator[Any] = filter(None, map(tops.update, result_of(sys._current_frames)))
    walks = _walks(map(tops.get, threads))
    read_each_stack = map(list, map(map, repeat(_FACTS), walks))
    facts_of_each_stack = at_once(take_the_tops, read_each_stack, effect_of(tops.clear))

    found: dict[int, Frame] = {}
    for thread, facts in zip(threads, facts_of_each_stack):
        copy = None
        for depth, (code, line, instruction, names) in enumerate(reversed(facts)):
            copy = FrameCopy(code, line, instruction, names, copy, thread, depth)
        if copy is not None:
            found[thread] = copy
    return found


def _walks(tops: Iterator[FrameType | None]) -> Iterator[Iterator[FrameType]]:
    """Do as `map(outward, tops)`, in C alone."""
    starts = map(chain, map(repeat, tops, repeat(1)), repeat(repeat("f_back")))
    endless: Iterator[Any] = map(accumulate, starts, repeat(getattr))
    return map(takewhile, repeat(bool), endless)
