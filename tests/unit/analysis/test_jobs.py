"""One diagnosis for a job of several processes, on made-up records."""

from dataclasses import dataclass, field

import pytest

from leaklab.analysis.job.whole import diagnose_whole
from leaklab.analysis.redacted import redacted
from leaklab.model.site import Site
from leaklab.model.units import GB, MB
from leaklab.recording import records
from leaklab.recording.contents import Recording

PACE = 4  # Samples, and steps, a second.
FILES = 10 * MB  # What each process maps.
SOURCE = "kept = []\nfor step in range(10**6):\n    kept.append(load(step))\n"
LOOP = {"kind": "loop", "name": "the loop", "rank": 1}
FIT = {"kind": "keras", "name": "Keras fit", "rank": 6, "phase": "train"}


@dataclass
class MadeUp:
    """A process that keeps `rate` more bytes in a list at each step of its life."""

    pid: int
    script: str = "trainer.py"
    rate: int = 0
    base: int = 100 * MB
    jump: int = 0  # What it takes beside that, half way through its life.
    life: tuple[int, int] = (0, 30)  # Seconds.
    clock: dict | None = None
    parent: int = 1
    worker: bool = False
    watched: bool = True
    obstacle: str | None = None
    more: list = field(default_factory=list)

    @property
    def steps(self):
        return PACE * (self.life[1] - self.life[0])

    def own_at(self, t):
        has_jumped = t > sum(self.life) / 2
        return round(self.base + self.jump * has_jumped + self.rate * PACE * (t - self.life[0]))

    def records(self):
        file = f"/job/{self.script}"
        yield records.Source(file, SOURCE)
        if self.clock:
            yield records.Clock(id=1, site=Site(file, 2), **self.clock)
        for step in range(1, self.steps + 1):
            used = self.base + self.rate * step
            sample = records.Sample(used + FILES, used, malloc_used=used, malloc_free=0, t=step / PACE)
            if self.clock:
                sample.clocks = {1: step}
                sample.at = 1
            yield sample
            if self.rate and step % 10 == 0:
                kept = records.Holder("kept", None, "list", self.rate * step, length=step, scope=Site(file, 0))
                yield records.Census(holders=[kept], stepless=not self.clock, t=step / PACE)
        yield from self.more


def job(first, *others):
    header = records.Header(mode="run", pid=first.pid, command=[first.script], limit=10 * GB)
    every = [*first.records(), records.End("exit", 0, t=first.life[1])]
    for process in (first, *others):
        command = ["python", process.script]
        every.append(records.Process(process.pid, process.parent, command, True, process.obstacle))
    for process in filter(lambda process: process.watched, others):
        its_header = records.Header(mode="run", pid=process.pid, command=[process.script])
        every.append(records.Joined(process.pid, its_header, worker=process.worker, t=process.life[0]))
        every += [
            records.Inside(process.pid, records.to_json(record), process.life[0] + record.t)
            for record in process.records()
        ]
    for turn in range(first.steps + 1):
        t = turn / PACE
        own = {
            process.pid: process.own_at(t) for process in (first, *others) if process.life[0] <= t <= process.life[1]
        }
        footprints = {pid: records.Footprint(size + FILES, size) for pid, size in own.items()}
        every.append(records.Tree(FILES + sum(own.values()), footprints, t))
    return Recording(header).with_records(every)


def launcher(**fields):
    return MadeUp(**{"pid": 1, "script": "launch.py", "base": 10 * MB, "parent": 0, **fields})


def result_of(*processes):
    return diagnose_whole(job(*processes)).result


def test_the_child_of_a_launcher_gives_the_steps_the_line_and_the_rate():
    result = result_of(launcher(), MadeUp(2, rate=MB, clock=LOOP))
    top = result.findings[0]
    assert (result.verdict, result.steps) == ("leak", 120)
    assert (top.kind, top.holder, top.line, top.process) == ("python-container", "kept", 3, "trainer.py (pid 2)")
    assert top.bytes_per_step == pytest.approx(MB, rel=0.05)
    assert "It is in trainer.py (pid 2)." in result.summary


def test_a_finding_in_the_first_process_names_none():
    result = result_of(launcher(rate=MB, clock=FIT), MadeUp(2, worker=True))
    assert [(finding.holder, finding.process) for finding in result.findings] == [("kept", None)]


