"""What of a recording may be shared."""

from __future__ import annotations

from leaklab.recording.lines import Record


class Redactor:
    """One for each process that writes to a redacted recording."""

    def header(self, header: Record) -> Record:
        return {**header, "host": None}

    def record(self, record: Record) -> Record | None:
        """None if nothing of it may stay."""
        return record
