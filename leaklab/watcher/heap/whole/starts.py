"""Where the walk of the whole heap starts: the user's names, every module, and every running function of a library."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from leaklab.model.site import Site
from leaklab.watcher.cpython import frames, installed, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.heap.holders import Root
from leaklab.watcher.heap.locals_to_hold import locals_to_hold

NAME = "name"  # One of the user's variables.
MODULE = "module"  # The globals of a library's module.
CALL = "call"  # The locals of a library's function that is running.

_GROW_BY_OUR_DOING = ("leaklab", "linecache", "tracemalloc")
_MOST_THREADS = 64  # The oldest. Each frame that is read waits for a turn with the GIL.
_NAMESPACE = vars(ModuleType)["__dict__"]


class Start(NamedTuple):
    """A root, by a name under which it can be found again later."""

    sort: str
    name: str


class Starts:
    """The roots at one moment. It holds some of them, so it must not outlast a pause."""

    def __init__(self, users_names: Callable[[], list[Root]]) -> None:
        self._list_names = users_names
        self._names: dict[str, Root] | None = None
        self._calls: dict[str, Frame] | None = None

    def all(self) -> list[Start]:
        """List them from the best known to the least. A module stands before those that import it."""
        return [
            *(Start(NAME, name) for name in self._users_names()),
            *(Start(MODULE, name) for name, _ in library_namespaces()),
            *(Start(CALL, name) for name in self._running_calls()),
        ]

    def root(self, start: Start) -> Root | None:
        """Return a root if it is still there. That of a module or a call has a dict of its variables."""
        if start.sort == NAME:
            return self._users_names().get(start.name)
        if start.sort == MODULE:
            file = installed.file_of_a_library(start.name)
            return Root(start.name, namespace_of(sys.modules.get(start.name)), "library", library=site_in(file))
        frame = self._running_calls().get(start.name)
        if frame is None:
            return None
        root = Root(start.name, locals_to_hold(frame), "library")
        if installed.is_a_librarys(frame.f_code.co_filename):
            root.library = site_in(frame.f_code.co_filename, frame.f_code.co_firstlineno)
        return root

    def _users_names(self) -> dict[str, Root]:
        if self._names is None:
            self._names = {}
            for root in self._list_names():
                self._names.setdefault(root.path, root)
        return self._names

    def _running_calls(self) -> dict[str, Frame]:
        if self._calls is None:
            self._calls = dict(_library_frames())
        return self._calls


def site_in(file: str | None, line: int = 0) -> Site | None:
    if file is None:
        return None
    return Site(file, line)


def namespace_of(module: Any) -> dict[str, Any]:
    """Return a module's globals, without waking a lazy one. Anything else in `sys.modules` has none."""
    if not issubclass(type(module), ModuleType):
        return {}
    return _NAMESPACE.__get__(module) or {}


def library_namespaces() -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and the globals of each module that is neither the user's nor leaklab's."""
    users = user_code.user_modules()
    for name, module in list(sys.modules.items()):
        if type(name) is str and name not in users and name.partition(".")[0] not in _GROW_BY_OUR_DOING:
            yield name, namespace_of(module)


def _library_frames() -> Iterator[tuple[str, Frame]]:
    """Yield the frames of libraries on all threads, under names such as `toolkit.upload()`."""
    for top in frames.stacks(frames.running_threads()[-_MOST_THREADS:]).values():
        for frame in frames.outward(top):
            code = frame.f_code
            module = frame.f_globals.get("__name__")
            is_a_librarys = not (user_code.USER_FILES[code.co_filename] or user_code.is_ours(code.co_filename))
            if is_a_librarys and type(module) is str:
                yield f"{module}.{code.co_name}()", frame
