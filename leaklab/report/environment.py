"""What a reader of a bug report asks first: what ran, where, and with which versions."""

from __future__ import annotations

import itertools
import shlex
from datetime import datetime, timezone

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.model.masking import masked_command, masked_within

_MOST_ROWS = 60  # leaklab writes far fewer, but a file can hold any number.


def environment_of(run: Diagnosis) -> dict[str, str]:
    """Return the rows of a page's last table, without those that are not known.

    They are masked here, since `Diagnosis.recording` has the header as it was written.
    """
    header = run.recording.header
    rows: dict[str, str | None] = {"command": None, "started": None}
    if not run.shares_its_process:  # A kernel's command line says nothing about the job.
        rows["command"] = shlex.join(masked_command(header.command))
    if header.started:
        started = datetime.fromtimestamp(header.started, timezone.utc)
        rows["started"] = f"{started:%Y-%m-%d %H:%M} UTC"
    rows["host"] = header.host
    rows["worker"] = run.recording.worker
    rows.update(masked_within(run.recording.environment))
    known = ((name, value) for name, value in rows.items() if value)
    return dict(itertools.islice(known, _MOST_ROWS))
