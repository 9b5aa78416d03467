"""The user's source around a line."""

from __future__ import annotations

import textwrap

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.model.masking import masked, secrets_of
from leaklab.model.safe_text import shortened

_LONGEST_LINE = 200  # Characters. Generated code can have lines of any length.
_TAB_WIDTH = 4


class QuotedSource:
    """Quotes lines of the files that a run recorded, with credentials masked."""

    def __init__(self, run: Diagnosis) -> None:
        self._run = run
        self._lines: dict[str, list[str]] = {}

    def line(self, file: str | None, line: int | None) -> str:
        """Return one line without its indent, or nothing if the recording lacks it."""
        return "".join(text.strip() for _, text in self.around(file, line, reach=0))

    def around(self, file: str | None, line: int | None, reach: int = 3) -> list[tuple[int, str]]:
        """Return numbered lines without their common indent, or none if the recording lacks them."""
        if not line:
            return []
        lines = self._lines_of(file or "")
        if not 0 < line <= len(lines):
            return []
        first = max(line - reach, 1)
        numbered = list(enumerate(_dedented(lines[first - 1 : line + reach]), first))
        # Blank lines at either end are left out.
        needed = [number for number, text in numbered if text or number == line]
        return [
            (number, shortened(text, _LONGEST_LINE)) for number, text in numbered if needed[0] <= number <= needed[-1]
        ]

    def _lines_of(self, file: str) -> list[str]:
        if file not in self._lines:
            self._lines[file] = self._masked_lines(file)
        return self._lines[file]

    def _masked_lines(self, file: str) -> list[str]:
        recording = self._run.recording
        if recording.header.redacted:  # It has only skeletons, which are of no use to a reader.
            return []
        secrets = secrets_of(recording.header.command)
        text = masked(recording.source_texts.get(file, ""), secrets, is_code=True).rstrip()
        if not text:
            return []
        # Python counts only newlines, where splitlines() would also break at a form feed.
        return text.split("\n")


def _dedented(lines: list[str]) -> list[str]:
    block = "\n".join(line.rstrip().expandtabs(_TAB_WIDTH) for line in lines)
    return textwrap.dedent(block).split("\n")
