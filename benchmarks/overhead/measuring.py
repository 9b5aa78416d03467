"""Runs one program under one tool, beside the same program bare."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import cores

# What comes between `python` and the script. Each tool writes into the working folder.
TOOLS = {
    "bare": [],
    "control": [],
    "leaklab": ["-m", "leaklab", "run", "-o", "run.leaklab", "--html", "run.html"],
    "memray": ["-m", "memray", "run", "--quiet", "-o", "run.bin"],
    "scalene": ["-m", "scalene", "run", "-o", "run.json"],
    "tracemalloc": ["-X", "tracemalloc=1"],
}


class RunFailed(Exception):
    pass


class PeerFailed(RunFailed):
    """Another profiler broke the program, which is no reason to stop measuring the rest."""


@dataclass(frozen=True)
class Measurement:
    loop_seconds: float
    loop_cpu_seconds: float
    seconds_before_loop: float
    seconds_after_loop: float
    longest_gap_seconds: float | None
    peak_bytes: float
    written_bytes: int


Pair = tuple[Measurement, Measurement]  # Under a tool, and bare.


class Running:
    """The program scales its steps by $SCALE, and talks as programs/_stopwatch.py does."""

    def __init__(self, program: Path, tool: str, scale: float, cleanup: contextlib.ExitStack) -> None:
        self._name = f"{program.name} under {tool}"
        self._failure = RunFailed if tool in ("bare", "control", "leaklab") else PeerFailed
        self._folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        self._errors = cleanup.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        self._start = time.perf_counter()
        self.process = subprocess.Popen(
            [sys.executable, *TOOLS[tool], str(program.resolve())],
            cwd=self._folder,
            env=os.environ | {"SCALE": str(scale), "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
        )

    def finish(self, start_line: threading.Barrier) -> Measurement:
        """Follow the program to its end. Its loop begins when all that share the `start_line` are ready."""
        loop, loop_end, waited = None, 0.0, 0.0
        with self.process:
            for line in self.process.stdout:
                if line == "ready\n":
                    ready_at = time.perf_counter()
                    with contextlib.suppress(threading.BrokenBarrierError):
                        start_line.wait()
                    waited = time.perf_counter() - ready_at
                    self.process.stdin.close()
                elif line.startswith("{") and "loop_wall_s" in line:
                    loop, loop_end = json.loads(line), time.perf_counter()
        start_line.abort()  # The other must not wait for a program that has failed.
        end = time.perf_counter()
        if self.process.returncode or loop is None:
            self._errors.seek(0)
            raise self._failure(f"{self._name}: exit status {self.process.returncode}\n{self._errors.read()[-600:]}")
        return Measurement(
            loop_seconds=loop["loop_wall_s"],
            loop_cpu_seconds=loop["loop_cpu_s"],
            seconds_before_loop=loop_end - self._start - loop["loop_wall_s"] - waited,
            seconds_after_loop=end - loop_end,
            longest_gap_seconds=loop.get("longest_gap_s"),
            peak_bytes=loop["peak_mb"] * 2**20,
            written_bytes=sum(path.stat().st_size for path in Path(self._folder).rglob("*") if path.is_file()),
        )


def in_turn(program: Path, tools: list[str], scale: float) -> list[Measurement]:
    with contextlib.ExitStack() as cleanup:
        return [Running(program, tool, scale, cleanup).finish(threading.Barrier(1)) for tool in tools]


def side_by_side(program: Path, tools: list[str], scale: float) -> list[Measurement]:
    with contextlib.ExitStack() as cleanup:
        runs, both = [], cores.two_cores()
        for tool, core in zip(tools, both, strict=True):
            with cores.starting_on(core):
                runs.append(Running(program, tool, scale, cleanup))
        with cores.swapping([run.process.pid for run in runs], both), ThreadPoolExecutor(2) as pool:
            return list(pool.map(Running.finish, runs, [threading.Barrier(2)] * 2))
