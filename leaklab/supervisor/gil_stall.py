"""Sees from outside the one stall that the job cannot report: a stuck thread that holds the GIL."""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path
from typing import Any

from leaklab.model.units import MB
from leaklab.recording.lines import Record
from leaklab.system import idleness
from leaklab.system.activity import effort_of
from leaklab.system.job_status import STACK_SIGNAL, Status
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython.user_code import USER_FILES

_THREAD = re.compile(r"^(?:Current t|T)hread 0x([0-9a-f]+).*\n((?:  .*\n)*)", re.MULTILINE)
_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_ESCAPE = re.compile(r"\\x[89a-f][0-9a-f]|\\u[0-9a-f]{4}|\\U[0-9a-f]{8}")
_WAKINGS = re.compile(r"^voluntary_ctxt_switches:\s*(\d+)", re.MULTILINE)
_CAUGHT = re.compile(r"^SigCgt:\s*(\w+)", re.MULTILINE)
_PARKED = ("threading.py", "queue.py", "execute.py", "gen_", "session.py", "connection.py", "selectors.py")
_COMPUTING = 0.1
_LOOK_SECONDS, _LEAST_SILENCE = 0.3, 2.0


class Heartbeat:
    def __init__(self, pid: int, status: Status, stacks: Path, recorder: Recorder) -> None:
        self._pid, self._status, self._stacks, self._recorder = pid, status, stacks, recorder
        self._beat: float | None = None
        self._heard_at = self._polled_at = time.monotonic()
        self._look_at = 0.0
        self._resident: int | None = None
        self.frozen = False
        self.is_outside = False  # Whether the frozen job may only be waiting for its input.

    def poll(self) -> bool:
        """True at the moment when the job is found frozen, which is then in the recording."""
        now, status = time.monotonic(), self._status.read()
        if status.get("beat") != self._beat:
            if self.frozen:
                self._recorder.write("resumed")
            self._beat, self._heard_at, self._resident, self.frozen = status.get("beat"), now, None, False
        if now - self._polled_at > 5:  # Ctrl-Z stops this process too.
            self._heard_at = now
        self._polled_at = now
        if not status.get("watcher") or self.frozen or now < max(self._heard_at + _LEAST_SILENCE / 2, self._look_at):
            return False
        self._look_at = now + _LOOK_SECONDS
        import psutil

        with contextlib.suppress(psutil.Error, OSError):
            job = psutil.Process(self._pid)
            if self._has_an_excuse(job):
                self._heard_at = now
            elif now - self._heard_at > max(status["patience"], _LEAST_SILENCE):
                self.frozen = self._examine(job, status, now - self._heard_at)
        return self.frozen

    def _has_an_excuse(self, job: Any) -> bool:
        """One long call in C that keeps taking memory is real work, as unpickling a large file is."""
        resident = job.memory_info().rss
        self._resident = self._resident or resident
        if abs(resident - self._resident) > MB:
            self._resident = resident
            return True
        return job.status() in ("stopped", "tracing-stop", "zombie")

    def _examine(self, job: Any, status: dict[str, Any], silence: float) -> bool:
        threads = {ident: (native, name) for ident, native, name in [*status["threads"], status["watcher"]]}
        before, woken = effort_of(job), self._wakings(threads)
        time.sleep(_LOOK_SECONDS)
        effort = effort_of(job).rate_since(before, _LOOK_SECONDS)
        restless = {ident for ident, count in self._wakings(threads).items() if count > woken.get(ident, 0) + 5}
        # The watcher may be silent for another reason, such as a disk that does not answer.
        if effort.traffic or (woken and status["watcher"][0] not in restless) or _has_execed(job, status):
            return False
        # On a crowded machine, a thread that computes may get little time, but it is always ready to run.
        calm = [native for ident, (native, _) in threads.items() if ident not in restless]
        computes = effort.cpu > _COMPUTING or any("State:\tR" in self._facts(native) for native in calm)
        if computes and not (status["stepped"] and silence > 2 * status["patience"]):
            return False
        waits = {idleness.Job(self._pid).wait_of(self._pid, native) for native in calm}
        if waits and waits.issubset(idleness.AWAITED):  # Whichever of them holds the GIL, it waits for input.
            self._recorder.note("idle", "For a while the program was idle: it waited for input or for requests.")
            self._heard_at = time.monotonic()
            return False
        self.is_outside = not computes and (idleness.OUTSIDE in waits or idleness.waits_for_input(self._pid))
        states = self._thread_states(threads, restless)
        if self._status.read().get("beat") != self._beat:
            return False
        fields = {"idle": round(silence, 1), "cpu": round(effort.cpu, 3), "computes": computes}
        self._recorder.write("stall", **fields, threads=states, holds_gil=True, outside=self.is_outside)
        return True

    def _wakings(self, threads: dict[int, tuple[int, str]]) -> dict[int, int]:
        """A thread that wants the GIL wakes every few milliseconds to ask for it. The one that has it does not."""
        found = {ident: _WAKINGS.search(self._facts(native)) for ident, (native, _) in threads.items()}
        return {ident: int(match[1]) for ident, match in found.items() if match}

    def _facts(self, thread: int) -> str:
        with contextlib.suppress(OSError):
            return Path(f"/proc/{self._pid}/task/{thread}/status").read_text(errors="replace")
        return ""

    def _answers(self) -> bool:
        """A frozen job cannot update its status, so its handler and its descriptor are checked from here as well."""
        status = self._status.read()
        if STACK_SIGNAL is None or not status.get("answers"):
            return False
        try:
            caught = _CAUGHT.findall(Path(f"/proc/{self._pid}/status").read_text(errors="replace"))[0]
            is_handled = bool(int(caught, 16) >> (STACK_SIGNAL - 1) & 1)
            return is_handled and self._stacks.samefile(f"/proc/{self._pid}/fd/{status['stacks']}")
        except (OSError, LookupError):
            return False

    def _thread_states(self, threads: dict[int, tuple[int, str]], restless: set[int]) -> list[Record]:
        """The likeliest holder of the GIL comes first."""
        states = []
        for address, text in reversed(_THREAD.findall(self._dump())):
            ident = int(address, 16)
            frames = [(_unescaped(file), int(line), name) for file, line, name in _FRAME.findall(text)]
            if own := [self._recorder.site((file, line)) for file, line, _ in frames if USER_FILES[file]]:
                inside = f"{os.path.basename(frames[0][0])}:{frames[0][2]}"
                name = threads.get(ident, (0, "a thread"))[1]
                wait = "gil" if ident in restless else "event" if inside.startswith(_PARKED) else None
                states.append({"name": name, "stack": own[:8], "inside": inside, "wait": wait})
        return sorted(states, key=lambda state: state["wait"] is not None)

    def _dump(self) -> str:
        if not self._answers():
            return ""
        self._stacks.write_bytes(b"")
        os.kill(self._pid, STACK_SIGNAL)
        text = ""
        for _ in range(10):
            time.sleep(_LOOK_SECONDS / 2)
            text, earlier = self._stacks.read_text(errors="replace"), text
            if text and text == earlier:
                break
        return text


def _has_execed(job: Any, status: dict[str, Any]) -> bool:
    """The silence of a job that has become another program means nothing."""
    if os.path.isdir(f"/proc/{job.pid}/task"):
        return not os.path.isdir(f"/proc/{job.pid}/task/{status['watcher'][1]}")
    return "leaklab.watcher.session.launcher" not in " ".join(job.cmdline())


def _unescaped(file: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[0][2:], 16)), file)
