"""Thinning bounds the file, and changes no answer."""

import errno
import io
import os

import pytest

import leaklab
from leaklab.recording import thinning, writer
from leaklab.recording.lines import decode, encode
from tests.support import recordings, simulation
from tests.support.simulation import EVALUATING_LINE, LEAKING_LINE, simulate


def thinned(records):
    new = io.BytesIO()
    thinning.thin(io.BytesIO(b"".join(map(encode, [{"format": "header"}, *records]))), new)
    return [decode(line) for line in new.getvalue().splitlines()[1:]]


def samples(count=5000, **fields):
    return [{"r": "sample", "t": float(time), "rss": 100, "peak": 100, **fields} for time in range(count)]


def test_what_only_a_dropped_sample_carried_lives_on():
    records = samples()
    records[2001].update(peak=900, busy=700, groups={"7": [3, 2, 50]}, clocks={"4": 9}, devices={"GPU:0": [5, 80]})
    records[3001].update(children=2000)
    kept = thinned(records)
    assert len(kept) < 1800 and sum(sample.get("merged", 1) for sample in kept) == 5000
    heir = next(sample for sample in kept if sample["t"] >= 2001)
    assert heir["t"] > 2001
    assert (heir["peak"], heir["busy"], heir["groups"], heir["clocks"]) == (900, 700, {"7": [3, 2, 50]}, {"4": 9})
    assert heir["devices"]["GPU:0"][1] == 80
    assert [sample["peak"] for sample in kept if sample["peak"] > 100] == [900, 2100]
    assert thinned(kept) == kept


def test_child_processes_crowd_out_neither_the_main_censuses_nor_the_one_that_grows():
    main = [{"r": "census", "t": 1.5**turn, "holders": []} for turn in range(22)]
    grows = [{"r": "census", "t": 10.0 * turn, "pid": 1, "anon": 1000 * turn} for turn in range(20)]
    brief = [{"r": "census", "t": float(pid), "pid": pid, "anon": 5} for pid in range(2, 3000)]
    kept = thinned(sorted(main + grows + brief, key=lambda record: record["t"]))
    assert [record for record in kept if "pid" not in record] == main
    assert [record for record in kept if record.get("pid") == 1] == grows
    assert len(kept) < 70


@pytest.mark.parametrize(
    "make",
    [
        lambda n: {"r": "importing"},
        lambda n: {"r": "of a later version", "id": n},
        lambda n: {"r": "source", "file": "worker.py", "text": ""},
        lambda n: {"r": "clock", "id": n},
        lambda n: {"r": "surge", "id": n, "start": n, "base": 0, "top": 5000 - n},
        lambda n: {"r": "trace", "group": n % 3},
        lambda n: {"r": "stall"},
    ],
    ids=lambda make: make(0)["r"],
)
def test_every_type_is_bounded_and_keeps_its_last(make):
    records = [{**make(number), "t": float(number)} for number in range(5000)]
    kept = thinned(records)
    assert len(kept) <= 400 and kept[-1] == records[-1]


def test_a_clock_that_counts_keeps_its_definition():
    clocks = [{"r": "clock", "t": 0.0, "id": number} for number in range(2000)]
    assert clocks[1000] in thinned(clocks + samples(3, clocks={"1000": 50}))


def test_a_long_leak_is_told_as_it_was(tmp_path):
    job = simulate(tmp_path / "run.leaklab", hours=3, spike=900_000_000, at_its_largest=True)
    result = leaklab.load(tmp_path / "run.leaklab").result
    leak, spike = result.findings
    assert (result.verdict, result.steps, result.peak_bytes) == ("leak", job.steps, job.highest_resident)
    assert (leak.holder, leak.line, spike.line) == ("history", LEAKING_LINE, EVALUATING_LINE)
    assert (leak.bytes_per_step, leak.bytes) == pytest.approx((5000, 5000 * job.steps), rel=0.03)
    assert spike.bytes == pytest.approx(900e6, rel=0.03)
    assert job.largest_file < 5_500_000


def test_a_spike_in_every_merged_sample_is_not_taken_for_the_usual(tmp_path, monkeypatch):
    """After some hundred hours, each old sample stands for longer than the time between two evaluations."""
    monkeypatch.setattr(simulation, "EVALUATION_SECONDS", 4)
    path = tmp_path / "run.leaklab"
    simulate(path, hours=1.2, leak=0, spike=900_000_000)
    new = io.BytesIO()
    thinning.thin(io.BytesIO(path.read_bytes()), new)
    path.write_bytes(new.getvalue())
    result = leaklab.load(path).result
    assert (result.verdict, result.findings[0].bytes) == ("spike", pytest.approx(900e6, rel=0.03))


@pytest.fixture
def written(tmp_path):
    (tmp_path / "link.leaklab").symlink_to("run.leaklab")
    recording = writer.Writer(str(tmp_path / "link.leaklab"), {})
    for record in samples():
        recording.write(record)
    yield recording
    recording.close()


def test_the_file_keeps_its_link_its_mode_and_what_was_added_meanwhile(tmp_path, written, monkeypatch):
    def thin_slowly(old, new, thin=thinning.thin):
        thin(old, new)
        written.write({"r": "resumed", "t": 1})
        writer.append(written.path, {"r": "resumed", "t": 2})

    monkeypatch.setattr(thinning, "thin", thin_slowly)
    os.chmod(written.path, 0o600)
    written.thin()
    written.write({"r": "resumed", "t": 3})
    real_path = tmp_path / "run.leaklab"
    assert [record["t"] for record in recordings.records(real_path, "resumed")] == [1, 2, 3]
    assert 0 < len(recordings.records(real_path, "sample")) < 1800
    assert os.path.islink(written.path) and os.stat(written.path).st_mode & 0o777 == 0o600


def test_with_no_room_to_thin_the_recording_goes_on(tmp_path, written, monkeypatch):
    def fill_the_disk(old, new):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(thinning, "thin", fill_the_disk)
    written.thin()
    written.write(samples(1)[0])
    assert (len(recordings.records(written.path, "sample")), written.failure) == (5001, None)
    assert not list(tmp_path.glob("*.thinning*"))


def test_thinning_spares_a_file_of_the_user_with_the_name_that_it_wants(tmp_path, written):
    (tmp_path / "run.leaklab.thinning").write_text("own")
    written.thin()
    assert 0 < len(recordings.records(written.path, "sample")) < 1800
    assert (tmp_path / "run.leaklab.thinning").read_text() == "own"