@pytest.mark.parametrize("jump", [0, 40 * MB])
def test_workers_that_leak_alike_are_one_finding_on_the_steps_of_the_trainer(jump):
    workers = [MadeUp(pid, "loader.py", rate=MB, jump=jump, worker=True) for pid in (2, 3)]
    result = result_of(launcher(clock=FIT), *workers)
    [top] = result.findings
    assert (result.verdict, top.kind, top.file, top.line) == ("leak", "child-process", "/job/loader.py", 3)
    assert result.step_clock.startswith("Keras fit")
    assert top.bytes_per_step == pytest.approx(2 * MB, rel=0.1)
    assert top.bytes == pytest.approx(240 * MB, rel=0.05)
    assert "and 1 more process" in top.summary


def test_the_forecast_is_against_the_sum_of_all_processes():
    result = result_of(launcher(), *(MadeUp(pid, rate=MB, base=GB, clock=FIT) for pid in (2, 3, 4, 5)))
    left = 10 * GB - 4 * (GB + 120 * MB) - 20 * MB
    assert result.forecast.steps_to_limit == pytest.approx(left / (4 * MB), rel=0.05)
    assert result.peak_bytes == pytest.approx(10 * GB - left, rel=0.01)
    assert len(result.findings) == 1


@pytest.mark.parametrize("ends", [20, 28])
def test_the_exit_of_a_leaking_worker_is_no_plateau(ends):
    result = result_of(launcher(clock=FIT), MadeUp(2, "loader.py", rate=2 * MB, life=(0, ends), worker=True))
    assert (result.verdict, result.findings[0].holder) == ("leak", "kept")


def test_healthy_trainers_that_start_one_after_the_other_are_steady():
    trainers = [MadeUp(2 + turn, base=500 * MB, life=(3 * turn, 30), clock=FIT) for turn in range(8)]
    result = result_of(launcher(), *trainers)
    assert (result.verdict, result.findings) == ("steady", [])
    assert result.peak_bytes > 4 * GB


def test_a_preparation_that_fills_a_list_before_a_healthy_training_is_only_noted():
    preparation = MadeUp(2, "prepare.py", rate=5 * MB, life=(0, 18), clock=LOOP, more=[records.End("exit")])
    result = result_of(launcher(), preparation, MadeUp(3, life=(18, 30), clock=FIT, more=[records.End("exit")]))
    assert (result.verdict, result.steps) == ("steady", 48)
    assert any(note.startswith("Memory in prepare.py (pid 2) grew by") for note in result.notes)


def test_a_trainer_that_was_killed_before_a_healthy_one_keeps_its_evidence():
    killed = MadeUp(2, rate=5 * MB, life=(0, 10), clock=FIT)
    result = result_of(launcher(), killed, MadeUp(3, "other.py", life=(10, 30), clock=FIT, more=[records.End("exit")]))
    assert (result.verdict, result.findings[0].process) == ("leak", "trainer.py (pid 2)")
    assert any("trainer.py (pid 2) was last seen" in note for note in result.notes)
    assert result.ending.how == "exit"


def test_the_loop_of_a_small_helper_does_not_make_the_steps_of_a_large_job():
    result = result_of(launcher(base=GB), MadeUp(2, "logger.py", base=20 * MB, clock=LOOP))
    assert (result.verdict, result.step_clock[:6]) == ("steady", "slices")


def test_an_idle_worker_is_no_stall():
    stall = records.Stall(60, 0, threads=[records.ThreadState("MainThread", [], "queue.py:get")], t=30)
    assert result_of(launcher(clock=FIT), MadeUp(2, worker=True, more=[stall])).verdict == "steady"


def test_a_process_that_was_not_watched_is_measured_and_listed():
    result = result_of(launcher(), MadeUp(2, "old.py", rate=MB, watched=False, obstacle="too-old"))
    assert (result.verdict, result.findings[0].process) == ("leak", "old.py (pid 2)")
    assert result.unseen[0].startswith("The inside of old.py (pid 2")
    assert "older than 3.7" in result.unseen[0]


def test_redaction_keeps_the_answer_and_drops_the_folders():
    run = diagnose_whole(job(launcher(), MadeUp(2, rate=MB, clock=LOOP)))
    shared = redacted(run)
    top = shared.result.findings[0]
    assert (top.file, top.line, top.holder, top.process) == ("trainer.py", 3, "kept", "trainer.py (pid 2)")
    assert "/job" not in str([records.to_json(record) for record in shared.whole])
