"""A launcher that waits for four workers, each of which runs the loop of graph.py."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import mean

WORKERS = 4

command = [sys.executable, str(Path(__file__).with_name("graph.py"))]
variables = os.environ | {"SCALE": str(float(os.environ.get("SCALE", "1")) / WORKERS)}
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
workers = [subprocess.Popen(command, env=variables, **pipes) for _ in range(WORKERS)]

for worker in workers:
    worker.stdout.readline()
print("ready", flush=True)
sys.stdin.readline()
for worker in workers:
    worker.stdin.close()
loops = [json.loads(worker.stdout.readline()) for worker in workers]

measured = {
    "loop_wall_s": mean(loop["loop_wall_s"] for loop in loops),
    "loop_cpu_s": sum(loop["loop_cpu_s"] for loop in loops),
    "peak_mb": sum(loop["peak_mb"] for loop in loops),
    "longest_gap_s": max(loop["longest_gap_s"] for loop in loops),
}
print(json.dumps(measured))
sys.exit(max(worker.wait() for worker in workers))
