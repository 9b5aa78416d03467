"""The supervisor's dealings with the processes of a job that have no launcher in them."""

from __future__ import annotations

import contextlib
import time
from typing import TYPE_CHECKING

from leaklab.recording import records
from leaklab.recording.writer import Writer
from leaklab.supervisor import job_process, proc_status
from leaklab.supervisor.options import RunOptions
from leaklab.supervisor.reported_status import ReportedStatus
from leaklab.supervisor.stand_in import StandIn
from leaklab.supervisor.tree_sampler import TreeSampler
from leaklab.system import headcount, mailbox, process_tree
from leaklab.system.mailbox import Letter, Mailbox
from leaklab.watcher.core.timed_writer import TimedWriter
from leaklab.watcher.cpython.hidden_thread import HiddenThread

if TYPE_CHECKING:  # It brings psutil and much of the watcher, which most jobs' supervisors never need.
    from leaklab.supervisor.external_sampler import ExternalSampler

_SILENCE_AFTER_AN_EXEC_SECONDS = 10.0  # A watcher whose thread has been gone for so long does not come back.


class OtherProcesses:
    """Hands them the watcher, measures them, and reads their letters."""

    def __init__(self, options: RunOptions, writer: TimedWriter, mailbox_path: str, headcount_path: str) -> None:
        self._options = options
        self._writer = writer
        self._mailbox_path = mailbox_path
        self._mailbox = Mailbox(mailbox_path)
        self._headcount_path = headcount_path
        self._pythons = 0  # As last published.
        self._stand_in: StandIn | None = None
        self._taken_over: Writer | None = None
        self.stopped_by: Letter | None = None  # From the process that has made the job's `--steps`.
        self._stopped_at = 0.0
        self._says_it_has_unwound = False
        self._old_python: ExternalSampler | None = None
        self.one_grows = False  # Whether a watcher has said so of its process, which may be the first.
        self.warnings: list[str] = []  # The names of notes that are yet to be shown.

    def environment(self, recording: str) -> dict[str, str]:
        return job_process.environment(self._options, recording, self._mailbox_path, self._headcount_path)

    def start(self, first: int, recording: str) -> None:
        """Begin to follow the job, whose first process has this pid."""
        program = self._options.program
        self._first = first
        self._recording = recording
        self.tree = TreeSampler(first, self._writer, stands_in=program.is_command)
        if program.is_command:
            words = [program.target, *program.arguments]
            self._stand_in = StandIn(recording, words, first, self._options, self._writer)
        if program.is_command or "children" not in self._options.without:
            self.tree.start()

    def stop(self) -> None:
        self.tree.stop()
        with contextlib.suppress(OSError):
            self._read_the_letters()

    def poll(self, status: ReportedStatus) -> list[records.Stall]:
        """Do what is due, and return the stalls of the job that have just been reported. They are in the recording."""
        if self._stand_in is not None:
            self._stand_in.poll(self.tree.others)
        else:
            self._thin_after_an_exec(status)
        if self.tree.pythons != self._pythons:
            self._pythons = self.tree.pythons
            headcount.publish(self._headcount_path, self._pythons)
        return self._watch_an_old_python() + self._read_the_letters()

    def has_unwound(self, longest_seconds: float) -> bool:
        """Whether the process that has made the steps is done, gone, or has had its time."""
        if self.stopped_by is None:
            return False
        has_had_its_time = time.monotonic() - self._stopped_at >= longest_seconds
        return self._says_it_has_unwound or has_had_its_time or not process_tree.is_running(self.stopped_by.pid)

    def _read_the_letters(self) -> list[records.Stall]:
        stalls = []
        for letter in self._mailbox.new_letters():
            if letter.news == mailbox.STEPS_DONE and self.stopped_by is None:
                self.stopped_by = letter
                self._stopped_at = time.monotonic()
            elif letter.news == mailbox.LONG_VALIDATION:
                self.warnings.append(letter.news)
            elif letter.news == mailbox.GROWS:
                self.one_grows = True
            elif letter.news == mailbox.UNWOUND:
                self._says_it_has_unwound = True
            elif letter.news in (mailbox.STALLED, mailbox.WAITS_OUTSIDE) and self._is_the_jobs_stall(letter):
                # It only vouches for the stall that the process has recorded itself.
                stalls.append(records.Stall(idle=0.0, cpu=0.0, outside=letter.news == mailbox.WAITS_OUTSIDE))
                self._writer.add(stalls[-1])
        return stalls

    def _watch_an_old_python(self) -> list[records.Stall]:
        """Look for stalls and the lines of spikes as `attach` does, where the watcher cannot run."""
        if self._old_python is None:
            self._old_python = self._sampler_of_an_old_python()
            return []
        was_idle = self._old_python.is_idle
        if not self._old_python.poll():
            self._old_python = None
        elif self._old_python.is_idle and not was_idle:
            return [records.Stall(idle=0.0, cpu=0.0, outside=True)]
        return []

    def _sampler_of_an_old_python(self) -> ExternalSampler | None:
        pid = self.tree.too_old_python()
        if pid is None or self._stand_in is None or "stalls" in self._options.without:
            return None
        import psutil

        from leaklab.supervisor.external_sampler import ExternalSampler
        from leaklab.watcher.stalls.detection import LEAST_PATIENCE

        patience = self._options.stall_after or LEAST_PATIENCE
        return ExternalSampler(psutil.Process(pid), self._writer, patience, of_a_run=True)

    def _is_the_jobs_stall(self, letter: Letter) -> bool:
        """Whether the process that stands still is the one that does the job's work, and no helper beside it."""
        return bool(letter.steps) or self.tree.is_most_of_the_job(letter.pid)

    def _thin_after_an_exec(self, status: ReportedStatus) -> None:
        """Keep the recording small once the first process has become another program, and its watcher has gone."""
        if self._taken_over is not None:
            self._taken_over.notice_additions()
            self._taken_over.thin_if_large(HiddenThread)
            return
        is_silent = self._writer.now() - (status.beat or 0.0) > _SILENCE_AFTER_AN_EXEC_SECONDS
        if status.state is not None or not is_silent:
            return
        has_its_watcher = status.watcher is not None and proc_status.has_thread(self._first, status.watcher.native_id)
        if not has_its_watcher and not _runs_the_launcher(self._first):
            self._taken_over = Writer(self._recording, header=None)


def _runs_the_launcher(pid: int) -> bool:
    import psutil

    try:
        return job_process.LAUNCHER in " ".join(psutil.Process(pid).cmdline())
    except psutil.Error:
        return True
