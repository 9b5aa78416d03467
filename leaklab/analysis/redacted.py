"""Diagnoses a run anew from its redacted records, so that no sentence can be made of what was taken out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.job.whole import diagnose_whole
from leaklab.recording import records
from leaklab.recording.contents import Recording
from leaklab.recording.pseudonyms import Pseudonyms
from leaklab.recording.reader import add_decoded
from leaklab.recording.records.reading import header_from_json
from leaklab.recording.redaction import Redactor


def redacted(run: Diagnosis, pseudonyms: Pseudonyms | None = None) -> Diagnosis:
    """Return the diagnosis that may be shared."""
    whole = run.whole or run.unmasked_recording  # Masking can make two keys alike, which the diagnosis must keep apart.
    if whole.header.redacted:
        return run
    is_running = run.result.ending.how == "running"
    given = run.outlook.given
    clean = _redacted_recording(whole, Redactor(pseudonyms))
    return diagnose_whole(clean, given.limit, is_running, given.total_steps)


def redacted_together(runs: Iterable[Diagnosis]) -> list[Diagnosis]:
    """Redact several runs, so that one key gets one pseudonym in all of them."""
    pseudonyms = Pseudonyms()
    return [redacted(run, pseudonyms) for run in runs]


def _redacted_recording(whole: Recording, redactor: Redactor) -> Recording:
    header = header_from_json(redactor.header(records.to_json(whole.header)))
    clean = Recording(header, replace(whole.skipped))
    # Sources go first, since they tell which names may stay.
    in_order = sorted(whole, key=lambda record: not _is_a_source(record))
    lines = (redactor.record(records.to_json(record)) for record in in_order)
    add_decoded(clean, filter(None, lines))
    return clean


def _is_a_source(record: records.Record) -> bool:
    if isinstance(record, records.Inside):
        return record.record.get("r") == records.Source.TAG
    return isinstance(record, records.Source)
