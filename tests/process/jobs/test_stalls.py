"""Hangs of many kinds are named, and slow work is left alone."""

import os
import signal
import subprocess
import textwrap

import pytest

from tests.support.jobs import STEADY, has_ended, report, until
from tests.support.recordings import records
from tests.support.running import run_program, side_by_side

STOP = ("--stall-after", "1", "--on-stall", "stop")

PRELUDE = """\
import concurrent.futures, ctypes, itertools, multiprocessing, os, queue, re, signal, threading, time
import leaklab

batches, first, second = queue.Queue(4), threading.Lock(), threading.Lock()

def steps(count=30):
    for _ in range(count):
        leaklab.step()

def steps_for_a_second():  # In short sleeps, so that the watcher gets its turns even if all is held up once.
    for _ in range(100):
        time.sleep(0.01)
        leaklab.step()

def thread(target):
    started = threading.Thread(target=target, name=target.__name__, daemon=True)
    started.start()
    return started
"""
CONSUMER = """
while True:
    batches.get()  # <-
    leaklab.step()
"""


def program(*parts):
    return PRELUDE + "".join(map(textwrap.dedent, parts))


def stalled(folder, source, kind):
    """The words of the finding, which must be at the marked line."""
    outcome = run_program(folder, source, *STOP)
    assert (outcome.process.returncode, outcome.result["verdict"]) == (3, "stall"), outcome.process.stderr
    assert outcome.top["kind"] == kind and outcome.top["line"] in outcome.marked_lines, outcome.process.stderr
    assert outcome.result["ending"]["how"] == "stopped"
    assert not [name for name in outcome.result if name.startswith("_")]
    return outcome.top["summary"], " ".join(outcome.top["evidence"]), outcome


def line_of(outcome, text):
    return f"train.py:{next(n for n, line in enumerate(outcome.script.read_text().splitlines(), 1) if text in line)}"


FEEDS_UNTIL_A_BAD_FILE = """
    def feed():
        for number in itertools.count():
            path = f"clip-{number}.txt"
            open(path, "w").write("1" if number < 20 else "damaged")
            batches.put(int(open(path).read()))  # <-
"""


@pytest.mark.parametrize("begin", ["thread(feed)", "concurrent.futures.ThreadPoolExecutor().submit(feed)"])
def test_a_feeder_that_died(tmp_path, begin):
    summary, facts, outcome = stalled(tmp_path, program(FEEDS_UNTIL_A_BAD_FILE, begin, CONSUMER), "starved-input")
    assert f"died at {line_of(outcome, 'int(open')}" in summary
    assert "ValueError" in facts and "most likely clip-20.txt" in facts
    assert outcome.result["steps"] == 20


def test_a_feeder_that_returned_beside_threads_that_are_not_to_blame(tmp_path):
    threads = """
        def feed():
            for number in range(30):
                batches.put(number)
        def upload_metrics():
            time.sleep(0.3)
            raise ConnectionError
        def monitor():
            time.sleep(3600)
        def heartbeat():
            for beat in itertools.count():
                time.sleep(0.1)
        for target in (feed, upload_metrics, monitor, heartbeat):
            thread(target)
    """
    summary, facts, outcome = stalled(tmp_path, program(threads, CONSUMER), "starved-input")
    assert f"the thread feed at {line_of(outcome, 'def feed')} has returned" in summary
    assert "ConnectionError" in facts and "/proc" not in facts
    assert "after step 30" in outcome.result["summary"]


def test_a_feeder_that_is_stuck_on_an_input(tmp_path):
    threads = """
        def feed():
            for number in range(20):
                batches.put(number)
            os.read(os.pipe()[0], 1)  # <-
        thread(feed)
    """
    summary, _, outcome = stalled(tmp_path, program(threads, CONSUMER), "starved-input")
    assert f"feed is stuck at {line_of(outcome, 'os.read')}" in summary


