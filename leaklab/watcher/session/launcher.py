"""The first code in the job's process: it starts a session, runs the program, and records how that ended."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import json
import os
import signal
import sys
import threading
import time
from types import TracebackType
from typing import Any

from leaklab.system import environment
from leaklab.system.job_status import Status
from leaklab.watcher.cpython import pending_calls, run_script
from leaklab.watcher.cpython.hidden_thread import Background
from leaklab.watcher.session.session import Options, Session
from leaklab.watcher.stalls.stack_dump import StackDump
from leaklab.watcher.steps.clocks import Clock


class StepsDone(SystemExit):
    """Unwinds the program, so that its `finally` blocks run, once `--steps` have been seen."""


class Launcher:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._status = Status(settings["status"])
        self._pid = os.getpid()
        self._steps_done = False
        self._ending: dict[str, Any] = {"how": "exit", "code": 0}
        options = Options("run", settings["limit"], settings["stall_after"], on_heartbeat=self._beat)
        self._worker = environment.worker_name(os.environ)
        options.on_step = self._stop_if_done if settings["steps"] else None
        options.on_stall = self._stalled
        options.without, options.redact = frozenset(settings["without"]), settings["redact"]
        self._session = Session(settings["recording"], options)

    def run(self, modules_of_python: set[str]) -> None:
        atexit.register(self._finish)  # The first to be registered is the last to run.
        _die_with(self._settings["parent"])
        self._stack_dump = StackDump(self._settings["stacks"])
        self._status.update(**self._stack_dump.status())
        try:
            self._session.start()
            self._status.update(origin=self._session.recorder.origin)
        except Exception as error:
            self._session.stopped = True
            self._status.update(failure=f"the watching could not start ({error!r})"[:400])
        try:
            run_script.run(self._settings["target"], self._settings["is_module"], modules_of_python)
        except SystemExit as request:
            code = request.code if isinstance(request.code, int) else int(request.code is not None)
            self._ending["code"] = code & 0xFF if os.name == "posix" else code
            raise
        except BaseException as error:
            with contextlib.suppress(Exception):
                name = type(error).__name__
                self._ending = {"how": "exception", "code": 130 if name == "KeyboardInterrupt" else 1, "detail": name}
                self._ending["detail"] = f"{name}: {str(error).strip().splitlines()[0][:200]}"
            _print_as_python_would()
            raise
        finally:
            if self._steps_done:
                self._unwound()

    def _beat(self) -> None:
        session = self._session
        if (worker := environment.worker_name(os.environ)) not in (self._worker, None):  # The program set TF_CONFIG.
            self._worker = worker
            session.recorder.write("worker", name=worker)
        threads = [[thread.ident, thread.native_id, thread.name[:24]] for thread in threading.enumerate()[:16]]
        self._status.update(
            beat=session.recorder.now(),
            patience=session.stalls.patience,
            failure=self._failure(),
            watcher=[threading.get_ident(), threading.get_native_id(), "leaklab"],
            threads=threads,
            stepped=session.clocks.leader is not None,
            rss=session.resident_bytes(),
            **self._stack_dump.status(),
        )

    def _failure(self) -> str | None:
        why = self._session.writer.failure
        return why and f"cannot write the recording ({why})"

    def _end(self, state: str, look: bool = True, **ending: Any) -> None:
        self._status.update(state="finishing")
        self._session.stop(**ending, look=look)
        self._tell(state, ending)

    def _tell(self, state: str, ending: dict[str, Any]) -> None:
        if state != "ended":  # The parent may have to kill this process. A stuck thread may hold a stream's lock.
            Background(_flush).join(1)
        self._status.update(state=state, ending=ending, failure=self._failure())

    def _unwound(self) -> None:
        """The main thread's `finally` blocks have run. The parent gives other threads a little time to end."""
        if os.getpid() == self._pid:
            self._session.collect_garbage()
            Background(_flush).join(1)
            self._status.update(state="unwound")
            atexit.register(self._status.update, state="stopped")  # The program's own handlers get the full time.

    def _finish(self) -> None:
        if os.getpid() != self._pid:
            return
        with contextlib.suppress(KeyboardInterrupt):  # It skips the last census, and the program has ended anyway.
            if self._steps_done:
                Background(_flush).join(1)
                self._session.empty_caches()
                self._session.close()
                self._status.update(state="unwound")
            elif not self._session.stopped:
                self._end("ended", **self._ending)

    def _stalled(self, is_outside: bool) -> None:
        if self._settings["on_stall"] == "stop" and not is_outside:
            self._end("stalled", look=False, how="stopped", detail="it had stalled")
            time.sleep(10)  # The parent ends this process together with its workers.
            os._exit(3)  # No signal handler runs while the main thread waits inside TensorFlow.
        self._status.update(stalls=self._session.recorder.now(), stall_is_outside=is_outside)

    def _stop_if_done(self, clock: Clock) -> None:
        wanted, site = self._settings["steps"], clock.record["site"]
        others = list(self._session.clocks.by_key.values())
        if any(o.rank > clock.rank and o.record["phase"] == "train" and o.record["site"] == site for o in others):
            return  # It leads while a fit validates, and the fit's own steps are the ones to count.
        # A loop that ranks below training may be the loading that comes before it, and gets a second's grace.
        unsure = clock.record["phase"] != "train" and clock.record["kind"] != "marked"
        if clock.count < wanted or (unsure and clock.last - clock.first < 1):
            clock.due_count = min(clock.due_count, max(wanted, clock.count + 1))
            return
        self._status.update(state="finishing")
        self._session.stop_watching()
        ending = {"how": "stopped", "detail": f"it had made {clock.count:,} steps", "code": 0}
        self._session.recorder.write("end", **ending)
        self._steps_done = True
        self._tell("stopped", ending)
        if threading.get_ident() != threading.main_thread().ident:
            pending_calls.on_main_thread(_unwind)
        _unwind()


def _unwind() -> None:
    raise StepsDone


def _die_with(parent: int) -> None:
    """`kill -9` on the process that the user started must end the job, as it would without leaklab."""
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def _print_as_python_would() -> None:
    """Python prints the error and sets the exit status itself; only leaklab's frames are taken out first."""
    hook = sys.excepthook

    def without_leaklab(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        run_script.without_leaklab(error)
        hook(kind, error, error.__traceback__)

    sys.excepthook = without_leaklab


def main(modules_of_python: set[str]) -> None:
    """Called with the settings as JSON, followed by the program's own arguments.

    `modules_of_python` are those that were there before leaklab imported any.
    """
    settings = json.loads(sys.argv[1])
    program = ["-m", settings["target"]] if settings["is_module"] else [settings["target"]]
    sys.orig_argv = [sys.executable, *program, *sys.argv[2:]]
    sys.argv = [program[0], *sys.argv[2:]]
    Launcher(settings).run(modules_of_python)
