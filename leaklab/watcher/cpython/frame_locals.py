"""Reads the local variables of running frames, and leaves no trace on them.

Before Python 3.13, reading `f_locals` rewrites the dict that `locals()` gave the program, keeps dropped values alive
in it, and makes a tracer write stale values back. So there the frame's own slots are read.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import inspect
import operator
import sys
import weakref
from collections.abc import Collection, Iterator
from itertools import chain, compress, repeat, starmap
from types import CodeType, FrameType
from typing import Any

from leaklab.watcher.cpython import frames
from leaklab.watcher.cpython.atomic import at_once, effect_of
from leaklab.watcher.cpython.frames import Frame, FrameCopy

_WORD = ctypes.sizeof(ctypes.c_void_p)
_HAS_PROXY = sys.version_info >= (3, 13)

are_read = True  # False while a session goes without them.


def locals_of(frame: Frame, only: Collection[str] | None = None) -> dict[str, Any]:
    """Empty for a module, whose names are its globals. Variables that are None are left out.

    So are another thread's files, temporary folders and whatever else acts at its end: holding one would put that off.
    """
    code = frame.f_code
    if not (are_read and code.co_flags & inspect.CO_OPTIMIZED and can_be_read()):
        return {}
    return _read(frame, [name for name in _slots(code) if only is None or name in only])


def look_up(frame: Frame, dotted: str) -> Any:
    """The value of `name.attribute` in a frame, or None. It runs no property or other code of the program."""
    first, *attributes = dotted.split(".")
    is_local = frame.f_code.co_flags & inspect.CO_OPTIMIZED and first in _slots(frame.f_code)
    value = locals_of(frame, [first]).get(first) if is_local else frame.f_globals.get(first)
    for attribute in attributes:
        value = inspect.getattr_static(value, attribute, None)
    return value


@functools.cache
def can_be_read() -> bool:
    if _HAS_PROXY:
        return True
    is_usual_build = sys.implementation.name == "cpython" and _WORD == 8 and not hasattr(sys, "getobjects")
    return is_usual_build and _finds_its_arguments(object(), object())


def _finds_its_arguments(first: object, second: object) -> bool:
    """It compares addresses, and takes none for an object."""
    found_first = next(_slot([sys._getframe()], 0, ctypes.c_size_t))
    found_second = next(_slot([sys._getframe()], 1, ctypes.c_size_t))
    return (found_first, found_second) == (id(first), id(second))


def _slots(code: CodeType) -> dict[str, int]:
    """Each variable's place in a frame. Python 3.10 gives an argument that a closure uses a second one."""
    cells = code.co_cellvars
    if sys.version_info >= (3, 11):
        cells = tuple(name for name in cells if name not in code.co_varnames)
    return {name: index for index, name in enumerate((*code.co_varnames, *cells, *code.co_freevars))}


def _read(frame: Frame, names: list[str]) -> dict[str, Any]:
    code = frame.f_code
    slots, in_cells = _slots(code), {*code.co_cellvars, *code.co_freevars}
    held: list[FrameType] = []
    steps = [frames.finding(frame, held) if isinstance(frame, FrameCopy) else effect_of(held.append, frame)]
    for name in names:
        value = functools.partial(_value, held, name, slots[name], name in in_cells)
        wanted = value()
        if isinstance(frame, FrameCopy):
            acts_at_its_end = map(operator.or_, _has_del(value()), _has_finalizer(value()))
            wanted = compress(wanted, map(operator.not_, acts_at_its_end))
        steps.append(zip(repeat(name), wanted))
    try:
        pairs = at_once(*steps, effect_of(held.clear))
    finally:
        held.clear()
    return {name: value for name, value in pairs if value is not None}


def _has_del(values: Iterator[Any]) -> Iterator[bool]:
    return map(hasattr, map(type, values), repeat("__del__"))


def _has_finalizer(values: Iterator[Any]) -> Iterator[bool]:
    """Whether `weakref.finalize` waits for each. All that a weak reference holds is its callback."""
    callbacks = starmap(gc.get_referents, map(weakref.getweakrefs, values))
    their_types: Iterator[Any] = map(map, repeat(type), callbacks)
    return map(operator.contains, their_types, repeat(weakref.finalize))


def _value(held: list[FrameType], name: str, index: int, is_cell: bool) -> Iterator[Any]:
    """A step that yields the variable of the frame in `held`, if there is a frame and the variable is set."""
    if _HAS_PROXY:
        return map(operator.methodcaller("get", name), map(operator.attrgetter("f_locals"), held))
    frame_if_set = compress(held, _slot(held, index, ctypes.c_size_t))
    contents = _slot(frame_if_set, index, ctypes.py_object)
    return chain.from_iterable(map(gc.get_referents, contents)) if is_cell else contents


def _slot(held: Any, index: int, read_as: Any) -> Iterator[Any]:
    """One subscript finds a slot, reads it and takes a reference, so that no other thread can come between."""
    if sys.version_info >= (3, 11):  # The object points to the interpreter's frame, which has nine words of its own.
        offset, view, index = 3 * _WORD, ctypes.POINTER(read_as), 9 + index
    else:  # The slots begin at the object's last word.
        offset, view, index = FrameType.__basicsize__ - _WORD * (1 - index), read_as * 1, 0
    return map(operator.itemgetter(index), map(view.from_address, map(offset.__add__, map(id, held))))
