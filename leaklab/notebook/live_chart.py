"""Keeps a chart up to date while a watched cell runs.

Another process draws it (chart_process.py). In this one, matplotlib would allocate in the middle of
the steps that are being measured.
"""

from __future__ import annotations

import contextlib
import contextvars
import json
import os
import subprocess
import sys
import threading
import time

from IPython.display import display

from leaklab.api.run import Run
from leaklab.notebook import kernel
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.hidden_thread import signals_blocked
from leaklab.watcher.probes import child_processes

_SECONDS_BETWEEN_CHARTS = 2.0  # At least.
_DRAWING_SHARE = 0.1  # Of one core's time. Charts that are slow to draw come less often.


class LiveChart:
    """An output of the cell that shows the run so far. Without a front end, only the result is shown."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._done = threading.Event()
        self._lock = threading.Lock()  # So that no process starts once `finish` has looked for it.
        self._process: subprocess.Popen[bytes] | None = None
        self._thread: threading.Thread | None = None
        if not kernel.has_front_end():
            return
        placeholder = {"text/plain": "leaklab is watching this cell."}
        self._output = display(placeholder, raw=True, display_id=True)
        context = contextvars.copy_context()  # It sends the thread's output to this cell.
        self._thread = threading.Thread(target=context.run, args=[self._follow], name="leaklab chart", daemon=True)
        with signals_blocked():
            self._thread.start()

    def finish(self) -> None:
        """Put the result in the chart's place."""
        with self._lock:
            self._done.set()
            if self._process:
                self._process.kill()
        with kernel.leaving_no_garbage():
            # A new run, so that the user's does not keep the diagnosis.
            bundle = Run(self._run.path, self._run._limit)._repr_mimebundle_()
            if self._thread:
                self._thread.join()
                self._output.update(bundle, raw=True)
            else:
                display(bundle, raw=True)

    def _follow(self) -> None:
        """Start the drawing process, and show its charts until the cell ends."""
        self._done.wait(_SECONDS_BETWEEN_CHARTS)  # A short cell never needs the process.
        with contextlib.suppress(OSError, ValueError):  # Without it, the chart comes when the cell ends.
            with self._lock:
                if self._done.is_set():
                    return
                self._process = _start_chart_process()
            child_processes.OWN_PIDS.add(self._process.pid)
            try:
                with self._process as process:
                    self._show_charts_of(process)
            finally:
                child_processes.OWN_PIDS.discard(self._process.pid)

    def _show_charts_of(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        path_and_limit = [os.path.abspath(self._run.path), self._run._limit]
        process.stdin.write(json.dumps(path_and_limit).encode() + b"\n")
        pause = 0.0
        is_first = True
        while not self._done.wait(pause):
            start = time.monotonic()
            process.stdin.write(b"\n")
            process.stdin.flush()
            bundle = json.loads(process.stdout.readline())
            if bundle:
                self._output.update(bundle, raw=True)
            pause = _SECONDS_BETWEEN_CHARTS
            if not is_first:  # The first chart's time is mostly that of the imports.
                pause = max(pause, (time.monotonic() - start) / _DRAWING_SHARE)
            is_first = False


def _start_chart_process() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", "leaklab.notebook.chart_process"],
        # The same leaklab, and no file of the user's that hides a module.
        cwd=user_code.IMPORTED_FROM,
        env={**os.environ, "MPLBACKEND": "agg", "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
