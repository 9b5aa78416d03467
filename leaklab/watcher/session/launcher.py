"""The first code in the job's process: it starts a session, runs the program, and records how that ended."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import sys
import threading
import time
from dataclasses import dataclass
from types import TracebackType

from leaklab.recording import records
from leaklab.system.job_identity import worker_name
from leaklab.system.job_status import Status
from leaklab.watcher.cpython import run_script, versions
from leaklab.watcher.cpython.tracebacks import remove_our_frames
from leaklab.watcher.session import crowds, handing_over, hidden_variables, step_limit
from leaklab.watcher.session.options import Options
from leaklab.watcher.session.session import Session
from leaklab.watcher.stalls.stack_dump import StackDump
from leaklab.watcher.steps.clocks import LiveClock

_SECONDS_TO_BE_KILLED = 10.0  # After a stall the parent ends this process, together with its children.
_EXIT_STATUS_OF_A_STALL = 3
_EXIT_STATUS_OF_AN_INTERRUPT = 130

# These keep the status within its small file.
_MOST_THREADS = 16
_LONGEST_THREAD_NAME = 24
_LONGEST_FAILURE = 400
_LONGEST_MESSAGE = 200


@dataclass
class Settings:
    """What the parent tells the job, as JSON on its command line."""

    target: str  # The script's path, or the module's name.
    is_module: bool
    recording: str  # These three are paths.
    status: str
    stacks: str
    limit: int | None
    total_steps: int | None
    include: list[str]
    steps: int | None  # Stop the program after this many.
    stall_after: float | None
    on_stall: str  # `stop`, or else the program is let be.
    without: list[str]
    redact: bool


class Launcher:
    """Runs the program under a session, and keeps the parent told of its state."""

    def __init__(self, settings: Settings, command: list[str], mailbox: str | None) -> None:
        self._settings = settings
        self._status = Status(settings.status)
        self._pid = os.getpid()
        self._worker = worker_name(os.environ)
        self._steps_are_done = False
        self._ending = records.End("exit", code=0)
        options = Options(
            mode="run",
            limit=settings.limit,
            total_steps=settings.total_steps,
            include=tuple(settings.include),
            stall_after=settings.stall_after,
            command=command,
            without=frozenset(settings.without),
            redact=settings.redact,
            mailbox=mailbox,
            on_stall=self._stalled,
            on_heartbeat=self._beat,
        )
        if settings.steps:
            options.on_step = self._stop_if_done
        self._session = Session(settings.recording, options)

    def run(self, modules_of_python: set[str]) -> None:
        """Run the program. What it raises goes on to Python, and the session ends when Python does."""
        atexit.register(self._finish)  # The first to be registered is the last to run.
        self._stack_dump = StackDump(self._settings.stacks)
        self._status.update(**self._stack_dump.status())
        self._start_watching()
        try:
            run_script.run(self._settings.target, self._settings.is_module, modules_of_python)
        except SystemExit as request:
            self._ending.code = _exit_status_of(request)
            raise
        except BaseException as error:
            self._ending = _ending_by(error)
            _print_as_python_would()
            raise
        finally:
            if self._steps_are_done:
                self._unwound()

    def _start_watching(self) -> None:
        """Start the session. If that fails, the program runs all the same."""
        try:
            self._session.start()
            self._status.update(origin=self._session.recorder.origin)
        except Exception as error:
            self._session.stopped = True
            self._status.update(failure=f"the watching could not start ({error!r})"[:_LONGEST_FAILURE])

    def _beat(self) -> None:
        """Show the parent that Python still runs, and leave it what it would need to know if that stopped."""
        parts = self._session.parts
        crowds.adjust_the_pace(parts, pythons=1)  # Where the steps are made here, this is the one that matters.
        worker = worker_name(os.environ)
        if worker is not None and worker != self._worker:  # The program has set TF_CONFIG.
            self._worker = worker
            parts.recorder.add(records.Worker(worker))
        threads = [
            [thread.ident, versions.native_id_of(thread), thread.name[:_LONGEST_THREAD_NAME]]
            for thread in threading.enumerate()[:_MOST_THREADS]
        ]
        self._status.update(
            beat=parts.recorder.now(),
            patience=parts.stalls.patience,
            failure=self._failure(),
            watcher=[threading.get_ident(), versions.own_native_id(), "leaklab"],
            threads=threads,
            stepped=parts.clocks.leader is not None,
            rss=parts.live_bytes.resident.read().rss + parts.probes.children.bytes,
            **self._stack_dump.status(),
        )

    def _failure(self) -> str | None:
        why = self._session.writer.failure
        if not why:
            return None
        return f"cannot write the recording ({why})"

    def _tell_the_parent(self, state: str, ending: records.End) -> None:
        fields = {"how": ending.how, "code": ending.code, "detail": ending.detail}
        self._status.update(state=state, ending=fields, failure=self._failure())

    def _finish(self) -> None:
        """End the session as Python exits."""
        if os.getpid() != self._pid:
            return
        with contextlib.suppress(KeyboardInterrupt):  # It skips the last census, and the program has ended anyway.
            if self._steps_are_done:
                step_limit.flush_streams()
                self._session.empty_caches()
                self._session.close()
                self._status.update(state="unwound")
            elif not self._session.stopped:
                ending = self._ending
                self._status.update(state="finishing")
                self._session.stop(ending.how, ending.detail, ending.code)
                self._tell_the_parent("ended", ending)

    def _stalled(self, is_outside: bool) -> None:
        if self._settings.on_stall == "stop" and not is_outside:
            ending = records.End("stopped", detail="it had stalled")
            self._status.update(state="finishing")
            self._session.stop(ending.how, ending.detail, look=False)
            step_limit.flush_streams()
            self._tell_the_parent("stalled", ending)
            time.sleep(_SECONDS_TO_BE_KILLED)
            os._exit(_EXIT_STATUS_OF_A_STALL)  # No signal handler runs while the main thread waits inside TensorFlow.
        self._status.update(stalls=self._session.recorder.now(), stall_is_outside=is_outside)

    def _stop_if_done(self, clock: LiveClock) -> None:
        """Stop the program if the leading clock has made the steps that `--steps` asks for."""
        if not step_limit.has_made(self._settings.steps or 0, clock, self._session.parts.clocks):
            return
        self._status.update(state="finishing")
        self._session.stop_watching()
        ending = records.End("stopped", code=0, detail=f"it had made {clock.count:,} steps")
        self._session.recorder.add(ending)
        self._steps_are_done = True
        step_limit.flush_streams()
        self._tell_the_parent("stopped", ending)
        step_limit.unwind()

    def _unwound(self) -> None:
        """Say that the main thread's `finally` blocks have run. The parent gives other threads a little time to end."""
        if os.getpid() != self._pid:
            return
        self._session.collect_garbage()
        step_limit.flush_streams()
        self._status.update(state="unwound")
        atexit.register(self._status.update, state="stopped")  # The program's own handlers get the full time.


