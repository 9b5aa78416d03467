"""In a heap with many free chunks, every reading of malloc is slow."""

import sys

import pytest

from tests.support.recordings import records
from tests.support.running import run_program

# Any reading counts as slow here, and as too slow to repeat, so that the machine's speed decides nothing.
FRAGMENTED = """
    import leaklab
    from leaklab.watcher.probes import live_bytes

    live_bytes._SLOW_SECONDS = -1
    live_bytes._SHARE_WHEN_SLOW = 1e-12

    blocks = [bytearray(600) for _ in range(50_000)]
    del blocks[::2]
    kept = []
    for step in range(300):
        kept.append(b"x" * 300_000 + bytes(step))
        leaklab.step()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs glibc's malloc")
def test_it_is_read_seldom_and_the_leak_is_still_found(tmp_path):
    outcome = run_program(tmp_path, FRAGMENTED, "--without", "loops")

    at_steps = [sample for sample in records(outcome.recording, "sample") if "at" in sample]
    assert ["stale" in sample for sample in at_steps] == [False] + [True] * (len(at_steps) - 1)
    assert (outcome.result["verdict"], outcome.top["holder"]) == ("leak", "kept")
    assert outcome.result["bytes_per_step"] == pytest.approx(300_000, rel=0.1)
    assert any("asked seldom" in note for note in outcome.result["notes"])
