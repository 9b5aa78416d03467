"""Runs each program in a fork of one process that has imported TensorFlow, which takes longer than most programs."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import leaklab
from tests.support.jobs import until
from tests.support.running import QUIET_TENSORFLOW, Outcome, write_program


class Preloaded:
    """The process that forks. `env` is for the variables that TensorFlow reads while it is imported."""

    def __init__(self, env=None):
        self._server = subprocess.Popen(
            [sys.executable, "-m", "fork_server"],
            env=os.environ | QUIET_TENSORFLOW | (env or {}),
            stdin=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self, folder, source, *arguments, env=None, watched=False):
        """Run a program to its end. Several threads may call this at once."""
        script = write_program(folder, source)
        order = {"script": str(script), "arguments": arguments, "env": env or {}, "watched": watched}
        self._server.stdin.write(json.dumps(order) + "\n")
        self._server.stdin.flush()
        until(lambda: (folder / "status").exists() or self._server.poll() is not None, "the program's end")
        status, stdout, stderr = ((folder / name).read_text() for name in ("status", "stdout", "stderr"))
        return subprocess.CompletedProcess([script, *arguments], int(status), stdout, stderr)

    def printed_by(self, folder, source, *arguments, env=None):
        """Run a program that must succeed, and return what it printed."""
        process = self.run(folder, source, *arguments, env=env)
        assert process.returncode == 0, process.stderr
        return process.stdout

    def watch(self, folder, source, env=None):
        """Run a program inside `leaklab.watch()`. As under `leaklab run`, the diagnosis follows its errors."""
        process = self.run(folder, source, env=env, watched=True)
        run = leaklab.load(folder / "run.leaklab")
        process.stderr += str(run)
        return Outcome(process, folder / "train.py", run.path, run.result.to_dict())

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._server.pid, signal.SIGKILL)
        self._server.communicate()
