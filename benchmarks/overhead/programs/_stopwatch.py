"""Times a program's loop, and prints the line of JSON that the benchmark reads."""

import ctypes
import json
import os
import resource
import sys
import time

from tensorflow.python.data.ops.iterator_ops import OwnedIterator

TRACING_STEPS = 5


def keep_iterators():
    """Destroying one waits for its autotuning thread, whose sleeps double: a loop would take 20, 41 or 82 s."""
    make = OwnedIterator.__init__

    def make_for_ever(iterator, *arguments, **keywords):
        make(iterator, *arguments, **keywords)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(iterator))

    OwnedIterator.__init__ = make_for_ever


class Stopwatch:
    def __init__(self, steps):
        self.steps = max(2 * TRACING_STEPS, round(steps * float(os.environ.get("SCALE", "1"))))
        self._laps = 0
        self._longest_gap = 0.0

    def __enter__(self):
        keep_iterators()
        print("ready", flush=True)
        sys.stdin.readline()  # So that two loops meet the same drift, however long each took to start.
        self._cpu_start = time.process_time()
        self._start = self._last_lap = time.perf_counter()
        return self

    def lap(self):
        now = time.perf_counter()
        self._laps += 1
        if self._laps > TRACING_STEPS:
            self._longest_gap = max(self._longest_gap, now - self._last_lap)
        self._last_lap = now

    def __exit__(self, error_type, error, traceback):
        if error is None:
            measured = {
                "loop_wall_s": time.perf_counter() - self._start,
                "loop_cpu_s": time.process_time() - self._cpu_start,
                "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
                "longest_gap_s": self._longest_gap,
            }
            print(json.dumps(measured))
