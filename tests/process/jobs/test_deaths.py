"""However the job dies, the diagnosis comes."""

import os
import pty
import signal

import pytest

from tests.support.jobs import LEAKING, STEADY, has_ended, leaklab_after, leaklab_with, report, until
from tests.support.recordings import records, steps_in
from tests.support.running import LEAKLAB, run_program, side_by_side, write_program

DIES = """
    import ctypes, os, resource, signal, time
    import numpy as np
    import leaklab

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    kept = []
    for step in range(150):
        kept.append(np.ones(25_000))  # <-
        time.sleep(0.005)
        leaklab.step()
    {death}
"""


def names_the_leak(result, lines):
    top = result["findings"][0]
    return (result["verdict"], top["holder"], [top["line"]]) == ("leak", "kept", lines)


DEATHS = {"SIGKILL": "os.kill(os.getpid(), signal.SIGKILL)", "SIGSEGV": "ctypes.string_at(0)", "SIGABRT": "os.abort()"}


@pytest.fixture(scope="module")
def dead(tmp_path_factory):
    def run(folder, name):
        return run_program(folder, DIES.format(death=DEATHS[name]))

    return side_by_side(tmp_path_factory, run, DEATHS)


@pytest.mark.parametrize("name", DEATHS)
def test_sudden_death(dead, name):
    outcome = dead[name].result()
    code = 128 + getattr(signal, name)
    assert outcome.process.returncode == code
    assert outcome.result["ending"].items() >= {"how": "signal", "code": code, "detail": name}.items()
    assert not outcome.result["ending"]["oom_killed"]
    assert names_the_leak(outcome.result, outcome.marked_lines)
    assert f"ended by {name}" in outcome.process.stderr


def test_a_scheduler_ends_the_whole_group(watch):
    job = watch(LEAKING).after_steps(120)
    os.killpg(job.pid, signal.SIGTERM)
    outcome = job.outcome()
    assert (outcome.process.returncode, outcome.result["ending"]["detail"]) == (143, "SIGTERM")
    assert names_the_leak(outcome.result, outcome.marked_lines)


def test_a_dropped_terminal_leaves_the_diagnosis_in_a_file(tmp_path, start):
    write_program(tmp_path, LEAKING)
    terminal, its_other_end = pty.openpty()
    # A session's leader that opens a terminal gets it as its own, as a login over SSH does.
    words = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(its_other_end), *LEAKLAB]
    job = start([*words, "run", "-o", "run.leaklab", "train.py"])
    job.until(lambda: steps_in(tmp_path / "run.leaklab") >= 120)
    os.close(its_other_end)
    os.close(terminal)
    assert job.wait() == 129
    text = (tmp_path / "run.leaklab.txt").read_text()
    assert text.startswith("Leak:") and "ended by SIGHUP" in text


@pytest.mark.parametrize("kill", [os.killpg, os.kill], ids=["both", "the parent alone"])
def test_report_recovers_when_the_parent_is_killed_too(tmp_path, watch, kill):
    job = watch(LEAKING, env={"TMPDIR": str(tmp_path)}).after_steps(120)
    kill(job.pid, signal.SIGKILL)
    until(lambda: has_ended(job.job_pid))
    result = report(tmp_path, job.recording)
    assert (result["ending"]["how"], result["steps"] >= 120) == ("lost", True)
    assert names_the_leak(result, job.outcome().marked_lines)
    assert not list(tmp_path.glob("leaklab-*"))


def test_a_kill_inside_the_first_step_gives_a_spike_with_its_line(watch):
    source = """
        import time
        import numpy as np
        import leaklab

        def forward(layers):  # On a slow machine, the turns of a loop here would be taken for steps.
            activation = np.ones(4_000_000); time.sleep(0.05)  # <-
            forward(layers - 1) if layers > 1 else time.sleep(600)

        while True:
            forward(14)
            leaklab.step()
    """
    job = watch(source)
    job.until(lambda: any(surge["top"] - surge["base"] > 330e6 for surge in records(job.recording, "surge")))
    os.kill(job.job_pid, signal.SIGKILL)
    outcome = job.outcome()
    assert (outcome.result["verdict"], outcome.top["kind"]) == ("spike", "phase-spike"), job.stderr
    assert [outcome.top["line"]] == outcome.marked_lines
    assert 300e6 < outcome.top["bytes"] < 500e6


@pytest.fixture
def with_counter(tmp_path, watch):
    """A real OOM kill would need a cgroup of its own, so only the kernel's counter is stood in for."""
    counter = tmp_path / "memory.events"
    counter.write_text("oom 4\noom_kill 4\n")
    replace = f"cgroups.oom_counter = lambda pid: pathlib.Path({str(counter)!r})"
    leaklab = leaklab_after(f"import pathlib\nfrom leaklab.system import cgroups\n{replace}")
    return watch(STEADY, leaklab=leaklab).after_steps(1)


def count_one_more_kill(folder):
    (folder / "next").write_text("oom 5\noom_kill 5\n")
    os.replace(folder / "next", folder / "memory.events")


def test_the_oom_killer_is_named(with_counter, tmp_path):
    job = with_counter
    os.kill(job.job_pid, signal.SIGSTOP)  # A job that lives on after the count is not the one that was killed.
    count_one_more_kill(tmp_path)
    os.kill(job.job_pid, signal.SIGKILL)
    assert job.outcome().result["ending"]["oom_killed"] is True
    assert "for lack of memory" in job.stderr


def test_an_earlier_oom_kill_of_another_process_is_not_blamed(with_counter, tmp_path):
    job = with_counter
    count_one_more_kill(tmp_path)
    job.until(lambda: any(note["id"] == "oom" for note in records(job.recording, "note")))
    os.kill(job.job_pid, signal.SIGKILL)
    assert job.outcome().result["ending"]["oom_killed"] is False
    assert "not by the kernel's OOM killer" in job.stderr and "ended another process" in job.stderr


def test_the_answer_does_not_wait_for_a_slow_shutdown(tmp_path, watch):
    source = """
        import os
        class Iterator:
            def __del__(self, wait=os.open):
                wait("gate", 0)
        iterator = Iterator()
        raise SystemExit(4)
    """
    os.mkfifo(tmp_path / "gate")
    job = watch(source, leaklab=leaklab_with("leaklab.supervisor.parent", _SLOW_TEARDOWN_SECONDS=0.2))
    job.until(lambda: "Python is still shutting down" in job.stderr)
    os.close(os.open(tmp_path / "gate", os.O_WRONLY))
    assert (job.wait(), job.stderr.count(" leaklab ---")) == (4, 1)
