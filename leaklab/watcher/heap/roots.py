"""Where a walk of the heap starts: the names in the user's modules, frames and notebook."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Iterator, Mapping
from types import GeneratorType
from typing import Any

from leaklab.recording.lines import Record
from leaklab.watcher.cpython import frames, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.holders import Root
from leaklab.watcher.heap.locals_to_hold import locals_to_hold

_NOTEBOOK_OUTPUTS = re.compile(r"_{1,3}|_\d+|_oh|Out")
_NOTEBOOK_INPUTS = re.compile(r"_i{1,3}|_i\d+|_ih|_dh|In|exit|quit|get_ipython")
_LIBRARY_FRAMES_READ = 6
_FEW_THREADS = 4  # Beyond this, threads matter as a crowd, and their locals are not named one by one.
_MOST_THREADS_READ = 12  # Of one crowd.


def tiers(
    stepping: int, given: Mapping[str, Any], started: Mapping[threading.Thread, Record], found: list[Root]
) -> Iterator[list[Root]]:
    """From the names that the user knows best to those that they know least."""
    stacks = frames.stacks()
    ours = [stacks.pop(key) for key in dict.fromkeys((stepping, threading.main_thread().ident or 0)) if key in stacks]
    named = [*_globals(), *(root for top in ours for root in _locals(top))]
    yield [root for root in named if root.role is None] + list(_given(given))
    yield [root for root in named if root.role] + list(_stored_errors())
    yield [root for top in ours for root in _hidden(top)]
    others = [top for top in stacks.values() if any(user_code.user_frames(top))]
    yield [root for top in others for root in _locals(top)] if len(others) <= _FEW_THREADS else []
    yield list(_threads(stacks, started))
    yield found


def _globals() -> Iterator[Root]:
    shell: Any = user_code.notebook_shell()
    spaces = [(name, vars(module)) for name, module in user_code.user_modules().items()]
    if shell is not None and not any(space is shell.user_ns for _, space in spaces):
        spaces.insert(0, ("__main__", shell.user_ns))
    found = []
    for module, space in spaces:
        prefix = "" if module == "__main__" else f"{module}."
        scope = (space["__file__"], 0) if isinstance(space.get("__file__"), str) else None
        for name, value in list(space.items()):
            if shell is not None and not prefix and _NOTEBOOK_OUTPUTS.fullmatch(name):
                found.append(Root(name, value, "notebook"))
            elif object_types.is_open_file(value):
                continue
            elif not name.startswith("__") and not (shell is not None and _NOTEBOOK_INPUTS.fullmatch(name)):
                found.append(Root(prefix + name, value, None, scope))
    yield from sorted(found, key=lambda root: root.role is not None and root.path != "Out")


def _given(given: Mapping[str, Any]) -> Iterator[Root]:
    """A generator that takes the steps is a loop like any other, and its locals have names."""
    for name, value in given.items():
        frame = value.gi_frame if type(value) is GeneratorType else None
        yield from _locals(frame) if frame else ()
        yield Root(name, value)


def _stored_errors() -> Iterator[Root]:
    for name in ("last_traceback", "last_value", "last_exc"):
        if vars(sys).get(name) is not None:
            yield Root(f"sys.{name}", vars(sys)[name], "notebook")


def _locals(top: Frame) -> Iterator[Root]:
    for frame in reversed(list(user_code.user_frames(top))):
        scope = (frame.f_code.co_filename, frame.f_code.co_firstlineno)
        for name, value in locals_to_hold(frame).items():
            if not name.startswith("."):
                yield Root(type(value).__name__ if name == "self" else name, value, None, scope)


def _hidden(top: Frame) -> Iterator[Root]:
    """The locals of the library that the user called, which is where a Keras callback lives during `fit`."""
    called: list[Frame] = []
    frame: Frame | None = top
    while frame is not None and not user_code.USER_FILES[frame.f_code.co_filename]:
        if not frame.f_code.co_filename.startswith(user_code.PACKAGE_FOLDER):
            called.append(frame)
        frame = frame.f_back
    for inner in called[-_LIBRARY_FRAMES_READ:] if frame is not None else ():
        for name, value in locals_to_hold(inner).items():
            yield Root(f"{inner.f_code.co_name}().{name}", value, "hidden")


def _threads(stacks: dict[int, Frame], started: Mapping[threading.Thread, Record]) -> Iterator[Root]:
    """All the threads that one line started count as one holder."""
    by_group: dict[int, list[Frame]] = {}
    for thread, record in list(started.items()):
        if thread.ident in stacks and thread.is_alive():
            by_group.setdefault(record["group"], []).append(stacks[thread.ident])
    for group, tops in by_group.items():
        read = tops[:: len(tops) // _MOST_THREADS_READ + 1]
        values = [[value for frame in frames.outward(top) for value in locals_to_hold(frame).values()] for top in read]
        yield Root(f"threads {group}", values, "thread", times=len(tops) / len(read))
