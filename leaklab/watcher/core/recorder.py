"""What every probe needs: a clock, a place to write, and a guard that switches it off when it fails."""

from __future__ import annotations

import contextlib
import itertools
import linecache
import os
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any, TypeVar, overload

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.lines import Record
from leaklab.recording.redaction import Redactor
from leaklab.system import switches
from leaklab.watcher.cpython import interrupts, user_code
from leaklab.watcher.tensorflow import Unsupported

T = TypeVar("T")

_MOST_GROUPS = 300
_MOST_SOURCE_BYTES = 1_500_000
_LARGEST_SOURCE = 300_000


class _Member(weakref.ref):
    __slots__ = ("key", "size")
    key: int
    size: int


class Group:
    """Objects of one kind that one line made. It counts those still alive without keeping any."""

    def __init__(self, number: int, record: Record) -> None:
        self.id, self.record = number, record
        self.made = self._bytes = 0
        self.untracked = 0  # Counted as alive: they have no Python object to follow.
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
        self._forget_the_dead()
        if id(thing) not in self._tracked:
            member = _Member(thing, self._died.append)
            member.key, member.size = id(thing), size
            self._tracked[member.key] = member
            self.made += 1
            self._bytes += size

    def count(self, more: int = 1, size: int = 0) -> None:
        self.made += more
        self.untracked += more
        self._bytes += size

    def forget(self, key: int) -> None:
        member = self._tracked.pop(key, None)
        if member is not None:
            self._bytes -= member.size

    def members(self) -> list[Any]:
        return [thing for member in list(self._tracked.values()) if (thing := member()) is not None]

    def release(self) -> None:
        self._tracked.clear()

    def _forget_the_dead(self) -> None:
        with contextlib.suppress(IndexError):  # Another thread may take the last.
            while self._died:
                member = self._died.popleft()
                if self._tracked.get(member.key) is member:
                    self.forget(member.key)


class Recorder:
    def __init__(
        self, write: Callable[[Record], None], redactor: Redactor | None = None, without: Iterable[str] = ()
    ) -> None:
        self._write, self._redactor = write, redactor
        self.without = frozenset(without)
        self.origin = perf_counter()
        self.paused_at: float | None = None
        self.groups: dict[tuple[Any, ...], Group] = {}
        self.switched_off = switches.parts_of(self.without)
        self.closed = False
        self._names: dict[str, str] = {}
        self._source_bytes = 0
        self._notes: set[str] = set()
        self._ids = itertools.count(1)

    def now(self) -> float:
        return (self.paused_at or perf_counter()) - self.origin

    def new_id(self) -> int:
        return next(self._ids)

    def write(self, record_type: str, /, **fields: Any) -> None:
        if self.closed:
            return
        record = {"r": record_type, "t": round(self.now(), 4), **fields}
        if kept := (self._redactor.record(record) if self._redactor else record):
            self._write(kept)

    def add(self, record: records.Record) -> None:
        """Write a record, with the time of now."""
        if self.closed:
            return
        record.t = round(self.now(), 4)
        line = records.to_json(record)
        if self._redactor is None:
            self._write(line)
            return
        redacted = self._redactor.record(line)
        if redacted is not None:
            self._write(redacted)

    def note(self, name: str, text: str) -> None:
        if name not in self._notes:
            self._notes.add(name)
            self.add(records.Note(name, text))

    def guard(self, probe: str, call: Callable[..., T], *arguments: Any) -> T | None:
        """Run part of a probe. If it fails, that probe stays off and the report says so."""
        if self.closed or probe in self.switched_off:
            return None
        try:
            return call(*arguments)
        except Unsupported as reason:
            self.switch_off(probe, str(reason))
        except Exception as error:
            interrupts.raise_if_the_programs(error)
            if not isinstance(error, (RecursionError, MemoryError)):  # Those are the program's trouble.
                self.switch_off(probe, f"{type(error).__name__} at {_raised_at(error)}: {str(error)[:200]}")
        return None

    def is_on(self, probe: str) -> bool:
        return probe not in self.switched_off

    def switch_off(self, probe: str, why: str) -> None:
        self.switched_off.add(probe)
        self.note(probe, f"The {probe} probe is switched off ({why}).")

    @overload
    def site(self, site: tuple[str, int]) -> Site: ...

    @overload
    def site(self, site: tuple[str, int] | None) -> Site | None: ...

    def site(self, site: tuple[str, int] | None) -> Site | None:
        """A site as it is recorded. The first mention of a file records its source."""
        if site is None:
            return None
        file, line = site
        if file not in self._names:
            self._names[file] = user_code.display_name(file)
            text = "".join(linecache.getlines(file))
            if text and len(text) < _LARGEST_SOURCE and self._source_bytes < _MOST_SOURCE_BYTES:
                self._source_bytes += len(text)
                self.add(records.Source(self._names[file], text))
        return Site(self._names[file], line)

    def group(self, kind: str, name: str, site: tuple[str, int] | None, **details: Any) -> Group | None:
        """None once there are too many, which keeps the watcher's memory and each sample small."""
        group = self.groups.get((kind, name, site))
        if group is None and len(self.groups) < _MOST_GROUPS:
            number = self.new_id()
            record = {"id": number, "kind": kind, "name": name, "site": self.site(site), **details}
            group = self.groups[kind, name, site] = Group(number, record)
            self.write("group", **record)
        elif group is None:
            self.note("groups", f"Objects were followed for the first {_MOST_GROUPS} lines that made any.")
        return group

    def amend(self, group: Group, **details: Any) -> None:
        if any(group.record.get(key) != value for key, value in details.items()):
            group.record.update(details)
            self.write("group", **group.record)

    def groups_of(self, kind: str) -> list[Group]:
        return [group for key, group in list(self.groups.items()) if key[0] == kind]


def _raised_at(error: BaseException) -> str:
    trace = error.__traceback__
    assert trace is not None
    while trace.tb_next is not None:
        trace = trace.tb_next
    return f"{os.path.basename(trace.tb_frame.f_code.co_filename)}:{trace.tb_lineno}"
