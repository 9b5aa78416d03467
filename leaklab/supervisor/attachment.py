"""`leaklab attach`: watches a running process from outside, until it ends or the user has seen enough."""

from __future__ import annotations

import argparse
import contextlib
import math
import signal
import time

import psutil

from leaklab.model.errors import LeaklabError
from leaklab.model.signals import signal_name
from leaklab.recording.lines import Record
from leaklab.recording.redaction import Redactor
from leaklab.recording.writer import Writer
from leaklab.supervisor.early_warning import Doom
from leaklab.supervisor.exit_status import Exit
from leaklab.supervisor.external_sampler import Outside
from leaklab.supervisor.messages import Announcer
from leaklab.supervisor.oom_kills import OomKills
from leaklab.supervisor.output_paths import Reservation
from leaklab.system import environment
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython.hidden_thread import Background
from leaklab.watcher.stalls.detection import LEAST_PATIENCE

_POLL_SECONDS = 0.05


def attach(options: argparse.Namespace) -> int:
    process, header = _find(options.pid, options.limit)
    received = _catch_signals()
    reservation = Reservation(options, f"process-{options.pid}", header["worker"])
    announcer = Announcer(reservation.recording, options, diagnosis_to=1)
    for remark in reservation.remarks:
        announcer.say(remark)
    redactor = Redactor() if options.redact else None
    writer = Writer(reservation.recording.path, redactor.header(header) if redactor else header)
    if writer.failure:
        raise LeaklabError(f"cannot write {announcer.shown(options.output)}: {writer.failure}")
    recorder = Recorder(writer.write, redactor)
    outside = Outside(process, recorder, options.stall_after or LEAST_PATIENCE)
    exit_of, oom, doom = Exit(process.pid), OomKills(process.pid, recorder), Doom(announcer)
    until = f"for {options.duration:g} s" if options.duration else "until it ends"
    announcer.say(f"watching process {process.pid} {until}; Ctrl-C gives the diagnosis and leaves the process alone")
    idleness_told = False
    while (alive := outside.poll()) and not (received or writer.failure):
        if recorder.now() > (options.duration or math.inf):
            break
        if outside.idle and not idleness_told:
            idleness_told = True
            announcer.say(f"the process has been idle for {options.stall_after or LEAST_PATIENCE:g} s")
        announcer.look_after_the_recording()
        oom.poll()
        doom.poll(recorder.now(), outside.resident)
        writer.thin_if_large(Background)
        time.sleep(_POLL_SECONDS)
    recorder.write("end", **({"how": "running"} if alive else _ending(exit_of.status(), oom.ended_it())))
    writer.close()
    announcer.is_cut_short = bool(writer.failure)
    announcer.put_files_in_order(job_has_ended=not alive)
    return announcer.diagnosis(terminal_is_gone=getattr(signal, "SIGHUP", None) in received)


def _find(pid: int, limit: int | None) -> tuple[psutil.Process, Record]:
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            raise LeaklabError(f"process {pid} has ended")
        if not process.memory_info().rss:
            raise LeaklabError(f"process {pid} has no memory of its own to watch")
        header = environment.header("attach", [process.name()], pid, limit)
    except (psutil.NoSuchProcess, OverflowError):
        raise LeaklabError(f"there is no process {pid}") from None
    except psutil.AccessDenied:
        raise LeaklabError(f"process {pid} may not be read; run leaklab as the user who started it") from None
    with contextlib.suppress(psutil.Error):
        header["command"] = process.cmdline()
        header["worker"] = environment.worker_name(process.environ())
    return process, header


def _catch_signals() -> list[int]:
    received: list[int] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: received.append(number))
    return received


def _ending(status: int | None, oom_kill_counted: bool | None) -> Record:
    if status is None:
        told = "it has ended, and this system tells only its parent how"
        return {"how": "lost", "detail": f"{told}; the OOM killer struck at that time" if oom_kill_counted else told}
    if status >= 0:
        return {"how": "exit", "code": status}
    oom_killed = oom_kill_counted if -status == signal.SIGKILL else False
    return {"how": "signal", "code": 128 - status, "detail": signal_name(-status), "oom_killed": oom_killed}