def _exit_status_of(request: SystemExit) -> int:
    """Return the status with which Python exits for a SystemExit."""
    if request.code is None:
        return 0
    if not isinstance(request.code, int):
        return 1
    if os.name == "posix":
        return request.code & 0xFF
    return request.code


def _ending_by(error: BaseException) -> records.End:
    """Describe the end of a program that an exception has ended."""
    name = type(error).__name__
    ending = records.End("exception", code=1, detail=name)
    if name == "KeyboardInterrupt":
        ending.code = _EXIT_STATUS_OF_AN_INTERRUPT
    with contextlib.suppress(Exception):  # It may have no message, or one that cannot be made.
        first_line = str(error).strip().splitlines()[0]
        ending.detail = f"{name}: {first_line[:_LONGEST_MESSAGE]}"
    return ending


def _print_as_python_would() -> None:
    """Have leaklab's frames taken out of the traceback. Python prints the error and sets the exit status itself."""
    hook = sys.excepthook

    def without_leaklab(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = hook
        remove_our_frames(error)
        hook(kind, error, error.__traceback__)

    sys.excepthook = without_leaklab


def main(modules_of_python: set[str]) -> None:
    """Run the job. The command line has the settings as JSON, followed by the program's own arguments.

    `modules_of_python` are those that were there before leaklab imported any.
    """
    handing_over.watch_only_forks()
    mailbox = handing_over.mailbox_of_the_job()
    hidden_variables.hide()
    settings = Settings(**json.loads(sys.argv[1]))
    arguments = sys.argv[2:]
    program = [settings.target]
    if settings.is_module:
        program = ["-m", settings.target]
    command = [*program, *arguments]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv = [sys.executable, *command]
    sys.argv = [program[0], *arguments]
    Launcher(settings, command, mailbox).run(modules_of_python)
