"""What every probe needs: a clock, a place to write, and a guard that switches it off when it fails."""

from __future__ import annotations

import inspect
import itertools
import linecache
import os
import weakref
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any, TypeVar

from leaklab.capture import sites, switches
from leaklab.capture.sites import Site
from leaklab.probes.internals import Unsupported
from leaklab.recording.lines import Record
from leaklab.recording.redaction import Redactor

T = TypeVar("T")

_MOST_GROUPS = 300
_MOST_SOURCE_BYTES = 1_500_000
_LARGEST_SOURCE = 300_000


class Group:
    """Objects of one kind that one line made. It counts those still alive without keeping any."""

    def __init__(self, number: int, record: Record) -> None:
        self.id, self.record = number, record
        self.made = self.bytes = 0
        self.untracked = 0  # Counted as alive: they have no Python object to follow.
        self._tracked: dict[int, tuple[weakref.ref[Any], int]] = {}

    @property
    def alive(self) -> int:
        return len(self._tracked) + self.untracked

    def track(self, thing: object, size: int = 0) -> None:
        key = id(thing)
        if key not in self._tracked:
            self._tracked[key] = (weakref.ref(thing, lambda _: self.forget(key)), size)
            self.made += 1
            self.bytes += size

    def count(self, more: int = 1, size: int = 0) -> None:
        self.made += more
        self.untracked += more
        self.bytes += size

    def forget(self, key: int) -> None:
        self.bytes -= self._tracked.pop(key, (None, 0))[1]

    def members(self) -> list[Any]:
        return [thing for reference, _ in list(self._tracked.values()) if (thing := reference()) is not None]

    def release(self) -> None:
        self._tracked.clear()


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

    def note(self, name: str, text: str) -> None:
        if name not in self._notes:
            self._notes.add(name)
            self.write("note", id=name, text=text)

    def guard(self, probe: str, call: Callable[..., T], *arguments: Any) -> T | None:
        """Run part of a probe. If it fails, that probe stays off and the report says so."""
        if self.closed or probe in self.switched_off:
            return None
        try:
            return call(*arguments)
        except (RecursionError, MemoryError):  # The program's trouble, and no fault of the probe.
            return None
        except Unsupported as reason:
            self.switch_off(probe, str(reason))
            return None
        except Exception as error:
            if _raised_by_a_signal_handler(error):
                raise
            self.switch_off(probe, f"{type(error).__name__} at {_raised_at(error)}: {str(error)[:200]}")
            return None

    def switch_off(self, probe: str, why: str) -> None:
        self.switched_off.add(probe)
        self.note(probe, f"The {probe} probe is switched off ({why}).")

    def site(self, site: Site | None) -> list[Any] | None:
        """A site as it is recorded. The first mention of a file records its source."""
        if site is None:
            return None
        file, line = site
        if file not in self._names:
            self._names[file] = sites.display_name(file)
            text = "".join(linecache.getlines(file))
            if text and len(text) < _LARGEST_SOURCE and self._source_bytes < _MOST_SOURCE_BYTES:
                self._source_bytes += len(text)
                self.write("source", file=self._names[file], text=text)
        return [self._names[file], line]

    def group(self, kind: str, name: str, site: Site | None, **details: Any) -> Group | None:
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


def _raised_by_a_signal_handler(error: BaseException) -> bool:
    """A handler can run in the middle of a probe, as an alarm's does, and what it raises belongs to the program."""
    trace = error.__traceback__
    while trace is not None:
        frame = trace.tb_frame
        if not sites.is_ours(frame.f_code.co_filename) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
            # Only a handler is handed the frame that it was called from.
            values = [x for value in frame.f_locals.values() for x in (value if type(value) is tuple else (value,))]
            if frame.f_back is not None and any(value is frame.f_back for value in values):
                return True
        trace = trace.tb_next
    return False
