"""Which of the traced lines is blamed for native growth."""

import pytest

from leaklab.model.site import Site
from leaklab.recording import records
from tests.support import made_up

STEPS = 12
RATE = 130_000


def blamed(lines):
    """Return the line of the finding. `lines` has what each line kept in one window, and how far it swung."""
    charged = [
        records.WindowLine(Site("train.py", number), kept, swing=swing) for number, (kept, swing) in lines.items()
    ]
    window = records.Window(STEPS, growth=sum(line.bytes for line in charged), lines=charged, t=10)
    [finding] = made_up.result_of(window, *(made_up.sample(step, step * RATE) for step in range(1, 400))).findings
    assert finding.kind == "native"
    return finding.line


@pytest.mark.parametrize("buffer", [(2_700_000, 2_500_000), (-1_400_000, 2_500_000)])
def test_a_replaced_buffer_is_not_blamed_for_where_the_window_ended(buffer):
    assert blamed({1: buffer, 2: (STEPS * RATE, 0), 3: (STEPS * 9_000, 0)}) == 2


def test_a_line_that_both_leaks_and_replaces_a_buffer_is_blamed():
    assert blamed({1: (STEPS * RATE, 870_000), 2: (STEPS * 1_000, 0)}) == 1


def test_a_line_that_makes_a_temporary_is_not_blamed_for_it():
    assert blamed({1: (STEPS * RATE, 0), 2: (-STEPS * RATE, 0), 3: (STEPS * RATE + 5_000, 0)}) == 3
