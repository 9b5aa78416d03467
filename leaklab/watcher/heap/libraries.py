"""Finds containers that grow inside libraries, such as pyplot's list of figures, by reading their lengths twice."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Iterator
from time import thread_time
from typing import Any, Tuple

from leaklab.model.site import Site
from leaklab.watcher.cpython import installed, interrupts, user_code
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.holders import Root

_Path = Tuple[str, ...]  # The name of a module, and then those of attributes.

_PAUSE_SECONDS = 0.15  # Of processor time, during which the program is held up.
_MOST_SUSPECTS = 12  # Each is a root of every later census.
_LONGEST_SEARCHED_PATH = 3  # As in `module.Class.attribute`.
# Packages whose containers grow in any program, or by leaklab's own doing.
_LEFT_OUT = ("leaklab", "sys", "builtins", "linecache", "threading", "importlib", "_frozen", "typing", "abc", "re")
# Objects of these types neither grow nor lead to a container that does.
_SKIPPED_TYPES = frozenset(
    {types.FunctionType, types.BuiltinFunctionType, types.ModuleType, str, int, float, bool, tuple, type(None)}
    | {property, staticmethod, classmethod, types.MethodDescriptorType, types.WrapperDescriptorType}
    | {types.GetSetDescriptorType, types.MemberDescriptorType, frozenset, bytes}
)


class LibraryContainers:
    """Knows the lengths of the containers that libraries have names for, and which of them have grown."""

    def __init__(self) -> None:
        self._lengths: dict[_Path, int] = {}
        self._suspects: list[_Path] = []  # Those that grew last come first.
        self._scan: _Scan | None = None
        self.were_scanned = False

    def scan(self) -> bool:
        """Start a search for containers, or go on with one, for the time of one pause.

        True if it needs another.
        """
        deadline = thread_time() + _PAUSE_SECONDS
        scan = self._scan or _Scan()
        for path, length in scan.containers_until(deadline):
            self._lengths.setdefault(path, length)
        if scan.is_unfinished():
            self._scan = scan
            return True
        self._scan = None
        self.were_scanned = True
        return False

    def compare(self) -> None:
        """Suspect the containers that have grown since they were last read.

        It costs far less than a scan.
        """
        grown = []
        for path, before in self._lengths.items():
            length = _length(_at(path)) or 0
            self._lengths[path] = length
            if length > before:
                grown.append((length - before, path))
        fastest_first = [path for _, path in sorted(grown, reverse=True)]
        distinct = dict.fromkeys(fastest_first + self._suspects)
        self._suspects = list(distinct)[:_MOST_SUSPECTS]

    def roots(self) -> list[Root]:
        """Return the suspects, for a census to start from."""
        return [Root(".".join(path), _at(path), "library", library=_home_of(path)) for path in self._suspects]


def _home_of(path: _Path) -> Site | None:
    """Return the file of the class that has a container as an attribute, or else that of its module."""
    file = installed.file_of_a_library(vars(type(_at(path[:-1]))).get("__module__"))
    file = file or installed.file_of_a_library(path[0])
    if file is None:
        return None
    return Site(file, 0)


def _at(path: _Path) -> Any:
    """Return the object at a path, or None if there is none any more."""
    module, *names = path
    value: Any = sys.modules.get(module)
    for name in names:
        value = _namespace(value).get(name)
    return value


def _length(thing: Any) -> int | None:
    """Return the length of a container or of an `lru_cache`. None for anything else."""
    if issubclass(type(thing), object_types.CONTAINERS):
        return object_types.length_of(thing)
    if type(thing) is functools._lru_cache_wrapper:
        return int(thing.cache_info().currsize)
    return None


def _namespace(thing: Any) -> Any:
    """Return an object's attributes by name, without asking its `__getattr__`."""
    if type(thing) is types.ModuleType or issubclass(type(thing), type):
        return vars(thing)
    try:
        found = object.__getattribute__(thing, "__dict__")
    except Exception as error:
        # Any object at all may come by, proxies whose every attribute raises among them.
        interrupts.raise_if_the_programs(error)
        return {}
    if type(found) is not dict:
        return {}
    return found


class _Scan:
    """One pass over the libraries.

    Between pauses it keeps only names and numbers, and so nothing of the program's.
    """

    def __init__(self) -> None:
        users = user_code.user_modules()
        names = [name for name in list(sys.modules) if name not in users and _is_searched(name)]
        # They are taken from the end, so the latest imports come first and TensorFlow's last.
        names.sort(key=_is_tensorflows, reverse=True)
        self._waiting: list[_Path] = [(name,) for name in names]
        self._seen: set[int] = set()

    def is_unfinished(self) -> bool:
        """Whether another pause is needed.

        TensorFlow's thousands of modules are the least likely, and get only what the first pause
        leaves.
        """
        return bool(self._waiting) and not _is_tensorflows(self._waiting[-1][0])

    def containers_until(self, deadline: float) -> Iterator[tuple[_Path, int]]:
        """Yield the path and the length of each container that is found before the deadline."""
        is_first_pause = not self._seen
        while self.is_unfinished() or (is_first_pause and self._waiting):
            yield from self._containers_in(self._waiting.pop())
            if thread_time() >= deadline:
                return

    def _containers_in(self, path: _Path) -> Iterator[tuple[_Path, int]]:
        """Yield the containers among one object's attributes.

        The other attributes wait for their turn.
        """
        attributes = list(_namespace(_at(path)).items())
        attributes = [(key, value) for key, value in attributes if type(value) not in _SKIPPED_TYPES]
        for key, value in attributes:
            if id(value) in self._seen or type(key) is not str or key.startswith("__"):
                continue
            if issubclass(type(value), type) and vars(value).get("__module__") != path[0]:
                continue  # A class is searched under the module that defines it.
            self._seen.add(id(value))
            length = _length(value)
            if length is not None:
                yield (*path, key), length
            elif len(path) < _LONGEST_SEARCHED_PATH:
                self._waiting.append((*path, key))


def _is_searched(module: str) -> bool:
    package = module.partition(".")[0]
    return package not in _LEFT_OUT and type(sys.modules.get(module)) is types.ModuleType


def _is_tensorflows(module: str) -> bool:
    return module.startswith(("tensorflow", "keras"))
