"""How a process's exit status and the kernel's count of OOM kills become an ending."""

import signal

import pytest

from leaklab.recording.records import End
from leaklab.supervisor.exit_status import ending_of
from leaklab.supervisor.oom_kills import OomKills
from leaklab.system import cgroups
from leaklab.watcher.core.timed_writer import TimedWriter
from tests.support.fake_clock import FakeClock


class Machine:
    """A cgroup whose count of kills the test raises, and the lines that were recorded."""

    def __init__(self, counter):
        self._counter = counter
        counter.write_text("oom_kill 4\n")
        self.clock = FakeClock()
        self.lines = []
        self.oom_kills = OomKills(1, TimedWriter(self.lines.append, now=self.clock))

    def count_a_kill(self):
        self._counter.write_text("oom_kill 5\n")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "oom_counter", lambda pid: tmp_path / "memory.events")
    return Machine(tmp_path / "memory.events")


def test_an_exit(machine):
    assert ending_of(7, machine.oom_kills) == End("exit", 7)


def test_a_kill_is_for_memory_only_if_one_was_counted(machine):
    assert ending_of(-signal.SIGKILL, machine.oom_kills) == End("signal", 137, "SIGKILL", oom_killed=False)
    machine.count_a_kill()
    assert ending_of(-signal.SIGKILL, machine.oom_kills).oom_killed is True
    assert ending_of(-signal.SIGTERM, machine.oom_kills) == End("signal", 143, "SIGTERM", oom_killed=False)


def test_without_a_counter_the_cause_of_a_kill_is_not_known(monkeypatch):
    monkeypatch.setattr(cgroups, "oom_counter", lambda pid: None)
    oom_kills = OomKills(1, TimedWriter([].append))
    assert ending_of(-signal.SIGKILL, oom_kills).oom_killed is None


def test_an_untold_ending_mentions_a_kill_at_that_time(machine):
    untold = "it has ended, and this system tells only its parent how"
    assert ending_of(None, machine.oom_kills) == End("lost", detail=untold)
    machine.count_a_kill()
    assert ending_of(None, machine.oom_kills).detail == f"{untold}; the OOM killer struck at that time"


def test_a_kill_that_the_job_outlives_hit_another_process(machine):
    machine.count_a_kill()
    machine.oom_kills.poll()
    assert machine.lines == []
    machine.clock.advance(2)
    machine.oom_kills.poll(alive_at=2)
    assert [line["id"] for line in machine.lines] == ["oom"]
    assert ending_of(-signal.SIGKILL, machine.oom_kills).oom_killed is False
