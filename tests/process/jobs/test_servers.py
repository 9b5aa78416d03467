"""Real servers on a socket of the test's own, with a client that waits before its last requests."""

import json
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from tests.support.running import LEAKLAB, PATIENCE, marked_lines, side_by_side, write_program

REQUESTS = 150
HANDLER = """
app = {make}
kept = {{}}

@app.get("{route}")
def score(number: int):
    kept[number] = bytearray(400_000)  # <-
    {mark}
    return {{"kept": len(kept)}}
"""
FLASK = {"make": "__import__('flask').Flask(__name__)", "route": "/<int:number>", "mark": ""}
FASTAPI = {**FLASK, "make": "__import__('fastapi').FastAPI()", "route": "/{number}"}
GUNICORN = ["-m", "gunicorn", "--bind", "127.0.0.1:PORT", "--no-control-socket", "app:app"]
UVICORN = ["-m", "uvicorn", "--port", "PORT", "app:app"]
SERVERS = {
    "flask run": (FLASK, ["-m", "flask", "run", "--port", "PORT"]),
    "gunicorn with threads": (FLASK, [*GUNICORN, "--threads", "3"]),
    "uvicorn": (FASTAPI, UVICORN),
    "marked": ({**FLASK, "mark": "__import__('leaklab').step()"}, GUNICORN),
}


def wait_for(port, job):
    while job.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)


def serve(folder, name):
    app, command = SERVERS[name]
    script = write_program(folder, HANDLER.format(**app), "app.py")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--json", "run.json", "--stall-after", "1", "--on-stall", "stop"]
    words = [*LEAKLAB, "run", *options, *(word.replace("PORT", str(port)) for word in command)]
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(words, cwd=folder, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        try:
            wait_for(port, job)
            for number in range(REQUESTS):
                with client.open(f"http://127.0.0.1:{port}/{number}", timeout=PATIENCE) as answer:
                    assert json.load(answer) == {"kept": number + 1}
                time.sleep(0.01)
                if number in (0, REQUESTS - 30):
                    time.sleep(3)
        finally:
            job.send_signal(signal.SIGTERM)
    return json.loads((folder / "run.json").read_text()), marked_lines(script.read_text())


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return side_by_side(tmp_path_factory, serve, SERVERS)


@pytest.mark.parametrize("name", SERVERS)
def test_a_request_is_a_step_and_a_wait_is_no_stall(served, name):
    result, lines = served[name].result()
    top = result["findings"][0]

    assert result["verdict"] == "leak"
    assert (top["holder"], Path(top["file"]).name, [top["line"]]) == ("app.kept", "app.py", lines)
    assert 0.9 * REQUESTS < result["steps"] <= REQUESTS
    assert result["bytes_per_step"] == pytest.approx(400_000, rel=0.1)
    assert result["step_clock"].startswith("leaklab.step()") == (name == "marked")
