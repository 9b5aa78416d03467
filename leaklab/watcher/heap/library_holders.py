"""Adds to a census which of its growing containers lie in an installed package, whose source then tells the line."""

from __future__ import annotations

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frames, installed
from leaklab.watcher.heap.holders import LiveHolder


class LibraryHolders:
    """Remembers lengths, so that a library's source is recorded only for a container that grows."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._lengths: dict[str, int] = {}  # By path, at the last census.

    def add_to(self, census: records.Census, recorded: list[LiveHolder], stepping_thread: int) -> None:
        """`recorded` are the holders of the census's records, in their order."""
        before = self._lengths
        self._lengths = {holder.path: holder.length for holder in recorded if holder.length and holder.library}
        for record, holder in zip(census.holders, recorded):
            if holder.library is None or not holder.length:
                continue
            if record.role == "hidden":
                record.role = "library"
            if holder.length > before.get(holder.path, holder.length):
                record.library = self._recorder.site(holder.library)
                record.scope = record.scope or self._recorder.site(_line_that_runs(holder.library, stepping_thread))


def _line_that_runs(library: Site, thread: int) -> Site | None:
    """Return the user's line that a thread is at, if that has called the library."""
    call = installed.library_call(frames.stack_of(thread))
    if call is None or installed.package_of(call.inside.file) != installed.package_of(library.file):
        return None
    return call.caller
