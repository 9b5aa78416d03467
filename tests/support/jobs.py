"""Starts commands that tests talk to while they run."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil

from tests.support.recordings import header_of, steps_in
from tests.support.running import LEAKLAB, PATIENCE, QUIET_TENSORFLOW, Outcome, run_command, write_program

# Steps until a file named `stop` appears.
STEPPING = """
    import os, time
    import numpy as np
    import leaklab

    kept = []
    while not os.path.exists("stop"):
        kept.append(np.ones({floats}))  # <-
        time.sleep(0.01)
        leaklab.step()
"""
LEAKING = STEPPING.format(floats=25_000)
STEADY = STEPPING.format(floats=1)


def until(condition, what="the condition"):
    """Wait until the condition gives a true value, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} never came"
        time.sleep(0.02)
    return value


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def leaklab_after(statements):
    """The command, with a long wait made short or a system file replaced."""
    return [sys.executable, "-c", f"{statements}\nfrom leaklab.cli.main import main\nraise SystemExit(main())"]


def leaklab_with(module, **constants):
    """The command, with other values for constants of one module. One that is not there is an error."""
    changes = [f"module.{name}; module.{name} = {value!r}" for name, value in constants.items()]
    return leaklab_after("\n".join([f"import {module} as module", *changes]))


def command(folder, *words):
    return run_command(folder, [*LEAKLAB, *words])


def report(folder, *words):
    """The JSON result, with what was printed as `text`."""
    done = command(folder, "report", "--json", "report.json", *words)
    assert (done.returncode, done.stderr) == (0, "")
    return {**json.loads((folder / "report.json").read_text()), "text": done.stdout}


def _as_in_a_terminal():
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):  # A test runner in the background ignores them.
        signal.signal(number, signal.SIG_DFL)


class Started:
    """A command in a process group of its own, with its output in files."""

    def __init__(self, folder, words, env=None, name="job"):
        self.folder = folder
        self._out, self._err = folder / f"{name}.out", folder / f"{name}.err"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                list(map(str, words)),
                cwd=folder,
                env={**os.environ, **QUIET_TENSORFLOW, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                preexec_fn=_as_in_a_terminal,
            )
        self.pid = self.process.pid

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def until(self, condition):
        """Wait for the condition, and fail at once if the command ends without it."""

        def met():
            ended = self.process.poll() is not None
            value = condition()
            assert value or not ended, f"it ended with {self.process.returncode}:\n{self.stdout}\n{self.stderr}"
            return value

        return until(met)

    def wait(self):
        return self.process.wait(PATIENCE)

    def kill_group(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()


class Watched(Started):
    """A program under `leaklab run`."""

    def __init__(self, folder, source, *options, env=None, name="run", leaklab=LEAKLAB):
        self.script = write_program(folder, source, "train.py" if name == "run" else f"{name}.py")
        self.recording, self._json = folder / f"{name}.leaklab", folder / f"{name}.json"
        files = ["-o", self.recording.name, "--json", self._json.name]
        super().__init__(folder, [*leaklab, "run", *files, *options, self.script.name], env, name)

    @property
    def job_pid(self):
        return header_of(self.recording)["pid"]

    def after_steps(self, count):
        self.until(lambda: steps_in(self.recording) >= count)
        return self

    def outcome(self):
        done = subprocess.CompletedProcess(self.process.args, self.wait(), self.stdout, self.stderr)
        result = None
        if self._json.exists():
            result = json.loads(self._json.read_text() or "null")
        return Outcome(done, self.script, self.recording, result)

    def finish(self):
        (self.folder / "stop").touch()
        return self.outcome()
