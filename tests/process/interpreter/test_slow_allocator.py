"""In a heap with many free chunks, every reading of malloc is slow."""

import sys

import pytest

from tests.process.interpreter.twins import records_of
from tests.support.running import run_program

FRAGMENTED = """
    import random, time, leaklab

    blocks = [bytearray(600) for _ in range(600_000)]
    time.sleep(SET_UP_SECONDS)
    for number in random.Random(0).sample(range(0, 600_000, 2), 300_000):
        blocks[number] = None
    kept = []
    for step in range(300):
        kept.append(b"x" * 300_000 + bytes(step))
        time.sleep(0.005)
        leaklab.step()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs glibc's malloc")
@pytest.mark.parametrize("set_up_seconds", [0, 8])
def test_it_is_read_seldom_and_the_leak_is_still_found(set_up_seconds, tmp_path):
    outcome = run_program(tmp_path, FRAGMENTED.replace("SET_UP_SECONDS", str(set_up_seconds)))
    at_steps = [sample for sample in records_of(outcome, "sample") if "at" in sample]
    assert sum("stale" not in sample for sample in at_steps) < len(at_steps) / 4
    assert (outcome.result["verdict"], outcome.top["holder"]) == ("leak", "kept")
    assert outcome.result["bytes_per_step"] == pytest.approx(300_000, rel=0.1)
    assert any("asked seldom" in note for note in outcome.result["notes"])
