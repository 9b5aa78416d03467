"""Records where a worker process stands still. If the job's steps then stop, that may be what they wait for."""

from __future__ import annotations

from leaklab.recording import records
from leaklab.system.activity import Activity, activity_of_other_threads
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frames
from leaklab.watcher.stalls.thread_states import own_frames, thread_states
from leaklab.watcher.tensorflow import late_forks

# In multiples of the patience. The record must be there before the job's stall is.
_BETWEEN_LOOKS = 1 / 8


class StillWorker:
    """Writes a `still` record when three looks find the user's code at the same lines, and one more when it moves."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._looked_at = 0.0
        self._activity = Activity()
        self._places: list[object] = []  # At the last looks, for as long as they are the same.
        self._is_recorded = False

    def poll(self, patience: float) -> None:
        now = self._recorder.now()
        if now - self._looked_at < _BETWEEN_LOOKS * patience:
            return
        activity = activity_of_other_threads()
        is_busy = activity.rate_since(self._activity, now - self._looked_at).is_busy
        self._looked_at = now
        self._activity = activity
        place = _lines_of_all_threads()
        if is_busy or not place or place not in self._places:
            self._moved(place)
        elif len(self._places) < 2:
            self._places.append(place)
        elif not self._is_recorded:
            self._record()

    def _moved(self, place: object) -> None:
        self._places = [place]
        if self._is_recorded:
            self._is_recorded = False
            self._recorder.add(records.Still())

    def _record(self) -> None:
        self._is_recorded = True
        states = thread_states(self._recorder, frames.main_thread_id())
        still = records.Still(list(states.values()))
        fork = late_forks.of_this_process()
        if fork is not None:
            still.forked_late = True
            still.forked_at = self._recorder.site(fork.site)
        self._recorder.add(still)


def _lines_of_all_threads() -> list[tuple[int, int]]:
    return [(id(frame.f_code), frame.f_lineno) for top in frames.stacks().values() for frame in own_frames(top)]
