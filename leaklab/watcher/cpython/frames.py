"""The stacks of all threads, read without holding another thread's frames.

A frame that is held when its function returns keeps that function's variables alive, so a file that Python would have
closed stays open. Another thread's frames are therefore touched only inside `at_once`, and handed out as copies.
"""

from __future__ import annotations

import operator
import sys
import threading
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, compress, repeat, takewhile
from types import CodeType, FrameType
from typing import Any, NamedTuple, Union

from leaklab.system import switches
from leaklab.watcher.cpython.atomic import at_once, effect_of, result_of
from leaklab.watcher.cpython.user_code import is_ours

_FACTS = operator.attrgetter("f_code", "f_lineno", "f_lasti", "f_globals")
_READS_OTHER_THREADS = not switches.is_free_threaded()  # Without a GIL, nothing holds them still.


class FrameCopy(NamedTuple):
    """Where a frame of another thread stood."""

    f_code: CodeType
    f_lineno: int
    f_lasti: int
    f_globals: dict[str, Any]
    f_back: FrameCopy | None
    thread: int
    depth: int  # The number of frames below it.


Frame = Union[FrameType, FrameCopy]


def stacks(threads: Iterable[int] | None = None) -> dict[int, Frame]:
    """The innermost frame of each thread, or of these. For this thread it is the innermost that is not leaklab's."""
    this = threading.get_ident()
    wanted = running_threads() if threads is None else list(threads)
    found = _copies([thread for thread in wanted if thread != this])
    own = next((frame for frame in outward(sys._getframe(1)) if not is_ours(frame.f_code.co_filename)), None)
    if own is not None and this in wanted:
        found[this] = own
    return found


def stack_of(thread: int) -> Frame | None:
    return stacks([thread]).get(thread)


def running_threads() -> list[int]:
    """With those of `from_generator` and leaklab's own, which `threading` does not list."""
    if not _READS_OTHER_THREADS:
        return [threading.get_ident()]
    return at_once(chain.from_iterable(result_of(sys._current_frames)))


def outward(frame: Frame | None) -> Iterator[Frame]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def finding(copy: FrameCopy, found: list[FrameType]) -> Iterator[Any]:
    """A step for `at_once` that puts the real frame in `found`, if its function still runs at that depth."""
    stack: list[FrameType] = []
    top = map(operator.methodcaller("get", copy.thread), result_of(sys._current_frames))
    at_that_depth = slice(-copy.depth - 1, -copy.depth or None)
    candidates: list[FrameType] = []
    same_code = map(operator.is_, map(operator.attrgetter("f_code"), candidates), repeat(copy.f_code))
    return chain(
        effect_of(stack.extend, chain.from_iterable(_walks(top))),
        effect_of(candidates.extend, chain.from_iterable(result_of(stack.__getitem__, at_that_depth))),
        effect_of(found.extend, compress(candidates, same_code)),
        effect_of(stack.clear),
        effect_of(candidates.clear),
    )


def _copies(threads: list[int]) -> dict[int, Frame]:
    if not (threads and _READS_OTHER_THREADS):
        return {}
    tops: dict[int, FrameType] = {}
    facts_of_each_stack = at_once(
        filter(None, map(tops.update, result_of(sys._current_frames))),
        map(list, map(map, repeat(_FACTS), _walks(map(tops.get, threads)))),
        effect_of(tops.clear),
    )
    found: dict[int, Frame] = {}
    for thread, facts in zip(threads, facts_of_each_stack, strict=True):
        copy = None
        for depth, (code, line, instruction, names) in enumerate(reversed(facts)):
            copy = found[thread] = FrameCopy(code, line, instruction, names, copy, thread, depth)
    return found


def _walks(tops: Iterator[FrameType | None]) -> Iterator[Iterator[FrameType]]:
    """`map(outward, tops)`, in C alone."""
    starts = map(chain, map(repeat, tops, repeat(1)), repeat(repeat("f_back")))
    endless: Iterator[Any] = map(accumulate, starts, repeat(getattr))
    return map(takewhile, repeat(bool), endless)
