"""`--fail-on`, `--steps`, `-o`, and `--redact`."""

import json

import pytest

import leaklab
from tests.support.jobs import LEAKING, STEADY, command, has_ended, leaklab_with, report, until
from tests.support.recordings import steps_in
from tests.support.running import LEAKLAB, run_program, write_program

# It waits 60 s for a program to unwind, and 5 s for its threads.
HURRIED = leaklab_with("leaklab.supervisor.parent", _SLOW_TEARDOWN_SECONDS=0.2, _LONGEST_UNWINDING_SECONDS=2)

GROWS = """
    import sys, time
    import numpy as np
    import leaklab

    kept = []
    for step in range(100):
        kept.append(np.ones(50_000))
        time.sleep(0.005)
        leaklab.step()
"""
FILLS = """
    import collections, time
    import numpy as np
    import leaklab

    replay = collections.deque(maxlen=5000)
    for step in range(100):
        replay.append(np.ones(50_000))
        time.sleep(0.005)
        leaklab.step()
"""


def test_run_fails_on_a_leak(tmp_path):
    outcome = run_program(tmp_path, GROWS, "--fail-on", "leak")
    assert (outcome.process.returncode, outcome.result["verdict"]) == (3, "leak")
    assert outcome.result["ending"]["code"] == 0


def test_the_total_of_steps_is_stored_and_a_report_can_give_another(tmp_path):
    outcome = run_program(tmp_path, FILLS, "--total-steps", "1e3")
    assert "by its last step, 1,000." in outcome.result["summary"]
    stored, longer = (leaklab.load(outcome.recording, total_steps=total).result for total in (None, 10**6))
    assert stored.forecast.bytes_at_end == outcome.result["forecast"]["bytes_at_end"]
    assert stored.peak_bytes < stored.forecast.bytes_at_end < longer.forecast.bytes_at_end
    assert longer.forecast.bytes_at_end == longer.forecast.plateau_bytes


def test_over_limit_compares_the_ceiling(tmp_path):
    outcome = run_program(tmp_path, FILLS, "--fail-on", "over-limit", "--limit", "1GB")
    assert (outcome.process.returncode, outcome.result["verdict"]) == (3, "bounded")


@pytest.mark.parametrize(("source", "status"), [("pass", 3), ("raise SystemExit(9)", 9)])
def test_the_programs_own_failure_wins(tmp_path, source, status):
    assert run_program(tmp_path, source, "--fail-on", "inconclusive").process.returncode == status


def test_steps_unwinds_the_program(tmp_path):
    source = """
        import itertools, leaklab
        try:
            for step in itertools.count(1):
                try:
                    leaklab.step()
                except Exception:
                    pass
        finally:
            print("saved at", step)
    """
    outcome = run_program(tmp_path, source, "--steps", "1234")
    assert (outcome.process.returncode, outcome.process.stdout) == (0, "saved at 1234\n")
    assert (outcome.result["steps"], outcome.result["ending"]["how"]) == (1234, "stopped")


@pytest.mark.parametrize("resistance", ["pass", "raise"], ids=["swallows it", "leaves a thread"])
def test_steps_ends_a_program_that_does_not_stop(watch, resistance):
    source = f"""
        import subprocess, threading, time, leaklab
        print(subprocess.Popen(["sleep", "600"]).pid)
        threading.Thread(target=time.sleep, args=(600,)).start()
        while True:
            try:
                time.sleep(0.001)
                leaklab.step()
            except BaseException:
                {resistance}
    """
    job = watch(source, "--steps", "20", leaklab=HURRIED)
    outcome = job.outcome()
    assert (outcome.process.returncode, outcome.result["steps"]) == (0, 20)
    assert job.stderr.count("Saw 20 steps") == 1
    until(lambda: has_ended(int(job.stdout)), "the end of its child")


def test_redact_leaves_out_every_folder(tmp_path):
    folder = tmp_path / "client-acme"
    folder.mkdir()
    outcome = run_program(folder, "pass", "--redact")
    assert "leaklab report run.leaklab --redact" in outcome.process.stderr
    assert "client-acme" not in outcome.process.stderr + json.dumps(outcome.result)


def test_the_closing_command_can_be_pasted(tmp_path, start):
    write_program(tmp_path, "pass")
    closing = command(tmp_path, "run", "-o=-it's $(touch x).leaklab", "train.py").stderr.splitlines()[-1]
    pasted = closing.partition(": leaklab ")[2].removesuffix(" --html report.html")
    assert start(["sh", "-c", f'"$@" {pasted}', "sh", *LEAKLAB]).wait() == 0
    assert not (tmp_path / "x").exists()


def test_runs_without_o_get_files_of_their_own(tmp_path, start):
    write_program(tmp_path, "pass")
    assert [job.wait() for job in [start([*LEAKLAB, "run", "train.py"], name=name) for name in "ab"]] == [0, 0]
    assert len(list(tmp_path.glob("train-*.leaklab"))) == 2


def test_a_live_recording_is_not_written_over(tmp_path, watch):
    first = watch(STEADY).after_steps(5)
    write_program(tmp_path, "pass", "second.py")
    assert "recording to run-2.leaklab instead" in command(tmp_path, "run", "-o", "run.leaklab", "second.py").stderr
    assert first.finish().result["steps"] >= 5
    assert "instead" not in command(tmp_path, "run", "-o", "run.leaklab", "second.py").stderr
    assert steps_in(first.recording) == 0


def test_workers_given_the_same_files_each_get_their_own(tmp_path, start):
    write_program(tmp_path, LEAKING)
    words = [*LEAKLAB, "run", "-o", "job.leaklab", "--json", "job.json", "train.py"]
    ranks = [{"SLURM_PROCID": str(rank), "SLURM_NTASKS": "3"} for rank in range(3)]
    jobs = [start(words, env=variables, name=variables["SLURM_PROCID"]) for variables in ranks]
    jobs[0].until(lambda: sum(steps_in(path) > 0 for path in tmp_path.glob("job*.leaklab")) == 3)
    (tmp_path / "stop").touch()
    assert [job.wait() for job in jobs] == [0, 0, 0]
    names = {"rank-0", "rank-1", "rank-2"}
    assert {json.loads(path.read_text())["worker"] for path in tmp_path.glob("job*.json")} == names
    before = sorted(tmp_path.glob("job*.leaklab"))
    for variables in ranks:  # Again, and one after the other, so that no lock is held.
        assert start(words, env=variables).wait() == 0
    assert sorted(tmp_path.glob("job*.leaklab")) == before
    assert {worker["worker"] for worker in report(tmp_path, *before)["workers"]} == names


def test_the_worker_placeholder(tmp_path, start):
    write_program(tmp_path, "pass")
    words = [*LEAKLAB, "run", "-o", "{worker}.leaklab", "--json", "{worker}.json", "train.py"]
    assert start(words, env={"TF_CONFIG": '{"task": {"type": "../chief", "index": 0}}'}).wait() == 0
    assert sorted(path.name for path in tmp_path.glob("chief*")) == ["chief-0.json", "chief-0.leaklab"]


def test_a_program_that_sets_tf_config_itself(tmp_path):
    source = """
        import json, os, recorded
        os.environ["TF_CONFIG"] = json.dumps({"task": {"type": "evaluator", "index": 2}})
        recorded.wait_for("worker")
    """
    assert run_program(tmp_path, source).result["worker"] == "evaluator-2"
