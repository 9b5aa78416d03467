"""Steps through a saved recording, showing only what was known by then."""

from __future__ import annotations

import bisect
from collections.abc import Callable

from leaklab.analysis.diagnose import diagnose
from leaklab.analysis.diagnosis import Diagnosis
from leaklab.api.run import Run
from leaklab.model.errors import LeaklabError
from leaklab.recording import records

_DEFINITIONS = (records.Clock, records.Group, records.Pipeline, records.Source, records.Environment)


class ReplayedSteps:
    """It opens at the end, where the verdict is."""

    def __init__(self, run: Run, limit: int | str | None = None) -> None:
        self._owner = run  # The temporary recording of a watch lasts as long as its run.
        self._run = Run(run.path, limit or run._limit)
        self._open()
        self.count = self.total

    def prepare(self) -> None:
        """A replay is ready once it is open."""

    def advance(self, most: float, go_on: Callable[[], bool]) -> str | None:
        """Move to a step that was sampled. Playing takes about fifty moves, however long the run."""
        if self.count >= self.total:
            self.reset()
        target = self.count + (most if most < float("inf") else max(self.total // 50, 1))
        self.count = next((step for step in self._steps if step >= target), self.total)
        return "This is the end of the recording. The next step starts over." if self.count >= self.total else None

    def count_objects(self, deep: bool) -> None:
        """A recording has the censuses that it has."""

    def experiment(self) -> None:
        raise LeaklabError("experiments need the program itself, and this Lab replays a recording")

    def current(self) -> Diagnosis:
        if self.count >= self.total:
            return self._whole
        whole = self._whole.unmasked_recording
        points = self._whole.timeline.points
        end = points[bisect.bisect_right([point.step for point in points], self.count)].t
        known = whole.with_records(record for record in whole if isinstance(record, _DEFINITIONS) or record.t < end)
        known.ends = [records.End("running", t=end)]
        return diagnose(known, self._run._limit)

    def reset(self) -> None:
        self._open()  # The job may have written more since.
        self.count = 0

    def close(self) -> None:
        """A replay holds nothing open."""

    def _open(self) -> None:
        self._whole = self._run._current()
        self._steps = [point.step for point in self._whole.timeline.stepped]
        self.total: int = self._whole.timeline.steps
