"""Walks from the user's names to the containers below them, and sizes each."""

from __future__ import annotations

import collections
import contextlib
import types
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from leaklab.watcher.cpython import frame_locals, interrupts, user_code
from leaklab.watcher.cpython.user_code import Site
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.sizing import Sizer, Tally, shallow_size

_NAMED_MEMBERS = 12
_DEEPEST = 7
_MOST_HOLDERS = 6000
_ENTERED = ("instance", "model", "thread", "container", "closure", "generator")


@dataclass
class Root:
    path: str
    value: Any
    role: str | None = None  # thread, library, stray, notebook, or hidden: a local variable of some library.
    scope: Site | None = None  # The function whose local it is, or line 0 of the module whose global it is.
    times: float = 1  # How many of its like it stands for.


@dataclass
class Holder:
    path: str
    value: Any
    parent: Holder | None
    depth: int
    role: str | None
    scope: Site | None
    owner: Site | None = None
    site: Site | None = None
    length: int | None = None
    capacity: int | None = None
    tally: Tally = field(default_factory=Tally)


def survey(tiers: Iterable[list[Root]], sizer: Sizer) -> list[Holder]:
    """Breadth first, so that an object is charged to its shortest path, and to an earlier tier before a later one.

    Each holder's tally includes those of the holders below it.
    """
    holders: list[Holder] = []
    samples: list[tuple[Holder, float]] = []
    for roots in tiers:
        waiting: deque[Holder] = deque()
        for root in roots:
            if _claim(root.value, sizer):
                waiting.append(Holder(root.path, root.value, None, 0, root.role, root.scope))
                samples.append((waiting[-1], root.times))
        in_bulk = []
        while waiting:
            holder = waiting.popleft()
            holders.append(holder)
            room = len(holders) + len(waiting) < _MOST_HOLDERS and not sizer.out_of_time()
            try:
                below = _enter(holder, sizer, room)
            except object_types.ODDITIES as error:
                interrupts.raise_if_the_programs(error)
                below = None
            if below is None:
                in_bulk.append(holder)
            else:
                waiting += below
        # The longest first, should time run out.
        for holder in sorted(in_bulk, key=lambda holder: -(holder.length or 0)):
            holder.tally = sizer.measure(holder.value) if not sizer.ran_out else Tally(unmeasured=1)
    for holder in reversed(holders):
        if holder.parent is not None:
            holder.parent.tally.add(holder.tally)
    for holder, times in samples:
        holder.tally.add(dict(holder.tally), times - 1)
    return holders


def _claim(value: Any, sizer: Sizer) -> bool:
    if id(value) in sizer.seen or object_types.is_open_file(value):
        return False
    kind = sizer.kinds[type(value)]
    if kind == "opaque" and not (issubclass(type(value), type) and object_types.class_site(value)):
        return False
    if kind == "atom" and (type(value) not in (str, bytes, bytearray) or len(value) < 2000):
        return False
    sizer.seen.add(id(value))
    return True


