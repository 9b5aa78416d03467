"""Keeps a chart up to date while a watched cell runs.

Another process draws it. In this one, matplotlib would allocate in the middle of the steps that are being measured.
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

import leaklab
from leaklab.api.run import Run
from leaklab.notebook import kernel
from leaklab.watcher.cpython.hidden_thread import signals_blocked
from leaklab.watcher.probes import child_processes

_SECONDS_BETWEEN_CHARTS = 2.0
_DRAWING_SHARE = 0.1


class LiveChart:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._done = threading.Event()
        self._lock = threading.Lock()
        self._painter: subprocess.Popen[bytes] | None = None
        self._thread: threading.Thread | None = None
        if kernel.has_front_end():
            self._output = display({"text/plain": "leaklab is watching this cell."}, raw=True, display_id=True)
            context = contextvars.copy_context()
            self._thread = threading.Thread(target=context.run, args=[self._follow], name="leaklab chart", daemon=True)
            with signals_blocked():
                self._thread.start()

    def finish(self) -> None:
        """Put the result in the chart's place."""
        with self._lock:
            self._done.set()
            if self._painter:
                self._painter.kill()
        with kernel.leaving_no_trace():
            bundle = Run(self._run.path, self._run._limit)._repr_mimebundle_()
            if self._thread:
                self._thread.join()
                self._output.update(bundle, raw=True)
            else:
                display(bundle, raw=True)

    def _follow(self) -> None:
        self._done.wait(_SECONDS_BETWEEN_CHARTS)  # A short cell never needs the process.
        with contextlib.suppress(OSError, ValueError):  # Without it, the chart comes when the cell ends.
            with self._lock:
                if self._done.is_set():
                    return
                self._painter = _start_painter()
            child_processes.OWN.add(self._painter.pid)
            try:
                with self._painter as painter:
                    self._relay(painter)
            finally:
                child_processes.OWN.discard(self._painter.pid)

    def _relay(self, painter: subprocess.Popen[bytes]) -> None:
        assert painter.stdin and painter.stdout
        painter.stdin.write(json.dumps([os.path.abspath(self._run.path), self._run._limit]).encode() + b"\n")
        pause, warm = 0.0, False
        while not self._done.wait(pause):
            start = time.monotonic()
            painter.stdin.write(b"\n")
            painter.stdin.flush()
            if bundle := json.loads(painter.stdout.readline()):
                self._output.update(bundle, raw=True)
            pause, warm = max(_SECONDS_BETWEEN_CHARTS, warm * (time.monotonic() - start) / _DRAWING_SHARE), True


def _start_painter() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", "leaklab.notebook.chart_process"],
        cwd=os.path.dirname(leaklab.__path__[0]),  # The same leaklab, and no file of the user's that hides a module.
        env={**os.environ, "MPLBACKEND": "agg", "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
