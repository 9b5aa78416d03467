"""Which files a new run takes, and what becomes of a recording that loses its name."""

from pathlib import Path

import pytest

from leaklab.recording import records
from leaklab.recording.lines import CUT_SHORT, encode
from leaklab.supervisor.options import OutputOptions
from leaklab.supervisor.output_paths import Reservation
from leaklab.supervisor.run_files import RunFiles
from tests.support.recordings import records as records_in

RECORDED = encode(records.to_json(records.Header(mode="watch"))) + encode(records.to_json(records.Sample(rss=1)))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reserve(wanted="run.leaklab", worker=None, **options):
    return Reservation(wanted, OutputOptions(**options), "train", worker)


def test_an_earlier_recording_is_moved_aside():
    Path("run.leaklab").write_bytes(RECORDED)
    assert reserve().remarks == ["the earlier recording run.leaklab was moved to run.leaklab.1"]
    assert Path("run.leaklab.1").read_bytes() == RECORDED
    assert Path("run.leaklab").read_bytes() == b""


def test_a_run_that_goes_on_keeps_its_recording():
    first = reserve()
    second = reserve()
    assert (first.recording_name, second.recording_name) == ("run.leaklab", "run-2.leaklab")
    assert second.remarks == ["run.leaklab belongs to a run that goes on; recording to run-2.leaklab instead"]


def test_workers_with_one_command_get_files_of_their_own():
    first = reserve(worker="rank-0", json="result.json")
    second = reserve(worker="rank-1", json="result.json")
    assert (first.recording_name, first.json) == ("run.leaklab", "result.json")
    assert (second.recording_name, second.json) == ("run-rank-1.leaklab", "result-rank-1.json")


@pytest.mark.parametrize(("worker", "name"), [("rank-1", "rank-1"), (None, "main")])
def test_the_name_of_the_worker_is_filled_in(worker, name):
    reservation = reserve("{worker}.leaklab", worker, html="{worker}.html")
    assert (reservation.recording_name, reservation.html) == (f"{name}.leaklab", f"{name}.html")


def test_a_missing_folder_does_not_cost_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    reservation = reserve("missing/run.leaklab")
    assert Path(reservation.recording_name).parent == tmp_path
    assert reservation.remarks[0].startswith("cannot record in missing/run.leaklab (No such file")


@pytest.fixture
def files():
    files = RunFiles(reserve(), OutputOptions())
    Path("run.leaklab").write_bytes(RECORDED)
    files.poll()
    return files


def test_a_deleted_recording_is_saved_again(files, capfd):
    Path("run.leaklab").unlink()
    files.poll()
    files.put_in_order(job_has_ended=True)
    assert Path("run.leaklab").read_bytes() == RECORDED
    assert capfd.readouterr().err.count("run.leaklab was deleted; the recording goes on") == 1


def test_one_that_was_written_over_is_saved_beside_the_new_file(files):
    Path("run.leaklab").write_text("the program's")
    files.put_in_order(job_has_ended=True)
    assert Path("run.leaklab").read_text() == "the program's"
    assert files.shown_recording == "run-2.leaklab"
    assert Path("run-2.leaklab").read_bytes().startswith(RECORDED)
    assert [note["id"] for note in records_in("run-2.leaklab", "note")] == [CUT_SHORT]
