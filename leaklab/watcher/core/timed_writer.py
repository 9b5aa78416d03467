"""Writes records, each with the time since the run began."""

from __future__ import annotations

from time import perf_counter
from typing import Callable

from leaklab.recording import records
from leaklab.recording.redaction import Redactor


class TimedWriter:
    """Keeps the run's time, and hands each record to `write_line` as JSON, redacted if there is a redactor."""

    def __init__(
        self,
        write_line: Callable[[records.Json], None],
        redactor: Redactor | None = None,
        now: Callable[[], float] = perf_counter,
    ) -> None:
        self._write_line = write_line
        self._redactor = redactor
        self._clock = now
        self.origin = now()  # What the clock showed when the run began. A pause moves it on.
        self.closed = False
        self._paused_at: float | None = None
        self._notes_written: set[str] = set()

    def now(self) -> float:
        """Return the seconds since the run began, without its pauses."""
        if self._paused_at is not None:
            return self._paused_at - self.origin
        return self._clock() - self.origin

    @property
    def time_is_paused(self) -> bool:
        return self._paused_at is not None

    def pause_time(self) -> None:
        self._paused_at = self._clock()

    def resume_time(self) -> None:
        if self._paused_at is not None:
            self.origin += self._clock() - self._paused_at
            self._paused_at = None

    def add(self, record: records.Record) -> None:
        """Write a record, with the time of now."""
        if not self.closed:
            record.t = round(self.now(), 4)
            self._write_json(records.to_json(record))

    def note(self, name: str, text: str) -> None:
        """Tell the user what was not measured, once for each name."""
        if name not in self._notes_written:
            self._notes_written.add(name)
            self.add(records.Note(name, text))

    def _write_json(self, line: records.Json) -> None:
        if self._redactor is None:
            self._write_line(line)
            return
        redacted = self._redactor.record(line)
        if redacted is not None:
            self._write_line(redacted)
