"""Takes a job's recording apart into its processes, each with a recording of its own."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from leaklab.analysis import thresholds
from leaklab.model.result import place
from leaklab.recording import records
from leaklab.recording.contents import Recording
from leaklab.recording.reader import add_decoded

NO_PYTHON = "no-python"  # An obstacle, beside those that the supervisor records.

_OF_THE_JOB = (records.Joined, records.Inside, records.Process, records.Tree)


@dataclass(eq=False)
class JobProcess:
    """One program in one process. Its recording's times count from `began`, and all others from the job's start."""

    pid: int
    recording: Recording
    began: float = 0.0
    joined: records.Joined | None = None  # None for the first process, and for one that was seen only from outside.
    is_first: bool = False  # It has the pid that leaklab started.
    obstacle: str | None = None  # What kept the watcher out.

    @cached_property
    def ended(self) -> float:
        """When it was last seen."""
        return self.began + max((sample.t for sample in self.recording.samples), default=0.0)

    @property
    def seconds(self) -> float:
        return self.ended - self.began

    @property
    def is_watched(self) -> bool:
        return not self.recording.is_from_outside

    @property
    def is_forked(self) -> bool:
        return self.joined is not None and self.joined.forked

    @property
    def is_a_worker(self) -> bool:
        """Whether `multiprocessing` has started it."""
        return self.joined is not None and self.joined.worker

    @property
    def serves_another(self) -> bool:
        """Whether it is a worker or a fork, and no program of its own."""
        return self.is_a_worker or self.is_forked

    @cached_property
    def largest(self) -> int:
        return max((sample.anon or sample.rss for sample in self.recording.samples), default=0)

    @cached_property
    def gained(self) -> int:
        samples = self.recording.samples
        if not samples:
            return 0
        return max(sample.live_bytes for sample in samples) - samples[0].live_bytes

    @cached_property
    def copies(self) -> list[records.Census]:
        return [census for census in self.recording.censuses if census.copied_bytes]

    def watchers_bytes_at(self, t: float) -> int:
        """Return the memory that the watcher had cost the process by this time."""
        if self.joined is None or t < self.began:
            return 0
        copied = max((census.copied_bytes for census in self.copies if self.began + census.t <= t), default=0)
        return self.joined.loaded_bytes + copied

    @property
    def label(self) -> str:
        """Such as `trainer.py (pid 4321)`."""
        name = program_name(self.recording.header.command)
        if self.serves_another:
            name = f"a worker of {name}"
        return f"{name} (pid {self.pid})"


def program_name(command: list[str]) -> str:
    """Return the script, the module or the program of a command, without its folder and arguments."""
    if command[:1] == ["-m"] and len(command) > 1:
        return command[1]
    if command[:1] == ["-c"]:
        return "python -c"
    if not command or not command[0]:
        return "a program"
    if re.match(r"(?i)python", command[0]):
        scripts = [word for word in command[1:] if word.endswith(".py")]
        if "-m" in command[:-1] and not scripts:
            return command[command.index("-m") + 1]
        return place(next(iter(scripts), command[0]), None)
    return place(command[0], None)


class Job:
    """All that was recorded of a job, by process."""

    def __init__(self, whole: Recording) -> None:
        whole = _until_its_end(whole)
        self.whole = whole
        self.described = {process.pid: process for process in whole.processes}
        own = whole.with_records(record for record in whole if not isinstance(record, _OF_THE_JOB))
        self.first = JobProcess(whole.header.pid or 0, own, is_first=True)
        self.joined = _joined_processes(whole)
        self.highest = max((tree.total for tree in whole.trees), default=0)
        self.trees = _without_the_watchers(sorted(whole.trees, key=lambda tree: tree.t), self.joined)
        self.seconds = max([self.first.ended, *(tree.t for tree in self.trees[-1:]), *(p.ended for p in self.joined)])

    @cached_property
    def seen_from_outside(self) -> list[JobProcess]:
        """Each process that the supervisor has described, with what it measured. A watched one is among them too."""
        samples: dict[int, list[records.Sample]] = defaultdict(list)
        for tree in self.trees:
            for pid, footprint in tree.processes.items():
                if pid in self.described:
                    samples[pid].append(records.Sample(footprint.rss, footprint.own, peak=footprint.rss, t=tree.t))
        return [self._from_outside(pid, its_samples) for pid, its_samples in samples.items()]

    @cached_property
    def unwatched(self) -> list[JobProcess]:
        watched = {process.pid for process in (self.first, *self.joined) if process.is_watched}
        return [process for process in self.seen_from_outside if process.pid not in watched]

    def lasts(self, process: JobProcess) -> bool:
        """Whether a process lived for most of the job."""
        return process.seconds >= thresholds.LASTING_PROCESS_SHARE * self.seconds

    def lived_to_the_end(self, process: JobProcess) -> bool:
        return process.ended >= self.seconds - thresholds.AT_THE_JOBS_END_SECONDS

    def descendants_of(self, pid: int) -> set[int]:
        children = defaultdict(list)
        for process in self.described.values():
            children[process.parent].append(process.pid)
        found: set[int] = set()
        waiting = [pid]
        while waiting:
            new = set(children[waiting.pop()]) - found - {pid}
            found |= new
            waiting += new
        return found

    def _from_outside(self, pid: int, samples: list[records.Sample]) -> JobProcess:
        header = replace(self.whole.header, mode="command", pid=pid, command=self.described[pid].command)
        began = samples[0].t
        teardown = samples[-1].t - thresholds.AT_THE_JOBS_END_SECONDS
        while len(samples) > 1 and samples[-1].t > teardown and samples[-1].rss < samples[-2].rss:
            samples.pop()  # It freed its memory as it ended.
        recording = Recording(header, samples=[replace(sample, t=sample.t - began) for sample in samples])
        obstacle: str | None = self.described[pid].obstacle
        if not self.described[pid].is_python:
            obstacle = NO_PYTHON
        return JobProcess(pid, recording, began, is_first=pid == self.first.pid, obstacle=obstacle)


def _until_its_end(whole: Recording) -> Recording:
    """Leave out what processes that outlive the job add, so that a later report gives the same answer."""
    if not whole.ends:
        return whole
    ended = whole.ends[-1].t
    return replace(whole, insides=[inside for inside in whole.insides if inside.t <= ended])


def _joined_processes(whole: Recording) -> list[JobProcess]:
    lines = defaultdict(list)
    for inside in whole.insides:
        lines[inside.id].append(inside.record)
    texts = _texts_of_files(whole)
    processes = []
    for joined in {joined.id: joined for joined in whole.joinings}.values():
        recording = Recording(joined.header, replace(whole.skipped))
        add_decoded(recording, lines[joined.id])
        recording.sources = [replace(old, text=old.text or texts.get(old.file, "")) for old in recording.sources]
        pid = joined.header.pid or 0
        if recording.samples:
            processes.append(JobProcess(pid, recording, joined.t, joined, is_first=pid == whole.header.pid))
    return processes


def _without_the_watchers(trees: list[records.Tree], joined: list[JobProcess]) -> list[records.Tree]:
    """Take out what the watchers took as they were loaded, or made forks copy. It is no growth of the job's."""
    watched = {process.pid: process for process in joined}
    cleaned = []
    for tree in trees:
        footprints = dict(tree.processes)
        for pid in watched.keys() & footprints.keys():
            rss, own = footprints[pid]
            taken = min(watched[pid].watchers_bytes_at(tree.t), own)
            footprints[pid] = records.Footprint(rss - taken, own - taken)
        taken = sum(tree.processes[pid].own - footprint.own for pid, footprint in footprints.items())
        cleaned.append(records.Tree(tree.total - taken, footprints, tree.t))
    return cleaned


def _texts_of_files(whole: Recording) -> dict[str, str]:
    """A thinning leaves the text of a file to only one of the processes that have recorded it."""
    sources = Recording(whole.header)
    add_decoded(sources, (inside.record for inside in whole.insides if inside.record.get("r") == records.Source.TAG))
    return {source.file: source.text for source in sources.sources if source.text}
