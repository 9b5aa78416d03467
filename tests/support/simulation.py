"""Writes the recording of a long job through the real writer and its thinning, without the wait."""

import os
import random
from dataclasses import dataclass

from leaklab.recording.writer import Writer

SOURCE = "history = []\nfor batch in data:\n    history.append(train_step(batch))\n    evaluate()\n"
FILE = "/job/train.py"
LEAKING_LINE, EVALUATING_LINE = 3, 4
BASE = 2_000_000_000
SAMPLE_SECONDS, EVALUATION_SECONDS = 0.45, 600


@dataclass
class Simulated:
    steps: int
    highest_resident: int
    largest_file: int


def simulate(path, hours, steps_a_second=10, leak=5000, spike=0, at_its_largest=False):
    """Samples are as wide and as frequent as those of a real Keras job. `at_its_largest` goes on until the moment
    before the next thinning."""
    chance = random.Random(hours)
    writer = Writer(str(path), {"mode": "run", "started": 0, "pid": 1, "command": [FILE], "limit": 10**12})

    def write(kind, time, /, **fields):
        writer.write({"r": kind, "t": round(time, 4), **fields})

    write("source", 0, file=FILE, text=SOURCE)
    write("clock", 0, id=1, kind="function", name="train_step", site=[FILE, LEAKING_LINE], phase="train", rank=5)
    for number in range(100, 116):
        write("group", 0, id=number, kind="variables", name="", site=[FILE, 1])
    groups = {str(number): [4, 4, 1_000_000] for number in range(100, 116)}
    time = evaluated = 0.0
    step = highest = largest = surges = 0
    next_census = 3
    while time < hours * 3600 or (at_its_largest and not writer.is_large):
        if writer.is_large:
            largest = max(largest, os.path.getsize(path))
            writer.thin()
        time += SAMPLE_SECONDS
        step = int(time * steps_a_second)
        live = BASE + leak * step + chance.randrange(300_000)
        anon = live + 150_000_000
        peak = rss = anon + 400_000_000
        if spike and time - evaluated > EVALUATION_SECONDS:
            evaluated, peak = time, rss + spike
            if (surges := surges + 1) <= 12:
                site = [FILE, EVALUATING_LINE]
                details = {"site": site, "stack": [site], "clock": None, "shapes": {}, "open": False}
                write("surge", time - 0.1, id=1000 + surges, start=time - 0.3, base=anon, top=anon + spike, **details)
        highest = max(highest, peak)
        heap = {"malloc_used": live, "malloc_free": 20_000_000, "python_used": 0, "python_reserved": 0}
        resident = {"rss": rss, "anon": anon, "mapped": 2 * rss, "peak": peak}
        write("sample", time, **resident, **heap, clocks={"1": step}, kernels=127, groups=groups, at=1)
        if step >= next_census:
            next_census = 1.3 * step
            others = [
                {"path": f"model.layers[{n}]", "parent": None, "type": "Dense", "bytes": 10**6} for n in range(69)
            ]
            history = {
                "path": "history",
                "parent": None,
                "type": "list",
                "bytes": leak * step,
                "length": step * bool(leak),
            }
            write("census", time + 0.01, holders=[history, *others])
    writer.close()
    return Simulated(step, highest, max(largest, os.path.getsize(path)))
