"""Walks all that one root leads to, and charges each object to its shortest path.

It holds an object only until its turn has come, and remembers numbers alone. An object with a single reference can be
reached only once, so only the shared ones are marked as seen. That is what keeps the memory of a walk small.
"""

from __future__ import annotations

import gc
import inspect
import itertools
import sys
import types
from array import array
from collections import deque
from time import thread_time
from typing import Any

from leaklab.watcher.cpython import interrupts
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.sizing import Sizer, shallow_size
from leaklab.watcher.tensorflow import object_kinds as kinds
from leaklab.watcher.tensorflow import objects

# What an object that keeps memory in C is taken to weigh. It only decides which holders are followed.
HANDLE_BYTES = 20_000

LONGEST_WALKED = 4096  # Members. Of a longer container an even sample stands for all.
_SAMPLE = 1024
# Below a root with this many objects lies data, for which far smaller samples do.
_MANY_OBJECTS = 100_000
_SAMPLE_OF_DATA = 16
_MOST_OBJECTS = 500_000  # Of one root.
_VISITS_BETWEEN_CLOCK_READINGS = 1024
_LONG_TEXT = 1000  # Bytes. A shorter text that is shared is charged to nobody.
_FUNCTION_BYTES = 150
_OVERHEAD = 16  # The collector's header, or the allocator's rounding.

# How the objects of a type are treated.
_SKIP, _SMALL, _PLAIN, _FUNCTION, _CONTAINER, _CLASS, _SIZED, _HANDLE, _STREAM = range(9)

_SMALL_TYPES = (str, bytes, int, float)
_SKIPPED_TYPES = (
    *(type(None), bool, types.CodeType, types.ModuleType, types.GetSetDescriptorType, types.MemberDescriptorType),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, inspect.Signature, inspect.Parameter),
)
_COMMON_CONTAINERS = frozenset(map(id, (dict, list, tuple)))
_QUALIFIED_NAME = vars(type)["__qualname__"]


class Tree:
    """The objects below one root, each after its parent. Each array has one entry for each."""

    def __init__(self, root: Any) -> None:
        self.addresses = array("Q", [id(root)])
        self.parents = array("l", [0])
        self.sizes = array("d")  # Its own bytes, times the objects that it stands for.
        self.is_cut = False  # Time or room ran out before the end.

    def totals(self) -> array[float]:
        """Return the bytes of each object together with all that lie below it."""
        totals = self.sizes[:]
        parents = self.parents
        for index in range(len(totals) - 1, 0, -1):
            totals[parents[index]] += totals[index]
        return totals


