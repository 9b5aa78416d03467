"""The diagnosis of a run that leaklab is recording: `--fail-on`, its files, and what may go wrong."""

import json

import pytest

from leaklab.recording import records
from leaklab.recording.lines import cut_short_note, encode
from tests.support.recordings import stored

LEAK = stored("python-container--leak--smaller-history").read_bytes()
STEADY = stored("healthy--steady--list-of-losses").read_bytes()
NOT_ALL_RECORDED = "--fail-on counts this run as failed, since not all of it was recorded"


@pytest.mark.parametrize(
    ("contents", "fail_on", "status"),
    [
        pytest.param(LEAK, (), 0, id="not asked"),
        pytest.param(LEAK, ("leak",), 3, id="a leak"),
        pytest.param(LEAK, ("stall", "inconclusive"), 0, id="asked about others"),
        pytest.param(STEADY, ("leak",), 0, id="steady"),
        pytest.param(b"", (), 0, id="no recording, not asked"),
        pytest.param(b"", ("leak",), 3, id="no recording"),
    ],
)
def test_the_exit_status(reporter_of, contents, fail_on, status):
    assert reporter_of(contents, fail_on=fail_on).report() == status


def test_a_steady_run_fails_if_its_recording_was_cut_short(reporter_of, capfd):
    cut_short = STEADY + encode(cut_short_note(100, "the disk is full"))
    assert reporter_of(cut_short, fail_on=("leak",)).report() == 3
    assert NOT_ALL_RECORDED in capfd.readouterr().err


def test_a_steady_run_fails_if_the_job_could_not_write(reporter_of, capfd):
    reporter = reporter_of(STEADY, fail_on=("leak",))
    reporter.writing_failed = True
    assert reporter.report() == 3
    assert NOT_ALL_RECORDED in capfd.readouterr().err


def test_an_ending_that_the_disk_refused_still_counts(reporter_of):
    reporter = reporter_of(STEADY)
    reporter.unwritten.append(records.to_json(records.End("exit", code=7, t=100)))
    assert reporter.diagnose().result.ending.code == 7


def test_the_same_diagnosis_is_printed_once(reporter_of, capfd):
    reporter = reporter_of(LEAK)
    reporter.report()
    assert "-- leaklab --" in capfd.readouterr().err
    reporter.report()
    assert capfd.readouterr().err == ""


def test_a_file_that_the_program_made_meanwhile_is_kept(reporter_of, tmp_path, capfd):
    reporter = reporter_of(LEAK, json="result.json")
    (tmp_path / "result.json").write_text("the program's")
    reporter.report()
    assert (tmp_path / "result.json").read_text() == "the program's"
    assert json.loads((tmp_path / "result-2.json").read_text())["verdict"] == "leak"
    assert "so --json goes to result-2.json" in capfd.readouterr().err


def test_without_a_terminal_the_text_goes_beside_the_recording(reporter_of, tmp_path):
    reporter = reporter_of(LEAK)
    reporter.report(terminal_is_gone=True)
    assert "Leak" in (tmp_path / "run.leaklab.txt").read_text()
