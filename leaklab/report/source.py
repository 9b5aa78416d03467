"""The user's source around a line."""

from __future__ import annotations

import textwrap

from leaklab.model.masking import masked, secrets_of
from leaklab.model.safe_text import shortened
from leaklab.recording.contents import Recording

_LONGEST_LINE = 200


class Source:
    def __init__(self, recording: Recording) -> None:
        # A redacted recording has only skeletons, which are of no use to a reader.
        self._texts = {} if recording.header.redacted else recording.source_texts
        self._secrets = secrets_of(recording.header.command)
        self._lines: dict[str, list[str]] = {}

    def line(self, file: str | None, line: int | None) -> str:
        return "".join(text.strip() for _, text in self.around(file, line, 0))

    def around(self, file: str | None, line: int | None, reach: int = 3) -> list[tuple[int, str]]:
        """Numbered lines without their common indent, or none if the recording lacks them."""
        lines = self._lines_of(file or "")
        if not line or not 0 < line <= len(lines) or lines == [""]:
            return []
        first = max(line - reach, 1)
        block = "\n".join(text.rstrip().expandtabs(4) for text in lines[first - 1 : line + reach])
        dedented = textwrap.dedent(block).split("\n")
        kept = [number for number, text in enumerate(dedented, first) if text or number == line]
        return [(number, shortened(dedented[number - first], _LONGEST_LINE)) for number in range(kept[0], kept[-1] + 1)]

    def _lines_of(self, file: str) -> list[str]:
        if file not in self._lines:
            text = masked(self._texts.get(file, ""), self._secrets, is_code=True)
            # Python counts only newlines, where splitlines() would also break at a form feed.
            self._lines[file] = text.rstrip().split("\n")
        return self._lines[file]