def _enter(holder: Holder, sizer: Sizer, room: bool) -> list[Holder] | None:
    """The holders one hop further, or None if this one is to be sized as a whole."""
    value = holder.value
    cls = type(value)
    kind = sizer.kinds[cls]
    if kind == "container":
        holder.length = object_types.length_of(value)
        holder.capacity = deque.maxlen.__get__(value) if issubclass(cls, deque) else None
    elif kind == "memo":
        info = cls.cache_info(value)
        holder.length, holder.capacity, holder.role = info.currsize, info.maxsize, "memo"
        holder.site = _function_site(vars(value).get("__wrapped__"))
        if holder.site is None and holder.scope is not None:
            return []  # A library's cache that the user's module happens to import.
    is_class = issubclass(cls, type)
    if not room or holder.depth >= _DEEPEST or not (kind in _ENTERED or is_class):
        return None
    hops = _members(value) if kind == "container" else _attributes(value, kind)
    if hops is None:
        return None
    owner = object_types.class_site(value if is_class else cls) if kind != "container" and kind != "closure" else None
    if owner is not None and holder.role == "hidden":  # At last something that the user has a name for.
        holder.path, holder.role, holder.parent = cls.__name__, None, None
    holder.tally["bytes"] += 0 if is_class else shallow_size(value, kind)
    holder.tally[kind] += kind in object_types.NOTABLE
    if cls.__module__ == "queue" and type(limit := vars(value).get("maxsize")) is int and limit > 0:
        holder.capacity = limit
    if kind == "generator":
        owner = value.gi_code.co_filename, value.gi_code.co_firstlineno
    owner = owner or (_function_site(value) if kind == "closure" else holder.owner)
    return [
        Holder(holder.path + hop, inner, holder, holder.depth + 1, holder.role, holder.scope, owner)
        for hop, inner in hops
        if _claim(inner, sizer)
    ]


def _members(container: Any) -> list[tuple[str, Any]] | None:
    base: Any = object_types.container_base(container)
    if base is dict and dict.__len__(container) <= 4 * _NAMED_MEMBERS:
        items = list(dict.items(container))
        if all(type(key) in (str, int) and len(str(key)) <= 40 for key, _ in items):
            return [(f'["{key}"]' if type(key) is str else f"[{key}]", value) for key, value in items]
    if base in (list, tuple) and base.__len__(container) <= _NAMED_MEMBERS:
        return [(f"[{index}]", member) for index, member in enumerate(list(base.__iter__(container)))]
    return None


def _attributes(thing: Any, kind: str) -> list[tuple[str, Any]] | None:
    if kind == "closure":
        return list(_kept_by_function(thing)) if _function_site(thing) or "__wrapped__" in vars(thing) else []
    if kind == "generator":
        frame = thing.gi_frame if user_code.USER_FILES[thing.gi_code.co_filename] else None
        return [(f".<local>.{name}", value) for name, value in frame_locals.locals_of(frame).items()] if frame else None
    if issubclass(type(thing), type):
        return [(f".{name}", value) for name, value in list(vars(thing).items()) if not _is_special(name)]
    found: dict[str, Any] = {}
    for cls in type(thing).__mro__:
        for name, descriptor in list(vars(cls).items()) if "__slots__" in vars(cls) else ():
            if type(descriptor) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    found[name] = descriptor.__get__(thing)
        descriptor = vars(cls).get("__dict__")
        if type(descriptor) in (types.GetSetDescriptorType, types.MemberDescriptorType):
            found.update(descriptor.__get__(thing))  # type: ignore[union-attr]
    if not found or len(found) > 200:
        return None
    # Public names first: Keras keeps private lists of the same objects.
    named = sorted((item for item in found.items() if type(item[0]) is str), key=lambda item: item[0][:1] == "_")
    return [(f".{name}", value) for name, value in named]


def _is_special(name: str) -> bool:
    return name.startswith("__") and name not in ("__init__", "__call__")


def _kept_by_function(function: Any) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=False):
        with contextlib.suppress(ValueError):
            yield f".<closure>.{name}", cell.cell_contents
    names = reversed(code.co_varnames[: code.co_argcount])
    defaults = [*zip(names, reversed(function.__defaults__ or ()), strict=False)]
    for name, value in [*defaults, *(function.__kwdefaults__ or {}).items()]:
        yield f".<default>.{name}", value
    for name, value in list(vars(function).items()):
        yield f".{name}", value


def _function_site(function: Any) -> Site | None:
    if type(function) is not types.FunctionType or not user_code.USER_FILES[function.__code__.co_filename]:
        return None
    return function.__code__.co_filename, function.__code__.co_firstlineno


def type_name(holder: Holder) -> str:
    cls = type(holder.value)
    return "lru_cache" if holder.role == "memo" else "dict" if cls is collections.OrderedDict else cls.__name__
