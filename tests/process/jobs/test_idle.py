"""A program that waits for its input or for requests is never ended."""

import subprocess
import sys
import textwrap
from dataclasses import dataclass

import pytest

from tests.support.jobs import command, until
from tests.support.recordings import records
from tests.support.running import LEAKLAB, side_by_side, write_program

STEPS = """
import ctypes, http.server, os, queue, select, signal, socket, subprocess, sys, threading, time
import leaklab

for step in range(20):
    leaklab.step()
"""
SERVER = "server = http.server.HTTPServer(('127.0.0.1', 0), http.server.BaseHTTPRequestHandler)\n"
LISTENER = "listener = socket.create_server(('127.0.0.1', 0))\n"

IDLE = {
    "lines of stdin": "source = sys.stdin\nfor line in source: pass",
    "select on stdin": "select.select([0], [], [])",
    "accept with a timeout": LISTENER + "listener.settimeout(600); listener.accept()",
    "a client that has said nothing": LISTENER
    + "client = socket.create_connection(listener.getsockname()); listener.accept()[0].recv(1)",
    "a joined server": SERVER + "thread = threading.Thread(target=server.serve_forever); thread.start(); thread.join()",
    "a queue that a reader of stdin feeds": """
        inbox = queue.Queue()
        threading.Thread(target=lambda: inbox.put(os.read(0, 1)), daemon=True).start()
        inbox.get()
    """,
    "a child that reads stdin": "subprocess.run(['cat'])",
    "a read of stdin that holds the GIL": """
        for step in range(100):  # The watcher must have given a sign of life first.
            time.sleep(0.01)
            leaklab.step()
        ctypes.PyDLL(None).read(0, ctypes.c_buffer(1), 1)
    """,
    "a signal": "signal.sigwait([signal.SIGUSR1])",
}
PERHAPS_IDLE = {
    "a folder that it polls": "while not os.listdir('.')[100:]: time.sleep(0.1)",
    "a broker's answer": LISTENER + "broker = socket.create_connection(listener.getsockname()); broker.recv(1)",
}
STUCK = {"a pipe that only the job writes": "reading, writing = os.pipe(); os.read(reading, 1)"}
WAITS = IDLE | PERHAPS_IDLE | STUCK


@dataclass
class Judged:
    """A job at the moment when its wait was judged. It has no status if it was left running."""

    status: int | None
    stalls: list
    said: str


def until_judged(folder, name):
    script = write_program(folder, STEPS + textwrap.dedent(WAITS[name]))
    recording, errors = folder / "run.leaklab", folder / "errors"
    words = [*LEAKLAB, "run", "-o", recording, "--stall-after", "1", "--on-stall", "stop", script.name]

    def is_judged():
        is_idle = any(note["id"] == "idle" for note in records(recording, "note"))
        return is_idle or "left running" in errors.read_text() or job.poll() is not None

    with errors.open("w") as file, subprocess.Popen(words, cwd=folder, stdin=subprocess.PIPE, stderr=file) as job:
        try:
            until(is_judged)
            return Judged(job.poll(), records(recording, "stall"), errors.read_text())
        finally:
            job.kill()


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    return side_by_side(tmp_path_factory, until_judged, WAITS)


@pytest.mark.parametrize("name", IDLE)
def test_it_is_idle_and_not_stalled(name, judged):
    job = judged[name].result()
    assert (job.status, job.stalls) == (None, []), job.said


@pytest.mark.parametrize("name", PERHAPS_IDLE)
def test_a_wait_for_the_outside_is_reported_and_left_running(name, judged):
    job = judged[name].result()
    assert job.status is None
    assert "may only be idle" in job.said
    assert job.stalls[0]["outside"]


@pytest.mark.parametrize("name", STUCK)
def test_a_wait_for_the_job_itself_is_a_stall(name, judged):
    job = judged[name].result()
    assert job.status == 3
    assert not job.stalls[0]["outside"]


def test_attach_sees_no_stall_in_a_server(tmp_path, start):
    server = start([sys.executable, "-c", f"import socket\n{LISTENER}print('ready', flush=True); listener.accept()"])
    server.until(lambda: "ready" in server.stdout)
    watcher = start([*LEAKLAB, "attach", server.pid, "-o", "seen.leaklab", "--stall-after", "0.5"], name="watcher")
    recording = tmp_path / "seen.leaklab"
    watcher.until(lambda: records(recording, "stall") or "idle" in [note["id"] for note in records(recording, "note")])
    assert command(tmp_path, "report", "--fail-on", "stall", recording).returncode == 0
