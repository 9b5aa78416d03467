"""The thin parent of `leaklab run`: it starts the job, outlives it, and records how it ended."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from leaklab.model.signals import signal_name
from leaklab.recording.lines import Record
from leaklab.recording.redaction import Redactor
from leaklab.supervisor import signals
from leaklab.supervisor.early_warning import Doom
from leaklab.supervisor.gil_stall import Heartbeat
from leaklab.supervisor.held_recording import NamedRecording
from leaklab.supervisor.messages import Announcer
from leaklab.supervisor.oom_kills import OomKills
from leaklab.supervisor.outputs import FAILED
from leaklab.system import idleness
from leaklab.system.job_status import STATUS_BYTES, Status, shared_file
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython.user_code import IMPORTED_FROM

# `-c` puts the working folder first on the path, where the program's own folder belongs.
_BOOTSTRAP = """import sys
if sys.path[0] == "": del sys.path[0]
before = set(sys.modules)
sys.path.append(sys.argv.pop(1))
from leaklab.watcher.session.launcher import main
del sys.path[-1]
main(before)"""

_POLL_SECONDS = 0.1
_SLOW_TEARDOWN_SECONDS, _LONGEST_TEARDOWN_SECONDS = 5.0, 120.0
_LONGEST_UNWINDING_SECONDS = 60.0  # A `finally` may be saving a checkpoint.


@dataclasses.dataclass
class Job:
    target: str
    is_module: bool
    arguments: list[str]
    recording: str
    limit: int | None
    stall_after: float | None
    steps: int | None
    on_stall: str
    without: list[str]
    redact: bool


class Supervisor:
    """The job's `state` is None while it runs, then `finishing` during the last census, and at last one of: `ended`,
    `stalled`, or `stopped` by `--steps` and after that `unwound`."""

    def __init__(self, job: Job, recording: NamedRecording, announcer: Announcer) -> None:
        self._job, self._recording, self._announcer = job, recording, announcer
        self._recorder = Recorder(self._write, Redactor() if job.redact else None, job.without)
        self._doom, self._oom = Doom(announcer), OomKills(os.getpid(), self._recorder)
        self._state: str | None = None
        self._state_since = 0.0
        self._stalls_seen: float | None = None
        self._stall_told = self._failure_told = self._teardown_told = self._ended_by_us = False

    def run(self) -> int:
        self._signals = signals.for_this_system()
        with contextlib.closing(self._signals):
            fields = self._see_the_job_through()
            self._tell_failure(fields)
            code = self._record_ending(fields)
            self._announcer.put_files_in_order(job_has_ended=True)
            verdict_status = self._announcer.diagnosis(self._signals.hung_up)
        return code or verdict_status

    def _see_the_job_through(self) -> dict[str, Any]:
        """Returns its last status."""
        with shared_file(STATUS_BYTES) as status_path, shared_file() as stacks:
            status = Status(status_path)
            words = [self._job.target, *self._job.arguments]
            self._process = process = self._signals.start(self._command(status_path, stacks), words)
            heartbeat = Heartbeat(process.pid, status, Path(stacks), self._recorder)
            while process.poll() is None:
                with contextlib.suppress(Exception):  # The job dies with this process, so nothing may be raised here.
                    if self._signals.follow():
                        self._state_since = time.monotonic()  # Ctrl-Z must not use up its time to shut down.
                    if process.returncode is None:
                        self._attend(status.read(), heartbeat)
                _wait_briefly(process)
            return status.read()

    def _command(self, status: str, stacks: str) -> list[str]:
        settings = {**dataclasses.asdict(self._job), "status": status, "stacks": stacks, "parent": os.getpid()}
        arguments = settings.pop("arguments")
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        flags += ["-u"] if getattr(sys.__stdout__, "write_through", False) else []
        told = json.dumps(settings, ensure_ascii=False)
        return [sys.executable, *flags, "-c", _BOOTSTRAP, IMPORTED_FROM, told, *arguments]

    def _write(self, record: Record) -> None:
        if self._failure_told:
            self._announcer.unwritten.append(record)
        self._recording.append(record)

    def _attend(self, fields: dict[str, Any], heartbeat: Heartbeat) -> None:
        self._tell_failure(fields)
        if "origin" in fields:
            self._recorder.origin = fields["origin"]  # The job's clock, which began a little later.
        self._oom.poll(fields.get("beat", 0.0))
        if fields["state"] != self._state:
            self._state, self._state_since = fields["state"], time.monotonic()
        if self._state is not None:
            self._announcer.get_ready()
            self._see_it_out(time.monotonic() - self._state_since)
        elif heartbeat.poll():
            self._stalled(waits_for_input=heartbeat.is_outside)
        elif fields.get("stalls") != self._stalls_seen:
            self._stalls_seen = fields.get("stalls")
            self._stalled(waits_for_input=bool(fields.get("stall_is_outside")))
        else:
            self._doom.poll(self._recorder.now(), fields.get("rss", 0))

    def _tell_failure(self, fields: dict[str, Any]) -> None:
        self._announcer.look_after_the_recording()
        if fields.get("failure") and not self._failure_told:
            self._failure_told = self._announcer.is_cut_short = True
            if not self._recording.is_cut_short:  # That has been told, with its cause.
                self._announcer.say(f"{fields['failure']}; the recording ends here, and the program is unharmed")

    def _stalled(self, waits_for_input: bool) -> None:
        if self._job.on_stall == "stop" and not waits_for_input:
            self._state = "stalled"
            self._end_the_job()
        elif self._stall_told:
            self._announcer.say(f"the steps have stopped again. For the cause: {self._announcer.report_command()}")
        else:
            self._stall_told = True
            self._announcer.diagnosis()
            if waits_for_input:
                self._announcer.say("the program is left running, since it may only be waiting for its input")
            else:
                self._announcer.say("the program is left running; --on-stall stop would have ended it")

    def _see_it_out(self, waited: float) -> None:
        """TensorFlow can take minutes to destroy its iterators, and the answer need not wait for that."""
        longest = {"stalled": 0.0, "stopped": _LONGEST_UNWINDING_SECONDS, "unwound": _SLOW_TEARDOWN_SECONDS}
        is_overdue = self._job.on_stall == "stop" and waited >= _LONGEST_TEARDOWN_SECONDS
        if is_overdue and not idleness.waits_for_input(self._process.pid):
            longest["ended"] = _LONGEST_TEARDOWN_SECONDS
        if waited >= longest.get(self._state or "", float("inf")):
            self._end_the_job()
        elif self._state in ("ended", "stopped") and waited > _SLOW_TEARDOWN_SECONDS and not self._teardown_told:
            self._teardown_told = True
            self._announcer.diagnosis()
            self._announcer.say(
                "the program has finished, and Python is still shutting down"
                if self._state == "ended"
                else f"the program was told to stop, and has {_LONGEST_UNWINDING_SECONDS:.0f} s to do so"
            )

    def _end_the_job(self) -> None:
        """With its workers, which would otherwise stay for ever and keep its output open."""
        import psutil

        self._ended_by_us, workers = True, []
        with contextlib.suppress(psutil.Error, OSError):
            workers = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        for worker in workers:
            with contextlib.suppress(psutil.Error):
                if "resource_tracker" not in " ".join(worker.cmdline()):  # It frees shared memory, and then ends.
                    worker.kill()
        self._process.wait()

    def _record_ending(self, fields: dict[str, Any]) -> int:
        """Returns the exit status. The job records the endings that it lives through itself, if it can write."""
        state, returned = fields["state"], self._process.returncode
        if self._failure_told and "ending" in fields:
            self._recorder.write("end", **fields["ending"])
        if state in ("stopped", "unwound"):
            return 0
        if self._state == "stalled" and state is None:
            self._recorder.write("end", how="stopped", detail="it had stalled")
        if "stalled" in (state, self._state):
            return FAILED
        told = fields["ending"]["code"] if state == "ended" else None
        if self._ended_by_us:
            return int(told or 0)
        if returned >= 0:
            if returned != told:
                self._recorder.write("end", how="exit", code=returned)
            return returned
        number = -returned
        if not (told == 128 + number and number == signal.SIGINT):  # Python ends itself so after a KeyboardInterrupt.
            oom_killed = self._oom.ended_it() if number == signal.SIGKILL else False
            self._recorder.write(
                "end", how="signal", code=128 + number, detail=signal_name(number), oom_killed=oom_killed
            )
        return 128 + number


def _wait_briefly(process: subprocess.Popen[bytes]) -> None:
    """`Popen.wait` wakes eight times in this while, which a job that fills every core pays for."""
    if process.returncode is not None:
        return
    try:
        descriptor = os.pidfd_open(process.pid)
    except (AttributeError, OSError):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
    else:
        waiting = select.poll()
        waiting.register(descriptor)
        waiting.poll(1000 * _POLL_SECONDS)
        os.close(descriptor)
