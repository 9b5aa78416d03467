"""Several processes write to one recording, while its owner thins it."""

import os
import time

import pytest

from leaklab.analysis.job.processes import Job
from leaklab.recording import records
from leaklab.recording.guest_writer import GuestWriter
from leaklab.recording.reader import read
from leaklab.recording.writer import Writer

TEXT = "kept = []\n" * 200


@pytest.fixture
def owner(tmp_path):
    writer = Writer(str(tmp_path / "run.leaklab"), {"mode": "run", "pid": 1, "started": time.time()})
    yield writer
    writer.close()


def guest(owner, pid):
    joined = records.Joined(pid, records.Header(mode="run", pid=pid))
    writer = GuestWriter(owner.path, records.to_json(joined))
    writer.write(records.to_json(records.Source("/job/train.py", TEXT)))
    return writer


def sample(t, peak=0):
    return records.to_json(records.Sample(rss=1000 + round(t), peak=peak, t=t))


def test_nothing_is_lost_that_a_guest_writes_around_a_thinning(owner, monkeypatch):
    writer = guest(owner, 2)
    replace = os.replace

    def with_a_write_on_each_side(*paths):
        writer.write(sample(2))
        replace(*paths)
        writer.write(sample(3))

    writer.write(sample(1))
    monkeypatch.setattr(os, "replace", with_a_write_on_each_side)
    owner.thin()
    writer.write(sample(4))
    writer.close()
    [process] = Job(read(owner.path)).joined
    assert {sample.t for sample in process.recording.samples} == {1, 2, 3, 4}


def test_each_process_keeps_its_peak_its_span_and_its_source_with_fewer_samples(owner):
    for pid in range(2, 42):
        writer = guest(owner, pid)
        for t in range(120):
            writer.write(sample(t, peak=10**6 * pid * (t == 60)))
        writer.close()
    owner.thin()
    owner.thin()
    processes = Job(read(owner.path)).joined
    assert len(processes) == 40
    for process in processes:
        samples = process.recording.samples
        assert len(samples) < 100
        assert (samples[0].t, samples[-1].t, sum(sample.merged for sample in samples)) == (0, 119, 120)
        assert max(sample.peak for sample in samples) == 10**6 * process.pid
        assert process.recording.source_texts == {"/job/train.py": TEXT}
    with open(owner.path) as file:
        assert file.read().count("kept = []") == 200


def test_of_countless_ended_processes_only_a_few_stay(owner):
    for pid in range(2, 102):
        writer = guest(owner, pid)
        writer.write(sample(0))
        writer.write(records.to_json(records.Sample(rss=1000 + 10**6 * (pid == 50), t=1)))
        writer.close()
        if pid == 20:
            owner.thin()
    owner.write(sample(1000))
    owner.thin()
    processes = Job(read(owner.path)).joined
    assert len(processes) <= 24
    assert {50, 101} <= {process.pid for process in processes}
    assert all(process.recording.source_texts["/job/train.py"] == TEXT for process in processes)


def test_a_guest_writes_into_no_file_of_the_programs(owner):
    writer = guest(owner, 2)
    with open(owner.path, "w") as file:
        file.write("the program's own")
    writer.write(sample(1))
    writer.close()
    with open(owner.path) as file:
        assert file.read() == "the program's own"
    with pytest.raises(OSError):
        guest(owner, 3)
