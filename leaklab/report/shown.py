"""The three things that every view of a run is made from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from leaklab.analysis.diagnose import diagnose
from leaklab.analysis.series.timeline import Timeline
from leaklab.model.errors import LeaklabError
from leaklab.model.masking import MaskedRecording, masked_run
from leaklab.model.result import Result
from leaklab.recording.pseudonyms import Pseudonyms
from leaklab.recording.reader import Recording
from leaklab.recording.redaction import Redactor


class Shown(NamedTuple):
    recording: Recording
    timeline: Timeline
    result: Result

    @classmethod
    def of(cls, recording: Recording, limit: int | None, name: object) -> Shown:
        """Diagnoses a recording, and then masks the credentials in both. An error calls the recording by `name`."""
        try:
            timeline = Timeline.of(recording)
            result = diagnose(recording, timeline, limit)
            recording, result = masked_run(recording, result)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise LeaklabError(f"{name} holds a record that cannot be understood: {error!r}") from error
        return cls(recording, timeline, result)

    @property
    def shares_its_process(self) -> bool:
        """In a notebook, a run starts on top of whatever earlier cells have left."""
        return self.recording.header.get("mode") in ("lab", "watch")

    def redacted(self, pseudonyms: Pseudonyms | None = None) -> Shown:
        """Diagnosed anew from the redacted records, so that no sentence can be made of what was taken out."""
        if self.recording.header.get("redacted"):
            return self
        # Masking can make two keys alike, which the diagnosis must keep apart.
        whole = self.recording.original if isinstance(self.recording, MaskedRecording) else self.recording
        return Shown.of(
            _redacted(whole, Redactor(pseudonyms)), self.result.forecast.limit_bytes, "the redacted recording"
        )


def redacted_together(runs: Iterable[Shown]) -> list[Shown]:
    """One key gets one pseudonym in all of them."""
    pseudonyms = Pseudonyms()
    return [run.redacted(pseudonyms) for run in runs]


def _redacted(recording: Recording, redactor: Redactor) -> Recording:
    header = redactor.header(recording.header)
    # Sources go first, since they tell which names may stay.
    kinds = sorted(recording.records, key=lambda kind: kind != "source")
    records = (redactor.record(record) for kind in kinds for record in recording.records[kind])
    clean = Recording.of(header, filter(None, records))
    clean.damaged_lines = recording.damaged_lines
    return clean
