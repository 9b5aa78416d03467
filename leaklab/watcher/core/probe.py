"""The interface of a probe: one thing that the watcher counts or measures."""

from __future__ import annotations

from typing import ClassVar, Sequence

from leaklab.recording import records
from leaklab.system.probe_names import ProbeName
from leaklab.watcher.core.patching import Patches, Target
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.core.wrappers import Look, LookWithArguments, guarded


class Probe:
    """A probe has a name, and overrides those of `install`, `start_over`, `sample`, `poll` and `stop` that it needs.

    Its hooks, `sample`, `poll` and `stop` run under the guard of that name. If one of them fails, the probe is
    switched off with a note, and the program goes on.
    """

    name: ClassVar[ProbeName]
    switch: ClassVar[str | None] = None  # The name in `--without` that leaves it out, unless that lists it already.
    poll_seconds: ClassVar[float | None] = None  # The least time between two polls. None: it is never polled.
    poll_share: ClassVar[float | None] = None  # The share of the run's time that its polls may take. None: any.

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def install(self, patches: Patches) -> None:
        """Say which functions to wrap, by calls of `hook`. They need not have been imported yet."""

    def start_over(self) -> None:
        """Leave out what has happened so far: the watching begins or resumes, or TensorFlow was imported."""

    def sample(self, sample: records.Sample) -> None:
        """Add figures to a sample, or bring groups up to date for it. This may run on any thread."""

    def poll(self) -> None:
        """Look at the process from the background thread, which may be in the middle of a step."""

    def stop(self) -> None:
        """Write what is still open: the watching ends or pauses."""

    def hook(
        self,
        patches: Patches,
        targets: Sequence[Target],
        *,
        before: Look | None = None,
        after: Look | None = None,
        after_with_arguments: LookWithArguments | None = None,
    ) -> None:
        """Have each call of the targets looked at, as `guarded` describes. A probe that is off wraps nothing."""
        if self._recorder.is_on(self.name):
            patches.wrap(targets, guarded(self._recorder.guard, self.name, before, after, after_with_arguments))
