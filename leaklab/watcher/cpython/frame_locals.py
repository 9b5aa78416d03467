"""Reads the local variables of running frames, and leaves the frames as they were.

Before Python 3.13, reading `f_locals` rewrites the dict that `locals()` gave the program, keeps
dropped values alive in it, and makes a debugger's hook write stale values back. So there the
frame's own slots are read.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import inspect
import operator
import sys
import weakref
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, compress, repeat, starmap
from types import CodeType, FrameType
from typing import Any

from leaklab.watcher.cpython import frames, versions
from leaklab.watcher.cpython.atomic import at_once, effect_of
from leaklab.watcher.cpython.frame_copy import Frame, FrameCopy

_WORD = ctypes.sizeof(ctypes.c_void_p)
_INNER_FRAME_OFFSET = 3 * _WORD  # Where a frame object has the address of the interpreter's frame.
_WORDS_BEFORE_THE_SLOTS = 9  # In the interpreter's frame.

are_read = True  # False while a session goes without them.


def locals_of(frame: Frame, only: Collection[str] | None = None) -> dict[str, Any]:
    """Return a function's variables, or only these. A module has none: its names are its globals.

    Variables that are None are left out. So are another thread's files, temporary folders and
    whatever else acts at its end: holding one would put that off.
    """
    code = frame.f_code
    if not (are_read and _is_a_function(code) and can_be_read()):
        return {}
    return _read(frame, [name for name in _slots(code) if only is None or name in only])


def look_up(frame: Frame, dotted: str) -> Any:
    """Return the value of `name.attribute` in a frame, or None.

    It runs no property or other code of the program.
    """
    name, *attributes = dotted.split(".")
    if _is_a_function(frame.f_code) and name in _slots(frame.f_code):
        value = locals_of(frame, [name]).get(name)
    else:
        value = frame.f_globals.get(name)
    for attribute in attributes:
        value = inspect.getattr_static(value, attribute, None)
    return value


@functools.lru_cache(maxsize=None)
def can_be_read() -> bool:
    """Whether this Python lays out its frames as expected."""
    if versions.F_LOCALS_IS_A_PROXY:
        return True
    has_longer_objects = hasattr(sys, "getobjects")  # A build for debugging.
    if sys.implementation.name != "cpython" or _WORD != 8 or has_longer_objects:
        return False
    return _finds_its_arguments(object(), object())


def _finds_its_arguments(first: object, second: object) -> bool:
    """Whether this call's slots hold its arguments. It compares addresses, and follows none."""
    found_first = next(_slot([sys._getframe()], 0, ctypes.c_size_t))
    found_second = next(_slot([sys._getframe()], 1, ctypes.c_size_t))
    return (found_first, found_second) == (id(first), id(second))


def _is_a_function(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_OPTIMIZED)


def _slots(code: CodeType) -> dict[str, int]:
    """Return each variable's place in a frame. Of two places, it is that of the cell."""
    cells = code.co_cellvars
    if versions.ARGUMENTS_SHARE_A_SLOT_WITH_THEIR_CELL:
        cells = tuple(name for name in cells if name not in code.co_varnames)
    names = (*code.co_varnames, *cells, *code.co_freevars)
    return {name: index for index, name in enumerate(names)}


def _read(frame: Frame, names: list[str]) -> dict[str, Any]:
    """Take hold of the frame, read these variables and let go of it, all at once."""
    code = frame.f_code
    slots = _slots(code)
    in_cells = {*code.co_cellvars, *code.co_freevars}
    held: list[FrameType] = []
    if isinstance(frame, FrameCopy):
        actions = [frames.finding(frame, held)]
    else:
        actions = [effect_of(held.append, frame)]
    for name in names:
        value = functools.partial(_value, held, name, slots[name], name in in_cells)
        wanted = value()
        if isinstance(frame, FrameCopy):
            acts_at_its_end = map(operator.or_, _has_del(value()), _has_finalizer(value()))
            wanted = compress(wanted, map(operator.not_, acts_at_its_end))
        actions.append(zip(repeat(name), wanted))
    try:
        pairs = at_once(*actions, effect_of(held.clear))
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
    """Return an action that yields a variable of the frame in `held`, if there is one and it is set."""
    if versions.F_LOCALS_IS_A_PROXY:
        return map(operator.methodcaller("get", name), map(operator.attrgetter("f_locals"), held))
    frame_if_set = compress(held, _slot(held, index, ctypes.c_size_t))
    contents = _slot(frame_if_set, index, ctypes.py_object)
    if is_cell:
        return chain.from_iterable(map(gc.get_referents, contents))
    return contents


def _slot(held: Iterable[FrameType], index: int, read_as: Any) -> Iterator[Any]:
    """Return an action that yields one slot of the frame in `held`, as the given ctypes type.

    One subscript finds the slot, reads it and takes a reference, so that no other thread can come
    between.
    """
    if versions.VARIABLES_ARE_IN_AN_INNER_FRAME:
        offset = _INNER_FRAME_OFFSET
        view = ctypes.POINTER(read_as)
        subscript = _WORDS_BEFORE_THE_SLOTS + index
    else:
        first_slot = FrameType.__basicsize__ - _WORD  # The object's last word.
        offset = first_slot + _WORD * index
        view = read_as * 1
        subscript = 0
    addresses = map(offset.__add__, map(id, held))
    return map(operator.itemgetter(subscript), map(view.from_address, addresses))
