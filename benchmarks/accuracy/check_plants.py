"""Run plants without leaklab, and check that resident memory grows by what their truth says."""

import argparse
import sys
import tempfile
from pathlib import Path

from .generate import hosts_for
from .plants import PLANTS
from .plants.plant import Needs, Plant, Role
from .program import Part, build
from .running import run_in
from .scoring import SLACK_BYTES

STEPS = 360
TOLERANCE = 0.25

METER = Plant(
    "meter",
    (),
    Needs.PYTHON,
    role=Role.DECOY,
    setup="""
        measured = psutil.Process()
        levels = []
    """,
    body="""
        levels.append(measured.memory_info().rss)
        if step in (0, $steps - 1):
            levels[-1] += sum(child.memory_full_info().uss for child in measured.children())
        if step == $steps - 1:
            print("grown", max(levels) - levels[0])
    """,
)


def sizes_to_check(plant: Plant) -> list[float]:
    """At the least size a wrong `overhead` shows, and at the greatest a wrong number of `copies`."""
    if not plant.is_sized:
        return [0]
    return [megabytes * 1e6 for megabytes in plant.megabytes]


def check(plant: Plant, size: float, folder: Path) -> bool:
    part = Part(plant, STEPS, size)
    # TensorFlow's import leaves some 10 MB of holes in the main thread's heap, which would hide as much growth.
    host = min(hosts_for([plant]), key=lambda host: (host.uses_tensorflow, host.name != "thread"))
    program = build([part, Part(METER, STEPS, size=0)], host, noise_bytes=1000, pause=0)
    program.write(folder)
    status = run_in(folder, [sys.executable, "train.py"])
    output = (folder / "output.txt").read_text()
    if status != 0:
        print(f"MISS {plant.name}: exit status {status}\n{output}", flush=True)
        return False

    grown = next(int(line.split()[1]) for line in output.splitlines() if line.startswith("grown"))
    planted = program.truth.planted[0].bytes
    excess = grown - planted
    if plant.full_at:  # Of any other plant, the truth gives only the most that it can hold.
        excess = abs(excess)
    is_right = excess <= TOLERANCE * planted + SLACK_BYTES
    mark = {True: "ok  ", False: "MISS"}[is_right]
    sizes = f"{planted / 1e6:.1f} MB planted, {grown / 1e6:.1f} MB grown"
    print(f"{mark} {plant.name}: {sizes} in {len(part.schedule)} events", flush=True)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy.check_plants", description=__doc__)
    parser.add_argument("--only", metavar="PLANT", nargs="+", choices=PLANTS, default=[*PLANTS])
    arguments = parser.parse_args()
    plants = [PLANTS[name] for name in arguments.only]
    with tempfile.TemporaryDirectory() as scratch:
        passed = [check(plant, size, Path(scratch) / plant.name) for plant in plants for size in sizes_to_check(plant)]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
