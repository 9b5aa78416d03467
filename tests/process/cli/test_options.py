"""`--fail-on`, `--steps`, `-o`, `--redact`, and calls that are wrong."""

import json
import sys

import pytest

from leaklab.cli.main import main
from tests.support.jobs import LEAKING, STEADY, command, has_ended, leaklab_after, report, steps_in, until
from tests.support.running import LEAKLAB, run_program, write_program

GROWS = """
    import sys, time
    import numpy as np
    import leaklab

    kept = []
    for step in range(100):
        kept.append(np.ones(50_000))
        if step == 60:
            large = np.ones(40_000_000); time.sleep(0.5); del large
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


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    return run_program(tmp_path_factory.mktemp("leaking"), GROWS, "--fail-on", "leak")


def test_run_fails_on_a_leak(leaking):
    assert (leaking.process.returncode, leaking.result["verdict"]) == (3, "leak")
    assert leaking.result["ending"]["code"] == 0


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ([], 0),
        (["--fail-on", "stall, inconclusive,over-limit"], 0),
        (["--fail-on", "stall,leak"], 3),
        (["--fail-on", "leak", "--fail-on", "stall"], 3),
        (["--fail-on", "spike"], 3),
    ],
)
def test_report_fails_on_what_is_listed(leaking, options, status):
    assert main(["report", str(leaking.recording), *options]) == status


def test_over_limit_compares_the_ceiling(tmp_path):
    outcome = run_program(tmp_path, FILLS, "--fail-on", "over-limit", "--limit", "1GB")
    assert (outcome.process.returncode, outcome.result["verdict"]) == (3, "bounded")
    assert main(["report", str(outcome.recording), "--fail-on", "over-limit,leak", "--limit", "3GB"]) == 0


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
    hurry = "from leaklab.cli import supervisor as s\ns._SLOW_TEARDOWN_SECONDS, s._LONGEST_UNWINDING_SECONDS = 0.2, 0.6"
    job = watch(source, "--steps", "20", leaklab=leaklab_after(hurry))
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


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "required"),
        (["run"], "needs a script"),
        (["run", "missing.py"], "missing.py: no such file"),
        (["run", "python", "train.py"], "leave out `python`"),
        (["run", sys.executable, "train.py"], "Python itself"),
        (["run", "--steps", "0", "train.py"], "'0' is not a whole number above zero"),
        (["run", "--stall-after", "nan", "train.py"], "'nan' is not a number"),
        (["run", "--limit", "lots", "train.py"], "'lots' is not a size"),
        (["run", "--fail-on", "leaks", "train.py"], "'leaks' is not one of"),
        (["run", "-o", "train.py", "train.py"], "would write over train.py"),
        (["run", "-o", ".", "train.py"], "is a folder"),
        (["run", "-o", "/dev/null", "train.py"], "plain file"),
        (["run", "--json", "train.py", "train.py"], "--json cannot write there"),
        (["run", "--html", "no/report.html", "train.py"], "there is no folder no"),
        (["report", "missing\x1b[2J.leaklab"], "missing\\x1b[2J.leaklab: No such file"),
        (["report", "train.py"], "not a leaklab recording"),
        (["attach", "99999999"], "no process 99999999"),
        (["attach", "9" * 30], "no process 999"),
        (["attach", "train.py"], "not a whole number"),
    ],
)
def test_a_wrong_call_names_its_cause(tmp_path, monkeypatch, capsys, words, cause):
    script = write_program(tmp_path, "open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    assert main(words) == 2
    out, error = capsys.readouterr()
    assert cause in error and error.count("\n") == 1 and not out
    assert list(tmp_path.iterdir()) == [script] and script.read_text() == "open('ran', 'w')"
