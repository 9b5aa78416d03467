"""A run, live or saved: its result and the ways to show it.

The analysis and the views are imported on first use, since a Run is also made inside the job that is watched.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from leaklab.api.diagnosable import current_diagnosis
from leaklab.model.units import parse_size, parse_steps
from leaklab.recording.reader import read

if TYPE_CHECKING:
    from leaklab.analysis.diagnosis import Diagnosis
    from leaklab.model.result import Result


class Run:
    """What `leaklab.watch()` yields and `leaklab.load()` returns."""

    def __init__(
        self, path: str | os.PathLike[str], limit: int | str | None = None, total_steps: int | None = None
    ) -> None:
        self.path = Path(path)
        self._limit = limit_in_bytes(limit)
        self._total_steps = checked_total(total_steps)
        self._stamp: tuple[int, int] | None = None  # That of the file when it was diagnosed.
        self._diagnosed: Diagnosis | None = None

    @property
    def result(self) -> Result:
        """The diagnosis of all that has been recorded so far."""
        return self._current_diagnosis().result

    def save_html(self, path: str | os.PathLike[str], *, redact: bool = False) -> None:
        """Write one self-contained page. `redact` keeps only figures and the names in your code."""
        from leaklab.api.pages import save_page

        save_page(path, self._current_diagnosis(), redact=redact)

    def __str__(self) -> str:
        from leaklab.report import terminal

        return terminal.run_text(self._current_diagnosis())

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from leaklab.report import html

        return {"text/plain": str(self), "text/html": html.run_fragment(self._current_diagnosis())}

    def _current_diagnosis(self) -> Diagnosis:
        """Diagnose the recording, unless it is as it was the last time."""
        from leaklab.api.diagnosing import diagnosis_of

        stamp = _stamp_of(self.path) or self._stamp  # The diagnosis outlives a file that is deleted.
        if self._diagnosed is None or stamp != self._stamp:
            self._diagnosed = diagnosis_of(read(self.path), self._limit, self.path, self._total_steps)
            self._stamp = stamp
        return self._diagnosed


def load(path: str | os.PathLike[str], *, limit: int | str | None = None, total_steps: int | None = None) -> Run:
    """Open a finished, live or killed run.

    `limit` is the memory to forecast against, such as "84GB", and `total_steps` the length of the real job.
    """
    run = Run(path, limit, total_steps)
    current_diagnosis(run)  # A file that cannot be read should fail here, and not at its first use.
    return run


def limit_in_bytes(limit: int | str | None) -> int | None:
    """Read a `limit` argument, which may be a text such as "84GB"."""
    if isinstance(limit, str):
        return parse_size(limit)
    return limit


def checked_total(total_steps: int | None) -> int | None:
    """Read a `total_steps` argument, or raise a LeaklabError."""
    if total_steps is None:
        return None
    return parse_steps(total_steps)


def _stamp_of(path: Path) -> tuple[int, int] | None:
    """Return what changes whenever a file is written, or None if the file cannot be reached."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