def test_locks_taken_in_opposite_order_while_another_thread_computes(tmp_path):
    source = """
        met = threading.Barrier(2)
        def compute():
            while True:
                sum(range(1000))
        def save():
            second.acquire()
            met.wait()
            first.acquire()
        steps(); thread(save); thread(compute)
        with first:
            met.wait()
            with second:  # <-
                pass
    """
    summary, facts, outcome = stalled(tmp_path, program(source), "deadlock")
    assert summary == "MainThread and save wait for each other."
    assert f"for second, which save has held since {line_of(outcome, 'second.acquire')}" in facts
    assert f"for first, which MainThread has held since {line_of(outcome, 'with first')}" in facts


HANGS = {
    "a lock taken twice": (
        "deadlock",
        "a lock that it holds itself",
        """
        def log():
            with second, first:  # <-
                pass
        steps()
        with first:
            log()
        """,
    ),
    "joining a thread that waits for room": (
        "deadlock",
        "for room in a full queue",
        """
        def feed():
            while True:
                batches.put(1)
        steps()
        thread(feed).join()  # <-
        """,
    ),
    "a loop whose turns are only estimated": (
        "starved-input",
        "the thread feed at",
        """
        def feed():
            for number in range(150):
                batches.put(time.sleep(0.01))
        thread(feed)
        while True:
            batches.get()  # <-
        """,
    ),
    "a task of a pool of threads": (
        "starved-input",
        "is stuck at",
        """
        def load():
            threading.Event().wait()  # <-
        steps()
        concurrent.futures.ThreadPoolExecutor().submit(load).result()
        """,
    ),
    "an error that lies unread, beside one that was read": (
        "starved-input",
        "unread in its Future",
        """
        def fail():
            raise KeyError  # <-
        def fail_as_expected():
            raise ValueError
        steps()
        with concurrent.futures.ProcessPoolExecutor(1) as pool:
            pool.submit(fail)
            pool.submit(fail_as_expected).exception()
        batches.get()
        """,
    ),
    "polling": (
        "starved-input",
        "a condition that it polls",
        """
        steps()
        while batches.empty():
            time.sleep(0.05)  # <-
        """,
    ),
    "spinning": (
        "starved-input",
        "without pause",
        """
        steps()
        while batches.empty():  # <-
            pass  # <-
        """,
    ),
    "a thread that keeps Python from ending": (
        "starved-input",
        "The program has ended",
        """
        def write_summaries():
            batches.get()  # <-
        threading.Thread(target=write_summaries).start()
        steps()
        """,
    ),
    "a wait in C that holds the GIL": (
        "deadlock",
        "waits and holds the GIL",
        """
        noticed = threading.Event()
        def decode():
            noticed.wait()
            ctypes.PyDLL(None).read(os.pipe()[0], ctypes.create_string_buffer(1), 1)  # <-
        thread(decode)
        steps_for_a_second()
        noticed.set()
        while True:
            time.sleep(0.01)
            leaklab.step()
        """,
    ),
    "a regular expression that holds the GIL": (
        "deadlock",
        "computes and holds the GIL",
        """
        steps_for_a_second()
        re.match("(a+)+b", "a" * 80)  # <-
        """,
    ),
}


@pytest.fixture(scope="module")
def hangs(tmp_path_factory):
    def run(folder, name):
        kind, _, source = HANGS[name]
        return stalled(folder, program(source), kind)

    return side_by_side(tmp_path_factory, run, HANGS)


@pytest.mark.parametrize("name", HANGS)
def test_a_hang(hangs, name):
    _, words, _ = HANGS[name]
    summary, _, _ = hangs[name].result()
    assert words in summary


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_the_worker_that_is_stuck_is_told_from_those_that_are_idle(tmp_path, method):
    source = f"""
        def read():
            os.read(os.pipe()[0], 1)  # <-
        def load(number):
            leaklab.step()  # This starts its watcher at once.
            read()
        if __name__ == "__main__":
            pool = multiprocessing.get_context("{method}").Pool(2)
            steps()
            pool.apply(load, (1,))
    """
    outcome = run_program(tmp_path, program(source), "--stall-after", "3", "--on-stall", "stop")
    assert outcome.top["line"] in outcome.marked_lines, outcome.process.stderr
    assert "a worker (pid" in outcome.top["summary"] and outcome.top["certainty"] == "measured"
    stack = f"{line_of(outcome, 'os.read')}, {line_of(outcome, '    read()')}."
    assert f"Its stack, innermost first: {stack}" in outcome.top["evidence"]


