"""What must hold while a job runs: the live report, the one warning, thinning, and disks that refuse."""

import os

from tests.support.jobs import LEAKING, STEADY, leaklab_with, report
from tests.support.recordings import records, steps_in
from tests.support.running import LEAKLAB, write_program

EARLIER = leaklab_with("leaklab.supervisor.early_warning", _FIRST_LOOK_SECONDS=1)


def test_a_doomed_job_is_warned_once_and_can_be_reported_on_live(tmp_path, watch):
    job = watch(LEAKING, "--limit", "20GB", leaklab=EARLIER)
    job.until(lambda: "warning" in job.stderr)
    job.after_steps(100)
    warned_at = records(job.recording, "sample")[-1]["t"]
    live = report(tmp_path, job.recording)
    assert (live["verdict"], live["ending"]["how"]) == ("leak", "running")
    assert f"Saw {live['steps']:,} steps" in live["text"]
    job.until(lambda: records(job.recording, "sample")[-1]["t"] > 1.6 * warned_at)  # Past the next look.
    outcome = job.finish()
    (warning,) = [line for line in job.stderr.splitlines() if "warning" in line]
    assert "20 GB limit is reached" in warning and f"train.py:{outcome.marked_lines[0]}" in warning


def test_a_leak_in_a_job_that_will_finish_gets_no_warning(watch):
    finite = LEAKING.replace('while not os.path.exists("stop"):', "for step in range(20_000):")
    job = watch(finite, "--limit", "20GB", leaklab=EARLIER)
    job.until(lambda: any(sample["t"] > 3.5 for sample in records(job.recording, "sample")))
    job.after_steps(100).process.terminate()
    assert job.outcome().result["verdict"] == "leak"
    assert "warning" not in job.stderr


def test_thinning_under_a_running_job_keeps_the_diagnosis(tmp_path, watch):
    sooner = """
    from leaklab.recording import record_index, writer
    writer.THIN_AFTER_BYTES, record_index._SAMPLES = 10_000, record_index._Quota(30, 3)
    """
    job = watch(sooner + LEAKING).after_steps(100)
    job.until(lambda: any("merged" in sample for sample in records(job.recording, "sample")))
    outcome = job.after_steps(250).finish()
    assert (outcome.result["verdict"], outcome.top["holder"]) == ("leak", "kept")
    assert abs(outcome.top["bytes_per_step"] - 200_000) < 20_000
    assert outcome.result["ending"]["how"] == "exit" and not outcome.result["notes"]
    assert not list(tmp_path.glob("*.thinning"))


def test_a_disk_that_fills_costs_the_recording_and_not_the_job(watch):
    source = """
        import os, resource, time, leaklab, recorded
        for step in range(2):
            leaklab.step()
        recorded.wait_for_steps(2)
        room = os.path.getsize("run.leaklab") + 1000
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        for step in range(200):
            leaklab.step()
        while not os.path.exists("stop"):
            time.sleep(0.01)
            leaklab.step()
        print("trained")
        raise SystemExit(5)
    """
    job = watch(source)
    job.until(lambda: "cannot write the recording" in job.stderr)
    outcome = job.finish()
    assert (outcome.process.returncode, outcome.process.stdout) == (5, "trained\n")
    assert outcome.process.stderr.count("cannot write the recording (File too large)") == 1
    assert outcome.result["ending"].items() >= {"how": "exit", "code": 5}.items()
    assert 0 < outcome.result["steps"] < 200
    assert [note for note in outcome.result["notes"] if "could not be written" in note] == outcome.result["notes"] != []


def test_a_recording_cut_short_by_the_disk_is_not_taken_for_a_kill(tmp_path, start):
    write_program(tmp_path, STEADY)
    job = start(["prlimit", "--fsize=17000", *LEAKLAB, "run", "-o", "run.leaklab", "train.py"])
    job.until(lambda: "cannot write the recording" in job.stderr)
    (tmp_path / "stop").touch()
    assert job.wait() == 0 and "is not known" not in job.stderr
    text = report(tmp_path, "run.leaklab")["text"]
    assert "could not be written" in text and "killed" not in text


def test_a_disk_that_is_full_from_the_start(tmp_path, start):
    write_program(tmp_path, "print('trained')")
    job = start(["sh", "-c", 'prlimit --fsize=0 "$@" 2>&1 | cat', "sh", *LEAKLAB, "run", "train.py"])
    assert job.wait() == 0
    assert "trained\n" in job.stdout and "nothing was recorded" in job.stdout and "Traceback" not in job.stdout


def test_an_unwritable_folder_moves_the_recording(tmp_path, start):
    write_program(tmp_path, "print('trained')")
    job = start([*LEAKLAB, "run", "-o", "/proc/run.leaklab", "train.py"], env={"TMPDIR": str(tmp_path)})
    assert (job.wait(), job.stdout) == (0, "trained\n")
    (moved,) = tmp_path.glob("train-*.leaklab")
    assert f"recording to {moved} instead" in job.stderr and "Inconclusive" in job.stderr


def test_a_recording_that_is_deleted_costs_nothing_else(watch):
    job = watch(STEADY).after_steps(3)
    os.unlink(job.recording)
    assert job.finish().process.returncode == 0
    assert "was deleted" in job.stderr and "Traceback" not in job.stderr
    assert steps_in(job.recording) > 0
