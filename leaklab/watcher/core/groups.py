"""Counts objects by their kind and by the line that made them, without keeping any alive."""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections import deque
from typing import Any, Callable

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.watcher.core.sources import Sources
from leaklab.watcher.core.timed_writer import TimedWriter
from leaklab.watcher.cpython import installed

_MOST_GROUPS = 300  # Keeps the watcher's memory and each sample small.
_FIRST_LOOK_FOR_A_LIBRARY = 4  # Objects. The next comes each time that the count has doubled.


class _Member(weakref.ref):  # type: ignore[type-arg, unused-ignore]
    __slots__ = ("key", "size")
    key: int  # The object's id, which is still needed when the object has gone.
    size: int


class ObjectGroup:
    """The objects of one kind that one line made."""

    def __init__(self, record: records.Group) -> None:
        self.record = record
        self.id = record.id
        self.made = 0
        self.next_look = _FIRST_LOOK_FOR_A_LIBRARY
        self.untracked = 0  # Counted as alive: they have no Python object to follow.
        self._bytes = 0
        self._tracked: dict[int, _Member] = {}
        # Filled by a callback in C. Python drops a Ctrl-C that lands in a callback written in Python.
        self._died: deque[_Member] = deque()

    @property
    def alive(self) -> int:
        self._forget_the_dead()
        return len(self._tracked) + self.untracked

    @property
    def bytes(self) -> int:
        self._forget_the_dead()
        return self._bytes

    @bytes.setter
    def bytes(self, count: int) -> None:
        self._bytes = count

    def track(self, thing: object, size: int = 0) -> None:
        """Count an object, and its bytes, for as long as it lives."""
        self._forget_the_dead()
        if id(thing) in self._tracked:
            return
        member = _Member(thing, self._died.append)
        member.key = id(thing)
        member.size = size
        self._tracked[member.key] = member
        self.made += 1
        self._bytes += size

    def count(self, more: int = 1, size: int = 0) -> None:
        """Count things that cannot be followed, and so are taken to stay."""
        self.made += more
        self.untracked += more
        self._bytes += size

    def forget(self, key: int) -> None:
        """Stop counting the object with this id as alive."""
        member = self._tracked.pop(key, None)
        if member is not None:
            self._bytes -= member.size

    def members(self) -> list[Any]:
        """Return the tracked objects that are alive, the oldest first."""
        things = (member() for member in list(self._tracked.values()))
        return [thing for thing in things if thing is not None]

    def release(self) -> None:
        self._tracked.clear()

    def _forget_the_dead(self) -> None:
        with contextlib.suppress(IndexError):  # Another thread may take the last.
            while self._died:
                member = self._died.popleft()
                if self._tracked.get(member.key) is member:
                    self.forget(member.key)


class Groups:
    """All the groups of a run. Each is recorded as it is made."""

    def __init__(self, writer: TimedWriter, sources: Sources, new_id: Callable[[], int]) -> None:
        self._writer = writer
        self._sources = sources
        self._new_id = new_id
        self._groups: dict[tuple[str, str, Site | None], ObjectGroup] = {}

    def at(
        self,
        site: Site | None,
        kind: records.GroupKind,
        name: str = "",
        *,
        jit: bool | None = None,
        defined_by_user: bool | None = None,
        pipeline: int | None = None,
        persistent: bool | None = None,
        runs: Site | None = None,
        op: str | None = None,
    ) -> ObjectGroup | None:
        """Return a line's group, or None once there are too many. The keywords describe a group that is new."""
        group = self._groups.get((kind, name, site))
        if group is not None:
            if group.made >= group.next_look:
                self._look_for_a_library(group)
            return group
        if len(self._groups) >= _MOST_GROUPS:
            self._writer.note("groups", f"Objects were followed for the first {_MOST_GROUPS} lines that made any.")
            return None
        record = records.Group(
            id=self._new_id(),
            kind=kind,
            name=name,
            site=self._sources.site(site),
            jit=jit,
            defined_by_user=defined_by_user,
            pipeline=pipeline,
            persistent=persistent,
            runs=runs,
            op=op,
        )
        group = ObjectGroup(record)
        self._groups[kind, name, site] = group
        self._writer.add(record)
        return group

    def _look_for_a_library(self, group: ObjectGroup) -> None:
        """Record the line of an installed package that is making one of a group, if that is another than before."""
        group.next_look = 2 * group.made
        call = installed.library_call(sys._getframe())
        inside = None
        if call is not None and self._sources.site(call.caller) == group.record.site:
            inside = self._sources.site(call.inside)
        if inside != group.record.library:
            group.record.library = inside
            self._writer.add(group.record)

    def all(self) -> list[ObjectGroup]:
        return list(self._groups.values())

    def of_kind(self, kind: records.GroupKind) -> list[ObjectGroup]:
        return [group for group in self.all() if group.record.kind == kind]
