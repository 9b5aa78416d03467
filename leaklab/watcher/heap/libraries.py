"""Finds containers that grow inside libraries, such as pyplot's list of figures, by reading their lengths twice."""

from __future__ import annotations

import functools
import itertools
import sys
import types
from collections.abc import Iterator
from time import thread_time
from typing import Any

from leaklab.watcher.cpython import interrupts, user_code
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.holders import Root

Path = tuple[str, ...]

_PAUSE_SECONDS = 0.15
_MOST_SUSPECTS = 12
_LEFT_OUT = ("leaklab", "sys", "builtins", "linecache", "threading", "importlib", "_frozen", "typing", "abc", "re")
_DULL = frozenset(
    {types.FunctionType, types.BuiltinFunctionType, types.ModuleType, str, int, float, bool, tuple, type(None)}
    | {property, staticmethod, classmethod, types.MethodDescriptorType, types.WrapperDescriptorType}
    | {types.GetSetDescriptorType, types.MemberDescriptorType, frozenset, bytes}
)


class LibraryContainers:
    def __init__(self) -> None:
        self._lengths: dict[Path, int] = {}
        self._suspects: dict[Path, None] = {}
        self._scan: _Scan | None = None

    def scan(self) -> bool:
        """Start a search for containers, or go on with one, for the time of one pause. True if it needs another."""
        deadline = thread_time() + _PAUSE_SECONDS
        scan = self._scan or _Scan()
        for path, length in scan.containers_until(deadline):
            self._lengths.setdefault(path, length)
        self._scan = scan if scan.is_unfinished() else None
        return scan.is_unfinished()

    def compare(self) -> None:
        """Suspect the containers that have grown since they were last read. It costs far less than a scan."""
        grown = []
        for path, before in self._lengths.items():
            length = self._lengths[path] = _length(_at(path)) or 0
            if length > before:
                grown.append((length - before, path))
        newest = dict.fromkeys(path for _, path in sorted(grown, reverse=True))
        self._suspects = dict.fromkeys(itertools.islice({**newest, **self._suspects}, _MOST_SUSPECTS))

    def roots(self) -> list[Root]:
        return [Root(".".join(path), _at(path), "library") for path in self._suspects]


def _at(path: Path) -> Any:
    module, *names = path
    value: Any = sys.modules.get(module)
    for name in names:
        value = _namespace(value).get(name)
    return value


def _length(thing: Any) -> int | None:
    """None for what is no container."""
    if issubclass(type(thing), object_types.CONTAINERS):
        return object_types.length_of(thing)
    if type(thing) is functools._lru_cache_wrapper:
        return thing.cache_info().currsize
    return None


def _namespace(thing: Any) -> Any:
    if type(thing) is types.ModuleType or issubclass(type(thing), type):
        return vars(thing)
    try:
        found = object.__getattribute__(thing, "__dict__")
    except Exception as error:  # Any object at all may come by, proxies whose every attribute raises among them.
        interrupts.raise_if_the_programs(error)
        return {}
    return found if type(found) is dict else {}


class _Scan:
    """One pass over the libraries. Between pauses it keeps only names and numbers, and so nothing of the program's."""

    def __init__(self) -> None:
        users = user_code.user_modules()
        names = [name for name in list(sys.modules) if name not in users and name.partition(".")[0] not in _LEFT_OUT]
        # They are taken from the end, so the latest imports come first and TensorFlow's last.
        names.sort(key=_is_tensorflows, reverse=True)
        self._waiting: list[Path] = [(name,) for name in names if type(sys.modules.get(name)) is types.ModuleType]
        self._seen: set[int] = set()

    def is_unfinished(self) -> bool:
        """TensorFlow's thousands of modules are the least likely, and get only what the first pause leaves."""
        return bool(self._waiting) and not _is_tensorflows(self._waiting[-1][0])

    def containers_until(self, deadline: float) -> Iterator[tuple[Path, int]]:
        is_first_pause = not self._seen
        while self.is_unfinished() or (is_first_pause and self._waiting):
            yield from self._containers_in(self._waiting.pop())
            if thread_time() >= deadline:
                return

    def _containers_in(self, path: Path) -> Iterator[tuple[Path, int]]:
        """Other objects that it meets wait for their turn."""
        for key, value in [item for item in list(_namespace(_at(path)).items()) if type(item[1]) not in _DULL]:
            cls = type(value)
            if id(value) in self._seen or type(key) is not str or key.startswith("__"):
                continue
            if issubclass(cls, type) and vars(value).get("__module__") != path[0]:
                continue
            self._seen.add(id(value))
            if (length := _length(value)) is not None:
                yield (*path, key), length
            elif len(path) < 3:
                self._waiting.append((*path, key))


def _is_tensorflows(module: str) -> bool:
    return module.startswith(("tensorflow", "keras"))
