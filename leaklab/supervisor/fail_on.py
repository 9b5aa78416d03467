"""Decides the exit status that `--fail-on` asks for."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from leaklab.model.result import Result
from leaklab.recording.lines import CUT_SHORT_WORDS

if TYPE_CHECKING:
    from leaklab.analysis.diagnosis import Diagnosis

FAILED = 3  # The exit status. 1 is Python's for an exception, and 2 is for a wrong call.

_KINDS_OF_SPIKE = ("phase-spike", "outlier-input")


def exit_status(diagnoses: Iterable[Diagnosis], fail_on: Collection[str]) -> int:
    """Return FAILED if any run shows one of the failures named, or was not recorded to its end."""
    if not fail_on:
        return 0
    for diagnosis in diagnoses:
        if is_cut_short(diagnosis.result) or _failures_of(diagnosis).intersection(fail_on):
            return FAILED
    return 0


def is_cut_short(result: Result) -> bool:
    """Whether the job went on after its recording had to end."""
    return any(note.startswith(CUT_SHORT_WORDS) for note in result.notes)


def _failures_of(diagnosis: Diagnosis) -> set[str]:
    """Return the verdict, and all that it could hide.

    A stall's verdict comes before a leak's, and that before a spike's.
    """
    result = diagnosis.result
    failures: set[str] = {result.verdict}
    if diagnosis.leaks:
        failures.add("leak")
    if any(finding.kind in _KINDS_OF_SPIKE for finding in result.findings):
        failures.add("spike")
    if diagnosis.outlook.is_over_the_limit:
        failures.add("over-limit")
    return failures