class Walker:
    """Makes the trees of one pause. `seen` has the addresses of the shared objects that earlier trees have."""

    def __init__(self, seen: set[int], deadline: float) -> None:
        self._seen = seen
        self._deadline = deadline
        self._sizer = Sizer(deadline - thread_time())
        self._ways = {id(cls): _SKIP for cls in _SKIPPED_TYPES}  # By address: a metaclass may refuse to hash.
        self._ways.update({id(cls): _SMALL for cls in _SMALL_TYPES})
        self._ways[id(types.FunctionType)] = _FUNCTION
        self._known_types: list[type] = []  # So that no address in `_ways` goes to another type.

    def tree_of(self, root: Any) -> Tree:
        """Walk breadth first. The inner loop runs for every reference in the heap, and so calls as little as it can."""
        tree = Tree(root)
        addresses, parents, sizes = tree.addresses, tree.parents, tree.sizes
        seen, ways, references = self._seen, self._ways, sys.getrefcount
        alone = _references_of_an_unshared_object()
        seen.update((id(root), id(None)))
        waiting = deque([root])
        weights = array("d", [1])
        index = 0
        while waiting:
            if index % _VISITS_BETWEEN_CLOCK_READINGS == 0 and index and self._must_stop(tree):
                tree.is_cut = True
                break
            thing = waiting.popleft()
            times = weights[index]
            cls = id(type(thing))
            if cls in _COMMON_CONTAINERS and len(thing) <= _SAMPLE_OF_DATA:
                size, parts = (thing.__sizeof__() + _OVERHEAD) * times, gc.get_referents(thing)
            else:
                size, parts, times_each = self._take_apart(thing, len(addresses))
                size *= times
                times *= times_each
            for part in parts:
                address = id(part)
                if address in seen:
                    continue
                way = ways.get(id(type(part)))
                if way is None:
                    way = self._learn(type(part))
                if way == _SKIP:
                    continue
                holders = references(part) - alone + 1
                if way == _SMALL:
                    if holders == 1:
                        size += (part.__sizeof__() + _OVERHEAD) * times
                    if holders == 1 or part.__sizeof__() < _LONG_TEXT:
                        continue
                if holders == 1:
                    weights.append(times)
                elif way == _CLASS and index and "." not in _QUALIFIED_NAME.__get__(part):
                    continue  # A class is entered from its module, and not from its instances.
                else:
                    seen.add(address)
                    weights.append(max(times / holders, 1))  # Each of its holders could have been in the sample.
                addresses.append(address)
                parents.append(index)
                waiting.append(part)
            sizes.append(size)
            index += 1
        return tree

    def _must_stop(self, tree: Tree) -> bool:
        return len(tree.addresses) > _MOST_OBJECTS or thread_time() > self._deadline

    def _take_apart(self, thing: Any, objects_so_far: int) -> tuple[float, list[Any], float]:
        """Return an object's own bytes, what it refers to, and how many each of those stands for."""
        cls = type(thing)
        way = self._ways.get(id(cls))
        if way is None:
            way = self._learn(cls)
        try:
            if way == _FUNCTION:
                return _FUNCTION_BYTES, _kept_by(thing), 1
            if way in (_PLAIN, _CLASS):
                return cls.__basicsize__ + _OVERHEAD, gc.get_referents(thing), 1
            if way == _CONTAINER:
                return _members_of(thing, objects_so_far)
            if way == _HANDLE:
                return HANDLE_BYTES, gc.get_referents(thing), 1
            if way == _STREAM:
                return shallow_size(thing, kinds.INSTANCE), [], 1
            if way != _SKIP:
                return self._sizer.measure(thing).bytes, [], 1
        except object_types.ODD_OBJECT_ERRORS as error:
            interrupts.raise_if_the_programs(error)
        return 0, [], 1

    def _learn(self, cls: type) -> int:
        try:
            way = self._way_of(cls)
        except object_types.ODD_OBJECT_ERRORS as error:
            interrupts.raise_if_the_programs(error)
            way = _SKIP
        self._ways[id(cls)] = way
        self._known_types.append(cls)
        return way

    def _way_of(self, cls: type) -> int:
        if issubclass(cls, type):
            return _CLASS
        if object_types.is_a_file_type(cls):  # Another thread may drop it, and count on its being closed.
            return _SKIP
        kind = self._sizer.kinds[cls]
        if kind == kinds.CONTAINER:
            return _CONTAINER
        if kind in (kinds.ATOM, kinds.ARRAY, kinds.TENSOR, kinds.OTHER_TENSOR, kinds.VARIABLE):
            return _SIZED
        if object_types.is_a_buffer_type(cls):
            return _STREAM
        if kind in object_types.SEALED or kind == kinds.FIGURE:
            return _HANDLE
        if kind == kinds.OPAQUE:
            if objects.kind_of(cls) is not None:
                return _PLAIN
            return _SKIP  # A function in C, or an object of leaklab's, a notebook's or a test runner's.
        if object_types.has_a_finaliser(cls) or (kind == kinds.INSTANCE and _may_keep_c_memory(cls)):
            return _HANDLE
        return _PLAIN


def _may_keep_c_memory(cls: type) -> bool:
    """Whether it is an extension's, and none of the functions and descriptors that those have by the thousand."""
    is_code = any("__call__" in vars(base) or "__get__" in vars(base) for base in cls.__mro__)
    return not is_code and not cls.__name__.endswith("Descriptor") and object_types.is_foreign(cls)


def _kept_by(function: Any) -> list[Any]:
    """Return its closure, defaults and attributes. It leaves out the names and the code, which are most of the heap."""
    parts = list(filter(gc.is_tracked, gc.get_referents(function)))
    if function.__defaults__ is not None and not gc.is_tracked(function.__defaults__):
        parts.append(function.__defaults__)
    return parts


def _members_of(container: Any, objects_so_far: int) -> tuple[float, list[Any], float]:
    base = object_types.container_base(container)
    size = base.__sizeof__(container) + _OVERHEAD
    length = base.__len__(container)
    longest, sample = LONGEST_WALKED, _SAMPLE
    if objects_so_far > _MANY_OBJECTS:
        longest = sample = _SAMPLE_OF_DATA
    if length <= longest:
        return size, gc.get_referents(container), 1
    stride = length // sample | 1  # An odd one, in case two kinds of member take turns.
    if base in (list, tuple):
        return size, list(base.__getitem__(container, slice(None, None, stride))), stride
    members = list(itertools.islice(base.__iter__(container), 0, None, stride))
    if base is dict:
        members += itertools.islice(dict.values(container), 0, None, stride)
    return size, members, stride


def _references_of_an_unshared_object() -> int:
    """Return what the inner loop reads for an object with one holder. It differs between versions of Python."""
    holder = [object()]
    for part in gc.get_referents(holder):
        count = sys.getrefcount(part)
    return count
