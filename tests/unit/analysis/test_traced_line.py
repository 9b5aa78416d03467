"""Which of the traced lines is blamed for native growth."""

from types import SimpleNamespace

import pytest

from leaklab.analysis.kinds.remainder import _traced_line
from leaklab.analysis.source import Code
from leaklab.watcher.session.line_window import Swing

STEPS, RATE = 12, 130_000


def blamed(totals):
    """`totals` has, for each line, the bytes charged to it up to the end of each step."""
    lines = []
    for number, series in totals.items():
        swing = Swing()
        for total in series:
            swing.see(total)
        lines.append({"site": ["train.py", number], "bytes": series[-1], "swing": swing.size})
    window = {"steps": STEPS, "growth": sum(line["bytes"] for line in lines), "lines": lines}
    evidence = SimpleNamespace(windows=[window], span=400, gain=400 * RATE, code=Code({}))
    return _traced_line(evidence, evidence.gain, set())[0][1]


def steady(rate):
    return [rate * (step + 1) for step in range(STEPS)]


@pytest.mark.parametrize("last", [2_700_000, -1_400_000])
def test_a_replaced_buffer_is_not_blamed_for_where_the_window_ended(last):
    buffer = [1_500_000, -1_000_000] * 5 + [500_000, last]
    assert blamed({1: buffer, 2: steady(RATE), 3: steady(9_000)}) == 2


def test_a_line_that_both_leaks_and_replaces_a_buffer_is_blamed():
    both = [total + 1_000_000 * (step % 2 == 0) for step, total in enumerate(steady(RATE))]
    assert blamed({1: both, 2: steady(1_000)}) == 1
