"""The time between a Lab's steps: which of the changes in memory are the program's, and which are not."""

from __future__ import annotations

import gc

from leaklab.model.units import MB
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import collector
from leaklab.watcher.probes.live_bytes import LiveBytes
from leaklab.watcher.session.sampler import Sampler

_MUCH_GARBAGE = 4 * MB  # Found at the start of one pause.
_PAUSES_WORTH_A_NOTE = 3  # With that much. The first steps may leave some once.
_OLDEST_GENERATION = 2


class LabPauses:
    """Keeps the time and the memory that pass in a pause out of the measurements."""

    def __init__(self, recorder: Recorder, live_bytes: LiveBytes, sampler: Sampler) -> None:
        self._recorder = recorder
        self._live_bytes = live_bytes
        self._sampler = sampler
        self._pause: _Pause | None = None
        self._pauses_with_garbage = 0

    @property
    def is_paused(self) -> bool:
        return self._pause is not None

    def begin(self) -> None:
        self._recorder.pause_time()
        self._pause = _Pause(self._live_bytes)
        if self._pause.garbage > _MUCH_GARBAGE:
            self._pauses_with_garbage += 1
        if self._pauses_with_garbage >= _PAUSES_WORTH_A_NOTE:
            self._recorder.note(
                "young garbage",
                "The steps leave megabytes in reference cycles, which a Lab collects between steps. "
                "A real loop may let them pile up: watch it with %%leaklab.",
            )

    def count_background_work(self) -> None:
        """Count the changes in native memory so far as the program's, if its pipelines or threads go on working."""
        if self._pause is not None and self._works_in_the_background():
            self._pause.count_native_changes()

    def leave_out_what_others_added(self, alone: bool) -> None:
        """Keep the pause's peaks and bytes from later samples. `alone` says that only leaklab has run in it."""
        if self._pause is not None:
            self._sampler.forget_peaks()
            self._sampler.own_bytes += self._pause.added_by_others(alone and self._works_in_the_background())

    def end(self) -> None:
        """Let the run's time go on."""
        self._recorder.resume_time()
        self.stop_following_collections()
        self._pause = None

    def stop_following_collections(self) -> None:
        """Take the pause's callback off the collector. A session that stops in a pause never ends it."""
        if self._pause is not None:
            self._pause.close()

    def _works_in_the_background(self) -> bool:
        if self._live_bytes.allocators.session_has_run:  # It keeps its pipelines and queues out of sight.
            return True
        return bool(self._recorder.groups_of("iterators") or self._recorder.groups_of("threads"))


class _Pause:
    """The live bytes that are the program's, as one pause goes on."""

    def __init__(self, live_bytes: LiveBytes) -> None:
        self._live_bytes = live_bytes
        before = live_bytes.live()
        found = _collect_young_garbage()  # It would go in the pause anyway, and what the steps made would look kept.
        self._python = live_bytes.python()
        self._native = live_bytes.native()
        self.garbage = 0
        if found:
            self.garbage = before - self._python - self._native
        gc.callbacks.append(self._on_collection)

    def count_native_changes(self) -> None:
        self._native = self._live_bytes.native()

    def added_by_others(self, native_is_the_programs: bool) -> int:
        """Return the live bytes that are not the program's. Each is told once, should an interrupt bring a second call.

        While a pipeline works, any two readings of native memory differ by some elements. Summed over the pauses, such
        differences would wander off like a leak, so none is taken then.
        """
        _collect_young_garbage()
        python = self._live_bytes.python()
        native = self._live_bytes.native()
        added = python - self._python
        if not native_is_the_programs:
            added += native - self._native
        self._python = python
        self._native = native
        return added

    def close(self) -> None:
        gc.callbacks.remove(self._on_collection)

    def _on_collection(self, phase: str, info: dict[str, int]) -> None:
        """Take what a full collection frees to be the steps' garbage: subtract the level before, and add it after."""
        if info["generation"] != _OLDEST_GENERATION:
            return
        if phase == "start":
            self._python -= self._live_bytes.python()
            self._native -= self._live_bytes.native()
        else:
            self._python += self._live_bytes.python()
            self._native += self._live_bytes.native()


def _collect_young_garbage() -> int:
    """Collect all but the oldest generation, if the program allows collections. Return the objects found."""
    if not collector.is_on():
        return 0
    return gc.collect(_OLDEST_GENERATION - 1)
