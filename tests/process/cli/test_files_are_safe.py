"""leaklab writes over nothing but its own outputs, and loses no recording."""

import json
import os
import shutil
import signal

import pytest

import leaklab
from tests.support.jobs import report
from tests.support.recordings import records

STEPS = "import leaklab\nfor _ in range(30): leaklab.step()\n"
WAITS = """
    import os, time, leaklab
    while not os.path.exists("stop"):
        time.sleep(0.01)
        leaklab.step()
"""


@pytest.fixture
def run(tmp_path):
    with leaklab.watch(tmp_path / "old.leaklab") as watched:
        leaklab.step()
    return watched


def test_a_file_that_the_program_makes_at_an_outputs_name_stays(tmp_path, watch):
    outcome = watch(STEPS + "open('run.json', 'w').write('[1]')").outcome()
    assert outcome.result == [1]
    assert "--json goes to run-2.json" in outcome.process.stderr
    assert json.loads((tmp_path / "run-2.json").read_text())["steps"] == 30


def test_the_text_for_a_lost_terminal_spares_a_file_of_the_user(tmp_path, watch):
    (tmp_path / "run.leaklab.txt").write_text("notes")
    job = watch(WAITS).after_steps(3)
    os.kill(job.pid, signal.SIGHUP)
    assert job.wait() == 129
    assert (tmp_path / "run.leaklab.txt").read_text() == "notes"
    assert "SIGHUP" in (tmp_path / "run.leaklab-2.txt").read_text()


def test_each_restart_moves_the_earlier_recording_aside(tmp_path, watch):
    earlier = watch(STEPS).outcome().recording.read_bytes()
    for number in (1, 2):
        outcome = watch(STEPS).outcome()
        assert f"was moved to run.leaklab.{number}" in outcome.process.stderr
        assert (tmp_path / f"run.leaklab.{number}").read_bytes() == earlier
        earlier = outcome.recording.read_bytes()


def test_a_second_watch_moves_the_earlier_recording_aside(tmp_path, run):
    earlier = run.path.read_bytes()
    with leaklab.watch(run.path) as second:
        leaklab.step()
    assert (tmp_path / "old.leaklab.1").read_bytes() == earlier
    assert any("old.leaklab.1" in note for note in second.result.notes)


def test_a_deleted_recording_is_saved_again(tmp_path, watch):
    job = watch(WAITS).after_steps(3)
    job.recording.unlink()
    job.until(lambda: "run.leaklab was deleted" in job.stderr)
    outcome = job.finish()
    assert outcome.process.returncode == 0
    assert report(tmp_path, job.recording)["steps"] == outcome.result["steps"] >= 3


def test_a_watch_outlives_the_folder_of_its_recording(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "out").mkdir()
    with leaklab.watch(tmp_path / "out" / "run.leaklab") as watched:
        shutil.rmtree(tmp_path / "out")
        leaklab.step()
    assert watched.result.steps == 1


def test_fail_on_fails_when_the_program_writes_over_the_recording(watch):
    job = watch("open('run.leaklab', 'w').write('own')\n" + STEPS, "--fail-on", "leak")
    assert job.wait() == 3
    assert job.recording.read_text() == "own"


def test_the_recording_goes_on_when_the_program_takes_every_descriptor(tmp_path, watch):
    source = """
        import os, leaklab
        held = [int(name) for name in os.listdir("/dev/fd") if os.path.realpath(f"/dev/fd/{name}").endswith(".leaklab")]
        assert held and min(held) > 255
        own = os.open("own", os.O_WRONLY | os.O_CREAT)
        for number in held:
            os.dup2(own, number)
        for _ in range(30):
            leaklab.step()
    """
    job = watch(source)
    assert job.wait() == 0, job.stderr
    assert (tmp_path / "own").read_bytes() == b""
    assert records(job.recording, "end")
