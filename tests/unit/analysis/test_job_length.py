"""How many steps a job means to make, from the watcher's looks at real loops."""

import pytest

from leaklab.analysis.plan import plan_of
from leaklab.analysis.series.timeline import Timeline
from leaklab.recording import records
from leaklab.recording.records.reading import from_json
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.steps.clocks import LiveClock
from leaklab.watcher.steps.progress import ProgressReader
from tests.support import made_up

STEPS_WATCHED = 120
TRAIN = "def train():\n for n in range(500): step()\n"
SET_UP = """
import argparse, collections, itertools, math, sys, types
import numpy as np

args = argparse.Namespace(epochs=30, steps=5000, start=10)
config = {"train": {"steps": 2e4}}
settings = collections.namedtuple("Settings", "steps")(900)
rows = np.zeros((1000, 2))
batches = list(range(50))

def stream():
    yield from range(10)

class Touchy(list):
    def __len__(self):
        raise AssertionError("the watcher ran the program's code")

    steps = property(__len__)
"""


class EnoughSeen(Exception):
    pass


def plan_after_a_while(tmp_path, source):
    lines = []
    reader = ProgressReader(Recorder(lines.append))
    clock = LiveClock(made_up.step_clock(), lambda: 0.0)

    def step():
        clock.count += 1
        reader.stepped(clock)
        if clock.count == STEPS_WATCHED:
            raise EnoughSeen

    file = tmp_path / "train.py"
    file.write_text(SET_UP + source)
    with pytest.raises(EnoughSeen):
        exec(compile(file.read_text(), str(file), "exec"), {"step": step})
    looks = [record for record in map(from_json, lines) if isinstance(record, records.Progress)]
    recording = made_up.recording(*looks, made_up.sample(STEPS_WATCHED))
    return plan_of(recording, Timeline.of(recording))


@pytest.mark.parametrize(
    ("source", "steps"),
    [
        ("for n in range(args.steps): step()", 5000),
        ("for n in range(args.start, args.steps + 1): step()", 4991),
        ("for n in range(1000, 0, -3): step()", 334),
        ("for n in range(int(config['train']['steps'])): step()", 20_000),
        ("for _ in range(settings.steps): step()", 900),
        ("for e in range(args.epochs):\n for i in range(0, len(rows), 32): step()", 960),
        ("for e in range(args.epochs):\n for i in range(math.ceil(rows.shape[0] / 64)): step()", 480),
        ("for e in range(args.start, args.epochs):\n for batch in batches: step()", 1000),
        ("for rate in (0.1, 0.01):\n for e in range(3):\n  for i, b in enumerate(batches, 1): step()", 300),
        ("def epoch(data):\n for b in data: step()\ndef main(n):\n for e in range(n): epoch(batches)\nmain(7)", 350),
        ("def main():\n with memoryview(b''): pass\n train()\n pass\n" + TRAIN + "main()", 500),
        ("n = 0\nwhile n < args.steps:\n step()\n n += 1", 5000),
        ("n = 4000\nwhile args.steps > n:\n step()\n n += 1", 1000),
        ("for n in itertools.count():\n if n >= args.steps: break\n step()", 5000),
        ("for b in itertools.islice(itertools.cycle(batches), 700): step()", 700),
        ("for n in range(400):\n for k in range(3):\n  break\n step()", 400),
    ],
)
def test_a_loop_tells_its_length(tmp_path, source, steps):
    plan = plan_after_a_while(tmp_path, source)
    assert (plan.steps, plan.basis, plan.may_end_early) == (steps, "counted", False)


@pytest.mark.parametrize(
    ("source", "steps"),
    [
        ("for n in range(args.steps):\n step()\n if not batches: break", 5000),
        ("bad = 0\nfor n in range(args.steps):\n step()\n if bad >= 3: sys.exit()", 5000),
        ("for n in range(10**6):\n if n >= args.steps: break\n step()", 5000),
        ("for n in list(range(900)):\n if n % 2:\n  step()", 900),
        ("n = 0\nwhile n < 800 and batches:\n step()\n n += 1", 800),
    ],
)
def test_a_loop_with_another_way_out_tells_the_most(tmp_path, source, steps):
    plan = plan_after_a_while(tmp_path, source)
    assert (plan.steps, plan.may_end_early) == (steps, True)


@pytest.mark.parametrize(
    ("source", "steps"),
    [
        ("for e in range(100):\n for b in stream(): step()", 1000),
        ("for n in range(8000):\n if n % 4 == 0: step()", 2000),
        ("for e in range(100):\n for t in range(5000):\n  step()\n  if not (t + 1) % 12: break", 1200),
        ("n = 0\nwhile n < 64_000:\n step()\n n += 32", 2000),
        ("n = 0\nwhile n < 3000:\n for b in batches:\n  step()\n  n += 1", 3000),
    ],
)
def test_where_the_source_would_mislead_the_turns_so_far_tell(tmp_path, source, steps):
    plan = plan_after_a_while(tmp_path, source)
    assert plan.basis == "estimated"
    assert plan.steps == pytest.approx(steps, rel=0.08)


@pytest.mark.parametrize(
    "source",
    [
        "while True:\n for n in range(500): step()",
        "for n in range(sys.maxsize): step()",
        "for e in range(30):\n for b in itertools.count(): step()",
        "for b in Touchy.__iter__(Touchy(range(500))): step()",
        "data = Touchy(range(500))\nfor b in data: step()",
        "data = Touchy()\nfor n in range(500 or data.steps): step()",
        "loss = 1.0\nwhile loss < 500: step()",
        "errors = 0\nwhile errors < 500: step()",
        "bad = 0\nwhile bad < 5:\n for n in range(500): step()\n bad = 0",
        TRAIN + "[train() for trial in range(9)]",
        "def train(_):\n for n in range(50): step()\nlist(map(train, range(9)))",
    ],
)
def test_no_length_is_made_up(tmp_path, source):
    assert plan_after_a_while(tmp_path, source) is None
