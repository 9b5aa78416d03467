"""Children are measured from their start, whoever started them."""

from types import SimpleNamespace

import pytest

from leaklab.model.units import MB
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes import child_processes
from leaklab.watcher.probes.child_processes import ChildProcesses


@pytest.fixture
def probe(monkeypatch):
    """A probe to which every search gives one child of 7 MB."""
    probe = ChildProcesses(Recorder(lambda _: None))
    monkeypatch.setattr(probe, "_measure", lambda: setattr(probe, "bytes", 7 * MB))
    return probe


def poll(probe, times):
    for _ in range(times):
        probe.poll()


def test_a_worker_that_no_line_of_the_users_started_is_measured_at_once(probe, monkeypatch):
    monkeypatch.setattr(child_processes.user_code, "caller_site", lambda: None)
    probe._started(SimpleNamespace(pid=7))
    probe.poll()
    assert probe.bytes == 7 * MB


def test_a_bare_fork_is_found_within_a_few_polls_however_late_it_comes(probe, monkeypatch):
    monkeypatch.setattr(child_processes, "_may_have_children", lambda: False)
    poll(probe, 33)
    assert probe.bytes == 0
    monkeypatch.setattr(child_processes, "_may_have_children", lambda: True)
    poll(probe, 5)
    assert probe.bytes == 7 * MB
