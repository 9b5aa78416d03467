"""Diagnoses the runs of several workers as one job."""

from __future__ import annotations

from collections.abc import Sequence

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.ranks import JobDiagnosis, diagnose_job
from leaklab.analysis.redacted import redacted_together


def job_of(runs: Sequence[Diagnosis], file_names: Sequence[str], *, redact: bool) -> JobDiagnosis:
    """Return what the views of a job show. A worker that has no name of its own is called after its file."""
    if not redact:
        return diagnose_job(runs, file_names)
    numbered = [f"run {number}" for number in range(1, len(runs) + 1)]  # A file is often named after its host.
    return diagnose_job(redacted_together(runs), numbered)
