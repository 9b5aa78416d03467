"""Finds containers that grow inside libraries, such as pyplot's list of figures, by comparing two scans."""

from __future__ import annotations

import functools
import itertools
import sys
import types
from collections.abc import Iterator
from time import thread_time
from typing import Any

from leaklab.capture import interrupts, sites
from leaklab.probes.heap import kinds
from leaklab.probes.heap.holders import Root

Path = tuple[str, ...]

_SECONDS = 0.15
_MOST_SUSPECTS = 12
_LEFT_OUT = ("leaklab", "sys", "builtins", "linecache", "threading", "importlib", "_frozen", "typing", "abc", "re")
_DULL = frozenset(
    {types.FunctionType, types.BuiltinFunctionType, types.ModuleType, str, int, float, bool, tuple, type(None)}
    | {property, staticmethod, classmethod, types.MethodDescriptorType, types.WrapperDescriptorType}
    | {types.GetSetDescriptorType, types.MemberDescriptorType, frozenset, bytes}
)


class LibraryContainers:
    def __init__(self) -> None:
        self._lengths: dict[int, int] | None = None  # By the hash of the path, to stay small.
        self._suspects: dict[Path, None] = {}

    def scan(self) -> None:
        lengths, grown = {}, []
        for path, length in _containers():
            lengths[hash(path)] = length
            if self._lengths is not None and length > self._lengths.get(hash(path), length):
                grown.append((length - self._lengths[hash(path)], path))
        self._lengths = lengths
        newest = dict.fromkeys(path for _, path in sorted(grown, reverse=True))
        self._suspects = dict.fromkeys(itertools.islice({**newest, **self._suspects}, _MOST_SUSPECTS))

    def roots(self) -> list[Root]:
        found = []
        for module, *names in self._suspects:
            value: Any = sys.modules.get(module)
            for name in names:
                value = _namespace(value).get(name)
            found.append(Root(".".join((module, *names)), value, "library"))
        return found


def _namespace(thing: Any) -> Any:
    if type(thing) is types.ModuleType or issubclass(type(thing), type):
        return vars(thing)
    try:
        found = object.__getattribute__(thing, "__dict__")
    except Exception as error:  # Any object at all may come by, proxies whose every attribute raises among them.
        interrupts.raise_if_the_programs(error)
        return {}
    return found if type(found) is dict else {}


def _containers() -> Iterator[tuple[Path, int]]:
    deadline, seen, users = thread_time() + _SECONDS, set(), sites.user_modules()
    # The latest imports first: TensorFlow's thousands of modules are the least likely, should time run out.
    modules = list(sys.modules.items())[::-1]
    modules.sort(key=lambda item: item[0].startswith(("tensorflow", "keras")))
    for name, module in modules:
        if type(module) is not types.ModuleType or name in users or name.partition(".")[0] in _LEFT_OUT:
            continue
        waiting: list[tuple[Path, Any]] = [((name,), module)]
        while waiting and thread_time() < deadline:
            path, thing = waiting.pop()
            for key, value in [item for item in list(_namespace(thing).items()) if type(item[1]) not in _DULL]:
                cls = type(value)
                if id(value) in seen or type(key) is not str or key.startswith("__"):
                    continue
                if issubclass(cls, type) and vars(value).get("__module__") != name:
                    continue
                seen.add(id(value))
                if issubclass(cls, kinds.CONTAINERS):
                    if length := kinds.length_of(value):
                        yield (*path, key), length
                elif cls is functools._lru_cache_wrapper:
                    yield (*path, key), value.cache_info().currsize
                elif len(path) < 3:
                    waiting.append(((*path, key), value))
