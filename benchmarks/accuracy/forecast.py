"""Check that a slow leak is found in noise, and that early forecasts match what a full run then does."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from . import source
from .hosts import HOSTS
from .plants import PLANTS
from .plants.pipelines import RECORDS
from .plants.plant import Needs, Plant
from .program import Part, build
from .report import describe
from .running import diagnose
from .scoring import Grade, Outcome
from .truth import Truth

TOLERANCE = 0.15
STEPS = 6000
GROWTH_BYTES = 1.5e9
HOST = next(host for host in HOSTS if host.name == "flat")
LEAK = PLANTS["list-of-arrays"]
CACHE = Plant(
    "cache-of-one-epoch",
    ("dataset-cache",),
    Needs.DATASET,
    setup=RECORDS
    + """
            def batches():
                return tf.data.Dataset.range($steps).map(decode).cache().repeat().map(split)
    """,
)
MILESTONES = """
    if step + 1 in ($steps // 10, $steps):
        print("milestone", time.monotonic(), psutil.Process().memory_info().rss)
"""


@dataclass(frozen=True)
class FullRun:
    """What the program does without leaklab, from a tenth of the way to its end."""

    seconds_left: float
    bytes_at_tenth: int
    bytes_at_end: int


def run_in_full(plant: Plant, folder: Path) -> FullRun:
    reporting = replace(plant, body=f"{source.block(plant.body)}\n{source.block(MILESTONES)}")
    build([Part(reporting, STEPS, GROWTH_BYTES)], HOST, noise_bytes=2_000_000, pause=0.002).write(folder)
    output = subprocess.run([sys.executable, "train.py"], cwd=folder, capture_output=True, text=True, check=True)
    tenth, end = (line.split()[1:] for line in output.stdout.splitlines() if line.startswith("milestone"))
    return FullRun(float(end[0]) - float(tenth[0]), int(tenth[1]), int(end[1]))


def is_close(name: str, told: float | None, real: float) -> bool:
    close = told is not None and abs(told / real - 1) <= TOLERANCE
    answer = "nothing" if told is None else f"{told:,.1f} ({told / real - 1:+.1%})"
    print(f"{'ok  ' if close else 'MISS'} {name}: leaklab said {answer}, real {real:,.1f}", flush=True)
    return close


def check_slow_leak(folder: Path) -> bool:
    steps, bytes_per_step = 20_000, 10_000
    build([Part(LEAK, steps, steps * bytes_per_step)], HOST, noise_bytes=8_000_000, pause=0).write(folder)
    outcome = Outcome(folder, Truth.read(folder), diagnose(folder))
    print(describe(outcome))
    rate = next((finding["bytes_per_step"] for finding in outcome.findings), None)
    return is_close("slow leak, bytes a step", rate, bytes_per_step) and outcome.grades == [Grade.RIGHT]


def check_leak_forecast(folder: Path) -> bool:
    """The limit is the memory that the full run had at its last step."""
    real = run_in_full(LEAK, folder)
    result = diagnose(folder, "--steps", str(STEPS // 10), "--limit", f"{real.bytes_at_end // 10**6}MB")
    forecast = result.get("forecast", {})
    steps_right = is_close("leak, steps to the limit", forecast.get("steps_to_limit"), STEPS - STEPS // 10)
    return is_close("leak, seconds to the limit", forecast.get("seconds_to_limit"), real.seconds_left) and steps_right


def check_cache_forecast(folder: Path) -> bool:
    real = run_in_full(CACHE, folder)
    plateau = diagnose(folder, "--steps", str(STEPS // 10)).get("forecast", {}).get("plateau_bytes")
    name = f"cache, MB at the plateau, seen from {real.bytes_at_tenth / 1e6:,.0f} MB"
    return is_close(name, plateau and plateau / 1e6, real.bytes_at_end / 1e6)


CHECKS = {"slow-leak": check_slow_leak, "leak": check_leak_forecast, "cache": check_cache_forecast}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy.forecast", description=__doc__)
    parser.add_argument("--only", choices=CHECKS)
    parser.add_argument("--keep", metavar="DIR", type=Path, help="leave programs and recordings here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        passed = [check(root / name) for name, check in CHECKS.items() if arguments.only in (None, name)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
