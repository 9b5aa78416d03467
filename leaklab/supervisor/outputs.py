"""What the commands share: checking where they will write, writing results, and `--fail-on`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from leaklab.api.run import Run
from leaklab.model.errors import LeaklabError
from leaklab.model.result import Result
from leaklab.recording.contents import Recording
from leaklab.recording.lines import CUT_SHORT_WORDS, Record
from leaklab.recording.reader import read
from leaklab.recording.records.reading import from_json
from leaklab.report import saving
from leaklab.report.saving import write_json, write_text

if TYPE_CHECKING:
    from leaklab.analysis.diagnosis import Diagnosis

FAILED = 3
KINDS = {"json": saving.RESULT, "html": saving.PAGE}  # What each option writes.


class Snapshot(Run):
    """Read once, so that the text, the files and the exit status tell of the same moment of a live run."""

    def __init__(
        self, path: str, limit: int | None, unwritten: Sequence[Record] = (), contents: bytes | None = None
    ) -> None:
        super().__init__(path, limit)
        self._unwritten, self._contents = unwritten, contents
        self._current()

    def _read(self) -> Recording:
        recording = read(self.path, self._contents)
        for record in self._unwritten:
            typed = from_json(record)
            if typed is not None and typed not in recording:
                recording.add(typed)
        return recording

    def _current(self) -> Diagnosis:
        return self._diagnosed or super()._current()


def check_destinations(options: argparse.Namespace, inputs: Iterable[str] = ()) -> None:
    """Before the work, so that a mistyped folder does not cost a long run, and nothing is written over."""
    taken = {path: f"{path} is read or written by this same command" for path in inputs}
    for option, kind in KINDS.items():
        path = getattr(options, option, None)
        if path is None or saving.is_stream(path):
            continue
        for other, why in taken.items():
            if is_same_file(path, other):
                raise LeaklabError(f"--{option} cannot write there: {why}")
        if obstacle := saving.obstacle(path, kind):
            raise LeaklabError(f"--{option} cannot write {path}: {obstacle}")
        if not os.path.isdir(os.path.dirname(os.path.abspath(path))):
            raise LeaklabError(f"--{option} cannot write {path}: there is no folder {os.path.dirname(path)}")
        taken[path] = f"{path} is also given to --{option}"


def is_same_file(one: str, other: str) -> bool:
    """Neither has to exist yet."""
    if os.path.exists(one) and os.path.exists(other):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)


def run_text(run: Run, redacted: bool) -> str:
    from leaklab.report import terminal

    return terminal.run_text(_shown(run, redacted))


def _shown(run: Run, redacted: bool) -> Diagnosis:
    from leaklab.analysis import redacted as redaction

    if redacted:
        return redaction.redacted(run._current())
    return run._current()


def write_run(run: Run, options: argparse.Namespace) -> None:
    if options.json:
        write_json(options.json, _shown(run, options.redact).result.to_dict())
    if options.html:
        run.save_html(options.html, redact=options.redact)


def write_workers(runs: Sequence[Run], options: argparse.Namespace) -> None:
    from leaklab.report import ranks

    if options.json:
        write_json(options.json, ranks.workers_dict(runs, redact=options.redact))
    if options.html:
        write_text(options.html, ranks.workers_page(runs, redact=options.redact))


def is_cut_short(result: Result) -> bool:
    return any(note.startswith(CUT_SHORT_WORDS) for note in result.notes)


def exit_status(runs: Iterable[Run], fail_on: list[str]) -> int:
    for run in runs:
        result = run.result
        forecast = result.forecast
        over = bool(forecast.plateau_bytes and forecast.limit_bytes and forecast.plateau_bytes > forecast.limit_bytes)
        # A stall's verdict comes before a leak's, and that before a spike's. Neither must hide what was asked about.
        spikes = any(finding.kind in ("phase-spike", "outlier-input") for finding in result.findings)
        seen = {"over-limit": over, "spike": spikes, "leak": run._current().leaks, result.verdict: True}
        if any(map(seen.get, fail_on)) or (fail_on and is_cut_short(result)):
            return FAILED
    return 0