def test_a_killed_pool_worker_is_named_and_the_others_do_not_stay(tmp_path):
    source = """
        def load(number):
            if number == 20:
                os.kill(os.getpid(), signal.SIGKILL)
        pool = multiprocessing.get_context("fork").Pool(2)
        print(*(worker.pid for worker in multiprocessing.active_children()))
        for number in itertools.count():
            pool.apply(load, (number,))  # <-
            leaklab.step()
    """
    summary, _, outcome = stalled(tmp_path, program(source), "starved-input")
    assert f"a process started at {line_of(outcome, '.Pool(2)')} was ended by SIGKILL" in summary
    workers = outcome.process.stdout.split()
    assert len(workers) == 2
    until(lambda: all(has_ended(int(pid)) for pid in workers))


# Each takes 5 s. The patience is 3 s, so that work still shows in the average when a second is lost to other jobs.
FOR_A_WHILE = """
    import hashlib, resource, select, subprocess, sys

    def for_a_while(work):
        end = time.monotonic() + 5
        while time.monotonic() < end:
            work()

    steps()
"""
SLOW_WORK = {
    "an evaluation": """
        for_a_while(lambda: (sum(range(500_000)), select.select([], [], [], 0.01)))
        lock = threading.RLock()
        with lock: hashlib.pbkdf2_hmac("sha1", b"", b"", 1_000_000)
    """,
    "an upload": """
        with open(os.devnull, "wb", 0) as network:
            for_a_while(lambda: (network.write(bytes(200_000)), select.select([], [], [], 0.1)))
    """,
    "a wait with a timeout": "threading.Event().wait(5)",
    "a slow feeder": """
        def feed():
            time.sleep(5)
            batches.put(1)
        thread(feed)
        batches.get()
    """,
    "a prompt": """
        keyboard, typing = os.pipe()
        os.dup2(keyboard, 0)
        threading.Timer(5, os.write, (typing, b"yes\\n")).start()
        input()
    """,
    "a child that computes": """
        work = "import time; end = time.monotonic() + 5\\nwhile time.monotonic() < end: pass"
        subprocess.run([sys.executable, "-c", work])
    """,
    "a sleep with no descriptors left": """
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        time.sleep(5)
    """,
}


@pytest.fixture(scope="module")
def slow_jobs(tmp_path_factory):
    def run(folder, name):
        return run_program(folder, program(FOR_A_WHILE, SLOW_WORK[name]), "--stall-after", "3", "--on-stall", "stop")

    return side_by_side(tmp_path_factory, run, SLOW_WORK)


@pytest.mark.parametrize("name", SLOW_WORK)
def test_slow_work_is_no_stall(slow_jobs, name):
    outcome = slow_jobs[name].result()
    assert outcome.process.returncode == 0, outcome.process.stderr
    assert records(outcome.recording, "stall") == []


def test_ctrl_z_is_no_stall(watch):
    job = watch(STEADY, *STOP).after_steps(20)
    os.kill(job.job_pid, signal.SIGSTOP)
    with pytest.raises(subprocess.TimeoutExpired):
        job.process.wait(3.5)
    os.kill(job.job_pid, signal.SIGCONT)
    assert job.after_steps(60).finish().process.returncode == 0


def test_by_default_the_program_is_left_running_and_may_go_on(tmp_path, watch):
    source = """
        steps()
        open("gate").read()
        steps()
    """
    os.mkfifo(tmp_path / "gate")
    job = watch(program(source), "--stall-after", "1", "--fail-on", "stall")
    job.until(lambda: "the program is left running" in job.stderr)
    live = report(tmp_path, job.recording)
    assert (live["verdict"], live["ending"]["how"]) == ("stall", "running")
    (tmp_path / "gate").write_text("open")
    outcome = job.outcome()
    assert (outcome.process.returncode, outcome.result["verdict"], outcome.result["steps"]) == (0, "steady", 60)
    assert any("stood idle" in note for note in outcome.result["notes"])
