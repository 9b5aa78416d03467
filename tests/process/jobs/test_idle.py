"""A program that waits for its input or for requests is never ended."""

import subprocess
import sys
import textwrap

import pytest

from tests.support.jobs import command, records, until
from tests.support.running import LEAKLAB, write_program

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
    "a read of stdin that holds the GIL": "time.sleep(1)\nctypes.PyDLL(None).read(0, ctypes.c_buffer(1), 1)",
    "a signal": "signal.sigwait([signal.SIGUSR1])",
}
PERHAPS_IDLE = {
    "a folder that it polls": "while not os.listdir('.')[100:]: time.sleep(0.1)",
    "a broker's answer": LISTENER + "broker = socket.create_connection(listener.getsockname()); broker.recv(1)",
}


@pytest.fixture
def waiting(tmp_path):
    started = []

    def start(source):
        script = write_program(tmp_path, STEPS + textwrap.dedent(source))
        command = [*LEAKLAB, "run", "-o", "run.leaklab", "--stall-after", "0.5", "--on-stall", "stop", script.name]
        with (tmp_path / "errors").open("w") as errors:
            started.append(subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=errors))
        return started[0], tmp_path / "run.leaklab"

    yield start
    started[0].kill()
    started[0].communicate()


@pytest.mark.parametrize("name", IDLE)
def test_it_is_idle_and_not_stalled(name, waiting):
    job, recording = waiting(IDLE[name])
    until(lambda: job.poll() is not None or any(note["id"] == "idle" for note in records(recording, "note")))
    assert (job.poll(), records(recording, "stall")) == (None, [])


@pytest.mark.parametrize("name", PERHAPS_IDLE)
def test_a_wait_for_the_outside_is_reported_and_left_running(name, waiting, tmp_path):
    job, recording = waiting(PERHAPS_IDLE[name])
    until(lambda: job.poll() is not None or "left running" in (tmp_path / "errors").read_text())
    assert job.poll() is None
    assert "may only be idle" in (tmp_path / "errors").read_text()
    assert records(recording, "stall")[0]["outside"]


def test_a_read_of_a_pipe_that_only_the_job_writes_is_a_stall(waiting):
    job, recording = waiting("reading, writing = os.pipe(); os.read(reading, 1)")
    assert job.wait(240) == 3
    assert not records(recording, "stall")[0]["outside"]


def test_attach_sees_no_stall_in_a_server(tmp_path, start):
    server = start([sys.executable, "-c", f"import socket\n{LISTENER}print('ready', flush=True); listener.accept()"])
    server.until(lambda: "ready" in server.stdout)
    watcher = start([*LEAKLAB, "attach", server.pid, "-o", "seen.leaklab", "--stall-after", "0.5"], name="watcher")
    recording = tmp_path / "seen.leaklab"
    watcher.until(lambda: records(recording, "stall") or "idle" in [note["id"] for note in records(recording, "note")])
    assert command(tmp_path, "report", "--fail-on", "stall", recording).returncode == 0
