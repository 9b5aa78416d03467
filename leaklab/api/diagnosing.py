"""Diagnoses a recording for the public functions and the commands."""

from __future__ import annotations

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.job.whole import diagnose_whole
from leaklab.model.errors import LeaklabError
from leaklab.recording.contents import Recording
from leaklab.system.liveness import is_running


def diagnosis_of(recording: Recording, limit: int | None, name: object, total_steps: int | None = None) -> Diagnosis:
    """Diagnose a recording as it stands now. An error calls it by `name`."""
    try:
        return diagnose_whole(recording, limit, is_running(recording), total_steps)
    except (ArithmeticError, LookupError, ValueError) as error:
        # The reader has checked every record, and a failing rule is switched off. So this is the core's own fault.
        raise LeaklabError(f"leaklab failed to diagnose {name}, which is a fault of its own: {error!r}") from error
