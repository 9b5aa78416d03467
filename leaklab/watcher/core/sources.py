"""Puts the user's source into the recording, so that a report can quote it on any machine."""

from __future__ import annotations

import linecache
from typing import overload

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.watcher.core.timed_writer import TimedWriter
from leaklab.watcher.cpython import installed, user_code

_LARGEST_FILE = 300_000  # Characters. A longer file is generated, or holds data.
_MOST_IN_ALL = 1_500_000  # Characters, which keeps the recording small.


class Sources:
    """Records each file's text when the file is first mentioned."""

    def __init__(self, writer: TimedWriter) -> None:
        self._writer = writer
        self._display_names: dict[str, str] = {}
        self._characters_written = 0

    @overload
    def site(self, site: tuple[str, int]) -> Site: ...

    @overload
    def site(self, site: tuple[str, int] | None) -> Site | None: ...

    def site(self, site: tuple[str, int] | None) -> Site | None:
        """Return a site as it is recorded: with the file's absolute path, or the cell's number."""
        if site is None:
            return None
        file, line = site
        self._record_once(file)
        return Site(self._display_names[file], line)

    def record_all(self) -> None:
        """Record every file of the user's, since the line that adds to a holder is sought in the source."""
        for file in sorted(user_code.user_files(), key=installed.is_installed):
            self._record_once(file)

    def _record_once(self, file: str) -> None:
        if file in self._display_names:
            return
        self._display_names[file] = user_code.display_name(file)
        text = "".join(linecache.getlines(file))
        if 0 < len(text) < _LARGEST_FILE and self._characters_written < _MOST_IN_ALL:
            self._characters_written += len(text)
            source = records.Source(self._display_names[file], text)
            if installed.is_a_librarys(file):
                source.package = installed.package_of(file)
            self._writer.add(source)
